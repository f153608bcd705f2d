//! `group.*`.

use std::collections::BTreeSet;

use nix::unistd::Group;
use sylvite_common::function::{Function, Result, Unsupported};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;
use sylvite_state::{Report, Stage, StateFunction, states};

use super::{change_account, listed, names_in};
use crate::host::Tool;
use crate::system::plan::{Of, Plan, Whole, change, done, right};
use crate::system::words::{Commas, Name, join};

pub const FUNCTIONS: &[Function] = functions![info, getent, add, delete, chgid, adduser, deluser, members];
pub const STATES: &[StateFunction] = states![Of<Present>, Of<Absent>];

#[derive(FromArgs)]
struct Present {
    name: Name,
    gid: Option<u32>,
    #[default(false)]
    system: bool,
    /// Members that it must have, beside any others.
    addusers: Option<Commas<Name>>,
    delusers: Option<Commas<Name>>,
    /// All its members.
    members: Option<Commas<Name>>,
    /// Allows a `gid` that another group has.
    #[default(false)]
    non_unique: bool,
}

#[derive(FromArgs)]
struct Absent {
    name: Name,
}

impl Whole for Present {
    const NAMES: &[&str] = &["group.present"];
    const SUMMARY: &str = "Sees that a group exists, with its id and members.";

    fn plan(self, _: &Stage) -> Result<Plan> {
        if self.members.is_some() && (self.addusers.is_some() || self.delusers.is_some()) {
            return Err("'members' cannot be used together with 'addusers' or 'delusers'".into());
        } else if let Some(user) = names(&self.addusers).iter().find(|it| names(&self.delusers).contains(it)) {
            return Err(format!("{user} is in both 'addusers' and 'delusers'").into());
        }
        let Some(group) = find(&self.name)? else {
            return change(format!("Group {} set to be added", self.name), |place| self.create(place));
        };
        let differences = self.differences(&group);
        if differences.is_empty() {
            return right(format!("Group {} is present and up to date", self.name));
        }
        let comment = listed("group", &differences);
        change(comment.clone(), move |place| {
            let gid = self.gid.filter(|_| differences.contains_key("gid"));
            let moved = gid.map(|gid| chgid(place, self.name.clone(), gid, Unsupported, self.non_unique)).transpose();
            match moved.and_then(|_| self.mend_members(place, &group)) {
                Ok(()) => done(comment, map! { "Final" => "All changes applied successfully" }),
                Err(why) => self.failure(why.to_string()),
            }
        })
    }
}

impl Present {
    fn differences(&self, group: &Group) -> Map {
        let mut found = Map::new();
        found.extend(self.gid.filter(|gid| *gid != group.gid.as_raw()).map(|gid| ("gid".into(), gid.into())));
        found.extend(self.other_members(group).map(|all| ("members".into(), all.iter().collect())));
        for (key, users) in ["addusers", "delusers"].into_iter().zip(self.joining_and_leaving(group)) {
            found.extend((!users.is_empty()).then(|| (key.into(), users.into_iter().collect())));
        }
        found
    }

    fn other_members(&self, group: &Group) -> Option<&[Name]> {
        let now: BTreeSet<&str> = group.mem.iter().map(String::as_str).collect();
        self.members.as_ref().map(|it| &it.0[..]).filter(|all| now != all.iter().map(|it| &**it).collect())
    }

    fn joining_and_leaving(&self, group: &Group) -> [Vec<&Name>; 2] {
        [(&self.addusers, false), (&self.delusers, true)]
            .map(|(users, is_in)| names(users).iter().filter(|it| group.mem.contains(&it.0) == is_in).collect())
    }

    fn mend_members(&self, place: &Place, group: &Group) -> Result<()> {
        if let Some(all) = self.other_members(group) {
            gpasswd(place, &self.name, "-M", &join(all, ","))?;
        }
        for (option, users) in ["-a", "-d"].into_iter().zip(self.joining_and_leaving(group)) {
            users.into_iter().try_for_each(|user| gpasswd(place, &self.name, option, user).map(drop))?;
        }
        Ok(())
    }

    fn create(self, place: &Place) -> Result<Report> {
        let name = &self.name;
        let holder = self.gid.filter(|_| !self.non_unique).and_then(|gid| Group::from_gid(gid.into()).ok()?);
        if let Some(Group { gid, name: other, .. }) = holder {
            return Err(format!("Group {name} is not present but gid {gid} is already taken by group {other}").into());
        }
        add(place, name.clone(), self.gid, self.system, Unsupported, self.non_unique)?;
        match self.mend_members(place, &self.now()?) {
            Ok(()) => done(format!("New group {name} created"), describe(self.now()?)),
            Err(why) => self.failure(format!("Group {name} has been created, but {why}")),
        }
    }

    /// Its changes are what still differs.
    fn failure(&self, comment: String) -> Result<Report> {
        Ok(Report::failed(comment, map! { "Failed" => self.differences(&self.now()?) }))
    }

    fn now(&self) -> Result<Group> {
        find(&self.name)?.ok_or_else(|| format!("Group {} cannot be found", self.name).into())
    }
}

impl Whole for Absent {
    const NAMES: &[&str] = &["group.absent"];
    const SUMMARY: &str = "Sees that a group does not exist.";

    fn plan(self, _: &Stage) -> Result<Plan> {
        let Self { name } = self;
        if find(&name)?.is_none() {
            return right("Group not present");
        }
        change(format!("Group {name} is set for removal"), move |place| {
            delete(place, name.clone(), Unsupported)?;
            done(format!("Removed group {name}"), map! { &name => "" })
        })
    }
}

/// Returns a group's id and members, or an empty map if there is no such group.
#[function("group.info", example = "salt '*' group.info adm", read_only)]
fn info(_place: &Place, name: String, _root: Unsupported) -> Result<Map> {
    Ok(find(&name)?.map(describe).unwrap_or_default())
}

/// Lists every group, each as `group.info` gives it.
#[function("group.getent", example = "salt '*' group.getent", read_only)]
fn getent(
    place: &Place,
    /// The list is always fresh.
    #[default(false)]
    _refresh: bool,
    _root: Unsupported,
) -> Result<Value> {
    names_in(place, "group")?.iter().filter_map(|name| find(name).transpose()).map(|it| it.map(describe)).collect()
}

/// Adds a group.
#[function("group.add", example = "salt '*' group.add deploy 3000")]
fn add(
    place: &Place,
    name: Name,
    gid: Option<u32>,
    #[default(false)] system: bool,
    _root: Unsupported,
    #[default(false)] non_unique: bool,
) -> Result<bool> {
    let tool = Tool::new("groupadd").option("-g", gid).flag("-o", non_unique && gid.is_some()).flag("-r", system);
    change_account(place, tool, &name)
}

/// Removes a group.
#[function("group.delete", example = "salt '*' group.delete deploy")]
fn delete(place: &Place, name: Name, _root: Unsupported) -> Result<bool> {
    change_account(place, Tool::new("groupdel"), &name)
}

/// Changes a group's id. Files keep the old one.
#[function("group.chgid", example = "salt '*' group.chgid deploy 3001")]
fn chgid(place: &Place, name: Name, gid: u32, _root: Unsupported, #[default(false)] non_unique: bool) -> Result<bool> {
    change_account(place, Tool::new("groupmod").option("-g", Some(gid)).flag("-o", non_unique), &name)
}

/// Adds a user to a group.
#[function("group.adduser", example = "salt '*' group.adduser deploy ann")]
fn adduser(place: &Place, name: Name, username: Name, _root: Unsupported) -> Result<bool> {
    gpasswd(place, &name, "-a", &username)
}

/// Takes a user out of a group.
#[function("group.deluser", example = "salt '*' group.deluser deploy ann")]
fn deluser(place: &Place, name: Name, username: Name, _root: Unsupported) -> Result<bool> {
    let is_member = find(&name)?.is_some_and(|group| group.mem.contains(&username.0));
    Ok(!is_member || gpasswd(place, &name, "-d", &username)?)
}

/// Replaces the members of a group.
#[function("group.members", example = "salt '*' group.members deploy ann,bob")]
fn members(place: &Place, name: Name, members_list: Commas<Name>, _root: Unsupported) -> Result<bool> {
    gpasswd(place, &name, "-M", &join(members_list.0, ","))
}

pub fn find(name: &str) -> Result<Option<Group>> {
    Ok(Group::from_name(name).map_err(|why| format!("Cannot look up group '{name}': {why}"))?)
}

pub fn names(given: &Option<Commas<Name>>) -> &[Name] {
    given.as_ref().map_or(&[], |it| &it.0)
}

fn describe(group: Group) -> Map {
    let passwd = &*group.passwd.to_string_lossy();
    map! { "name" => group.name, "passwd" => passwd, "gid" => group.gid.as_raw(), "members" => group.mem }
}

fn gpasswd(place: &Place, group: &str, option: &str, users: &str) -> Result<bool> {
    change_account(place, Tool::new("gpasswd").args([option, users]), group)
}
