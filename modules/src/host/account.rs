//! Whom a command runs as. Every look-up here may block.

use std::ffi::CString;
use std::path::PathBuf;

use nix::unistd::{self, Gid, Group, Uid, User};
use sylvite_common::capability::Command;
use sylvite_common::function::{Error, Result};

/// The ids that a child takes on.
pub struct Account {
    uid: Uid,
    gid: Gid,
    groups: Vec<Gid>,
}

impl Account {
    /// `None` if the command keeps the minion's ids.
    pub fn of(command: &Command) -> Result<Option<Self>> {
        if command.user.is_none() && command.group.is_none() {
            return Ok(None);
        }
        let user = command.user.as_deref().map(find_user).transpose()?;
        let uid = user.as_ref().map_or_else(Uid::effective, |user| user.uid);
        let usual_gid = user.as_ref().map_or_else(Gid::effective, |user| user.gid);
        let gid = command.group.as_deref().map(find_group).transpose()?.unwrap_or(usual_gid);
        if Uid::effective().is_root() {
            let groups = user.as_ref().map_or_else(unistd::getgroups, groups_of);
            let groups = groups.map_err(|why| format!("Cannot list the user's groups: {why}"))?;
            Ok(Some(Self { uid, gid, groups }))
        } else if uid == Uid::effective() && (command.group.is_none() || gid == Gid::effective()) {
            Ok(None)
        } else {
            Err(Error::new("Only a minion that runs as root can run a command as another user or group"))
        }
    }

    /// Makes only system calls, so it may run between `fork` and `exec`. The uid must change last.
    pub fn assume(&self) -> nix::Result<()> {
        unistd::setgroups(&self.groups)?;
        unistd::setgid(self.gid)?;
        unistd::setuid(self.uid)
    }
}

pub fn find_user(name: &str) -> Result<User> {
    let found = User::from_name(name).map_err(|why| format!("Cannot look up user '{name}': {why}"))?;
    found.ok_or_else(|| format!("User '{name}' is not available").into())
}

fn find_group(name: &str) -> Result<Gid> {
    let found = Group::from_name(name).map_err(|why| format!("Cannot look up group '{name}': {why}"))?;
    found.map(|group| group.gid).ok_or_else(|| format!("Group '{name}' is not available").into())
}

fn groups_of(user: &User) -> nix::Result<Vec<Gid>> {
    unistd::getgrouplist(&CString::new(user.name.as_str()).map_err(|_| nix::Error::EINVAL)?, user.gid)
}

/// Where the command starts: where it was told to, else in its user's home, else in `/`.
pub fn working_folder(command: &Command) -> Result<PathBuf> {
    match &command.cwd {
        Some(cwd) if cwd.is_absolute() && cwd.is_dir() => Ok(cwd.clone()),
        Some(cwd) => Err(format!("Specified cwd '{}' either not absolute or does not exist", cwd.display()).into()),
        None => {
            let home = match &command.user {
                Some(name) => Some(find_user(name)?.dir),
                None => std::env::home_dir(),
            };
            Ok(home.filter(|home| home.read_dir().is_ok()).unwrap_or_else(|| "/".into()))
        }
    }
}

/// The `runas` of the state that is running, unless it names the minion's own user.
pub fn other_runas() -> Option<String> {
    sylvite_state::runas().filter(|name| !find_user(name).is_ok_and(|user| user.uid == Uid::effective()))
}
