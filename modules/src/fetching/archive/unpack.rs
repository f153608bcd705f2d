//! Writes an archive's members into a folder. No link below that folder is ever followed, whoever made it.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::io::Read;
use std::path::{Path, PathBuf};

use nix::unistd::geteuid;
use sylvite_common::function::Result;

use super::member::{Kind, Member, steps};
use super::reading::Archive;
use crate::file::draft::Draft;
use crate::file::perms::Perms;
use crate::file::spot::Spot;

/// What stands at a member's path.
pub enum Standing {
    Nothing,
    There(Spot, Box<Metadata>),
    /// What should be a folder on the way is not, and has this path.
    Blocked(PathBuf),
}

struct Unpacking<'a> {
    archive: &'a Archive,
    top: &'a Spot,
    umask: u32,
    /// They get their mode and time last, since writing in them needs the one and changes the other.
    folders: Vec<Member>,
}

pub fn look(top: &Spot, path: &Path) -> Result<Standing> {
    let (mut spot, mut walked) = (top.clone(), PathBuf::new());
    for step in steps(path)? {
        match spot.metadata()? {
            None => return Ok(Standing::Nothing),
            Some(it) if !it.is_dir() => return Ok(Standing::Blocked(walked)),
            Some(_) => spot = spot.within(step)?,
        }
        walked.push(step);
    }
    Ok(spot.metadata()?.map_or(Standing::Nothing, |metadata| Standing::There(spot, metadata.into())))
}

/// Finds what would make it stop half-way, while nothing has been removed yet.
pub fn rehearse(archive: &Archive, members: &[Member], folder: &Path) -> Result<()> {
    let size: u64 = members.iter().map(|member| member.size).sum();
    let disk = folder.ancestors().find_map(|it| rustix::fs::statvfs(it).ok()).filter(|it| it.f_blocks > 0);
    if disk.is_some_and(|it| it.f_bfree.saturating_mul(it.f_frsize) < size) {
        return Err(format!("{} has no room for the {size} bytes of {}", folder.display(), archive.found.url).into());
    }
    archive.test()
}

pub fn unpack(archive: &Archive, top: &Spot, umask: u32) -> Result<()> {
    let mut unpacking = Unpacking { archive, top, umask, folders: Vec::new() };
    archive.walk(&mut |member, content| unpacking.write(member, content))?;
    for member in unpacking.folders.iter().rev() {
        let spot = unpacking.reach(&member.path)?;
        spot.set(unpacking.perms(member))?;
        spot.set_times(member.modified, member.modified)?;
    }
    top.sync_file_system()
}

impl Unpacking<'_> {
    fn write(&mut self, member: Member, mut content: &mut dyn Read) -> Result<()> {
        let (spot, perms) = (self.reach(&member.path)?, self.perms(&member));
        match &member.kind {
            Kind::Folder => {
                self.make_folder(&spot)?;
                self.folders.push(member);
                return Ok(());
            }
            Kind::File | Kind::Special => Draft::write(&spot, &mut content, perms)?.place()?,
            Kind::Link(target) => spot.make_link(target, perms)?,
            Kind::Hard(target) => return spot.make_hard_link(&self.reach(target)?),
        }
        spot.set_times(member.modified, member.modified)
    }

    /// It makes the folders on the way.
    fn reach(&self, path: &Path) -> Result<Spot> {
        let enter = |spot: Spot, step: &OsStr| self.make_folder(&spot).and_then(|()| spot.within(step));
        steps(path)?.into_iter().try_fold(self.top.clone(), enter)
    }

    fn make_folder(&self, spot: &Spot) -> Result<()> {
        match spot.metadata()? {
            Some(metadata) if metadata.is_dir() => Ok(()),
            Some(_) => Err(format!("Cannot extract to {}: it is not a folder", spot.path.display()).into()),
            None => spot
                .make_folder()
                .and_then(|()| spot.set(Perms { mode: Some(0o777 & !self.umask), ..Perms::default() })),
        }
    }

    fn perms(&self, member: &Member) -> Perms {
        let (choice, usual) = (&self.archive.choice, if member.kind == Kind::Folder { 0o777 } else { 0o666 });
        let keeps_owner = geteuid().is_root() && !choice.drops_owner;
        let mode = match member.perms.mode.filter(|_| !choice.drops_mode) {
            None => usual & !self.umask,
            Some(mode) if choice.applies_umask => mode & 0o777 & !self.umask,
            // What would run as the archive's owner must not come to run as root.
            Some(mode) if member.kind != Kind::Folder && !(keeps_owner && member.perms.uid.is_some()) => mode & 0o1777,
            Some(mode) => mode,
        };
        Perms { mode: Some(mode), ..if keeps_owner { member.perms } else { Perms::default() } }
    }
}
