//! `user.*`.

mod add;
mod change;
mod password;
mod present;

use std::collections::BTreeSet;
use std::ffi::CString;

use nix::unistd::{Gid, Group, User, getgrouplist};
use sylvite_common::function::{Function, Result, Unsupported};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;
use sylvite_state::{Stage, StateFunction, states};

use super::{group, names_in};
use crate::host::{Tool, find_user};
use crate::system::plan::{Of, Plan, Whole, change, done, right};
use crate::system::words::Name;

pub const FUNCTIONS: &[Function] =
    joined![functions![info, getent, list_users, list_groups, primary_group, add::add, delete], change::FUNCTIONS];
pub const STATES: &[StateFunction] = states![Of<present::Present>, Of<Absent>];

/// The parts of a user's comment, which have commas between them.
const GECOS: [&str; 5] = ["fullname", "roomnumber", "workphone", "homephone", "other"];

#[derive(FromArgs)]
struct Absent {
    name: Name,
    /// Removes the home and the mail too.
    #[default(false)]
    purge: bool,
    /// Even if the user is logged in.
    #[default(false)]
    force: bool,
}

impl Whole for Absent {
    const NAMES: &[&str] = &["user.absent"];
    const SUMMARY: &str = "Sees that a user does not exist.";

    fn plan(self, _: &Stage) -> Result<Plan> {
        let Self { name, purge, force } = self;
        let Some(user) = find(&name)? else { return right(format!("User {name} is not present")) };
        change(format!("User {name} set for removal"), move |place| {
            let (groups, mut changes) = (groups_of(&user), Map::new());
            delete(place, name.clone(), purge, force, Unsupported)?;
            for gone in groups.iter().filter(|it| matches!(group::find(it), Ok(None))) {
                changes.insert(format!("{gone} group").into(), "removed".into());
            }
            changes.insert((&name).into(), "removed".into());
            done(format!("Removed user {name}"), changes)
        })
    }
}

/// Returns a user's ids, groups, home and shell, or an empty map if there is no such user.
#[function("user.info", example = "salt '*' user.info root", read_only)]
fn info(_place: &Place, name: String, _root: Unsupported) -> Result<Map> {
    Ok(find(&name)?.as_ref().map(describe).unwrap_or_default())
}

/// Lists every user, each as `user.info` gives it.
#[function("user.getent", example = "salt '*' user.getent", read_only)]
fn getent(
    place: &Place,
    /// The list is always fresh.
    #[default(false)]
    _refresh: bool,
    _root: Unsupported,
) -> Result<Value> {
    names_in(place, "passwd")?.iter().filter_map(|name| find(name).transpose()).map(|it| Ok(describe(&it?))).collect()
}

/// Lists the names of all users.
#[function("user.list_users", example = "salt '*' user.list_users", read_only)]
fn list_users(place: &Place, _root: Unsupported) -> Result<Value> {
    Ok(BTreeSet::from_iter(names_in(place, "passwd")?).into_iter().collect())
}

/// Lists the groups that a user is in.
#[function("user.list_groups", example = "salt '*' user.list_groups ann", read_only)]
fn list_groups(_place: &Place, name: String) -> Result<Value> {
    Ok(find(&name)?.iter().flat_map(groups_of).collect())
}

/// Returns the name of a user's own group.
#[function("user.primary_group", example = "salt '*' user.primary_group root", read_only)]
fn primary_group(_place: &Place, name: String) -> Result<Option<String>> {
    Ok(group_name(find_user(&name)?.gid))
}

/// Removes a user.
#[function("user.delete", example = "salt '*' user.delete ann remove=True")]
fn delete(
    place: &Place,
    name: Name,
    /// Removes the home and the mail too.
    #[default(false)]
    remove: bool,
    #[default(false)] force: bool,
    _root: Unsupported,
) -> Result<bool> {
    let output = Tool::new("userdel").flag("-r", remove).flag("-f", force).args(["--", &name]).output(place)?;
    // Older versions count a mailbox that never was as a failure.
    let lacks_only_mail = output.code == 12 && output.stderr.lines().all(|line| line.contains("mail"));
    Ok(lacks_only_mail || output.success().map(|_| true)?)
}

pub fn find(name: &str) -> Result<Option<User>> {
    Ok(User::from_name(name).map_err(|why| format!("Cannot look up user '{name}': {why}"))?)
}

fn group_name(gid: Gid) -> Option<String> {
    Some(Group::from_gid(gid).ok()??.name)
}

fn groups_of(user: &User) -> BTreeSet<String> {
    let gids = CString::new(user.name.as_str()).ok().and_then(|name| getgrouplist(&name, user.gid).ok());
    gids.into_iter().flatten().filter_map(group_name).collect()
}

fn gecos_of(user: &User) -> [String; 5] {
    let gecos = user.gecos.to_string_lossy();
    let mut parts = gecos.splitn(5, ',');
    GECOS.map(|_| parts.next().unwrap_or_default().to_owned())
}

/// The comment with the parts that are given, and otherwise those of `old`.
fn gecos(given: [Option<&str>; 5], old: &[String; 5]) -> Result<String> {
    if let Some(part) = given[..4].iter().flatten().find(|part| part.contains(',')) {
        return Err(format!("Unsupported char ',' in {part}").into());
    }
    let parts: Vec<&str> = given.into_iter().zip(old).map(|(given, old)| given.unwrap_or(old)).collect();
    Ok(parts.join(",").trim_end_matches(',').to_owned())
}

fn describe(user: &User) -> Map {
    let mut info = map! {
        "gid" => user.gid.as_raw(),
        "groups" => groups_of(user).into_iter().collect::<Value>(),
        "home" => user.dir.display().to_string(),
        "name" => &user.name,
        "passwd" => &*user.passwd.to_string_lossy(),
        "shell" => user.shell.display().to_string(),
        "uid" => user.uid.as_raw(),
    };
    info.extend(GECOS.into_iter().zip(gecos_of(user)).map(|(field, part)| (field.into(), part.into())));
    info
}
