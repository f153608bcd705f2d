//! Owners and modes: as a user asks for them, and as numbers.

use std::fs::{File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

use sylvite_common::function::{FromArg, Result};
use sylvite_common::{Map, Value};

use super::accounts::{Kind, Who};
use super::spot::Spot;

/// What a new file gets, less the umask.
pub const ORDINARY: u32 = 0o666;

/// `None` leaves it as it is.
#[derive(Clone, Copy, Default)]
pub struct Perms {
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub mode: Option<u32>,
}

/// Its user and group need not exist yet.
#[derive(Clone, Default)]
pub struct Wanted {
    pub user: Option<Who>,
    pub group: Option<Who>,
    pub mode: Option<Mode>,
}

/// YAML reads `0644` as the decimal 644, so the digits are what counts.
#[derive(Clone, Copy, PartialEq)]
pub struct Mode(pub u32);

impl Perms {
    /// A new file gets this mode less the umask, and one that exists keeps its own.
    pub fn if_new(spot: &Spot, mode: u32) -> Result<Self> {
        Ok(Self { mode: spot.metadata()?.is_none().then(|| mode & !umask()), ..Self::default() })
    }

    /// With the gaps filled from another file. A program's set-id bits are not passed on to another owner.
    pub fn or(self, other: &Metadata) -> Self {
        let (uid, gid) = (self.uid.unwrap_or(other.uid()), self.gid.unwrap_or(other.gid()));
        let is_given_away = !other.is_dir() && (uid, gid) != (other.uid(), other.gid());
        let mode = self.mode.unwrap_or(other.mode() & if is_given_away { 0o1777 } else { 0o7777 });
        Self { uid: Some(uid), gid: Some(gid), mode: Some(mode) }
    }

    /// The owner comes first, since changing it clears the set-id bits. Meanwhile nobody has more than both modes grant.
    pub(super) fn give(self, file: &File) -> io::Result<()> {
        let now = file.metadata()?;
        let set_mode = |mode: u32| file.set_permissions(Permissions::from_mode(mode & 0o7777));
        let (uid, gid) = (self.uid.filter(|uid| *uid != now.uid()), self.gid.filter(|gid| *gid != now.gid()));
        if uid.is_some() || gid.is_some() {
            self.mode.map_or(Ok(()), |mode| set_mode(mode & now.mode()))?;
            fchown(file, uid, gid)?;
        } else if self.mode == Some(Mode::of(&now).0) {
            return Ok(());
        }
        self.mode.map_or(Ok(()), set_mode)
    }
}

impl Wanted {
    pub fn resolve(&self) -> Result<Perms> {
        let id = |who: &Option<Who>, kind| who.as_ref().map(|who| who.require(kind)).transpose();
        Ok(Perms {
            uid: id(&self.user, Kind::User)?,
            gid: id(&self.group, Kind::Group)?,
            mode: self.mode.map(|it| it.0),
        })
    }

    /// What is not yet so, as a state's `changes` say it.
    pub fn lacking_in(&self, metadata: &Metadata) -> Result<Map> {
        self.against(metadata.uid(), metadata.gid(), (!metadata.is_symlink()).then(|| Mode::of(metadata)))
    }

    pub fn against(&self, uid: u32, gid: u32, mode: Option<Mode>) -> Result<Map> {
        let mut changes = Map::new();
        for (key, who, kind, id) in [("user", &self.user, Kind::User, uid), ("group", &self.group, Kind::Group, gid)] {
            if let Some(who) = who
                && who.id(kind)? != Some(id)
            {
                changes.insert(key.into(), who.into());
            }
        }
        changes.extend(self.mode.filter(|it| mode.is_some_and(|now| now != *it)).map(|it| ("mode".into(), it.into())));
        Ok(changes)
    }

    /// For the folders above a file. Whoever has any right to the file may enter them, unless `mode` says otherwise.
    pub fn for_folders(&self, mode: Option<Mode>) -> Self {
        let entering = |Mode(file)| Mode(file & 0o777 | (file | file >> 1 | file >> 2) & 0o111);
        Self { mode: mode.or(self.mode.map(entering)), ..self.clone() }
    }
}

impl Mode {
    pub fn of(metadata: &Metadata) -> Self {
        Self(metadata.mode() & 0o7777)
    }
}

impl FromArg for Mode {
    fn from_arg(value: Value) -> Result<Self, String> {
        let written = String::from_arg(value)?;
        let digits = written.trim_matches(['"', '\'']).trim_start_matches("0o");
        let mode = u32::from_str_radix(digits, 8).ok().filter(|mode| *mode <= 0o7777);
        mode.map(Self).ok_or_else(|| format!("must be up to four octal digits, not '{written}'"))
    }
}

impl From<Mode> for Value {
    fn from(mode: Mode) -> Self {
        format!("{:04o}", mode.0).into()
    }
}

/// The process's own. It is read, since setting it to learn it would disturb other jobs.
pub fn umask() -> u32 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let digits = status.lines().find_map(|line| line.strip_prefix("Umask:"));
    digits.and_then(|digits| u32::from_str_radix(digits.trim(), 8).ok()).unwrap_or(0o022)
}
