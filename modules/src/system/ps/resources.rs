//! What all processes use together.

use std::mem::offset_of;
use std::path::PathBuf;

use nix::libc::{USER_PROCESS, utmpx};
use sylvite_common::function::{Function, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::function;
use sylvite_render::Place;

use super::Interval;
use crate::file::spot::Failing;
use crate::system::kernel_text;
use crate::system::mount::Mount;
use crate::system::status::counters;

pub const FUNCTIONS: &[Function] =
    functions![cpu_percent, num_cpus, virtual_memory, swap_memory, disk_usage, disk_partitions, boot_time, get_users];

/// Returns how busy the processors are over some seconds, together or each.
#[function("ps.cpu_percent", example = "salt '*' ps.cpu_percent 1", read_only)]
fn cpu_percent(place: &Place, #[default(0.1)] interval: Interval, #[default(false)] per_cpu: bool) -> Result<Value> {
    let before = processors()?;
    place.sleep(interval.0);
    let share =
        |(old, new): (&[u64; 2], [u64; 2])| percent(new[0].saturating_sub(old[0]), new[1].saturating_sub(old[1]));
    let mut shares = before.iter().zip(processors()?).map(share);
    Ok(if per_cpu { shares.skip(1).collect() } else { shares.next().into() })
}

/// Returns the number of processors.
#[function("ps.num_cpus", example = "salt '*' ps.num_cpus", read_only)]
fn num_cpus(_place: &Place) -> Result<usize> {
    Ok(processors()?.len().saturating_sub(1))
}

/// Returns the use of memory, in bytes.
#[function("ps.virtual_memory", example = "salt '*' ps.virtual_memory", read_only)]
fn virtual_memory(_place: &Place) -> Result<Map> {
    let bytes = scaled("/proc/meminfo", 1024)?;
    let (total, available) = (bytes("MemTotal"), bytes("MemAvailable"));
    let used = total.saturating_sub(available);
    Ok(map! {
        "total" => total, "available" => available, "percent" => percent(used, total), "used" => used,
        "free" => bytes("MemFree"), "active" => bytes("Active"), "inactive" => bytes("Inactive"),
        "buffers" => bytes("Buffers"), "cached" => bytes("Cached") + bytes("SReclaimable"),
        "shared" => bytes("Shmem"), "slab" => bytes("Slab"),
    })
}

/// Returns the use of swap, in bytes.
#[function("ps.swap_memory", example = "salt '*' ps.swap_memory", read_only)]
fn swap_memory(_place: &Place) -> Result<Map> {
    let (bytes, moved) = (scaled("/proc/meminfo", 1024)?, scaled("/proc/vmstat", 4096)?);
    let (total, free) = (bytes("SwapTotal"), bytes("SwapFree"));
    let used = total.saturating_sub(free);
    Ok(map! {
        "total" => total, "used" => used, "free" => free, "percent" => percent(used, total),
        "sin" => moved("pswpin"), "sout" => moved("pswpout"),
    })
}

/// Returns the use of the file system that a path is on, in bytes.
#[function("ps.disk_usage", example = "salt '*' ps.disk_usage /var", read_only)]
fn disk_usage(_place: &Place, path: PathBuf) -> Result<Map> {
    let it = rustix::fs::statvfs(&path).or_cannot("look at", &path)?;
    let blocks = [it.f_blocks, it.f_blocks.saturating_sub(it.f_bfree), it.f_bavail];
    let [total, used, free] = blocks.map(|count| count.saturating_mul(it.f_frsize));
    Ok(map! { "total" => total, "used" => used, "free" => free, "percent" => percent(used, used.saturating_add(free)) })
}

/// Lists the mounts of disks, or all mounts.
#[function("ps.disk_partitions", example = "salt '*' ps.disk_partitions", read_only)]
fn disk_partitions(_place: &Place, #[default(false)] all: bool) -> Result<Vec<Map>> {
    let types = kernel_text("/proc/filesystems")?;
    let is_disk =
        |it: &Mount| it.fstype == "zfs" || types.lines().any(|line| line.strip_prefix('\t') == Some(&it.fstype));
    let describe = |it: &Mount| {
        let device = if it.device == "none" { "" } else { &it.device };
        map! {
            "device" => device,
            "mountpoint" => &it.point,
            "fstype" => &it.fstype,
            "opts" => it.all_options().join(","),
        }
    };
    Ok(Mount::all()?.iter().filter(|it| all || is_disk(it)).map(describe).collect())
}

/// Returns when the system started: in seconds since 1970, or in a format of `strftime`.
#[function("ps.boot_time", example = "salt '*' ps.boot_time '%F %T'", read_only)]
fn boot_time(_place: &Place, time_format: Option<String>) -> Result<Value> {
    let Some(format) = time_format.filter(|it| !it.is_empty()) else { return booted().map(Value::from) };
    let time = jiff::Timestamp::from_second(booted()?).map_err(|why| why.to_string())?;
    Ok(sylvite_jinja::format_time(&time.to_zoned_datetime(jiff::tz::TimeZone::system()), &format)?.into())
}

/// Lists who is logged in.
#[function("ps.get_users", example = "salt '*' ps.get_users", read_only)]
fn get_users(_place: &Place) -> Vec<Map> {
    logins()
}

pub fn logins() -> Vec<Map> {
    let login = |record: &[u8]| {
        let text = |at: usize, most: usize| {
            Some(String::from_utf8_lossy(record.get(at..at + most)?.split(|byte| *byte == 0).next()?).into_owned())
        };
        let number = |at: usize| Some(u32::from_ne_bytes(*record.get(at..)?.first_chunk()?));
        record.starts_with(&USER_PROCESS.to_ne_bytes()).then_some(map! {
            "name" => text(offset_of!(utmpx, ut_user), 32)?,
            "terminal" => text(offset_of!(utmpx, ut_line), 32).filter(|it| !it.is_empty()),
            "host" => text(offset_of!(utmpx, ut_host), 256)?,
            "started" => f64::from(number(offset_of!(utmpx, ut_tv))?),
            "pid" => number(offset_of!(utmpx, ut_pid))?,
        })
    };
    std::fs::read("/run/utmp").unwrap_or_default().chunks_exact(size_of::<utmpx>()).filter_map(login).collect()
}

/// In seconds since 1970.
pub fn booted() -> Result<i64> {
    Ok(scaled("/proc/stat", 1)?("btime") as i64)
}

/// The busy ticks and all ticks, of all processors together and then of each.
fn processors() -> Result<Vec<[u64; 2]>> {
    let ticks = |line: &str| {
        let all: Vec<u64> = line.split_whitespace().skip(1).take(8).filter_map(|it| it.parse().ok()).collect();
        let (total, idle): (u64, u64) = (all.iter().sum(), all.iter().skip(3).take(2).sum());
        [total - idle, total]
    };
    Ok(kernel_text("/proc/stat")?.lines().filter(|line| line.starts_with("cpu")).map(ticks).collect())
}

/// Looks up the counters of a file. One that it lacks is 0.
fn scaled(path: &str, unit: u64) -> Result<impl Fn(&str) -> u64> {
    let all = counters(path)?;
    Ok(move |key: &str| all.get(key).and_then(Value::as_int).map_or(0, |it| (it as u64).saturating_mul(unit)))
}

fn percent(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { (part as f64 / whole as f64 * 1000.0).round() / 10.0 }
}
