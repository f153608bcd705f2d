//! The host's key and its masters' pins, as jobs change them.

use sylvite_common::Map;
use sylvite_common::config::MinionConfig;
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
