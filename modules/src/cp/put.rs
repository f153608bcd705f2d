//! Puts content in a file's place in one step.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use sylvite_common::config::HashType;
use sylvite_common::files::if_found;
use sylvite_common::function::Result;
use sylvite_files::digest;

use super::cannot;

/// What a new file gets, less the umask.
pub(super) const ORDINARY: u32 = 0o666;

#[derive(Clone, Copy)]
pub(super) enum Mode {
    /// A file that exists keeps its own.
    IfNew(u32),
    Exactly(u32),
}

/// Leaves a file that is already the same untouched.
pub(super) fn copy(from: &Path, dest: &Path, mode: Mode) -> Result<()> {
    let size = |path: &Path| fs::metadata(path).ok().filter(|it| it.is_file()).map(|it| it.len());
    let hash = |path: &Path| File::open(path).and_then(|file| digest(HashType::Sha256, file)).ok();
    if size(from) == size(dest) && hash(from).is_some_and(|it| Some(it) == hash(dest)) {
        return Ok(());
    }
    write(File::open(from).map_err(cannot("read", from))?, dest, mode).map_err(cannot("write", dest))
}

/// It goes through a symlink, and keeps the owner of a file that exists.
pub(super) fn write(mut content: impl Read, dest: &Path, mode: Mode) -> io::Result<()> {
    let old = if_found(fs::metadata(dest))?;
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Err(io::Error::other("it is not an ordinary file"));
    }
    let dest = if old.is_some() { fs::canonicalize(dest)? } else { std::path::absolute(dest)? };
    let (first, last) = match (mode, &old) {
        (Mode::IfNew(mode), None) => (mode, None),
        (Mode::IfNew(_), Some(old)) => (0o600, Some(old.mode())),
        (Mode::Exactly(mode), _) => (0o600, Some(mode)),
    };
    let folder = dest.parent().unwrap_or(&dest);
    let mut stage = tempfile::Builder::new().permissions(Permissions::from_mode(first)).tempfile_in(folder)?;
    io::copy(&mut content, stage.as_file_mut())?;
    let new = stage.as_file().metadata()?;
    if let Some(old) = old.filter(|old| (old.uid(), old.gid()) != (new.uid(), new.gid())) {
        fchown(stage.as_file(), Some(old.uid()), Some(old.gid()))?;
    }
    last.map_or(Ok(()), |mode| stage.as_file().set_permissions(Permissions::from_mode(mode & 0o7777)))?;
    stage.as_file().sync_all()?;
    stage.persist(dest).map(drop).map_err(|failure| failure.error)
}

/// Returns whether the file's folder is there.
pub(super) fn has_folder(dest: &Path, makedirs: bool) -> Result<bool> {
    let folder = dest.parent().unwrap_or(dest);
    if makedirs {
        fs::create_dir_all(folder).map_err(cannot("make", folder))?;
    }
    Ok(folder.is_dir())
}
