//! Grains: the facts that a minion knows about itself.

mod core;
mod edit;
mod read;
#[cfg(test)]
mod tests;
mod write;

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use sylvite_common::config::MinionConfig;
use sylvite_common::function::Function;
use sylvite_common::value::merge;
use sylvite_common::{Map, Value, functions, map, yaml};

pub use self::core::{core, host_name, of_host, of_release};

pub(crate) const FUNCTIONS: &[Function] = functions![
    read::items,
    read::item,
    read::get,
    read::ls,
    read::has_value,
    read::equals,
    read::filter_by,
    read::filter_by_pillar,
    write::set,
    write::setval,
    write::setvals,
    write::append,
    write::remove,
    write::delval,
    write::delkey,
];

/// Why the grains file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Unreadable(#[from] yaml::FileError),
    #[error("{}: it must hold a map from the names of grains to their values", .0.display())]
    NotAMap(PathBuf),
}

/// Adds what differs between minions of one host. The `grains` option overrides the file, and the file the rest.
pub fn complete(core: &Map, config: &MinionConfig) -> Result<Map, Error> {
    let mut grains = core.clone();
    let master = config.opts.get("master").cloned().unwrap_or_else(|| config.upstream.host.as_str().into());
    grains.extend(map! { "id" => &config.id, "server_id" => server_id(config.id.as_str()), "master" => master });
    grains.extend(config.opts.get_key_value("append_domain").map(|(name, value)| (name.clone(), value.clone())));
    lay(&mut grains, read_file(&file_of(config))?, &config.opts);
    lay(&mut grains, config.grains.clone(), &config.opts);
    Ok(grains)
}

pub(crate) fn lay(grains: &mut Map, layer: Map, opts: &Map) {
    if opts.get("grains_deep_merge").is_some_and(Value::is_truthy) {
        merge(grains, layer)
    } else {
        grains.extend(layer)
    }
}

pub(crate) fn file_of(config: &MinionConfig) -> PathBuf {
    config.node.conf_dir.join("grains")
}

pub(crate) fn read_file(path: &Path) -> Result<Map, Error> {
    match yaml::read_file(path) {
        Ok(Value::Map(grains)) => Ok(*grains),
        Ok(Value::Null) => Ok(Map::new()),
        Ok(_) => Err(Error::NotAMap(path.to_owned())),
        Err(error) if error.is_not_found() => Ok(Map::new()),
        Err(error) => Err(error.into()),
    }
}

/// The lowest 31 bits of the id's hash.
fn server_id(id: &str) -> u32 {
    let [.., a, b, c, d]: [u8; 32] = Sha256::digest(id).into();
    u32::from_be_bytes([a, b, c, d]) & 0x7fff_ffff
}
