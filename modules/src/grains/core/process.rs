//! The minion's own process.

use std::env;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use nix::unistd::{Gid, Group, Uid, User};
use sylvite_common::{Map, Value, map};

use super::Root;
use crate::host::default_shell;

pub fn grains(root: Root) -> Map {
    let (uid, gid) = (Uid::effective(), Gid::effective());
    let path = env::var_os("PATH").unwrap_or_default().display().to_string();
    map! {
        "pid" => std::process::id(),
        "uid" => uid.as_raw(),
        "gid" => gid.as_raw(),
        "username" => User::from_uid(uid).ok().flatten().map(|user| user.name),
        "groupname" => Group::from_gid(gid).ok().flatten().map(|group| group.name),
        "cwd" => env::current_dir().ok().map(|cwd| cwd.display().to_string()),
        "shell" => default_shell().display().to_string(),
        "systempath" => path.trim().split(':').collect::<Value>(),
        "path" => path.trim(),
        "locale_info" => locale(root),
    }
}

fn locale(root: Root) -> Map {
    let chosen = ["LC_ALL", "LC_CTYPE", "LANG"].iter().find_map(|name| env::var(name).ok().filter(|it| !it.is_empty()));
    let name = chosen.as_deref().and_then(|name| name.split('@').next()).unwrap_or("C");
    let (language, encoding) = name.split_once('.').unwrap_or((name, "UTF-8"));
    map! {
        // Python reports the C locale so.
        "defaultlanguage" => if matches!(language, "C" | "POSIX") { "en_US" } else { language },
        "defaultencoding" => encoding.to_uppercase().replace("UTF8", "UTF-8"),
        "detectedencoding" => "utf-8",
        "timezone" => time_zone(root).to_offset_info(Timestamp::now()).abbreviation(),
    }
}

/// `TimeZone::system` would list the whole zone database first.
fn time_zone(root: Root) -> TimeZone {
    let from_file = |path: &str| TimeZone::tzif("local", &std::fs::read(root.path(path)).ok()?).ok();
    let zone = match env::var("TZ").as_deref().map(|name| name.trim_start_matches(':')) {
        Ok(path) if path.starts_with('/') => from_file(path),
        Ok(name) => from_file(&format!("/usr/share/zoneinfo/{name}")).or_else(|| TimeZone::posix(name).ok()),
        Err(_) => from_file("/etc/localtime"),
    };
    zone.unwrap_or(TimeZone::UTC)
}
