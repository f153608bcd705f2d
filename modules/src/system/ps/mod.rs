//! `ps.*`: processes, and what they use.

mod process;
mod resources;

use std::cmp::Reverse;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use sylvite_common::function::{Error, FromArg, Function, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::function;
use sylvite_render::Place;

use self::resources::booted;
use crate::file::pattern::{Flags, Pattern};
use crate::host::Tool;

pub use process::Process;
pub use resources::logins;

pub const FUNCTIONS: &[Function] =
    joined![functions![get_pid_list, proc_info, pgrep, pkill, kill_pid, top, psaux], resources::FUNCTIONS];

/// The time between two readings.
struct Interval(Duration);

impl FromArg for Interval {
    fn from_arg(value: Value) -> Result<Self, String> {
        let seconds = Some(f64::from_arg(value)?).filter(|it| (0.0..=600.0).contains(it));
        seconds.map(|it| Self(Duration::from_secs_f64(it))).ok_or("must be from 0 to 600 seconds".into())
    }
}

/// Lists the ids of all processes.
#[function("ps.get_pid_list", example = "salt '*' ps.get_pid_list", read_only)]
fn get_pid_list(_place: &Place) -> Result<Value> {
    Ok(Process::all()?.iter().map(|it| it.pid).collect())
}

/// Returns what is known of a process.
#[function("ps.proc_info", example = "salt '*' ps.proc_info 1 attrs='[name, cmdline]'", read_only)]
fn proc_info(_place: &Place, pid: i32, attrs: Option<Vec<String>>) -> Result<Map> {
    let all = Process::of(pid).ok_or_else(|| format!("process PID not found (pid={pid})"))?.describe(booted()?);
    let one = |name: &String| match all.get(name.as_str()) {
        Some(value) => Ok((name.into(), value.clone())),
        None => Err(Error::Invocation(format!("The attribute '{name}' is not supported by Sylvite"))),
    };
    attrs.filter(|it| !it.is_empty()).map_or_else(|| Ok(all.clone()), |names| names.iter().map(one).collect())
}

/// Lists the ids of the processes whose name holds some text, or returns None.
#[function("ps.pgrep", example = "salt '*' ps.pgrep nginx user=www-data", read_only)]
fn pgrep(
    _place: &Place,
    pattern: String,
    user: Option<String>,
    /// Looks in the whole command line.
    #[default(false)]
    full: bool,
    #[default(false)] pattern_is_regex: bool,
) -> Result<Option<Vec<i32>>> {
    let regex = pattern_is_regex.then(|| Pattern::new(&pattern, Flags::NONE)).transpose()?;
    let found = Process::matching(user.as_deref(), |it| {
        let text = if full { it.words().join(" ") } else { it.name() };
        regex.as_ref().map_or_else(|| Ok(text.contains(&pattern)), |it| it.is_in(&text))
    })?;
    Ok(Some(found).filter(|it| !it.is_empty()))
}

/// Signals the processes whose name holds some text.
#[function("ps.pkill", example = "salt '*' ps.pkill httpd signal=1")]
fn pkill(
    place: &Place,
    pattern: String,
    user: Option<String>,
    #[default(15)] signal: i32,
    #[default(false)] full: bool,
) -> Result<Option<Map>> {
    if pattern.is_empty() && user.is_none() {
        return Err(Error::Invocation("Argument 'pattern' is empty, which every process would match".into()));
    }
    let mut killed = Vec::new();
    for pid in pgrep(place, pattern, user, full, false)?.unwrap_or_default() {
        killed.extend(kill_pid(place, pid, signal)?.then_some(pid));
    }
    Ok((!killed.is_empty()).then(|| map! { "killed" => killed }))
}

/// Signals a process, and returns whether there was one.
#[function("ps.kill_pid", example = "salt '*' ps.kill_pid 2000 signal=9")]
fn kill_pid(_place: &Place, pid: i32, #[default(15)] signal: i32) -> Result<bool> {
    if pid <= 0 {
        return Err(Error::Invocation("Argument 'pid' must be above 0".into()));
    }
    let signal = (signal != 0).then(|| Signal::try_from(signal)).transpose();
    match kill(Pid::from_raw(pid), signal.map_err(|_| Error::Invocation("Argument 'signal' is no signal".into()))?) {
        Err(Errno::ESRCH) => Ok(false),
        sent => Ok(sent.map(|()| true).map_err(|why| format!("Cannot signal process {pid}: {why}"))?),
    }
}

/// Lists the processes that use the processor most, over some seconds.
#[function("ps.top", example = "salt '*' ps.top 10 1", read_only)]
fn top(place: &Place, #[default(5)] num_processes: usize, #[default(3)] interval: Interval) -> Result<Vec<Map>> {
    let (before, booted) = (Process::all()?, booted()?);
    place.sleep(interval.0);
    let mut used: Vec<_> =
        before.iter().filter_map(|old| Process::of(old.pid).map(|now| (now.ticks() - old.ticks(), now))).collect();
    used.sort_by_key(|it| Reverse(it.0));
    let describe = |(_, it): &(i64, Process)| {
        let (all, words) = (it.describe(booted), it.words());
        map! {
            "cmd" => if words.is_empty() { Value::from(it.name()) } else { words.into() },
            "user" => it.user(),
            "status" => all.get("status").cloned(),
            "pid" => it.pid,
            "create_time" => all.get("create_time").cloned(),
            "cpu" => it.cpu(),
            "mem" => it.memory(),
        }
    };
    Ok(used.iter().take(num_processes).map(describe).collect())
}

/// Returns the lines of `ps aux` that match a regular expression.
#[function("ps.psaux", example = "salt '*' ps.psaux nginx", read_only)]
fn psaux(place: &Place, name: String) -> Result<Vec<Value>> {
    let (pattern, own, mut found) = (Pattern::new(&name, Flags::NONE)?, std::process::id().to_string(), Vec::new());
    for line in Tool::new("ps").arg("aux").run(place)?.lines() {
        found.extend((line.split_whitespace().nth(1) != Some(&own) && pattern.is_in(line)?).then(|| line.to_owned()));
    }
    let count = format!("{} occurrence(s).", found.len());
    Ok(vec![name.into(), found.into(), count.into()])
}
