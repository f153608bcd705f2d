//! The four folders of a `pki_dir`: a file for each key, named by its id.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use sylvite_common::MinionId;
use sylvite_common::files::{self, FileError, if_found};
use sylvite_transport::keys::{PublicKey, read_pem};
use sylvite_transport::local::{Key, KeyAction, KeyReport, KeyState};

pub(super) struct Folders(PathBuf);

impl Folders {
    pub fn new(pki_dir: &Path) -> Self {
        Self(pki_dir.to_owned())
    }

    pub fn make(&self) -> Result<(), FileError> {
        let names = KeyState::ALL.map(KeyState::folder).into_iter().chain([super::policy::AUTOSIGN_FOLDER]);
        names.into_iter().try_for_each(|name| files::make_private_dir(&self.0.join(name)))
    }

    /// Files whose names cannot be ids, such as an editor's, are passed over.
    pub fn ids(&self, state: KeyState) -> Result<Vec<MinionId>, FileError> {
        let dir = self.0.join(state.folder());
        let mut ids = Vec::new();
        for entry in if_found(fs::read_dir(&dir)).map_err(FileError::on("list", &dir))?.into_iter().flatten() {
            let entry = entry.map_err(FileError::on("list", &dir))?;
            ids.extend(entry.file_name().to_str().and_then(|name| name.parse().ok()));
        }
        Ok(ids)
    }

    pub fn read(&self, state: KeyState, id: &MinionId) -> Result<Option<String>, FileError> {
        let path = self.path(state, id);
        if path.is_file() { read_pem(&path) } else { Ok(None) }
    }

    pub fn write(&self, state: KeyState, id: &MinionId, key: &PublicKey) -> Result<(), FileError> {
        files::replace(&self.path(state, id), key.pem().as_bytes(), 0o644)
    }

    pub fn list(&self, states: &[KeyState]) -> Result<Vec<Key>, FileError> {
        let mut keys = Vec::new();
        for &state in states {
            for id in self.ids(state)? {
                keys.extend(self.read(state, &id)?.map(|pem| Key { state, id, region: Vec::new(), pem }));
            }
        }
        keys.sort_unstable();
        Ok(keys)
    }

    /// Returns once the disk has the changes.
    pub fn change(&self, action: KeyAction, keys: Vec<Key>) -> KeyReport {
        let mut report = KeyReport::default();
        for key in keys {
            match self.change_one(action, &key) {
                Ok(()) => report.keys.push(key),
                Err(why) => report.problems.push(format!("the key of {} is unchanged: {why}", key.id)),
            }
        }
        for dir in KeyState::ALL.map(|state| self.0.join(state.folder())) {
            let synced = if_found(File::open(&dir).and_then(|dir| dir.sync_all())).map_err(FileError::on("sync", &dir));
            report.problems.extend(synced.err().map(|error| error.to_string()));
        }
        report
    }

    fn change_one(&self, action: KeyAction, key: &Key) -> Result<(), Box<dyn std::error::Error>> {
        if self.read(key.state, &key.id)?.as_ref() != Some(&key.pem) {
            return Err("it has moved or changed since it was listed".into());
        }
        let from = self.path(key.state, &key.id);
        let state = match action {
            KeyAction::Delete => return Ok(fs::remove_file(&from).map_err(FileError::on("delete", &from))?),
            KeyAction::Accept if PublicKey::from_pem(&key.pem).is_none() => return Err("it is not an RSA key".into()),
            KeyAction::Accept => KeyState::Accepted,
            KeyAction::Reject => KeyState::Rejected,
        };
        files::make_private_dir(&self.0.join(state.folder()))?;
        Ok(fs::rename(&from, self.path(state, &key.id)).map_err(FileError::on("move", &from))?)
    }

    fn path(&self, state: KeyState, id: &MinionId) -> PathBuf {
        self.0.join(state.folder()).join(id.as_str())
    }
}
