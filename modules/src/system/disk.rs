//! `disk.*`.

use std::time::Duration;

use sylvite_common::function::{Function, Result};
use sylvite_common::{Map, Value, functions};
use sylvite_macros::function;
use sylvite_render::Place;

use super::words::Operand;
use crate::host::Tool;

pub const FUNCTIONS: &[Function] = functions![usage, inodeusage, percent, blkid];

/// A server that is gone, or a failing disk, makes these tools hang.
const LIMIT: Option<Duration> = Some(Duration::from_secs(120));

/// Returns the size and the use of each file system, by mount point.
#[function("disk.usage", example = "salt '*' disk.usage", read_only)]
fn usage(
    place: &Place,
    /// Letters that are options of `df`: any of `ahHklP`.
    args: Option<String>,
) -> Result<Map> {
    table(place, "-Pk", args, ["1K-blocks", "used", "available", "capacity"])
}

/// Returns the inodes of each file system, by mount point.
#[function("disk.inodeusage", example = "salt '*' disk.inodeusage", read_only)]
fn inodeusage(place: &Place, args: Option<String>) -> Result<Map> {
    table(place, "-Pi", args, ["inodes", "used", "free", "use"])
}

/// Returns how full each file system is, or the one at a mount point.
#[function("disk.percent", example = "salt '*' disk.percent /var", read_only)]
fn percent(place: &Place, args: Option<String>) -> Result<Value> {
    let mut all: Map =
        usage(place, None)?.into_iter().map(|(point, it)| (point, it.get("capacity").cloned().into())).collect();
    Ok(match args {
        Some(point) => all.shift_remove(&*point).unwrap_or(Map::new().into()),
        None => all.into(),
    })
}

/// Returns the label, the UUID and the type of each block device, or of one.
#[function("disk.blkid", example = "salt '*' disk.blkid token=TYPE=ext4", read_only)]
fn blkid(
    place: &Place,
    device: Option<Operand>,
    /// Only the devices that have this `NAME=VALUE`.
    token: Option<Operand>,
) -> Result<Map> {
    tags(place, device.as_deref(), token.as_deref())
}

pub fn tags(place: &Place, device: Option<&str>, token: Option<&str>) -> Result<Map> {
    let output =
        Tool::new("blkid").args(["-o", "export"]).option("-t", token).args(device).timeout(LIMIT).output(place)?;
    // That status says that it found none.
    let text = if output.code == 2 { String::new() } else { output.success()? };
    let device = |block: &str| {
        let plain = |value: &str| value.split("\\\\").map(|it| it.replace('\\', "")).collect::<Vec<_>>().join("\\");
        let pairs = block.lines().filter_map(|line| line.split_once('='));
        let mut tags: Map = pairs.map(|(tag, value)| (tag.into(), plain(value).into())).collect();
        Some((tags.shift_remove("DEVNAME")?, tags.into()))
    };
    Ok(text.split("\n\n").filter_map(device).collect())
}

fn table(place: &Place, form: &str, letters: Option<String>, columns: [&str; 4]) -> Result<Map> {
    let letters = letters.filter(|it| !it.is_empty());
    if let Some(letter) = letters.iter().flat_map(|it| it.chars()).find(|it| !"ahHklP".contains(*it)) {
        return Err(format!("Invalid flag '{letter}': the flags are a, h, H, k, l and P").into());
    }
    let output = Tool::new("df").arg(form).args(letters.map(|it| format!("-{it}"))).timeout(LIMIT).output(place)?;
    // It fails if any one mount cannot be read.
    let text = if output.stdout.is_empty() { output.success()? } else { output.stdout };
    let row = |line: &str| {
        // Both the device and the mount point may hold spaces.
        let words: Vec<&str> = line.split_whitespace().collect();
        let is_share = |it: &str| it == "-" || it.ends_with('%');
        let at = (5..words.len()).find(|at| is_share(words[at - 1]) && words[*at].starts_with('/'))?;
        let fields = [("filesystem", &*words[..at - 4].join(" "))].map(|(key, it)| (key.into(), it.into()));
        let figures = columns.iter().zip(&words[at - 4..]).map(|(key, it)| ((*key).into(), (*it).into()));
        Some((words[at..].join(" ").into(), fields.into_iter().chain(figures).collect::<Map>().into()))
    };
    Ok(text.lines().filter_map(row).collect())
}
