//! `status.*`: the figures of /proc.

use std::collections::BTreeSet;

use sylvite_common::function::{Function, Rest, Result};
use sylvite_common::glob::Glob;
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::function;
use sylvite_render::Place;

use super::kernel_text;
use super::mount::Mount;
use super::ps::{Process, logins};
use super::words::join;
use crate::file::pattern::{Flags, Pattern};
use crate::file::spot::Failing;
use crate::host::Tool;

pub const FUNCTIONS: &[Function] = functions![
    uptime, loadavg, meminfo, cpuinfo, cpustats, diskstats, diskusage, netdev, nproc, pid, procs, time, version,
    vmstats, w
];

/// Returns how long the system has been up, and how many users are logged in.
#[function("status.uptime", example = "salt '*' status.uptime", read_only)]
fn uptime(_place: &Place) -> Result<Map> {
    let seconds: i64 = kernel_text("/proc/uptime")?.split('.').next().and_then(|it| it.parse().ok()).unwrap_or(0);
    let since =
        jiff::Timestamp::now().checked_sub(jiff::SignedDuration::from_secs(seconds)).map_err(|why| why.to_string())?;
    Ok(map! {
        "seconds" => seconds,
        "since_iso" => since.strftime("%Y-%m-%dT%H:%M:%S.%6f").to_string(),
        "since_t" => since.as_second(),
        "days" => seconds / 86400,
        "time" => format!("{}:{}", seconds % 86400 / 3600, seconds % 3600 / 60),
        "users" => logins().len(),
    })
}

/// Returns the load over 1, 5 and 15 minutes.
#[function("status.loadavg", example = "salt '*' status.loadavg", read_only)]
fn loadavg(_place: &Place) -> Result<Map> {
    Ok(named("1-min 5-min 15-min", kernel_text("/proc/loadavg")?.split(' ')))
}

/// Returns /proc/meminfo.
#[function("status.meminfo", example = "salt '*' status.meminfo", read_only)]
fn meminfo(_place: &Place) -> Result<Map> {
    rows("/proc/meminfo", |words| {
        let fields = ["value", "unit"].into_iter().zip(&words[1..]).map(|(key, it)| (key.into(), (*it).into()));
        Some((words[0].trim_end_matches(':'), fields.collect::<Map>().into()))
    })
}

/// Returns what /proc/cpuinfo says of the last processor.
#[function("status.cpuinfo", example = "salt '*' status.cpuinfo", read_only)]
fn cpuinfo(_place: &Place) -> Result<Map> {
    let field = |(key, value): (&str, &str)| match key.trim() {
        "flags" => ("flags".into(), value.split_whitespace().collect()),
        key => (key.into(), value.trim().into()),
    };
    Ok(kernel_text("/proc/cpuinfo")?.lines().filter_map(|line| line.split_once(':')).map(field).collect())
}

/// Returns the counters of /proc/stat.
#[function("status.cpustats", example = "salt '*' status.cpustats", read_only)]
fn cpustats(_place: &Place) -> Result<Map> {
    rows("/proc/stat", |words| {
        let (first, rest) = (number(words.get(1)?), words[2..].iter().copied().map(number));
        let value = match words[0] {
            "cpu" => named("user nice system idle iowait irq softirq steal", words[1..].iter().copied()).into(),
            "intr" => map! { "total" => first, "irqs" => rest.collect::<Value>() }.into(),
            "softirq" => map! { "total" => first, "softirqs" => rest.collect::<Value>() }.into(),
            _ => first,
        };
        Some((words[0], value))
    })
}

/// Returns the counters of each block device.
#[function("status.diskstats", example = "salt '*' status.diskstats", read_only)]
fn diskstats(_place: &Place) -> Result<Map> {
    let keys = "major minor device reads_issued reads_merged sectors_read ms_spent_reading writes_completed \
        writes_merged sectors_written ms_spent_writing io_in_progress ms_spent_in_io weighted_ms_spent_in_io";
    rows("/proc/diskstats", |words| Some((words.get(2)?, named(keys, words.iter().copied()).into())))
}

/// Returns the total and the available bytes of file systems.
#[function("status.diskusage", example = "salt '*' status.diskusage / 'ext?'", read_only)]
fn diskusage(
    _place: &Place,
    /// Paths, and globs for types of file system. By default it is all that are mounted.
    args: Rest<String>,
) -> Result<Map> {
    let (paths, types): (BTreeSet<&String>, _) = args.0.iter().partition(|it| it.starts_with('/'));
    let is_chosen = |mount: &Mount| args.0.is_empty() || types.iter().any(|it| Glob::new(it).matches(&mount.fstype));
    let usage = |path: &String| -> Result<(Value, Value)> {
        let it = rustix::fs::statvfs(path).or_cannot("look at", path.as_ref())?;
        let [available, total] = [it.f_bavail, it.f_blocks].map(|blocks| blocks.saturating_mul(it.f_frsize));
        Ok((path.into(), map! { "available" => available, "total" => total }.into()))
    };
    // Another user's FUSE mount is closed even to root.
    let mounted = Mount::all()?.into_iter().filter(is_chosen).filter_map(|it| usage(&it.point).ok());
    mounted.map(Ok).chain(paths.into_iter().map(usage)).collect()
}

/// Returns the counters of each network interface.
#[function("status.netdev", example = "salt '*' status.netdev", read_only)]
fn netdev(_place: &Place) -> Result<Map> {
    let keys = "rx_bytes rx_packets rx_errs rx_drop rx_fifo rx_frame rx_compressed rx_multicast \
        tx_bytes tx_packets tx_errs tx_drop tx_fifo tx_colls tx_carrier tx_compressed";
    let interface = |(name, counters): (&str, &str)| {
        let mut all = map! { "iface" => name.trim() };
        all.extend(named(keys, counters.split_whitespace()));
        (name.trim().into(), all.into())
    };
    Ok(kernel_text("/proc/net/dev")?.lines().filter_map(|line| line.split_once(':')).map(interface).collect())
}

/// Returns the number of processors that the minion may use.
#[function("status.nproc", example = "salt '*' status.nproc", read_only)]
fn nproc(place: &Place) -> Result<Value> {
    Ok(number(Tool::new("nproc").run(place)?.trim()))
}

/// Returns the ids, one to a line, of the processes whose command matches a regular expression.
#[function("status.pid", example = "salt '*' status.pid nginx", read_only)]
fn pid(_place: &Place, sig: String) -> Result<String> {
    let pattern = Pattern::new(&sig, Flags::NONE)?;
    let found = Process::matching(None, |it| pattern.is_in(&it.command()))?;
    Ok(join(found.iter().map(i32::to_string), "\n"))
}

/// Returns the user and the command of each process, by id.
#[function("status.procs", example = "salt '*' status.procs", read_only)]
fn procs(_place: &Place) -> Result<Map> {
    let describe =
        |it: &Process| (it.pid.to_string().into(), map! { "user" => it.user(), "cmd" => it.command() }.into());
    Ok(Process::all()?.iter().map(describe).collect())
}

/// Returns the local time, in a format of `strftime`.
#[function("status.time", example = "salt '*' status.time %s", read_only)]
fn time(#[default("%A, %d. %B %Y %I:%M%p")] format: String) -> Result<String> {
    Ok(sylvite_jinja::format_time(&jiff::ZonedDateTime::now(), &format)?)
}

/// Returns the kernel's version, and how it was built.
#[function("status.version", example = "salt '*' status.version", read_only)]
fn version(_place: &Place) -> Result<String> {
    Ok(kernel_text("/proc/version")?.trim().into())
}

/// Returns the counters of /proc/vmstat.
#[function("status.vmstats", example = "salt '*' status.vmstats", read_only)]
fn vmstats(_place: &Place) -> Result<Map> {
    counters("/proc/vmstat")
}

/// Lists who is logged in, and what they run.
#[function("status.w", example = "salt '*' status.w", read_only)]
fn w(place: &Place) -> Result<Vec<Map>> {
    // Whether `-f` adds the column FROM or drops it depends on the build, so the heading says which there are.
    let text = Tool::new("w").run(place)?;
    let heading = text.lines().nth(1).unwrap_or_default().to_lowercase().replace('@', "");
    let columns: Vec<&str> = heading.split_whitespace().filter(|it| *it != "what").collect();
    let login = |line: &str| {
        let mut words = line.split_whitespace();
        let fields = columns.iter().zip(words.by_ref()).filter(|it| *it.0 != "from");
        let mut all: Map = fields.map(|(key, it)| ((*key).into(), it.into())).collect();
        all.insert("what".into(), join(words, " ").into());
        all
    };
    Ok(text.lines().skip(2).map(login).collect())
}

/// A file with a name and a number on each line.
pub fn counters(path: &str) -> Result<Map> {
    rows(path, |words| Some((words[0].trim_end_matches(':'), number(words.get(1)?))))
}

/// `row` gets the words of each line that has any.
fn rows(path: &str, row: impl for<'a> Fn(&[&'a str]) -> Option<(&'a str, Value)>) -> Result<Map> {
    let text = kernel_text(path)?;
    let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()).filter(|it| !it.is_empty());
    Ok(lines.filter_map(|words| row(&words)).map(|(key, value)| (key.into(), value)).collect())
}

fn named<'a>(keys: &str, words: impl Iterator<Item = &'a str>) -> Map {
    keys.split(' ').zip(words).map(|(key, word)| (key.into(), number(word))).collect()
}

fn number(word: &str) -> Value {
    word.parse().map(Value::Int).or_else(|_| word.parse().map(Value::Float)).unwrap_or_else(|_| word.into())
}
