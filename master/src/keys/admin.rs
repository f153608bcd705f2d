//! What `salt-key` does, whether or not the master is running.

use std::path::{Path, PathBuf};

use sylvite_common::config::{HashType, MasterConfig};
use sylvite_common::files::FileError;
use sylvite_common::glob::Glob;
use sylvite_common::{Map, map};
use sylvite_transport::keys::{fingerprint, read_pem};
use sylvite_transport::local::{Client, Key, KeyAction, KeyReport, KeyState, LocalError, Reply, Request};

use super::folder::Folders;

/// Works through the master, which also reaches the regions, or on the files if it is stopped.
///
/// `sylvite_transport::keys` has `fingerprint` and `KeyPair::create`.
pub struct KeyAdmin {
    pki_dir: PathBuf,
    sock_dir: PathBuf,
    /// The store would undo a change to the files.
    is_in_cluster: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum KeyAdminError {
    #[error("{id} waits in several places, so name one of them: {}", names.join(", "))]
    Ambiguous { id: String, names: Vec<String> },
    #[error(transparent)]
    Master(#[from] LocalError),
    #[error(transparent)]
    File(#[from] FileError),
}

impl KeyAdmin {
    pub fn new(config: &MasterConfig) -> Self {
        Self {
            pki_dir: config.node.pki_dir.clone(),
            sock_dir: config.node.sock_dir.clone(),
            is_in_cluster: config.store.is_some(),
        }
    }

    /// Every key of this master, and those that wait in a region.
    pub async fn list(&self) -> Result<KeyReport, KeyAdminError> {
        match self.ask(&Request::ListKeys).await? {
            Some(report) => Ok(report),
            None => Ok(KeyReport { keys: Folders::new(&self.pki_dir).list(&KeyState::ALL)?, problems: Vec::new() }),
        }
    }

    /// Returns the keys that were changed, as they were before.
    pub async fn change(&self, action: KeyAction, keys: Vec<Key>) -> Result<KeyReport, KeyAdminError> {
        let asked = self.ask(&Request::ChangeKeys { action, keys: keys.clone() }).await?;
        Ok(asked.unwrap_or_else(|| Folders::new(&self.pki_dir).change(action, keys)))
    }

    /// The master's own key files by name, such as `master.pub`, each with its text.
    pub(crate) fn own_keys(&self) -> Result<Vec<(String, String)>, KeyAdminError> {
        let read = |name: &str| Ok(read_pem(&Path::join(&self.pki_dir, name))?.map(|pem| (name.to_owned(), pem)));
        ["master.pem", "master.pub"].into_iter().filter_map(|name| read(name).transpose()).collect()
    }

    /// Under `local`, the fingerprints of those that match any of the globs. It is empty if none does.
    pub fn own_fingers(&self, globs: &str, hash: HashType) -> Result<Map, KeyAdminError> {
        let is_wanted = |name: &str| globs.split(',').any(|glob| Glob::new(glob.trim()).matches(name));
        let wanted = self.own_keys()?.into_iter().filter(|(name, _)| is_wanted(name));
        let fingers: Map = wanted.map(|(name, pem)| (name.into(), fingerprint(&pem, hash).into())).collect();
        Ok(if fingers.is_empty() {
            fingers
        } else {
            map! { "local" => fingers }
        })
    }

    /// The keys that match any of the globs, which are separated by commas. A glob with a slash is for the whole name
    /// of a key in a region, as in `east/web9`; `./web9` is this master's own.
    pub fn select<'a>(keys: impl IntoIterator<Item = &'a Key>, patterns: &str) -> Vec<Key> {
        let globs: Vec<Glob> = patterns.split(',').map(|pattern| Glob::new(pattern.trim())).collect();
        let matches = |key: &Key, glob: &Glob| match glob.as_str().contains('/') {
            true => glob.matches(&place_and_name(key)),
            false => glob.matches(key.id.as_str()),
        };
        keys.into_iter().filter(|key| globs.iter().any(|glob| matches(key, glob))).cloned().collect()
    }

    /// Refuses to accept one id in several places at once: at most one of them can be the minion that was meant.
    pub fn check_unambiguous(keys: &[Key]) -> Result<(), KeyAdminError> {
        let mut by_id: Vec<&Key> = keys.iter().collect();
        by_id.sort_by_key(|key| &key.id);
        match by_id.chunk_by(|a, b| a.id == b.id).find(|same| same.iter().any(|key| key.region != same[0].region)) {
            Some(same) => {
                let names = same.iter().map(|key| place_and_name(key)).collect();
                Err(KeyAdminError::Ambiguous { id: same[0].id.to_string(), names })
            }
            None => Ok(()),
        }
    }

    /// `None` if the master is not running.
    async fn ask(&self, request: &Request) -> Result<Option<KeyReport>, LocalError> {
        match Client::request(&self.sock_dir, request).await {
            Err(LocalError::NotRunning(_)) if !self.is_in_cluster || matches!(request, Request::ListKeys) => Ok(None),
            client => match client?.next().await? {
                Reply::Keys(report) => Ok(Some(report)),
                _ => Err(LocalError::Garbled("the reply holds no keys".into())),
            },
        }
    }
}

fn place_and_name(key: &Key) -> String {
    if key.region.is_empty() { format!("./{}", key.id) } else { key.qualified_name() }
}
