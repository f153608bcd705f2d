//! Makes, walks, copies, moves and removes whole trees.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self as sys, AtFlags, Mode, OFlags};
use rustix::io::Errno;
use sylvite_common::function::Result;

use super::draft::Draft;
use super::perms::Perms;
use super::spot::{Failing, Last, Spot};

/// Each level holds a descriptor open.
const MAX_DEPTH: usize = 256;

/// Something below a folder.
pub struct Entry {
    /// From that folder.
    pub path: PathBuf,
    pub metadata: Metadata,
}

/// Makes the folder and those above it that are missing, all alike. Without a mode they have what `umask` leaves.
pub fn make_folders(path: &Path, perms: Perms, umask: u32) -> Result<()> {
    let missing: Vec<&Path> = path.ancestors().take_while(|it| !it.as_os_str().is_empty() && !it.is_dir()).collect();
    for folder in missing.into_iter().rev().filter(|it| !it.is_dir()) {
        let spot = Spot::at(folder, Last::Link)?;
        match spot.make_folder() {
            // A state that runs in parallel was first.
            Err(_) if folder.is_dir() => continue,
            made => made?,
        }
        let inherited = spot.metadata()?.map_or(0, |it| it.mode() & 0o2000);
        spot.set(Perms { mode: perms.mode.or(Some(0o777 & !umask | inherited)), ..perms })?;
    }
    Ok(())
}

/// Makes an empty file unless there is something.
pub fn touch(path: &Path, umask: u32) -> Result<Spot> {
    let spot = Spot::at(path, Last::Target)?;
    match spot.open_with(OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL) {
        Err(why) if why.kind() == std::io::ErrorKind::AlreadyExists => {}
        made => {
            let perms = Perms { mode: Some(0o666 & !umask), ..Perms::default() };
            made.and_then(|file| perms.give(&file)).or_cannot("make", path)?;
        }
    }
    Ok(spot)
}

impl Spot {
    /// It is closed to others until it is given its mode.
    pub fn make_folder(&self) -> Result<()> {
        sys::mkdirat(&self.folder, &self.name, Mode::RWXU).or_cannot("make the folder", &self.path)
    }

    /// Takes the place of a file or a link in one step.
    pub fn make_link(&self, target: &Path, perms: Perms) -> Result<()> {
        let spare = self.spare("");
        sys::symlinkat(target, &spare.folder, &spare.name).or_cannot("make the link", &self.path)?;
        let placed =
            spare.set(Perms { mode: None, ..perms }).and_then(|()| spare.rename(self).or_cannot("replace", &self.path));
        placed.inspect_err(|_| spare.discard())
    }

    /// As [`Self::make_link`]. If `original` is a symbolic link, that is what gets another name.
    pub fn make_hard_link(&self, original: &Self) -> Result<()> {
        let spare = self.spare("");
        let linked = sys::linkat(&original.folder, &original.name, &spare.folder, &spare.name, AtFlags::empty());
        let placed = linked.and_then(|()| spare.rename(self)).or_cannot("make the link", &self.path);
        // Renaming leaves both names if they are of the same file.
        spare.discard();
        placed
    }

    /// Returns once the disk has all that was written to the file system of this folder.
    pub fn sync_file_system(&self) -> Result<()> {
        self.open_with(OFlags::DIRECTORY).and_then(|folder| Ok(sys::syncfs(folder)?)).or_cannot("sync", &self.path)
    }

    /// All that is below this folder, down to `levels`, each folder before what it holds. Links are not entered.
    pub fn entries(&self, levels: Option<usize>) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        self.gather(Path::new(""), levels.unwrap_or(usize::MAX), &mut entries)?;
        Ok(entries)
    }

    fn gather(&self, from: &Path, levels: usize, entries: &mut Vec<Entry>) -> Result<()> {
        let depth = from.iter().count();
        for child in if depth < levels { self.children_at(depth)? } else { Vec::new() } {
            let Some(metadata) = child.metadata()? else { continue };
            let (path, is_folder) = (from.join(&child.name), metadata.is_dir());
            entries.push(Entry { path: path.clone(), metadata });
            if is_folder {
                child.gather(&path, levels, entries)?;
            }
        }
        Ok(())
    }

    fn children_at(&self, depth: usize) -> Result<Vec<Self>> {
        if depth >= MAX_DEPTH {
            return Err(
                format!("Cannot enter {}: it is more than {MAX_DEPTH} folders deep", self.path.display()).into()
            );
        }
        self.children()
    }

    /// With all that is below it.
    pub fn remove(&self) -> Result<()> {
        if ["/", ".", ".."].iter().any(|name| self.name == *name) {
            return Err(format!("Refusing to remove {}", self.path.display()).into());
        }
        self.remove_at(0)
    }

    /// Only a file or a link.
    pub fn unlink(&self) -> Result<()> {
        sys::unlinkat(&self.folder, &self.name, AtFlags::empty()).or_cannot("remove", &self.path)
    }

    fn remove_at(&self, depth: usize) -> Result<()> {
        match sys::unlinkat(&self.folder, &self.name, AtFlags::empty()) {
            Err(Errno::NOENT) => Ok(()),
            Err(Errno::ISDIR) => {
                self.children_at(depth)?.iter().try_for_each(|child| child.remove_at(depth + 1))?;
                sys::unlinkat(&self.folder, &self.name, AtFlags::REMOVEDIR).or_cannot("remove", &self.path)
            }
            removed => removed.or_cannot("remove", &self.path),
        }
    }

    /// Clears up after a failure, which is the error that counts.
    pub(super) fn discard(&self) {
        if let Err(why) = self.remove() {
            tracing::warn!("{why}");
        }
    }

    /// The copy takes the place of what is at `to` once it is whole. What `perms` leaves open is as in the original,
    /// and its mode is for the top alone.
    pub fn copy(&self, to: &Self, perms: Perms) -> Result<()> {
        let spare = to.spare("");
        self.copy_at(&spare, perms, 0).and_then(|()| spare.displace(to)).inspect_err(|_| spare.discard())
    }

    /// As [`Self::copy`], but a folder's content joins that of a folder which is there.
    pub fn copy_over(&self, to: &Self) -> Result<()> {
        let is_folder = |spot: &Self| spot.metadata().map(|it| it.is_some_and(|it| it.is_dir()));
        match (is_folder(self)?, is_folder(to)?) {
            (true, true) => self.children()?.iter().try_for_each(|child| child.copy_over(&to.within(&child.name)?)),
            (false, true) => Err(Errno::ISDIR).or_cannot("write", &to.path),
            _ => self.copy(to, Perms::default()),
        }
    }

    fn copy_at(&self, to: &Self, perms: Perms, depth: usize) -> Result<()> {
        let original = self.metadata()?.ok_or(Errno::NOENT).or_cannot("copy", &self.path)?;
        if original.is_symlink() {
            let target = sys::readlinkat(&self.folder, &self.name, Vec::new()).or_cannot("read", &self.path)?;
            sys::symlinkat(target, &to.folder, &to.name).or_cannot("make the link", &to.path)?;
            return to.set(Perms { mode: None, ..perms.or(&original) });
        } else if original.is_dir() {
            let children = self.children_at(depth)?;
            if depth == 0 && to.path.starts_with(&self.path) {
                return Err(format!("Cannot copy {} into itself", self.path.display()).into());
            }
            to.make_folder()?;
            for child in children {
                child.copy_at(&to.within(&child.name)?, Perms { mode: None, ..perms }, depth + 1)?;
            }
            to.set(perms.or(&original))?;
        } else {
            let mut file = self.open()?;
            let perms = perms.or(&file.metadata().or_cannot("look at", &self.path)?);
            Draft::write(to, &mut file, perms)?.commit()?;
        }
        if depth > 0 { to.set_times(Some(original.atime()), Some(original.mtime())) } else { Ok(()) }
    }

    /// Moves it, to another file system too, in the place of whatever is there.
    pub fn displace(&self, to: &Self) -> Result<()> {
        let moving = format!("move {} to", self.path.display());
        match self.rename(to) {
            Err(Errno::XDEV) => self.copy(to, Perms::default()).and_then(|()| self.remove()),
            Err(Errno::ISDIR | Errno::NOTDIR | Errno::NOTEMPTY | Errno::EXIST) => {
                // It is set aside first, so that it can come back.
                let old = to.spare("");
                to.rename(&old).or_cannot(&moving, &to.path)?;
                match self.rename(to) {
                    Ok(()) => old.remove(),
                    failed => old.rename(to).and(failed).or_cannot(&moving, &to.path),
                }
            }
            moved => moved.or_cannot(&moving, &to.path),
        }
    }

    /// As `rename(2)`, which replaces no folder that holds anything.
    pub fn rename_to(&self, to: &Self) -> Result<()> {
        self.rename(to).or_cannot(&format!("rename {} to", self.path.display()), &to.path)
    }
}
