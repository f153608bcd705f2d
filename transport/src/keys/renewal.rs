//! A host's key as it changes under the daemons and commands that share it.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::Path;

use sylvite_common::files::{self, FileError};

use super::{KeyError, KeyPair, Office, Succession};

impl KeyPair {
    /// The key to dial with now, and the statements that lead to it. Another process may have rotated it.
    pub(crate) fn latest(&self) -> Result<(Self, Succession), KeyError> {
        let Some(file) = self.file.as_ref().filter(|file| file.with_extension("succession").exists()) else {
            return Ok((self.clone(), Succession::default()));
        };
        // The statement is written before its key, so it is read after.
        let key = Self::load(file)?;
        let succession = Succession::load(&file.with_extension("succession"), key.public(), Office::Minion)?;
        Ok((key, succession))
    }

    /// Replaces the key in `file`. A crash leaves the old key, or the new one with its statement.
    pub(crate) fn renew(file: &Path, bits: u32) -> Result<Self, KeyError> {
        let (old, mut succession) = Self::load(file)?.latest()?;
        let (new, pem) = Self::generate(bits)?;
        succession.hand_over(&old, new.public(), Office::Minion)?;
        succession.save(&file.with_extension("succession"))?;
        let draft = file.with_extension("next");
        files::replace(&draft, pem.as_bytes(), 0o400)?;
        take_place(&draft, file).map_err(FileError::on("replace", file))?;
        files::replace(&file.with_extension("pub"), new.public().pem().as_bytes(), 0o644)?;
        Ok(new)
    }
}

/// With the old one's owner, since root may be rotating the key of a daemon that runs as another user.
fn take_place(draft: &Path, file: &Path) -> std::io::Result<()> {
    let (old, new) = (fs::metadata(file)?, fs::metadata(draft)?);
    if old.uid() != new.uid() {
        lchown(draft, Some(old.uid()), Some(old.gid()))?;
    }
    fs::rename(draft, file)?;
    File::open(file.parent().unwrap_or(file))?.sync_all()
}
