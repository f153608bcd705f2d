//! A new user.

use sylvite_common::function::{Result, Unsupported};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;

use super::gecos;
use crate::accounts::change_account;
use crate::accounts::group::{self, names};
use crate::file::accounts::Account;
use crate::host::Tool;
use crate::system::config;
use crate::system::words::{Commas, Field, Name, join};

/// What /etc/passwd and /etc/group say of a user.
#[derive(FromArgs)]
pub struct Profile {
    pub name: Name,
    pub uid: Option<u32>,
    /// The primary group, by name or id.
    #[default(())]
    pub gid: Account,
    pub groups: Option<Commas<Name>>,
    pub home: Option<Field>,
    pub shell: Option<Field>,
    /// False allows a `uid` that another user has.
    #[default(true)]
    pub unique: bool,
    #[default(false)]
    system: bool,
    fullname: Option<Field>,
    roomnumber: Option<Field>,
    workphone: Option<Field>,
    homephone: Option<Field>,
    other: Option<Field>,
    #[default(true)]
    pub createhome: bool,
    /// For the BSDs. Linux has no such thing.
    _loginclass: Option<String>,
    /// Keeps the user out of the lastlog and faillog files.
    #[default(false)]
    nologinit: bool,
    /// Whether the user has a group of the same name. By default /etc/login.defs decides.
    pub usergroup: Option<bool>,
}

/// Adds a user.
#[function("user.add", example = "salt '*' user.add ann groups=adm,sudo shell=/bin/bash")]
pub fn add(
    place: &Place,
    #[flatten(
        name,
        uid,
        gid,
        groups,
        home,
        shell,
        unique,
        system,
        fullname,
        roomnumber,
        workphone,
        homephone,
        other,
        createhome,
        _loginclass,
        nologinit
    )]
    profile: Profile,
    #[named] _root: Unsupported,
) -> Result<bool> {
    profile.add(place, names(&profile.groups))
}

impl Profile {
    pub fn add(&self, place: &Place, groups: &[Name]) -> Result<bool> {
        let primary = self.primary_group(groups)?;
        let is_primary = |group: &Name| **group == *primary.as_deref().unwrap_or(&self.name);
        let tool = Tool::new("useradd")
            .option("-u", self.uid)
            .flag("-o", !self.unique && self.uid.is_some())
            .option("-g", primary.as_ref())
            .flag("-U", primary.is_none() && self.usergroup == Some(true))
            .flag("-N", self.usergroup == Some(false))
            .option("-G", (!groups.iter().all(is_primary)).then(|| join(groups, ",")))
            .option("-d", self.home())
            .arg(if self.createhome { "-m" } else { "-M" })
            .option("-s", self.shell())
            .option("-c", Some(gecos(self.gecos(), &Default::default())?))
            .flag("-l", self.nologinit)
            .flag("-r", self.system);
        change_account(place, tool, &self.name)
    }

    /// `useradd` would refuse to make a group that exists, even if the user is to be in it.
    fn primary_group(&self, groups: &[Name]) -> Result<Option<String>> {
        if let Some(given) = &self.gid.0 {
            return Ok(Some(given.to_string()));
        }
        let is_usual = || -> Result<bool> {
            Ok(config::read("/etc/login.defs")?.iter().any(|it| it.split_whitespace().eq(["USERGROUPS_ENAB", "yes"])))
        };
        let is_own = self.usergroup == Some(true) || (groups.contains(&self.name) && is_usual()?);
        Ok(if is_own { group::find(&self.name)?.map(|it| it.name) } else { None })
    }

    pub fn gecos(&self) -> [Option<&str>; 5] {
        [&self.fullname, &self.roomnumber, &self.workphone, &self.homephone, &self.other].map(Option::as_deref)
    }

    pub fn home(&self) -> Option<&str> {
        self.home.as_deref().filter(|it| !it.is_empty())
    }

    pub fn shell(&self) -> Option<&str> {
        self.shell.as_deref().filter(|it| !it.is_empty())
    }
}
