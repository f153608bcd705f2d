//! `system.*`: stopping the system, and its clock.

use std::time::Duration;

use sylvite_common::function::{Error, FromArg, Function, Result};
use sylvite_common::{Value, functions};
use sylvite_macros::function;
use sylvite_render::Place;

use super::{date, has_systemd};
use crate::host::{Tool, which};
use crate::services::own;

pub const FUNCTIONS: &[Function] =
    functions![reboot, shutdown, poweroff, halt, get_system_date_time, get_system_date, get_system_time];

/// For the return to leave, since the network may stop before the minion does.
const GRACE: Duration = Duration::from_secs(1);

/// As `shutdown` takes it. `None` is now.
struct Moment(Option<String>);

/// A value for `TZ`.
struct Offset(String);

/// Restarts the system, once this job has returned.
#[function("system.reboot", example = "salt '*' system.reboot 5")]
fn reboot(
    place: &Place,
    /// In how many minutes, or at which `'"HH:MM"'`.
    #[default(())]
    at_time: Moment,
) -> Result<String> {
    at_time.shut_down(place, "-r")
}

/// Shuts the system down, once this job has returned.
#[function("system.shutdown", example = "salt '*' system.shutdown 5")]
fn shutdown(place: &Place, #[default(())] at_time: Moment) -> Result<String> {
    at_time.shut_down(place, "-h")
}

/// Turns the system off, once this job has returned.
#[function("system.poweroff", example = "salt '*' system.poweroff")]
fn poweroff(place: &Place) -> Result<String> {
    last(place, "poweroff", &[])
}

/// Halts the system, once this job has returned.
#[function("system.halt", example = "salt '*' system.halt")]
fn halt(place: &Place) -> Result<String> {
    last(place, "halt", &[])
}

/// Returns the date and the time, as `2031-01-31 17:05:00`.
#[function("system.get_system_date_time", example = "salt '*' system.get_system_date_time \"'-0500'\"", read_only)]
fn get_system_date_time(place: &Place, utc_offset: Option<Offset>) -> Result<String> {
    date(place, "%Y-%m-%d %H:%M:%S", utc_offset.map(|it| it.0))
}

/// Returns the date, as `Fri 01/31/2031`.
#[function("system.get_system_date", example = "salt '*' system.get_system_date", read_only)]
fn get_system_date(place: &Place, utc_offset: Option<Offset>) -> Result<String> {
    date(place, "%a %m/%d/%Y", utc_offset.map(|it| it.0))
}

/// Returns the time, as `05:05:00 PM`.
#[function("system.get_system_time", example = "salt '*' system.get_system_time", read_only)]
fn get_system_time(place: &Place, utc_offset: Option<Offset>) -> Result<String> {
    date(place, "%I:%M:%S %p", utc_offset.map(|it| it.0))
}

impl Moment {
    fn shut_down(self, place: &Place, option: &str) -> Result<String> {
        match self.0 {
            // The `shutdown` of other init systems waits until then.
            Some(time) if has_systemd() => now(place, "shutdown", &[option, &time]),
            time => last(place, "shutdown", &[option, time.as_deref().unwrap_or("now")]),
        }
    }
}

/// Nobody would hear of a failure after the return, so the usual causes are ruled out before it.
fn last(place: &Place, program: &str, words: &[&str]) -> Result<String> {
    let path = which(program).ok_or_else(|| Error::CommandNotFound(format!("{program} is not installed")))?;
    if !own::is_minion(place) {
        return now(place, program, words);
    } else if !nix::unistd::geteuid().is_root() {
        return Err(format!("Only a minion that runs as root can run {program}").into());
    }
    let words = [&*path].iter().chain(words).map(|it| (*it).to_owned()).collect();
    own::after_job(place, GRACE, || Some(words)).map(|()| String::new())
}

fn now(place: &Place, program: &str, words: &[&str]) -> Result<String> {
    let output = Tool::new(program).args(words).output(place)?;
    let said = output.message().to_owned();
    output.success().map(|_| said)
}

impl FromArg for Moment {
    fn from_arg(value: Value) -> Result<Self, String> {
        let text = Some(value).filter(Value::is_truthy).map_or("now".into(), |it| it.py_str());
        match (
            text.parse::<u32>(),
            text.split_once(':').map(|(hour, minute)| (hour.parse::<u8>(), minute.parse::<u8>())),
        ) {
            (Ok(0), _) => Ok(Self(None)),
            (Ok(minutes), _) => Ok(Self(Some(format!("+{minutes}")))),
            (_, Some((Ok(0..24), Ok(0..60)))) => Ok(Self(Some(text))),
            _ if text == "now" => Ok(Self(None)),
            _ => Err(format!("must be minutes or HH:MM, not '{}'", text.escape_debug())),
        }
    }
}

impl FromArg for Offset {
    fn from_arg(value: Value) -> Result<Self, String> {
        // YAML makes a number of -0500.
        let offset = i32::from_arg(value).ok().filter(|it| (-2400..2400).contains(it) && it.abs() % 100 < 60);
        let offset = offset.ok_or("must be such as +0130 or -0500")?;
        // POSIX counts westwards.
        Ok(Self(format!("LOCAL{}{}:{:02}", if offset < 0 { '+' } else { '-' }, offset.abs() / 100, offset.abs() % 100)))
    }
}
