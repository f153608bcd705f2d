//! Puts a backup in the place of a master's store and files. Nothing changes until all of it has been read and checked.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use sylvite_common::config::MasterConfig;
use sylvite_common::files::{self, FileError, if_found};
use sylvite_store::{Cluster, Copying, Place, Table, set_aside};
use sylvite_transport::keys::KeyPair;

use super::{BackupError, FORMAT, RESTORED, STATE_FOLDERS, children, scratch, share};
use crate::keys::AUTOSIGN_FOLDER;
use crate::server::{database, lock, state_dir};

/// A token that was revoked since must not come back, nor a scheduled job seem due that has run.
const LEFT_OUT: [Table; 2] = [Table::Schedule, Table::Tokens];

/// A backup that is unpacked and sound.
pub struct Restore<'a> {
    config: &'a MasterConfig,
    scratch: tempfile::TempDir,
    /// Held from the first look, if no master had it.
    lock: Option<fs::File>,
    pub entries: u64,
}

impl<'a> Restore<'a> {
    pub fn prepare(config: &'a MasterConfig, archive: impl Read, name: &Path) -> Result<Self, BackupError> {
        let scratch = scratch(config)?;
        let (dir, unsound) = (scratch.path(), |why: &dyn ToString| {
            BackupError::Refused(format!("{} is no sound backup: {}", name.display(), why.to_string()))
        });
        unpack(archive, dir).map_err(|why| unsound(&why))?;
        match fs::read_to_string(dir.join("FORMAT")).unwrap_or_default() {
            format if format == FORMAT => {}
            format if format.starts_with("sylvite-backup ") => {
                return Err(unsound(&"it is from a newer release of Sylvite"));
            }
            _ => return Err(unsound(&"it does not say that it is one")),
        }
        KeyPair::load(&dir.join("pki/master.pem")).map_err(|why| unsound(&why))?;
        let copying =
            Copying::start(Place::File(&dir.join("master.db")), Place::File(&dir.join("ready.db")), false, &LEFT_OUT);
        let copying = copying.map_err(|why| unsound(&why))?;
        copying.set(Table::Notes, &[(RESTORED.into(), "")])?;
        let entries = copying.entries;
        copying.finish()?;
        Ok(Self { config, lock: lock(config)?, scratch, entries })
    }

    /// Whether a master has the store open, and has to be paused for [`Self::apply`]. A cluster's leader is deposed instead.
    pub fn needs_pause(&self) -> bool {
        self.lock.is_none() && self.config.store.is_none()
    }

    /// Returns the folder that has what was replaced on this host.
    pub fn apply(self) -> Result<PathBuf, BackupError> {
        let (config, new, state) = (self.config, self.scratch.path(), state_dir(self.config));
        let old = tempfile::Builder::new()
            .prefix("replaced-")
            .tempdir_in(&state)
            .map_err(FileError::on("write in", &state))?
            .keep();
        let (pki, ready) = (&config.node.pki_dir, new.join("ready.db"));
        let cluster = config.store.as_ref().map(Cluster::new).transpose()?;
        if let Some(cluster) = &cluster {
            let copying =
                Copying::start(Place::File(&ready), Place::Cluster { cluster, may_overwrite: true }, true, &[])?;
            share(&copying, &new.join("pki"), &new.join("state"))?;
            copying.finish()?;
        }
        // The masters of a cluster fetch all else from the store.
        let is_wanted = |name: &String| name != AUTOSIGN_FOLDER && (cluster.is_none() || !name.starts_with("minions"));
        copy(pki, &old.join("pki"))?;
        for name in children(pki)?
            .into_iter()
            .chain(children(&new.join("pki"))?)
            .filter(is_wanted)
            .collect::<std::collections::BTreeSet<_>>()
        {
            mirror(&new.join("pki").join(&name), &pki.join(&name))?;
        }
        if cluster.is_none() {
            for name in STATE_FOLDERS {
                for (from, to) in [(state.join(name), old.join(name)), (new.join("state").join(name), state.join(name))]
                {
                    if_found(fs::rename(&from, to)).map_err(FileError::on("move", &from))?;
                }
            }
            let aside = set_aside(&database(config), "replaced")?;
            for ending in ["", "-wal"] {
                _ = fs::rename(format!("{}{ending}", aside.display()), old.join(format!("master.db{ending}")));
            }
            fs::rename(&ready, database(config)).map_err(FileError::on("move", &ready))?;
        }
        // A trail that is here goes further than that of the backup.
        if let Some(audit) = config.access.audit.as_ref().filter(|it| children(&it.dir).is_ok_and(|it| it.is_empty())) {
            copy(&new.join("audit"), &audit.dir)?;
        }
        fs::File::open(&state).and_then(|dir| dir.sync_all()).map_err(FileError::on("sync", &state))?;
        Ok(old)
    }
}

/// Takes ordinary files alone, none of which can leave the folder.
fn unpack(archive: impl Read, dir: &Path) -> io::Result<()> {
    let mut tar = tar::Archive::new(GzDecoder::new(archive));
    for entry in tar.entries()? {
        let mut entry = entry?;
        if !entry.header().entry_type().is_file() || !entry.unpack_in(dir)? {
            return Err(io::Error::other(format!("it holds {:?}, which is no file of a backup", entry.path()?)));
        }
    }
    // The checksum comes last.
    io::copy(&mut tar.into_inner(), &mut io::sink()).map(drop)
}

/// Makes `to` the same as `from`, which may be missing.
fn mirror(from: &Path, to: &Path) -> Result<(), FileError> {
    if to.is_dir() {
        children(to)?
            .iter()
            .filter(|it| !from.join(it).exists())
            .try_for_each(|it| mirror(&from.join(it), &to.join(it)))?;
    } else if !from.exists() {
        if_found(fs::remove_file(to)).map_err(FileError::on("delete", to))?;
    }
    copy(from, to)
}

/// Across file systems, too. A file that is the same already is left alone.
fn copy(from: &Path, to: &Path) -> Result<(), FileError> {
    if from.is_dir() {
        files::make_private_dir(to)?;
        return children(from)?.iter().try_for_each(|it| copy(&from.join(it), &to.join(it)));
    }
    let Some(content) = if_found(fs::read(from)).map_err(FileError::on("read", from))? else { return Ok(()) };
    let mode = fs::metadata(from).map_or(0o600, |it| std::os::unix::fs::MetadataExt::mode(&it) & 0o666);
    to.parent().map(files::make_private_dir).transpose()?;
    if fs::read(to).is_ok_and(|old| old == content) { Ok(()) } else { files::replace(to, &content, mode) }
}
