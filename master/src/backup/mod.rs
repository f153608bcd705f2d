//! A master's store and files in one archive, and their move from SQLite to PostgreSQL. All of it blocks.
//!
//! The archive is a gzipped tar of `FORMAT`, `master.db`, `pki/`, `state/` and `audit/`, whichever kind the store is.

mod restore;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
pub use restore::Restore;
use sylvite_common::config::MasterConfig;
use sylvite_common::files::{self, FileError, if_found};
use sylvite_store::{Cluster, Copying, Place, StoreError, Table, set_aside};
use sylvite_transport::keys::{KeyError, KeyPair};

use crate::ServerError;
use crate::cluster::{MASTER_KEY, Member, Mirror};
use crate::keys::AUTOSIGN_FOLDER;
use crate::server::{database, lock, state_dir};

const FORMAT: &str = "sylvite-backup 1\n";

/// The note that a store has been put back, and no master has started on it since.
pub(crate) const RESTORED: &str = "restored";

/// Enrolment tokens are left out, as are the files in `minions_autosign`, since a use that was spent must stay spent.
const STATE_FOLDERS: [&str; 2] = ["history", "netbox"];

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Server(#[from] ServerError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Key(#[from] KeyError),
}

/// Returns how many jobs, returns and events it has. `name` is that of the archive, for errors.
pub fn back_up(config: &MasterConfig, archive: impl Write, name: &Path) -> Result<u64, BackupError> {
    let (state, file) = (state_dir(config), database(config));
    let (scratch, cluster) = (scratch(config)?, config.store.as_ref().map(Cluster::new).transpose()?);
    let from = cluster.as_ref().map_or(Place::File(&file), |cluster| Place::Cluster { cluster, may_overwrite: false });
    let copying =
        Copying::start(from, Place::File(&scratch.path().join("master.db")), true, &[Table::Files, Table::Notes])?;
    let entries = copying.entries;
    copying.finish()?;
    files::replace(&scratch.path().join("FORMAT"), FORMAT.as_bytes(), 0o600)?;

    // A master that is stopped has stale files, so the store's are taken.
    let (mut pki, mut shared) = (vec![config.node.pki_dir.clone()], state);
    if let Some(cluster) = &cluster {
        shared = scratch.path().join("state");
        Mirror::at(&scratch.path().join("pki"), &shared).pull(cluster, true)?;
        pki.push(scratch.path().join("pki"));
    }
    let mut parts: Vec<(String, PathBuf)> =
        ["FORMAT", "master.db"].map(|it| (it.into(), scratch.path().join(it))).into();
    for (at, dir) in pki.iter().enumerate() {
        let is_stale =
            |name: &str| name == AUTOSIGN_FOLDER || cluster.is_some() && at == 0 && name.starts_with("minions");
        parts.extend(
            children(dir)?.into_iter().filter(|it| !is_stale(it)).map(|it| (format!("pki/{it}"), dir.join(it))),
        );
    }
    parts.extend(STATE_FOLDERS.map(|it| (format!("state/{it}"), shared.join(it))));
    parts.extend(config.access.audit.iter().map(|it| ("audit".into(), it.dir.clone())));

    let mut tar = tar::Builder::new(GzEncoder::new(archive, Compression::fast()));
    parts.iter().try_for_each(|(inside, path)| add(&mut tar, inside, path, name))?;
    tar.into_inner().and_then(GzEncoder::finish).and_then(|mut it| it.flush()).map_err(FileError::on("write", name))?;
    Ok(entries)
}

/// A file may grow or go meanwhile.
fn add(tar: &mut tar::Builder<impl Write>, inside: &str, path: &Path, archive: &Path) -> Result<(), FileError> {
    if path.is_dir() {
        return children(path)?.iter().try_for_each(|it| add(tar, &format!("{inside}/{it}"), &path.join(it), archive));
    }
    let Some(file) = if_found(File::open(path)).map_err(FileError::on("read", path))? else { return Ok(()) };
    let (mut header, facts) = (tar::Header::new_gnu(), file.metadata().map_err(FileError::on("read", path))?);
    header.set_metadata(&facts);
    let mut content = io::Read::take(file, facts.len());
    tar.append_data(&mut header, inside, &mut content).map_err(FileError::on("write", archive))?;
    // The header has promised more, so nothing after it could be read.
    let shrunk = || FileError::on("read", path)(io::Error::other("it shrank meanwhile; make the backup again"));
    if content.limit() == 0 { Ok(()) } else { Err(shrunk()) }
}

/// Without drafts, whose names start with a dot.
fn children(dir: &Path) -> Result<Vec<String>, FileError> {
    let list = || {
        if_found(fs::read_dir(dir))?
            .into_iter()
            .flatten()
            .map(|entry| Ok(entry?.file_name()))
            .collect::<io::Result<Vec<_>>>()
    };
    let names = list().map_err(FileError::on("list", dir))?.into_iter().filter_map(|it| it.into_string().ok());
    Ok(names.filter(|it| !it.starts_with('.')).collect())
}

fn scratch(config: &MasterConfig) -> Result<tempfile::TempDir, FileError> {
    let state = state_dir(config);
    files::make_private_dir(&state)?;
    tempfile::Builder::new().prefix(".scratch").tempdir_in(&state).map_err(FileError::on("write in", &state))
}

/// Copies SQLite's data and the shared files into an unused store in PostgreSQL. Returns how many entries that was, and
/// what the old file is now called.
pub fn migrate_store(config: &MasterConfig) -> Result<(u64, PathBuf), BackupError> {
    let unset = || BackupError::Refused("`store` names no PostgreSQL server to move to".into());
    let (cluster, file) = (Cluster::new(config.store.as_ref().ok_or_else(unset)?)?, database(config));
    let _lock = lock(config)?.ok_or_else(|| BackupError::Refused("stop this host's master first".into()))?;
    let copying =
        Copying::start(Place::File(&file), Place::Cluster { cluster: &cluster, may_overwrite: false }, true, &[])?;
    let entries = copying.entries;
    share(&copying, &config.node.pki_dir, &state_dir(config))?;
    copying.finish()?;
    Ok((entries, set_aside(&file, "migrated")?))
}

/// Gives a copy in PostgreSQL what a cluster has beyond a single master.
fn share(copying: &Copying, pki_dir: &Path, state_dir: &Path) -> Result<(), BackupError> {
    Mirror::at(pki_dir, state_dir).each(|files| Ok(copying.set(Table::Files, files)?))?;
    let newest =
        Some(pki_dir.join("master_next.pem")).filter(|it| it.exists()).unwrap_or_else(|| pki_dir.join("master.pem"));
    Ok(copying.set(Table::Notes, &[(MASTER_KEY.into(), KeyPair::load(&newest)?.public().finger())])?)
}

/// The term of the cluster, and the master that last took the lead and has not given it up.
pub fn leader(cluster: &sylvite_common::config::StoreConfig) -> Result<(i64, Option<String>), BackupError> {
    let cluster = Cluster::new(cluster)?;
    cluster.prepare()?;
    let seat = cluster.seat()?;
    Ok((seat.term, Member::in_seat(&seat).map(|it| it.to_string())))
}
