//! The user that a daemon runs as: its folders, and giving up root.

use std::ffi::{CString, OsStr};
use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::fcntl::AtFlags;
use nix::libc::{O_NOFOLLOW, O_PATH};
use nix::unistd::{self, Uid, User};
use sylvite_common::config::NodeConfig;

use crate::failure::{Context, Failure, code};

/// Below this depth nothing is handed over; a daemon's own folders come nowhere near it.
const MAX_DEPTH: usize = 64;

/// The user to become, if that is not the one who started the daemon.
pub struct Account(Option<User>);

impl Account {
    pub fn find(name: Option<&str>) -> Result<Self, Failure> {
        let Some(name) = name else { return Ok(Self(None)) };
        let user = User::from_name(name).context(format_args!("cannot look up the user {name}"))?;
        match user.ok_or_else(|| Failure::with_code(code::NO_USER, format!("there is no user named {name}")))? {
            user if user.uid == Uid::effective() => Ok(Self(None)),
            user if Uid::effective().is_root() => Ok(Self(Some(user))),
            _ => Err(Failure::new(format!("only root can run this as {name}; change `user` in the config, or use -u"))),
        }
    }

    /// Only root takes on the daemon's user for a command. Anyone else may have the rights as they are.
    pub fn for_command(flag: Option<&str>, node: &NodeConfig) -> Result<Self, Failure> {
        Self::find(flag.or(node.user.as_deref().filter(|_| Uid::effective().is_root())))
    }

    /// Makes a folder if it is missing, and gives the user all that is in it.
    pub fn provide(&self, path: &Path) -> io::Result<()> {
        match &self.0 {
            Some(user) => give_tree(&open_folder(path)?, user, 0),
            None => self.make_folder(path),
        }
    }

    /// Like [`Self::provide`], and closes the folder to others. Its group may keep the right to read it.
    pub fn provide_private(&self, path: &Path) -> io::Result<()> {
        self.provide(path)?;
        let folder = if self.0.is_some() { open_folder(path)? } else { open(path, 0)? };
        if folder.metadata()?.mode() & 0o027 != 0 {
            fs::set_permissions(through(&folder), Permissions::from_mode(0o700))?;
        }
        Ok(())
    }

    /// Makes a folder that others may share, such as `/run`.
    pub fn make_folder(&self, path: &Path) -> io::Result<()> {
        match self.0 {
            Some(_) => open_folder(path).map(drop),
            None => DirBuilder::new().recursive(true).mode(0o755).create(path),
        }
    }

    /// Makes a file that the user can write, in a folder where it may be unable to.
    pub fn provide_file(&self, path: &Path) -> io::Result<()> {
        let (Some(user), Some(parent), Some(name)) = (&self.0, path.parent(), path.file_name()) else { return Ok(()) };
        let folder = open_folder(parent)?;
        unless_it_exists(File::options().write(true).create_new(true).mode(0o640).open(through(&folder).join(name)))?;
        let file = open_in(&folder, name)?;
        if file.metadata()?.is_file() { give(&file, user) } else { Ok(()) }
    }

    /// Gives up root for good. It must be called while the process has one thread.
    #[allow(unsafe_code)]
    pub fn assume(&self) -> io::Result<()> {
        let Some(user) = &self.0 else { return Ok(()) };
        unistd::initgroups(&CString::new(user.name.as_str())?, user.gid)?;
        unistd::setgid(user.gid)?;
        unistd::setuid(user.uid)?;
        let name = Path::new(&user.name);
        // Jobs run their commands in $SHELL, and a service account's refuses to run any.
        let can_log_in = !["nologin", "false"].iter().any(|refusal| user.shell.ends_with(refusal));
        let shell = if can_log_in { &user.shell } else { Path::new("/bin/sh") };
        for (variable, value) in [("HOME", &*user.dir), ("SHELL", shell), ("USER", name), ("LOGNAME", name)] {
            // SAFETY: no other thread exists to read the environment.
            unsafe { std::env::set_var(variable, value) };
        }
        Ok(())
    }
}

/// Walks a path, making what is missing. Root follows only symlinks that the daemon's user cannot have put there.
fn open_folder(path: &Path) -> io::Result<File> {
    std::path::absolute(path)?.iter().skip(1).try_fold(open("/".as_ref(), 0)?, |parent, name| {
        unless_it_exists(DirBuilder::new().mode(0o755).create(through(&parent).join(name)))?;
        let next = open_in(&parent, name)?;
        match next.metadata()? {
            link if link.is_symlink() && link.uid() == 0 && parent.metadata()?.uid() == 0 => {
                open(&through(&parent).join(name), 0)
            }
            folder if folder.is_dir() => Ok(next),
            _ => Err(io::Error::other(format!(
                "{} is neither a folder nor a symlink that only root controls",
                name.display()
            ))),
        }
    })
}

fn give_tree(entry: &File, user: &User, depth: usize) -> io::Result<()> {
    give(entry, user)?;
    if depth < MAX_DEPTH && entry.metadata()?.is_dir() {
        for child in fs::read_dir(through(entry))? {
            match open_in(entry, &child?.file_name()) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                child => give_tree(&child?, user, depth + 1)?,
            }
        }
    }
    Ok(())
}

/// Leaves out a file with a second name, which could be a hard link to one of root's.
fn give(entry: &File, user: &User) -> io::Result<()> {
    let metadata = entry.metadata()?;
    let is_users = (metadata.uid(), metadata.gid()) == (user.uid.as_raw(), user.gid.as_raw());
    if !is_users && (metadata.is_dir() || metadata.nlink() == 1) {
        unistd::fchownat(entry, "", Some(user.uid), Some(user.gid), AtFlags::AT_EMPTY_PATH)?;
    }
    Ok(())
}

fn open_in(folder: &File, name: &OsStr) -> io::Result<File> {
    open(&through(folder).join(name), O_NOFOLLOW)
}

fn open(path: &Path, flags: i32) -> io::Result<File> {
    File::options().read(true).custom_flags(O_PATH | flags).open(path)
}

/// A path that keeps leading to an open folder, whatever is renamed meanwhile.
fn through(folder: &File) -> PathBuf {
    format!("/proc/self/fd/{}", folder.as_raw_fd()).into()
}

fn unless_it_exists<T>(made: io::Result<T>) -> io::Result<()> {
    made.map(drop).or_else(|error| if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
}
