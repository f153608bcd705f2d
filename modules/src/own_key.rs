//! `link.*` and `key.*`: the host's key, and its pins of its masters' keys.
//!
//! A device has neither of its own, so these are for hosts alone.

use sylvite_common::capability::Link;
use sylvite_common::function::{Function, Result};
use sylvite_common::{Map, functions};
use sylvite_macros::function;

pub const FUNCTIONS: &[Function] = functions![rotate_key, follow_master, finger, finger_master];

/// Gives the host a new key, which its masters accept on the word of the old one. Returns its fingerprint.
#[function("link.rotate_key", example = "salt 'web*' link.rotate_key")]
async fn rotate_key(link: &dyn Link) -> Result<String> {
    Ok(link.rotate_key().await?)
}

/// Pins the newest key of each of the host's masters, and returns their fingerprints.
#[function("link.follow_master", example = "salt '*' link.follow_master")]
async fn follow_master(link: &dyn Link) -> Result<Map> {
    Ok(link.follow_master().await?)
}

/// Returns the fingerprint of the host's key, to compare with the one that waits at its master; or "" if it has none yet.
#[function("key.finger", example = "salt-call --local key.finger")]
async fn finger(link: &dyn Link, hash_type: Option<String>) -> Result<String> {
    finger_of(link, "minion.pub", hash_type)
}

/// Returns the fingerprint of the master's key, as the host remembers it; or "" if they have not met.
#[function("key.finger_master", example = "salt '*' key.finger_master")]
async fn finger_master(link: &dyn Link, hash_type: Option<String>) -> Result<String> {
    finger_of(link, "minion_master.pub", hash_type)
}

fn finger_of(link: &dyn Link, file: &str, hash_type: Option<String>) -> Result<String> {
    let hash = hash_type.map(|name| name.parse()).transpose().map_err(|why| format!("`hash_type` {why}"))?;
    Ok(link.finger(file, hash)?.unwrap_or_default())
}
