//! The users and groups that own files.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use nix::unistd::{Group, User};
use sylvite_common::Value;
use sylvite_common::function::{FromArg, Result};

/// How long an id is remembered, for accounts that a directory service holds.
const MEMORY: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub enum Who {
    Name(String),
    Id(u32),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    User,
    Group,
}

struct Known {
    id: u32,
    since: Instant,
    /// Of /etc/passwd or /etc/group, which a state of the same run may change.
    version: Option<(u64, i64, i64)>,
}

thread_local! {
    static KNOWN: RefCell<HashMap<(Kind, String), Known>> = RefCell::default();
}

impl Who {
    /// By name if the id has one.
    pub fn of(kind: Kind, id: u32) -> Self {
        let name = match kind {
            Kind::User => User::from_uid(id.into()).ok().flatten().map(|it| it.name),
            Kind::Group => Group::from_gid(id.into()).ok().flatten().map(|it| it.name),
        };
        name.map_or(Self::Id(id), Self::Name)
    }

    /// `None` if there is no such account.
    pub fn id(&self, kind: Kind) -> Result<Option<u32>> {
        let name = match self {
            Self::Id(id) => return Ok(Some(*id)),
            Self::Name(name) => name,
        };
        let file = std::fs::metadata(if kind == Kind::User { "/etc/passwd" } else { "/etc/group" });
        let (key, version) = ((kind, name.clone()), file.ok().map(|it| (it.ino(), it.ctime(), it.ctime_nsec())));
        let is_fresh = |known: &&Known| known.version == version && known.since.elapsed() < MEMORY;
        if let Some(id) = KNOWN.with_borrow(|all| all.get(&key).filter(is_fresh).map(|known| known.id)) {
            return Ok(Some(id));
        }
        let found = match kind {
            Kind::User => User::from_name(name).map(|user| user.map(|it| it.uid.as_raw())),
            Kind::Group => Group::from_name(name).map(|group| group.map(|it| it.gid.as_raw())),
        };
        let id = found.map_err(|why| format!("Cannot look up {name}: {why}"))?;
        KNOWN.with_borrow_mut(|all| all.extend(id.map(|id| (key, Known { id, since: Instant::now(), version }))));
        Ok(id.or_else(|| name.parse().ok().filter(|id| *id != u32::MAX)))
    }

    pub fn require(&self, kind: Kind) -> Result<u32> {
        let title = if kind == Kind::User { "User" } else { "Group" };
        self.id(kind)?.ok_or_else(|| format!("{title} {self} is not available").into())
    }

    /// This user's primary group.
    pub fn group(&self) -> Result<Option<Self>> {
        let user = self.id(Kind::User)?.and_then(|uid| User::from_uid(uid.into()).ok().flatten());
        Ok(user.map(|user| Self::of(Kind::Group, user.gid.as_raw())))
    }
}

/// A `user` or `group` argument. An empty one, as templates often leave, is none.
pub struct Account(pub Option<Who>);

impl FromArg for Account {
    fn from_arg(value: Value) -> Result<Self, String> {
        Ok(Self(match value {
            Value::Int(_) => Some(Who::Id(Some(u32::from_arg(value)?).filter(|id| *id != u32::MAX).ok_or("is no id")?)),
            _ if value.is_truthy() => Some(Who::Name(String::from_arg(value)?)),
            _ => None,
        }))
    }
}

impl From<&Who> for Value {
    fn from(who: &Who) -> Self {
        match who {
            Who::Name(name) => name.into(),
            Who::Id(id) => (*id).into(),
        }
    }
}

impl fmt::Display for Who {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Value::from(self).py_str())
    }
}
