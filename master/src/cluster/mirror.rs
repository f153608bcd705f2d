//! The files that every master of a cluster has: minions' keys, enrolment tokens, devices' histories and NetBox's answers.
//!
//! The leader's files are the truth, as on a single master, and it copies each change into the store. For all others,
//! and for a leader as it starts, the store is.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use sylvite_common::config::MasterConfig;
use sylvite_common::files::{FileError, if_found};
use sylvite_common::{MinionId, lock};
use sylvite_store::{Cluster, Journal, Table};
use sylvite_transport::local::KeyState;

use crate::ServerError;
use crate::master::Master;
use crate::server::state_dir;

/// Few enough to hold at once, at the size of the largest.
const AT_ONCE: usize = 32;

pub(crate) struct Mirror {
    pki_dir: PathBuf,
    state_dir: PathBuf,
    known: Mutex<Known>,
}

/// What the store and the disk had alike when they were last compared, by name.
#[derive(Default)]
struct Known {
    files: BTreeMap<String, (i64, Stamp)>,
    table: Option<(i64, i64)>,
}

/// Tells one state of a file from another.
type Stamp = (u64, u64, i64, i64);

#[derive(Clone)]
pub(crate) enum Folder {
    Enrolment,
    NetBox,
    History(MinionId),
}

const STATE_FOLDERS: [&str; 3] = ["enrolment", "netbox", "history"];

impl Mirror {
    pub fn new(config: &MasterConfig) -> Self {
        Self::at(&config.node.pki_dir, &state_dir(config))
    }

    pub fn at(pki_dir: &Path, state_dir: &Path) -> Self {
        Self { pki_dir: pki_dir.to_owned(), state_dir: state_dir.to_owned(), known: Mutex::default() }
    }

    /// What a leader had yet to commit may differ from the store.
    pub fn forget(&self) {
        *self.known() = Known::default();
    }

    /// Brings the disk in line with the store. Only a `thorough` one looks for what was changed here. It blocks.
    pub fn pull(&self, cluster: &Cluster, thorough: bool) -> Result<(), ServerError> {
        let (mut known, table) = (self.known(), Some(cluster.stamp(Table::Files)?));
        let is_first = known.table.is_none();
        let is_used = || cluster.get::<String>(Table::Notes, &[super::MASTER_KEY]).map(|it| !it.is_empty());
        if (known.table == table && !thorough) || (is_first && !is_used()?) {
            return Ok(());
        }
        let (revisions, thorough) = (cluster.revisions(Table::Files)?, thorough || is_first);
        for (name, _) in known.files.extract_if(.., |name, _| !revisions.contains_key(name)) {
            let Some(path) = self.path(&name) else { continue };
            if_found(fs::remove_file(&path)).map_err(FileError::on("delete", &path))?;
        }
        if thorough {
            self.names()?
                .iter()
                .filter(|name| !revisions.contains_key(*name))
                .try_for_each(|name| self.set_aside(name))?;
        }
        let is_same = |name: &str, revision| {
            known.files.get(name).is_some_and(|it| it.0 == revision && (!thorough || self.stamp(name) == Some(it.1)))
        };
        let stale: Vec<&str> =
            revisions.iter().filter(|(name, revision)| !is_same(name, **revision)).map(|it| &**it.0).collect();
        for names in stale
            .chunk_by(|a, b| is_key(a) == is_key(b))
            .flat_map(|run| run.chunks(if is_key(run[0]) { 2000 } else { AT_ONCE }))
        {
            for (name, content) in cluster.get::<Bytes>(Table::Files, names)? {
                let Some(path) = self.path(&name) else { continue };
                write(&path, &content).map_err(FileError::on("write", &path))?;
                known.files.extend(self.stamp(&name).map(|stamp| (name.clone(), (revisions[&name], stamp))));
            }
        }
        known.table = table;
        Ok(())
    }

    /// For a store that has none yet. It blocks.
    pub fn push_all(&self, journal: &Journal) -> Result<(), FileError> {
        self.forget();
        self.push(journal, self.names()?).map(drop)
    }

    /// Hands over the files, some at a time. It blocks.
    pub fn each(&self, mut take: impl FnMut(&[(String, Bytes)]) -> Result<(), ServerError>) -> Result<(), ServerError> {
        for names in self.names()?.chunks(AT_ONCE) {
            let read = |name: &String| self.read(name).map(|content| Some((name.clone(), content?))).transpose();
            take(&names.iter().filter_map(read).collect::<Result<Vec<_>, _>>()?)?;
        }
        Ok(())
    }

    /// Returns whether any had changed.
    fn push(&self, journal: &Journal, names: impl IntoIterator<Item = String>) -> Result<bool, FileError> {
        let (mut known, mut has_changed) = (self.known(), false);
        for name in names {
            let stamp = self.stamp(&name);
            if stamp != known.files.get(&name).map(|it| it.1) {
                let content = self.read(&name)?;
                journal.batch().set(Table::Files, &name, content.as_ref());
                _ = if let Some(stamp) = stamp {
                    known.files.insert(name, (0, stamp))
                } else {
                    known.files.remove(&name)
                };
                has_changed = true;
            }
        }
        Ok(has_changed)
    }

    fn push_folder(&self, journal: &Journal, folder: &Folder) -> Result<bool, FileError> {
        let folder = match folder {
            Folder::Enrolment => "enrolment".into(),
            Folder::NetBox => "netbox".into(),
            Folder::History(id) => format!("history/{id}"),
        };
        let (prefix, mut names) = (format!("{folder}/"), Vec::new());
        names.extend(
            self.known().files.range(prefix.clone()..).map(|it| it.0).take_while(|it| it.starts_with(&prefix)).cloned(),
        );
        self.list(&folder, &mut names)?;
        self.push(journal, names)
    }

    fn names(&self) -> Result<Vec<String>, FileError> {
        let mut names = Vec::new();
        KeyState::ALL
            .map(KeyState::folder)
            .into_iter()
            .chain(STATE_FOLDERS)
            .try_for_each(|it| self.list(it, &mut names))?;
        Ok(names)
    }

    fn list(&self, folder: &str, names: &mut Vec<String>) -> Result<(), FileError> {
        let Some(dir) = self.path(folder) else { return Ok(()) };
        for entry in if_found(fs::read_dir(&dir)).map_err(FileError::on("list", &dir))?.into_iter().flatten() {
            let entry = entry.map_err(FileError::on("list", &dir))?;
            let Some(name) =
                entry.file_name().to_str().map(|it| format!("{folder}/{it}")).filter(|it| self.path(it).is_some())
            else {
                continue;
            };
            if entry.path().is_dir() { self.list(&name, names)? } else { names.push(name) }
        }
        Ok(())
    }

    /// `None` for a name that is not that of such a file, whatever the store says.
    fn path(&self, name: &str) -> Option<PathBuf> {
        let is_plain = name.split('/').count() <= 3 && name.split('/').all(|part| part.parse::<MinionId>().is_ok());
        let is_state = STATE_FOLDERS.iter().any(|it| name.split('/').next() == Some(it));
        (is_plain && (is_state || is_key(name)))
            .then(|| if is_state { &self.state_dir } else { &self.pki_dir }.join(name))
    }

    fn read(&self, name: &str) -> Result<Option<Bytes>, FileError> {
        let Some(path) = self.path(name).filter(|it| it.is_file()) else { return Ok(None) };
        Ok(if_found(fs::read(&path)).map_err(FileError::on("read", &path))?.map(Bytes::from))
    }

    fn stamp(&self, name: &str) -> Option<Stamp> {
        fs::metadata(self.path(name)?).ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()))
    }

    fn set_aside(&self, name: &str) -> Result<(), FileError> {
        let (Some(path), Some(content)) = (self.path(name), self.read(name)?) else { return Ok(()) };
        let aside = self.state_dir.join("unshared").join(name);
        tracing::warn!("the cluster does not have {}, which is set aside as {}", path.display(), aside.display());
        write(&aside, &content).and_then(|()| fs::remove_file(&path)).map_err(FileError::on("move", &path))
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        lock(&self.known)
    }
}

impl Master {
    /// In a cluster, copies the id's keys into the store. It blocks.
    pub fn share_keys(&self, id: &MinionId) {
        let names = KeyState::ALL.map(|state| format!("{}/{id}", state.folder()));
        if let Some(Err(error)) = self.mirror.as_ref().map(|mirror| mirror.push(&self.journal, names)) {
            tracing::error!("the other masters lack a change of keys: {error}");
        }
    }

    /// In a cluster, ends when the store has the folder as it is now.
    pub async fn share_folder(self: &Arc<Self>, folder: Folder) {
        let (Some(mirror), master) = (self.mirror.clone(), self.clone()) else { return };
        match tokio::task::spawn_blocking(move || mirror.push_folder(&master.journal, &folder)).await {
            Ok(Ok(true)) => self.journal.flush().await,
            Ok(Err(error)) => tracing::error!("the other masters lack a change: {error}"),
            Ok(Ok(false)) | Err(_) => {}
        }
    }
}

fn is_key(name: &str) -> bool {
    KeyState::ALL.iter().any(|state| name.split('/').next() == Some(state.folder()))
}

/// It does not wait for the disk: after a crash of the host, every file is compared again.
fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    if fs::read(path).is_ok_and(|old| old == content) {
        return Ok(());
    }
    let draft = path.with_file_name(".mirror");
    path.parent().map(|dir| fs::DirBuilder::new().recursive(true).mode(0o700).create(dir)).transpose()?;
    fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?.write_all(content)?;
    fs::rename(draft, path)
}
