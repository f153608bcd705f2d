//! `_schedule.conf`, which Salt reads and writes too.

use std::path::Path;

use sylvite_common::config::ScheduleConfig;
use sylvite_common::files::{self, FileError};
use sylvite_common::{Map, Value, map, yaml};

/// Salt puts its own upkeep into the schedule under these names. An agent does that in other ways.
const SALTS_OWN: [&str; 6] =
    ["__mine_interval", "__master_alive", "__master_failback", "__ping_master", "__proxy_keepalive", "__update_grains"];

pub(super) fn entries(schedule: Option<&Value>) -> Map {
    let mut entries = schedule.and_then(Value::as_map).cloned().unwrap_or_default();
    entries.retain(|name, _| !SALTS_OWN.iter().any(|own| name.py_str().starts_with(own)));
    entries
}

/// `None` if there is no file.
pub(super) fn read(dir: &Path) -> Result<Option<Map>, String> {
    match yaml::read_file(dir.join(ScheduleConfig::FILE)) {
        Err(error) if error.is_not_found() => Ok(None),
        other => Ok(Some(entries(other.map_err(|error| error.to_string())?.get("schedule")))),
    }
}

/// A job's arguments may be secrets, which it needs after a restart too.
pub(super) fn write(dir: &Path, entries: Map) -> Result<(), String> {
    let text = yaml::dump(&Value::from(map! { "schedule" => entries }).exposed());
    let made = std::fs::create_dir_all(dir).map_err(FileError::on("make", dir));
    made.and_then(|()| files::replace(&dir.join(ScheduleConfig::FILE), text.as_bytes(), 0o600))
        .map_err(|it| it.to_string())
}
