//! The host's key and its masters' pins, as jobs change them.

use sylvite_common::Map;
use sylvite_common::config::{HashType, MinionConfig};
use sylvite_common::files::{FileError, if_found, read_text};
use sylvite_transport::keys::fingerprint;
use sylvite_transport::link::{follow_masters, rotate_key};

/// Returns the new key's fingerprint.
pub(crate) async fn rotate(config: &MinionConfig) -> Result<String, String> {
    let MinionConfig { node, upstream, id, .. } = config;
    rotate_key(node, upstream, id).await.map(|key| key.finger()).map_err(|error| error.to_string())
}

/// Returns the fingerprint of each master's key, by its address.
pub(crate) async fn follow(config: &MinionConfig) -> Result<Map, String> {
    let MinionConfig { node, upstream, id, .. } = config;
    let all = follow_masters(node, upstream, id).await.map_err(|error| error.to_string())?;
    Ok(all.into_iter().map(|(master, key)| (master.into(), key.finger().into())).collect())
}

pub(crate) fn finger(config: &MinionConfig, file: &str, hash: Option<HashType>) -> Result<Option<String>, String> {
    let path = config.node.pki_dir.join(file);
    let pem = if_found(read_text(&path)).map_err(|why| FileError::on("read", &path)(why).to_string())?;
    Ok(pem.map(|pem| fingerprint(&pem, hash.unwrap_or(config.node.hash_type))))
}
