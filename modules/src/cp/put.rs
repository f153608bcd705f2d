//! Puts content in a file's place in one step, under the rule for other users' links.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use sylvite_common::config::HashType;
use sylvite_common::function::Result;
use sylvite_files::digest;

use super::cannot;
pub(super) use crate::file::perms::ORDINARY;
use crate::file::perms::{Perms, umask};
use crate::file::spot::{Last, Spot};
use crate::file::text;
use crate::file::tree::make_folders;

#[derive(Clone, Copy)]
pub(super) enum Mode {
    /// A file that exists keeps its own.
    IfNew(u32),
    Exactly(u32),
}

/// Leaves a file that is already the same untouched.
pub(super) fn copy(from: &Path, dest: &Path, mode: Mode) -> Result<()> {
    let size = |path: &Path| fs::metadata(path).ok().filter(|it| it.is_file()).map(|it| it.len());
    let hash = |file: File| digest(HashType::Sha256, file).ok();
    let open = || File::open(from).map_err(cannot("read", from));
    if size(from) == size(dest)
        && let Some(old) = Spot::at(dest, Last::Target)?.open().ok().and_then(hash)
        && Some(old) == hash(open()?)
    {
        return Ok(());
    }
    write(open()?, dest, mode)
}

/// It goes through a symlink, and keeps the owner of a file that exists.
pub(super) fn write(mut content: impl Read, dest: &Path, mode: Mode) -> Result<()> {
    let spot = Spot::at(dest, Last::Target)?;
    let perms = match mode {
        Mode::IfNew(mode) => Perms::if_new(&spot, mode)?,
        Mode::Exactly(mode) => Perms { mode: Some(mode), ..Perms::default() },
    };
    text::write_from(&spot, &mut content, perms)
}

/// With those above it.
pub(super) fn folder(path: &Path) -> Result<()> {
    if path.is_dir() { Ok(()) } else { make_folders(path, Perms::default(), umask()) }
}

/// Returns whether the file's folder is there.
pub(super) fn has_folder(dest: &Path, makedirs: bool) -> Result<bool> {
    let parent = dest.parent().unwrap_or(dest);
    if makedirs {
        folder(parent)?;
    }
    Ok(parent.is_dir())
}
