//! A file's next content, written beside it and put in its place in one step.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use rustix::fs::{self as sys, Mode, OFlags, XattrFlags};
use rustix::io::Errno;
use sylvite_common::function::Result;

use super::perms::Perms;
use super::spot::{Failing, Spot};

/// The most that Linux allows for the names of a file's extended attributes, and for each value.
const MAX_XATTR: usize = 64 << 10;

/// These vouch for the old content.
const NOT_INHERITED: [&[u8]; 3] = [b"security.capability", b"security.ima", b"security.evm"];

/// Unless it is committed, it leaves nothing behind.
pub struct Draft {
    file: File,
    spare: Spot,
    target: Spot,
    perms: Perms,
}

impl Draft {
    /// What `perms` leaves open is as in the file that it is to replace.
    pub fn write(target: &Spot, content: &mut impl Read, perms: Perms) -> Result<Self> {
        Self::ending_in("", target, content, perms)
    }

    pub fn ending_in(ending: &str, target: &Spot, content: &mut impl Read, perms: Perms) -> Result<Self> {
        let old = target.metadata()?.filter(|it| it.is_file());
        let (spare, perms) = (target.spare(ending), old.as_ref().map_or(perms, |old| perms.or(old)));
        // Only we can read it until it has its owner and mode.
        let file = spare.open_with(OFlags::RDWR | OFlags::CREATE | OFlags::EXCL).or_cannot("write", &target.path)?;
        let mut draft = Self { file, spare, target: target.clone(), perms };
        io::copy(content, &mut draft.file).or_cannot("write", &target.path)?;
        let owned = Perms { mode: None, ..perms }.give(&draft.file);
        let labelled =
            owned.and_then(|()| old.and_then(|_| target.open().ok()).map_or(Ok(()), |old| draft.inherit(&old)));
        labelled.and_then(|()| perms.give(&draft.file)).or_cannot("set the owner and mode of", &target.path)?;
        Ok(draft)
    }

    pub fn path(&self) -> &Path {
        &self.spare.path
    }

    /// Takes over the old file's ACL, SELinux label and other extended attributes.
    fn inherit(&self, old: &File) -> io::Result<()> {
        let (mut names, mut value) = (vec![0_u8; MAX_XATTR], vec![0_u8; MAX_XATTR]);
        let length = sys::flistxattr(old, &mut names[..]).unwrap_or(0);
        // The folder's default ACL must not let in anybody whom the old file kept out.
        let _ = sys::fremovexattr(&self.file, "system.posix_acl_access");
        for name in names[..length].split(|byte| *byte == 0).filter(|it| !it.is_empty() && !NOT_INHERITED.contains(it))
        {
            let copied = sys::fgetxattr(old, name, &mut value[..])
                .and_then(|length| sys::fsetxattr(&self.file, name, &value[..length], XattrFlags::empty()));
            // Without its ACL, the same mode would grant the group more.
            if name.starts_with(b"system.") {
                copied?;
            }
        }
        Ok(())
    }

    /// Returns once the disk has it.
    pub fn commit(mut self) -> Result<()> {
        self.file.sync_all().or_cannot("write", &self.target.path)?;
        self.place()?;
        // Some file systems cannot sync a folder, and the file is in place all the same.
        let folder = sys::openat(&self.target.folder, ".", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
        if let Err(why) = folder.and_then(sys::fsync) {
            tracing::debug!("cannot sync the folder of {}: {why}", self.target.path.display());
        }
        Ok(())
    }

    /// Does not wait for the disk, which is for one who writes many files to do at the end.
    pub fn place(&mut self) -> Result<()> {
        let placed = match self.spare.rename(&self.target) {
            Err(Errno::BUSY) => self.overwrite(),
            renamed => renamed.map_err(io::Error::from),
        };
        placed.or_cannot("write", &self.target.path)
    }

    /// A file that is itself a mount, as /etc/hosts in a container, cannot be replaced.
    fn overwrite(&mut self) -> io::Result<()> {
        let mut mounted = self.target.open_with(OFlags::WRONLY)?;
        self.perms.give(&mounted)?;
        self.file.rewind()?;
        let length = io::copy(&mut self.file, &mut mounted)?;
        mounted.set_len(length)?;
        mounted.sync_all()
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        self.spare.discard();
    }
}
