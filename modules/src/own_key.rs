//! `link.*`: the host's key, and its pins of its masters' keys.
//!
//! A device has neither of its own, so these are for hosts alone.

use sylvite_common::capability::Link;
use sylvite_common::function::{Function, Result};
use sylvite_common::{Map, functions};
use sylvite_macros::function;

pub const FUNCTIONS: &[Function] = functions![rotate_key, follow_master];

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
