//! A minion's id: the `id` option, or else the `minion_id` file, or else the host's name.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use super::node::NodeConfig;
use super::options::Options;
use super::parse;
use crate::{MinionId, Value};

/// An id that was made from the host's name, and that should outlive a change of that name.
#[derive(Clone, Debug)]
pub struct UncachedId {
    file: PathBuf,
    name: String,
}

impl UncachedId {
    pub(super) fn write(&self) -> io::Result<()> {
        // A file cut short by a crash would name another minion.
        let draft = self.file.with_extension(std::process::id().to_string());
        let written = self.file.parent().map_or(Ok(()), fs::create_dir_all);
        written
            .and_then(|()| fs::write(&draft, &self.name))
            .and_then(|()| fs::rename(&draft, &self.file))
            .map_err(|cause| io::Error::new(cause.kind(), format!("cannot write {}: {cause}", self.file.display())))
    }
}

/// Finds the id, and adds it to those paths of `node` that ask for it.
pub(super) fn read(
    options: &mut Options,
    node: &mut NodeConfig,
    host_name: impl FnOnce() -> String,
) -> Option<(MinionId, Option<UncachedId>)> {
    let file = node.root_dir.join("etc/salt/minion_id");
    let caching = options.flag("minion_id_caching", true);
    let lowercase = options.flag("minion_id_lowercase", false);
    let remove_domain = options.get("minion_id_remove_domain", |value| match parse::flag(value) {
        Ok(any) => Ok(Value::Bool(any)),
        Err(_) => parse::text(value).map(Value::Str),
    });
    let (name, origin, uncached) = if let Some(name) = options.get("id", written).filter(|name| !name.is_empty()) {
        (name, String::new(), None)
    } else if let Some(name) = caching.then(|| cached(options, &file)).flatten() {
        (name, format!(" (it comes from {})", file.display()), None)
    } else {
        let name = if lowercase { host_name().to_lowercase() } else { host_name() };
        let name = without_domain(&name, &remove_domain.unwrap_or_default()).to_owned();
        (name.clone(), " (it comes from the host's name)".into(), caching.then_some(UncachedId { file, name }))
    };
    let name = with_domain(name, options.text("append_domain"));
    let id = name.parse().map_err(|error| options.error(&["id"], format!("{error}{origin}"))).ok()?;
    append_to_paths(options, node, &id);
    Some((id, uncached))
}

fn written(value: &Value) -> Result<String, String> {
    if let Value::Float(_) = value { Ok(value.py_str()) } else { parse::text(value) }
}

fn cached(options: &mut Options, file: &Path) -> Option<String> {
    let mut text = String::new();
    match File::open(file).and_then(|file| file.take(4096).read_to_string(&mut text)) {
        Err(cause) if !matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            options.error(&["id"], format!("it is not set, and {} cannot be read: {cause}", file.display()));
        }
        _ => {}
    }
    let name = text.trim_start_matches('\u{feff}').lines().next()?.trim();
    (!matches!(name, "" | "localhost")).then(|| name.to_owned())
}

/// `domain` is True for any domain, or the one to remove.
fn without_domain<'a>(name: &'a str, domain: &Value) -> &'a str {
    let mut cuts = name.match_indices('.').map(|(at, _)| (&name[..at], &name[at + 1..]));
    let cut = match domain {
        Value::Bool(true) if name.parse::<Ipv4Addr>().is_err() => cuts.next(),
        Value::Str(domain) => cuts.find(|(_, rest)| rest.eq_ignore_ascii_case(domain)),
        _ => None,
    };
    cut.map_or(name, |(host, _)| host)
}

fn with_domain(name: String, domain: Option<String>) -> String {
    match domain {
        Some(domain) if !name.ends_with(&domain) && !name.ends_with('.') && name.parse::<Ipv4Addr>().is_err() => {
            format!("{name}.{domain}")
        }
        _ => name,
    }
}

fn append_to_paths(options: &mut Options, node: &mut NodeConfig, id: &MinionId) {
    const OPTION: &str = "append_minionid_config_dirs";
    for name in options.get_if_on(OPTION, parse::texts).unwrap_or_default() {
        match name.as_str() {
            "pki_dir" => node.pki_dir.push(id.as_str()),
            "cachedir" => node.cachedir.push(id.as_str()),
            "pidfile" => {
                let file = node.pidfile.file_name().unwrap_or_default();
                node.pidfile = node.pidfile.with_file_name("salt").join(id.as_str()).join(file);
            }
            // A proxy always reads its own folder of includes, and has no modules to keep apart.
            "default_include" | "extension_modules" if options.role == super::Role::Proxy => {}
            _ => options.warn(&[OPTION], format!("`{name}` is left as it is; use pki_dir, cachedir or pidfile")),
        }
    }
}
