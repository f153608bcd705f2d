//! The master's files, put where the caller says.

use std::path::{Path, PathBuf};

use sylvite_common::capability::{Capabilities, Files, Host};
use sylvite_common::config::HashType;
use sylvite_common::function::{Function, Kwargs, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_files::{digest, empty_dirs};
use sylvite_macros::function;
use sylvite_render::{Place, Renderer, Source};

use super::put::{self, Mode, ORDINARY};
use super::{cache, cannot, listed, saltenv_or_own, served, shown, with};
use crate::fetching::http::{Terms, is_web};
use crate::file::source::{Found, Template};

pub const FUNCTIONS: &[Function] =
    functions![get_file, get_url, get_dir, get_template, get_file_str, hash_file, stat_file];

/// Copies a file from the master, and returns where it is: "" if the master has none, and False if its folder is missing.
#[function("cp.get_file", example = "salt '*' cp.get_file salt://motd /etc/motd")]
async fn get_file(
    place: &dyn Capabilities,
    path: String,
    dest: String,
    saltenv: Option<String>,
    #[default(false)] makedirs: bool,
    /// `jinja` renders `path` and `dest`, and not the file.
    template: Option<Template>,
    /// The result is the same at any level. The link compresses by itself between tiers.
    _gzip: Option<Value>,
) -> Result<Value> {
    with(place, saltenv, move |place, saltenv| {
        let [path, dest] = rendered(place, saltenv, template, [path, dest])?;
        let (name, saltenv) = served(&path, saltenv)?;
        let Some(from) = listed(place, saltenv, name)? else { return Ok("".into()) };
        if dest.is_empty() {
            return Ok(shown(&cache::keep(place, saltenv, name, &from)?).into());
        }
        let to = target(&dest, name);
        if !put::has_folder(&to, makedirs)? {
            return Ok(false.into());
        }
        put::copy(&from, &to, Mode::IfNew(ORDINARY)).map(|()| shown(&to).into())
    })
    .await
}

/// Copies what a URL holds to `dest`, and returns that. Without `dest` it goes to the cache, and with None its text is
/// returned. The result is False if the file or the folder of `dest` is missing.
#[function("cp.get_url", example = "salt '*' cp.get_url https://example.com/motd /etc/motd")]
fn get_url(
    place: &Place,
    path: String,
    #[default("")] dest: Option<String>,
    saltenv: Option<String>,
    #[default(false)] makedirs: bool,
    /// The hash that a web URL's content must have.
    source_hash: Option<String>,
) -> Result<Value> {
    let (saltenv, terms) = (&saltenv_or_own(&*place.capabilities, saltenv), cache::terms(source_hash)?);
    if dest.as_deref() == Some("") {
        return cache::cache_one(place, &path, saltenv, &terms);
    }
    let found = match is_web(&path) {
        true => Some(Found::on_web(place, &path, saltenv, &Terms { is_fleeting: true, ..terms })?),
        false => Found::at(place, &path, saltenv)?,
    };
    let Some(found) = found else { return Ok(false.into()) };
    let Some(dest) = dest else { return Ok(found.text()?.into()) };
    let to = target(&dest, path.split('?').next().unwrap_or(&path));
    if !put::has_folder(&to, makedirs)? {
        return Ok(false.into());
    }
    put::write(found.open()?, &to, Mode::IfNew(ORDINARY))?;
    Ok(shown(&to).into())
}

/// Copies a folder from the master into `dest`, and returns the files and empty folders that it has there.
#[function("cp.get_dir", example = "salt '*' cp.get_dir salt://nginx/conf.d /etc/nginx")]
async fn get_dir(
    place: &dyn Capabilities,
    path: String,
    dest: String,
    saltenv: Option<String>,
    /// `jinja` renders `path` and `dest`, and not the files.
    template: Option<Template>,
    /// The result is the same at any level. The link compresses by itself between tiers.
    _gzip: Option<Value>,
) -> Result<Vec<String>> {
    with(place, saltenv, move |place, saltenv| {
        let [path, dest] = rendered(place, saltenv, template, [path, dest])?;
        let (folder, saltenv) = served(&path, saltenv)?;
        let (folder, listing) = (folder.trim_end_matches('/'), place.wait(place.get::<dyn Files>()?.list(saltenv))?);
        let (prefix, skipped) = (format!("{folder}/"), folder.rfind('/').map_or(0, |slash| slash + 1));
        let to = |name: &str| name.starts_with(&prefix).then(|| format!("{dest}/{}", &name[skipped..]));
        let mut made = Vec::new();
        for (name, to) in listing.files.iter().filter_map(|name| Some((name, to(name)?))) {
            if let Some(from) = listed(place, saltenv, name)? {
                put::has_folder(to.as_ref(), true)?;
                put::copy(&from, to.as_ref(), Mode::IfNew(ORDINARY))?;
                made.push(to);
            }
        }
        for to in empty_dirs(&listing).into_iter().filter_map(|name| to(name)) {
            put::folder(to.as_ref())?;
            made.push(to);
        }
        made.sort();
        Ok(made)
    })
    .await
}

/// Renders a template into `dest`, and returns that: "" if there is no such template or folder.
#[function("cp.get_template", example = "salt '*' cp.get_template salt://motd.jinja /etc/motd owner=ops")]
async fn get_template(
    place: &dyn Capabilities,
    path: String,
    dest: String,
    #[default("jinja")] template: Template,
    saltenv: Option<String>,
    #[default(false)] makedirs: bool,
    /// The template's variables.
    variables: Kwargs,
) -> Result<String> {
    with(place, saltenv, move |place, saltenv| {
        if !template.0 {
            return Err("`template` must be jinja".into());
        }
        let Some(found) = Found::at(place, &path, saltenv)? else { return Ok(String::new()) };
        let text = found.render(&Renderer::new(place.clone()), &variables.0)?;
        let to = match dest.as_str() {
            "" => cache::place_of(place, "extrn_files", saltenv, served(&path, saltenv).map_or(&found.url, |it| it.0))?,
            dest => dest.into(),
        };
        if !put::has_folder(&to, makedirs || dest.is_empty())? {
            return Ok(String::new());
        }
        // It may hold what the pillar does, so it is private, as under Salt.
        put::write(text.as_bytes(), &to, Mode::Exactly(0o600))?;
        Ok(shown(&to))
    })
    .await
}

/// Returns the text of a file of the master's or of this host, or False if there is none.
#[function("cp.get_file_str", example = "salt '*' cp.get_file_str salt://motd", read_only)]
async fn get_file_str(place: &dyn Capabilities, path: String, saltenv: Option<String>) -> Result<Value> {
    with(place, saltenv, move |place, saltenv| {
        let Some(found) = Found::at(place, &path, saltenv)? else { return Ok(false.into()) };
        Ok(found.text()?.replace("\r\n", "\n").into())
    })
    .await
}

/// Returns the `hsum` and `hash_type` of a file of the master's or of this host, or "" if there is none.
#[function("cp.hash_file", example = "salt '*' cp.hash_file salt://motd", read_only)]
async fn hash_file(place: &dyn Capabilities, path: String, saltenv: Option<String>) -> Result<Value> {
    with(place, saltenv, move |place, saltenv| {
        let Some(found) = Found::at(place, &path, saltenv)? else { return Ok("".into()) };
        let named = place.get::<dyn Host>()?.opts().get("hash_type").and_then(Value::as_str);
        let kind: HashType = named.map_or(Ok(HashType::default()), str::parse)?;
        let hash = digest(kind, found.open()?).map_err(cannot("read", path.as_ref()))?;
        Ok(map! { "hash_type" => kind.name(), "hsum" => hash.hex() }.into())
    })
    .await
}

/// Returns the permissions of a file of the master's or of this host, or None if there is none.
#[function("cp.stat_file", example = "salt '*' cp.stat_file salt://bin/deploy", read_only)]
async fn stat_file(
    place: &dyn Capabilities,
    path: String,
    saltenv: Option<String>,
    /// False gives the whole of `st_mode`, as a number.
    #[default(true)]
    octal: bool,
) -> Result<Option<Value>> {
    let mode =
        with(place, saltenv, move |place, saltenv| Ok(Found::at(place, &path, saltenv)?.map(|it| it.mode))).await?;
    Ok(mode.map(|mode| if octal { format!("{mode:04o}").into() } else { (0o100_000 | mode).into() }))
}

/// In a folder, the file keeps its name.
fn target(dest: &str, name: &str) -> PathBuf {
    let mut to = PathBuf::from(dest);
    if dest.ends_with('/') || to.is_dir() {
        to.extend(Path::new(name).file_name());
    }
    to
}

fn rendered(place: &Place, saltenv: &str, template: Option<Template>, paths: [String; 2]) -> Result<[String; 2]> {
    if !template.is_some_and(|it| it.0) {
        return Ok(paths);
    }
    let renderer = Renderer::new(place.clone());
    let [path, dest] = paths.map(|text| {
        let rendered = renderer.template(&Source { text: &text, saltenv, path: &text, sls: None }, &Map::new());
        rendered.map_err(|why| format!("Failed to render file path with error: {why}"))
    });
    Ok([path?, dest?])
}
