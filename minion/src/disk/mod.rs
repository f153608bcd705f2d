//! What an agent keeps across its restarts, in `CACHEDIR/sylvite`.

mod format;
#[cfg(test)]
mod fuzz;
mod ledger;
mod spool;

use std::path::{Path, PathBuf};

pub(crate) use format::Format;
pub(crate) use ledger::Refused;
pub use ledger::{Ledger, Write as LedgerWrite};
use spool::Spool;
use sylvite_common::entry::Entry;
use sylvite_common::files::FileError;
use sylvite_common::job::{Outcome, Return};
use sylvite_common::{Jid, MinionId};

use crate::MinionError;

pub(crate) const INTERRUPTED: &str =
    "ERROR: The job was interrupted, because the minion stopped. It may have run in part or whole.";

/// One agent's files.
pub struct Kept {
    pub(crate) ledger: Ledger,
    pub(crate) spool: Spool,
    /// It has a folder for each job that the next run can finish, which the `pkg` functions and an upgrade make.
    sequels: PathBuf,
}

impl Kept {
    pub fn load(dir: &Path) -> Result<Self, MinionError> {
        let kept = Self { ledger: Ledger::load(dir)?, spool: Spool::new(dir), sequels: dir.join("sequels") };
        // A job that was killed leaves its folder behind.
        let folders = std::fs::read_dir(&kept.sequels).into_iter().flatten().flatten();
        for folder in folders.filter(|it| kept.sequels().all(|jid| it.file_name() != jid.as_str())) {
            _ = std::fs::remove_dir_all(folder.path());
        }
        Ok(kept)
    }

    pub(crate) fn has_sequel(&self, jid: &Jid) -> bool {
        self.sequels.join(jid.as_str()).is_dir()
    }

    pub(crate) fn is_upgrade(&self, jid: &Jid) -> bool {
        self.sequels.join(jid.as_str()).join(sylvite_firmware::agent::MARK).exists()
    }

    /// The unfinished jobs that can be taken up.
    pub(crate) fn sequels(&self) -> impl Iterator<Item = &Jid> {
        self.ledger.unfinished().map(|it| it.0).filter(|jid| self.has_sequel(jid) && !self.spool.has(jid))
    }

    /// The returns that the last run could not deliver, then one for each job that is lost. Each comes with
    /// whether it is on disk.
    pub fn undelivered(&self, id: &MinionId) -> Result<Vec<(Vec<Entry>, bool)>, MinionError> {
        Ok(left_behind(id, self.spool.load()?, self.ledger.unfinished().filter(|it| !self.has_sequel(it.0))))
    }

    /// The master has the job's return.
    pub fn forget(&mut self, jid: &Jid, is_spooled: bool) {
        if let Err(error) = self.ledger.finish(jid).and(if is_spooled { self.spool.remove(jid) } else { Ok(()) }) {
            tracing::warn!("job {jid} is delivered, but {error}");
        }
    }
}

/// [`Kept::undelivered`], from what is in the spool and what the ledger has as unfinished.
pub fn left_behind<'a>(
    id: &MinionId,
    spooled: Vec<Vec<Entry>>,
    unfinished: impl Iterator<Item = (&'a Jid, usize)>,
) -> Vec<(Vec<Entry>, bool)> {
    let mut entries: Vec<_> = spooled.into_iter().map(|entry| (entry, true)).collect();
    for (jid, calls) in unfinished {
        if entries.iter().all(|(kept, _)| kept[0].jid() != Some(jid)) {
            let returns = vec![Return::new(id.clone(), vec![Outcome::failure(1, INTERRUPTED); calls])];
            entries.push((vec![Entry::Returns { jid: jid.clone(), returns }], false));
        }
    }
    entries
}

/// All kinds of file start with their kind, a space, one digit for their format, and a line feed.
/// Returns what follows, or `None` if the file is damaged.
fn after_header<'a>(path: &Path, bytes: &'a [u8], header: &str) -> Result<Option<&'a [u8]>, MinionError> {
    let kind = header.split_inclusive(' ').next().unwrap_or(header);
    match bytes.strip_prefix(header.as_bytes()) {
        None if bytes.starts_with(kind.as_bytes()) && bytes.get(..header.len()) > Some(header.as_bytes()) => {
            Err(MinionError::Newer(path.to_owned()))
        }
        rest => Ok(rest),
    }
}

fn set_aside(path: &Path) -> Result<(), FileError> {
    let aside = path.with_extension("damaged");
    tracing::error!("{} is damaged, and is set aside as {}", path.display(), aside.display());
    std::fs::rename(path, &aside).map_err(FileError::on("move", path))
}
