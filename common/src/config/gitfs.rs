//! The `gitfs_*` options.

use std::path::PathBuf;
use std::time::Duration;

use fancy_regex::Regex;
use indexmap::IndexMap;

use super::options::Options;
use super::parse::{self, SECONDS};
use crate::glob::Glob;
use crate::{Map, Value};

/// What a remote may set for itself, and `gitfs_NAME` sets for all.
const SHARED: [&str; 10] = [
    "base",
    "root",
    "mountpoint",
    "saltenv",
    "saltenv_whitelist",
    "saltenv_blacklist",
    "user",
    "password",
    "privkey",
    "ssl_verify",
];

#[derive(Clone, Debug)]
pub struct GitfsConfig {
    pub remotes: Vec<GitRemote>,
    pub update_interval: Duration,
}

#[derive(Clone, Debug, Default)]
pub struct GitRemote {
    pub origin: GitOrigin,
    /// The branch or tag of the `base` environment.
    pub base: String,
    /// The one branch or tag of every environment.
    pub all_saltenvs: Option<String>,
    pub root: String,
    pub mountpoint: String,
    pub saltenvs: IndexMap<String, GitSaltenv>,
    allowed: Vec<Pattern>,
    denied: Vec<Pattern>,
}

/// A repository and how to get into it. It prints as its URL, less any credentials in that.
#[derive(Clone, Default)]
pub struct GitOrigin {
    pub url: String,
    pub user: Option<String>,
    pub password: Option<String>,
    pub privkey: Option<PathBuf>,
    pub skip_tls_check: bool,
}

/// How one environment differs from the rest of its remote.
#[derive(Clone, Debug, Default)]
pub struct GitSaltenv {
    pub reference: Option<String>,
    pub root: Option<String>,
    pub mountpoint: Option<String>,
}

/// A name, which Salt tries as a glob and as a regular expression too.
#[derive(Clone, Debug)]
struct Pattern(Glob, Option<Regex>);

impl GitfsConfig {
    pub(super) fn read(options: &mut Options) -> Self {
        let mut shared = GitRemote { base: "master".into(), ..GitRemote::default() };
        for name in SHARED {
            options.get(&format!("gitfs_{name}"), |value| shared.set(name, value));
        }
        let remotes = |value: &Value| {
            let remotes = value.as_list().ok_or_else(|| parse::expected("a list of URLs", value))?;
            remotes.iter().map(|remote| shared.clone().with(remote)).collect()
        };
        let interval = options.get("gitfs_update_interval", |value| SECONDS.within(value, 1.0..=31_536_000.0));
        Self {
            remotes: options.get_if_on("gitfs_remotes", remotes).unwrap_or_default(),
            update_interval: interval.unwrap_or(Duration::from_secs(60)),
        }
    }
}

impl GitRemote {
    /// An expression that gives up allows nothing, and denies.
    pub fn serves(&self, saltenv: &str) -> bool {
        let is_in = |list: &[Pattern], in_doubt: bool| {
            list.iter().any(|Pattern(glob, regex)| {
                glob.as_str() == saltenv
                    || glob.matches(saltenv)
                    || regex.as_ref().is_some_and(|it| it.is_match(saltenv).unwrap_or(in_doubt))
            })
        };
        (self.allowed.is_empty() || is_in(&self.allowed, false)) && !is_in(&self.denied, true)
    }

    /// A URL, or a map from one to its settings.
    fn with(mut self, written: &Value) -> Result<Self, String> {
        let (url, own) = match written.as_map().map(|map| (map.len(), map.first())) {
            Some((1, Some((url, own)))) => (url, settings(own)?),
            Some(_) => return Err("expected a URL with a list of settings below it".into()),
            None => (written, Map::new()),
        };
        self.origin.url = parse::text(url)?;
        for (name, value) in &own {
            let name = name.py_str();
            self.set(&name, value).map_err(|why| format!("{}: `{name}`: {why}", self.origin))?;
        }
        Ok(self)
    }

    fn set(&mut self, name: &str, value: &Value) -> Result<(), String> {
        match name {
            "base" => self.base = parse::text(value)?,
            "all_saltenvs" => self.all_saltenvs = if_any(value)?,
            "root" => self.root = folder(value)?,
            "mountpoint" => self.mountpoint = folder(value)?,
            "saltenv_whitelist" => self.allowed = patterns(value)?,
            "saltenv_blacklist" => self.denied = patterns(value)?,
            "saltenv" => {
                for (saltenv, own) in settings(value)? {
                    let saltenv = self.saltenvs.entry(saltenv.py_str()).or_default();
                    settings(&own)?.iter().try_for_each(|(name, value)| saltenv.set(&name.py_str(), value))?;
                }
            }
            _ => self.origin.set(name, value)?,
        }
        Ok(())
    }
}

impl GitOrigin {
    pub(super) fn set(&mut self, name: &str, value: &Value) -> Result<(), String> {
        match name {
            "user" => self.user = if_any(value)?,
            "password" => self.password = if_any(value)?,
            "privkey" => self.privkey = if_any(value)?.map(PathBuf::from),
            "ssl_verify" => self.skip_tls_check = !parse::flag(value)?,
            // Salt needs a name to use one URL twice, and its library needs the public half of a key.
            "name" | "pubkey" => {}
            _ => return Err("it is not supported".into()),
        }
        Ok(())
    }
}

impl GitSaltenv {
    fn set(&mut self, name: &str, value: &Value) -> Result<(), String> {
        match name {
            "ref" => self.reference = Some(parse::text(value)?),
            "root" => self.root = Some(folder(value)?),
            "mountpoint" => self.mountpoint = Some(folder(value)?),
            _ => return Err(format!("expected `ref`, `root` or `mountpoint`, found `{name}`")),
        }
        Ok(())
    }
}

impl std::fmt::Display for GitOrigin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.url.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1))) {
            Some((scheme, rest)) => write!(f, "{scheme}://{rest}"),
            None => f.write_str(&self.url),
        }
    }
}

impl std::fmt::Debug for GitOrigin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

/// A list of maps, as one map.
pub(super) fn settings(value: &Value) -> Result<Map, String> {
    let items = if value.is_truthy() { value.as_list().unwrap_or(std::slice::from_ref(value)) } else { &[] };
    let maps: Option<Vec<_>> = items.iter().map(Value::as_map).collect();
    Ok(maps.ok_or("expected a list of `name: value`")?.into_iter().flat_map(Map::clone).collect())
}

pub(super) fn if_any(value: &Value) -> Result<Option<String>, String> {
    parse::text(value).map(|text| Some(text).filter(|text| !text.is_empty()))
}

pub(super) fn folder(value: &Value) -> Result<String, String> {
    let text = parse::text(value)?;
    let parts: Vec<_> = text.trim_start_matches("salt://").split('/').filter(|it| !["", "."].contains(it)).collect();
    if parts.contains(&"..") { Err(parse::expected("a path without `..`", value)) } else { Ok(parts.join("/")) }
}

fn patterns(value: &Value) -> Result<Vec<Pattern>, String> {
    let pattern = |text: &String| Pattern(Glob::new(text), Regex::new(&format!("^(?:{text})$")).ok());
    Ok(parse::texts(value)?.iter().map(pattern).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expression_that_gives_up_keeps_an_environment_out() {
        let costly = || patterns(&r"(a|aa)+\1(?=b)".into()).unwrap();
        let denying = GitRemote { denied: costly(), ..GitRemote::default() };
        let allowing = GitRemote { allowed: costly(), ..GitRemote::default() };
        let long = "a".repeat(60);
        assert_eq!([denying.serves("aaa"), denying.serves(&long), allowing.serves(&long)], [true, false, false]);
    }
}
