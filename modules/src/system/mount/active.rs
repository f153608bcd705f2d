//! What is mounted now, and which swap is in use.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use sylvite_common::function::Result;
use sylvite_common::{Map, map};
use sylvite_render::Place;

use super::fstab::unescape;
use crate::host::Tool;
use crate::system::kernel_text;

/// A line of /proc/self/mountinfo.
pub struct Mount {
    pub id: String,
    pub parent: String,
    /// As `8:1`.
    pub number: String,
    pub root: String,
    pub point: String,
    pub options: Vec<String>,
    pub fstype: String,
    pub device: String,
    /// Those of the file system, which all its mounts share.
    pub super_options: Vec<String>,
}

impl Mount {
    pub fn all() -> Result<Vec<Self>> {
        Ok(kernel_text("/proc/self/mountinfo")?.lines().filter_map(Self::parse).collect())
    }

    /// The one on top. An automount that waits for its first use is none.
    pub fn at(point: &str) -> Result<Option<Self>> {
        let mut all = Self::all()?;
        all.retain(|it| it.fstype != "autofs");
        // Following links touches the mount, which may hang if its server is gone.
        let at = all.iter().rposition(|it| Path::new(&it.point) == Path::new(point));
        let at =
            at.or_else(|| Some(real(point)).and_then(|real| all.iter().rposition(|it| Path::new(&it.point) == real)));
        Ok(at.map(|at| all.swap_remove(at)))
    }

    fn parse(line: &str) -> Option<Self> {
        let (own, shared) = line.split_once(" - ")?;
        let (mut own, mut shared) = (own.split(' ').map(unescape), shared.split(' ').map(unescape));
        let list = |text: String| text.split(',').map(String::from).collect();
        Some(Self {
            id: own.next()?,
            parent: own.next()?,
            number: own.next()?,
            root: own.next()?,
            point: own.next()?,
            options: list(own.next()?),
            fstype: shared.next()?,
            device: shared.next()?,
            super_options: list(shared.next()?),
        })
    }

    /// As /proc/mounts lists them.
    pub fn all_options(&self) -> Vec<&str> {
        let access = if self.super_options.iter().chain(&self.options).any(|it| it == "ro") { "ro" } else { "rw" };
        let others = self.options.iter().chain(&self.super_options).filter(|it| *it != "ro" && *it != "rw");
        [access].into_iter().chain(others.map(String::as_str)).collect()
    }

    /// Whether it is of this device, in any of the ways in which one can be named.
    pub fn is_of(&self, place: &Place, device: &str, is_bind: bool) -> Result<bool> {
        if is_bind {
            let identity = |path: &str| fs::metadata(path).map(|it| (it.dev(), it.ino())).ok();
            return Ok(identity(device).is_some_and(|it| Some(it) == identity(&self.point)));
        }
        let device = resolved(place, device)?;
        let plain = |text: &str| text.rsplit('#').next().unwrap_or(text).trim_end_matches('/').to_owned();
        if !device.starts_with('/') || device.starts_with("//") {
            return Ok(plain(&device) == plain(&self.device));
        }
        let number = fs::metadata(&device).ok().filter(|it| it.file_type().is_block_device()).map(|it| it.rdev());
        let number = number.map(|it| format!("{}:{}", rustix::fs::major(it), rustix::fs::minor(it)));
        let image = fs::read_to_string(format!("/sys/dev/block/{}/loop/backing_file", self.number)).unwrap_or_default();
        Ok(number.as_ref() == Some(&self.number) || [&self.device, image.trim_end()].map(real).contains(&real(&device)))
    }
}

/// The path of a device that is named as `UUID=...` or `LABEL=...`, and any other as it is.
pub fn resolved(place: &Place, device: &str) -> Result<String> {
    let tag = device.split_once('=').map(|(tag, value)| (tag.to_uppercase(), value.trim_matches('"')));
    match tag.filter(|it| ["UUID", "LABEL", "PARTUUID", "PARTLABEL"].contains(&it.0.as_str())) {
        Some((tag, value)) => Ok(Tool::new("findfs").arg(format!("{tag}={value}")).run(place)?.trim().to_owned()),
        None => Ok(device.to_owned()),
    }
}

pub fn real(path: &str) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.into())
}

/// By the path of each.
pub fn swaps() -> Result<Map> {
    let swap = |line: &str| match line.split_ascii_whitespace().collect::<Vec<_>>()[..] {
        [name, kind, size, used, priority] => Some((
            unescape(name).into(),
            map! { "type" => kind, "size" => size, "used" => used, "priority" => priority }.into(),
        )),
        _ => None,
    };
    // A kernel without swap has no such file.
    Ok(if Path::new("/proc/swaps").exists() {
        kernel_text("/proc/swaps")?.lines().skip(1).filter_map(swap).collect()
    } else {
        Map::new()
    })
}

#[cfg(test)]
mod fuzz {
    use sylvite_fuzz::Fuzz;

    use super::*;

    #[test]
    fn lines_of_mountinfo() {
        Fuzz::new(["36 35 98:0 /a /mnt\\040b rw,noatime master:1 - ext3 /dev/root ro,errors=continue"])
            .text(|line| Mount::parse(line).is_some_and(|mount| !mount.all_options().is_empty()));
    }
}
