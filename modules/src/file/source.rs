//! Where content comes from: a `salt://` or web URL, or a file of this host, perhaps through a template.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sylvite_common::capability::Files;
use sylvite_common::function::{FromArg, Result};
use sylvite_common::{Map, Value};
use sylvite_render::{Place, Renderer, Source};

use super::spot::{Failing, Last, Spot};
use super::text::MAX_BYTES;
use crate::fetching::http::{Download, Missed, Terms, is_web, shown};

/// A source that exists.
pub struct Found {
    /// Without credentials.
    pub url: String,
    /// Where it can be read on this host.
    pub path: PathBuf,
    pub mode: u32,
    saltenv: String,
    /// What its template's errors and relative imports go by.
    name: String,
    _download: Option<Download>,
}

/// A URL, or a list of them. In a list, each may be a map from the URL to its hash.
pub struct Sources {
    pub urls: Vec<String>,
    pub hashes: Vec<Option<String>>,
    pub is_list: bool,
}

/// A `template` argument: whether it asks for Jinja, the one language there is.
#[derive(Clone, Copy)]
pub struct Template(pub bool);

impl Found {
    /// A web URL is fetched each time, and any failure of that is an error.
    pub fn at(place: &Place, url: &str, saltenv: &str) -> Result<Option<Self>> {
        if is_web(url) {
            return Ok(Some(Self::on_web(place, url, saltenv, &Terms::default())?));
        }
        let found = |path, mode: u32, name: &str, saltenv: &str| Self {
            url: url.to_owned(),
            path,
            mode: mode & 0o7777,
            saltenv: saltenv.to_owned(),
            name: name.to_owned(),
            _download: None,
        };
        if let Some((name, saltenv)) = in_roots(url, saltenv) {
            let fetched = place.wait(place.get::<dyn Files>()?.fetch(saltenv, name))?;
            return Ok(fetched.map(|it| found(it.path, it.mode, name, saltenv)));
        }
        let name = url.strip_prefix("file://").unwrap_or(url);
        if let Some((scheme, _)) = name.split_once("://").filter(|_| !name.starts_with('/')) {
            // The rest may hold a password.
            return Err(format!("{scheme}:// sources are not supported by Sylvite").into());
        }
        let metadata = Path::new(name).metadata().ok().filter(|it| it.is_file() && name.starts_with('/'));
        Ok(metadata.map(|it| found(name.into(), it.mode(), name, saltenv)))
    }

    pub fn on_web(place: &Place, url: &str, saltenv: &str, terms: &Terms) -> Result<Self, Missed> {
        let download = terms.download(place, url, saltenv)?;
        let found = Self::standing_in(url, &download.path);
        Ok(Self { saltenv: saltenv.to_owned(), _download: Some(download), ..found })
    }

    /// A file of this host that holds what a web URL does.
    pub fn standing_in(url: &str, path: &Path) -> Self {
        Self {
            url: shown(url),
            path: path.into(),
            mode: 0o644,
            saltenv: String::new(),
            name: shown(url),
            _download: None,
        }
    }

    /// The file server has its own rules for links.
    pub fn open(&self) -> Result<File> {
        match self.url.starts_with("salt://") {
            true => File::open(&self.path).or_cannot("read", self.url.as_ref()),
            false => Spot::at(&self.path, Last::Target)?.open(),
        }
    }

    pub fn text(&self) -> Result<String> {
        let mut text = String::new();
        if self.open()?.take(MAX_BYTES + 1).read_to_string(&mut text).or_cannot("read", self.url.as_ref())? as u64
            > MAX_BYTES
        {
            return Err(format!("Cannot read {}: it is larger than {} MiB", self.url, MAX_BYTES >> 20).into());
        }
        Ok(text)
    }

    pub fn render(&self, renderer: &Renderer, context: &Map) -> Result<String> {
        let text = self.text()?;
        let source = Source { text: &text, saltenv: &self.saltenv, path: &self.name, sls: None };
        Ok(renderer.template(&source, context).map_err(|why| why.to_string())?)
    }
}

impl Sources {
    /// The first that exists.
    pub fn find(&self, place: &Place, saltenv: &str) -> Result<Found> {
        for url in &self.urls {
            if let Some(found) = Found::at(place, url, saltenv)? {
                return Ok(found);
            }
        }
        Err(self.missing(saltenv).into())
    }

    pub(super) fn missing(&self, saltenv: &str) -> String {
        match &self.urls[..] {
            [url] if !self.is_list && url.starts_with("salt://") => {
                format!("Source file {url} not found in saltenv '{saltenv}'")
            }
            [url] if !self.is_list => format!("Local file source {url} does not exist"),
            _ => "none of the specified sources were found".into(),
        }
    }

    pub fn one(url: String) -> Self {
        Self { urls: vec![url], hashes: vec![None], is_list: false }
    }
}

impl FromArg for Sources {
    fn from_arg(value: Value) -> Result<Self, String> {
        let entry = |item: Value| match item.as_map().and_then(Map::first) {
            Some((url, hash)) => {
                Ok((String::from_arg(url.clone())?, hash.is_truthy().then(|| hash.exposed().py_str())))
            }
            None => String::from_arg(item).map(|url| (url, None)),
        };
        let is_list = value.as_list().is_some();
        let items = if value.is_truthy() { Vec::<Value>::from_arg(value)? } else { Vec::new() };
        let (urls, hashes) = items.into_iter().map(entry).collect::<Result<_, _>>()?;
        Ok(Self { urls, hashes, is_list })
    }
}

impl FromArg for Template {
    fn from_arg(value: Value) -> Result<Self, String> {
        match value.as_str() {
            _ if !value.is_truthy() => Ok(Self(false)),
            Some("jinja") => Ok(Self(true)),
            _ => Err(format!("must be jinja: {} is not supported by Sylvite", value.py_repr())),
        }
    }
}

/// The path and the environment of a `salt://` URL.
pub fn in_roots<'a>(url: &'a str, saltenv: &'a str) -> Option<(&'a str, &'a str)> {
    let rest = url.strip_prefix("salt://")?;
    let (path, saltenv) = rest.split_once("?saltenv=").unwrap_or((rest, saltenv));
    Some((path.trim_start_matches(['|', '/']), saltenv))
}

/// A template's variables: each layer goes over the one before.
pub fn variables(mut given: Map, defaults: Option<Map>, context: Option<Map>) -> Map {
    given.extend(defaults.into_iter().chain(context).flatten());
    given
}
