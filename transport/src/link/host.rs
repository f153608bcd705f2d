//! What concerns every master that a host's key is known to: its minion's, and its syndic's.

use std::fs::{File, TryLockError};
use std::path::PathBuf;

use sylvite_common::MinionId;
use sylvite_common::config::{ConfigError, NodeConfig, SyndicConfig, Upstream};
use sylvite_common::files::FileError;

use super::{DialError, Dialer, Petition, Role};
use crate::keys::{KeyError, KeyPair, PublicKey};

#[derive(Debug, thiserror::Error)]
pub enum HostError {
    #[error("the key is unchanged, because the master {master} has not agreed: {cause}")]
    NotAgreed { master: String, cause: DialError },
    #[error("cannot ask the master {master}: {cause}")]
    NotAsked { master: String, cause: DialError },
    #[error("another rotation of this key is under way")]
    Busy,
    #[error("cannot find the syndic's master; if this host has no syndic any more, delete {}: {cause}", pin.display())]
    Syndic { pin: PathBuf, cause: ConfigError },
    #[error(transparent)]
    Key(#[from] KeyError),
    #[error(transparent)]
    File(#[from] FileError),
}

/// Gives the host a new key, once each of its masters has said that it would take one.
///
/// The change is then made here alone, in one step. A master learns of it from whichever connection comes first.
pub async fn rotate_key(node: &NodeConfig, upstream: &Upstream, id: &MinionId) -> Result<PublicKey, HostError> {
    let dialers = dialers(node, upstream, id)?;
    let lock = File::open(&node.pki_dir).map_err(FileError::on("open", &node.pki_dir))?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => HostError::Busy,
        TryLockError::Error(cause) => FileError::on("lock", &node.pki_dir)(cause).into(),
    })?;
    for dialer in &dialers {
        let agreed = dialer.petition(Petition::Rotate).await;
        agreed.map_err(|cause| HostError::NotAgreed { master: dialer.master(), cause })?;
    }
    let (file, bits) = (node.pki_dir.join("minion.pem"), node.keysize);
    let renewed = tokio::task::spawn_blocking(move || (KeyPair::renew(&file, bits), lock).0).await;
    let key = renewed.map_err(|error| KeyError::Generate(error.to_string()))??;
    for dialer in &dialers {
        if let Err(error) = dialer.petition(Petition::Confirm).await {
            tracing::warn!("the master {} will learn of the new key at the next connection: {error}", dialer.master());
        }
    }
    Ok(key.public().clone())
}

/// Pins the newest key of each master, and returns them.
pub async fn follow_masters(
    node: &NodeConfig,
    upstream: &Upstream,
    id: &MinionId,
) -> Result<Vec<(String, PublicKey)>, HostError> {
    let mut all = Vec::new();
    for dialer in dialers(node, upstream, id)? {
        let shown = dialer.petition(Petition::Confirm).await;
        let shown = shown.map_err(|cause| HostError::NotAsked { master: dialer.master(), cause })?;
        all.push((dialer.master(), shown.key));
    }
    Ok(all)
}

/// A pin shows that its master has accepted the key, on either wire.
fn dialers(node: &NodeConfig, upstream: &Upstream, id: &MinionId) -> Result<Vec<Dialer>, HostError> {
    let (key, mut all) = (KeyPair::load(&node.pki_dir.join("minion.pem"))?, Vec::new());
    let pin = node.pki_dir.join("syndic_master.pub");
    if pin.exists() {
        let loaded = SyndicConfig::load(&node.conf_dir, || id.to_string());
        let syndic = loaded.map_err(|cause| HostError::Syndic { pin, cause })?.config;
        all.extend(Dialer::new(node, &syndic.upstream, &syndic.id, Role::Syndic, key.clone()).each());
    }
    if all.is_empty() || node.pki_dir.join("minion_master.pub").exists() {
        all.extend(Dialer::new(node, upstream, id, Role::Minion, key).each());
    }
    Ok(all)
}
