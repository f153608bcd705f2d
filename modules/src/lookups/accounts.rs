//! What the host knows of a user or a group.

use std::ffi::CString;

use nix::unistd::{Gid, Group, User, getgrouplist};
use sylvite_common::capability::Host;
use sylvite_common::function::Result;
use sylvite_common::{Map, map};
use sylvite_macros::function;

use super::blocking;

/// Returns a user's ids, groups, home and shell, or an empty map if there is no such user.
#[function("user.info", example = "salt '*' user.info root", read_only)]
pub async fn user(_host: &dyn Host, name: String) -> Result<Map> {
    blocking(move || Ok(find_user(&name)?.map(describe).unwrap_or_default())).await?
}

/// Returns the name of a user's own group.
#[function("user.primary_group", example = "salt '*' user.primary_group root", read_only)]
pub async fn primary_group(_host: &dyn Host, name: String) -> Result<Option<String>> {
    blocking(move || Ok(group_name(find_user(&name)?.ok_or(format!("User '{name}' is not available"))?.gid))).await?
}

/// Returns a group's id and members, or an empty map if there is no such group.
#[function("group.info", example = "salt '*' group.info adm", read_only)]
pub async fn group(_host: &dyn Host, name: String) -> Result<Map> {
    let found =
        blocking(move || Group::from_name(&name).map_err(|why| format!("Cannot look up '{name}': {why}"))).await??;
    let describe = |it: Group| {
        let passwd = &*it.passwd.to_string_lossy();
        map! { "name" => it.name, "passwd" => passwd, "gid" => it.gid.as_raw(), "members" => it.mem }
    };
    Ok(found.map(describe).unwrap_or_default())
}

fn find_user(name: &str) -> Result<Option<User>> {
    Ok(User::from_name(name).map_err(|why| format!("Cannot look up '{name}': {why}"))?)
}

fn group_name(gid: Gid) -> Option<String> {
    Some(Group::from_gid(gid).ok()??.name)
}

fn describe(user: User) -> Map {
    let gids = CString::new(user.name.as_str()).ok().and_then(|name| getgrouplist(&name, user.gid).ok());
    let mut groups: Vec<String> = gids.into_iter().flatten().filter_map(group_name).collect();
    groups.sort_unstable();
    groups.dedup();
    let mut info = map! {
        "gid" => user.gid.as_raw(),
        "groups" => groups,
        "home" => user.dir.display().to_string(),
        "name" => user.name,
        "passwd" => &*user.passwd.to_string_lossy(),
        "shell" => user.shell.display().to_string(),
        "uid" => user.uid.as_raw(),
    };
    let gecos = user.gecos.to_string_lossy();
    let parts = gecos.splitn(5, ',').chain(std::iter::repeat(""));
    let fields = ["fullname", "roomnumber", "workphone", "homephone", "other"];
    info.extend(fields.into_iter().zip(parts).map(|(field, part)| (field.into(), part.into())));
    info
}
