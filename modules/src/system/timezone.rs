//! `timezone.*`.

use std::fs;
use std::path::{Path, PathBuf};

use sylvite_common::function::{Error, Function, Result};
use sylvite_common::{Map, functions};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;
use sylvite_state::{Stage, StateFunction, states};

use super::config::{self, ConfigFile};
use super::has_systemd;
use super::plan::{Of, Plan, Whole, change, done, right};
use super::words::{Word, join};
use crate::file::perms::Perms;
use crate::file::spot::{Last, Spot};
use crate::host::Tool;

pub const FUNCTIONS: &[Function] =
    functions![get_zone, get_zonecode, get_offset, zone_compare, set_zone, get_hwclock, set_hwclock];
pub const STATES: &[StateFunction] = states![Of<System>];

const LOCALTIME: &str = "/etc/localtime";

#[derive(FromArgs)]
struct System {
    /// Such as `Europe/Berlin`.
    name: Word,
    /// Has the hardware clock keep UTC. False leaves it as it is.
    #[default(true)]
    utc: bool,
}

impl Whole for System {
    const NAMES: &[&str] = &["timezone.system"];
    const SUMMARY: &str = "Sees that the system is in a time zone.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self { name, utc } = self;
        let (needs_zone, needs_clock) = (!is_current(&file_of(&name)?), utc && get_hwclock(stage.place)? != "UTC");
        let told = move |zone: String, clock: &str| {
            join([needs_zone.then_some(&*zone), needs_clock.then_some(clock)].iter().flatten(), ", ")
        };
        if !needs_zone && !needs_clock {
            let clock = if utc { format!(", UTC already set to {name}") } else { String::new() };
            return right(format!("Timezone {name} already set{clock}"));
        }
        change(told(format!("Timezone {name} needs to be set"), "UTC needs to be set to True"), move |place| {
            let mut changes = Map::new();
            if needs_zone && set_zone(place, name.clone())? {
                changes.insert("timezone".into(), (&name).into());
            }
            if needs_clock && set_hwclock(place, "UTC".into())? {
                changes.insert("utc".into(), true.into());
            }
            done(told(format!("Set timezone {name}"), "Set UTC to True"), changes)
        })
    }
}

/// Returns the system's time zone.
#[function("timezone.get_zone", example = "salt '*' timezone.get_zone", read_only)]
fn get_zone(_place: &Place) -> Result<String> {
    let target = fs::read_link(LOCALTIME).unwrap_or_default();
    let linked = target.to_string_lossy().split_once("zoneinfo/").map(|it| it.1.to_owned());
    let written = config::read("/etc/timezone")?.first().map(|it| it.trim().to_owned());
    let zone = linked.or(written).or(config::variable("/etc/sysconfig/clock", "ZONE")?);
    zone.or_else(|| (!Path::new(LOCALTIME).exists()).then(|| "UTC".into())).ok_or("Unable to determine timezone".into())
}

/// Returns the abbreviation of the time zone, such as CET.
#[function("timezone.get_zonecode", example = "salt '*' timezone.get_zonecode", read_only)]
fn get_zonecode(place: &Place) -> Result<String> {
    super::date(place, "%Z", None)
}

/// Returns the offset from UTC, such as +0100.
#[function("timezone.get_offset", example = "salt '*' timezone.get_offset", read_only)]
fn get_offset(place: &Place) -> Result<String> {
    super::date(place, "%z", None)
}

/// Returns whether the system is in a time zone, or in one with the same rules.
#[function("timezone.zone_compare", example = "salt '*' timezone.zone_compare Europe/Berlin", read_only)]
fn zone_compare(_place: &Place, timezone: Word) -> Result<bool> {
    Ok(is_current(&existing(&timezone)?))
}

/// Sets the system's time zone.
#[function("timezone.set_zone", example = "salt '*' timezone.set_zone Europe/Berlin")]
fn set_zone(place: &Place, timezone: Word) -> Result<bool> {
    let file = existing(&timezone)?;
    if has_systemd() {
        // It tells systemd's timers. Where it cannot, the link is all that counts.
        let told = Tool::new("timedatectl").args(["set-timezone", &timezone]).run(place);
        _ = told.inspect_err(|why| tracing::info!("{why}"));
    }
    Spot::at(Path::new(LOCALTIME), Last::Link)?.make_link(&file, Perms::default())?;
    let mut name = ConfigFile::open("/etc/timezone")?;
    if name.exists() {
        name.lines = vec![timezone.to_string()];
        name.save()?;
    }
    let (path, quoted) = ("/etc/sysconfig/clock", format!("\"{timezone}\""));
    for variable in ["ZONE", "TIMEZONE"] {
        if config::variable(path, variable)?.is_some() {
            config::assign(path, variable, &quoted)?;
        }
    }
    Ok(true)
}

/// Returns `UTC` or `localtime`, whichever the hardware clock keeps.
#[function("timezone.get_hwclock", example = "salt '*' timezone.get_hwclock", read_only)]
fn get_hwclock(_place: &Place) -> Result<&'static str> {
    Ok(if config::read("/etc/adjtime")?.get(2).is_some_and(|it| it.trim() == "LOCAL") { "localtime" } else { "UTC" })
}

/// Has the hardware clock keep `UTC` or `localtime`.
#[function("timezone.set_hwclock", example = "salt '*' timezone.set_hwclock UTC")]
fn set_hwclock(place: &Place, clock: String) -> Result<bool> {
    let (is_local, word) = match clock.to_lowercase().as_str() {
        "utc" => (false, "UTC"),
        "localtime" => (true, "LOCAL"),
        _ => return Err(Error::Invocation(format!("Argument 'clock' must be UTC or localtime, not '{clock}'"))),
    };
    if has_systemd() {
        return Tool::new("timedatectl").args(["set-local-rtc", &is_local.to_string()]).run(place).map(|_| true);
    }
    let mut file = ConfigFile::open("/etc/adjtime")?;
    let drift = |at: usize, none: &str| file.lines.get(at).cloned().unwrap_or(none.into());
    file.lines = vec![drift(0, "0.0 0 0"), drift(1, "0"), word.into()];
    file.save().map(|()| true)
}

fn file_of(zone: &str) -> Result<PathBuf> {
    let is_name =
        |step: &str| !step.is_empty() && step.chars().all(|it| it.is_ascii_alphanumeric() || "_+-".contains(it));
    match zone.split('/').all(is_name) {
        true => Ok(Path::new("/usr/share/zoneinfo").join(zone)),
        false => Err(Error::Invocation(format!("'{zone}' is not the name of a time zone"))),
    }
}

fn existing(zone: &str) -> Result<PathBuf> {
    Some(file_of(zone)?)
        .filter(|it| it.is_file())
        .ok_or_else(|| format!("Can't find a local timezone \"{zone}\"").into())
}

fn is_current(file: &Path) -> bool {
    fs::read(file).is_ok_and(|rules| fs::read(LOCALTIME).is_ok_and(|now| now == rules))
}
