//! `mount.*`.

mod active;
mod fstab;
mod mounted;
mod options;
mod states;

use std::path::{Path, PathBuf};

use sylvite_common::function::{Function, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;
use sylvite_state::StateFunction;

use self::active::{real, resolved};
use self::fstab::{Entry, Fstab, MatchOn, Options, escape, unescape};
use super::words::{Name, Operand, Word};
use crate::file::accounts::{Kind, Who};
use crate::file::perms::{Perms, umask};
use crate::file::tree::make_folders;
use crate::host::Tool;

pub use active::Mount;

pub const FUNCTIONS: &[Function] =
    functions![list, is_mounted, table, set_fstab, rm_fstab, mount, remount, umount, swaps, swapon, swapoff];
pub const STATES: &[StateFunction] = joined![mounted::STATES, states::STATES];

/// How something is mounted.
#[derive(Clone, FromArgs)]
struct Manner {
    /// Makes the mount point if it is missing.
    #[default(false)]
    mkmnt: bool,
    fstype: Option<String>,
    #[default("defaults")]
    opts: Options,
    /// Who runs `mount`.
    user: Option<Name>,
}

/// Returns what is mounted, by mount point.
#[function("mount.active", example = "salt '*' mount.active", read_only)]
fn list(place: &Place, #[default(false)] extended: bool) -> Result<Map> {
    let tags = if extended { super::disk::tags(place, None, None).unwrap_or_default() } else { Map::new() };
    let describe = |it: &Mount| {
        let mut all = map! {
            "device" => &it.device,
            "alt_device" => &it.device,
            "fstype" => &it.fstype,
            "opts" => it.all_options(),
        };
        let tag = |name| tags.get(&*it.device)?.get(name)?.as_str();
        let (major, minor) = it.number.split_once(':').unwrap_or_default();
        let more = map! {
            "mountid" => &it.id, "parentid" => &it.parent, "major" => major, "minor" => minor, "root" => &it.root,
            "opts" => it.options.clone(), "superopts" => it.super_options.clone(),
            "device_uuid" => tag("UUID").map(str::to_lowercase), "device_label" => tag("LABEL"),
        };
        all.extend(more.into_iter().filter(|_| extended));
        all
    };
    Ok(Mount::all()?.iter().map(|it| (escape(&it.point).into(), describe(it).into())).collect())
}

/// Returns whether something is mounted at a path.
#[function("mount.is_mounted", example = "salt '*' mount.is_mounted /srv", read_only)]
fn is_mounted(_place: &Place, name: String) -> Result<bool> {
    Ok(Mount::at(&unescape(&name))?.is_some())
}

/// Returns the entries of the fstab, by mount point. One that repeats has a `_` after it.
#[function("mount.fstab", example = "salt '*' mount.fstab", read_only)]
fn table(_place: &Place, #[default("/etc/fstab")] config: PathBuf) -> Result<Map> {
    let mut all = Map::new();
    for Entry { device, point, fstype, options, dump, pass } in Fstab::open(&config)?.entries() {
        let mut name = escape(&point);
        while all.contains_key(&*name) {
            name.push('_');
        }
        let entry =
            map! { "device" => escape(&device), "fstype" => fstype, "opts" => options, "dump" => dump, "pass" => pass };
        all.insert(name.into(), entry.into());
    }
    Ok(all)
}

/// Puts an entry in the fstab, and returns `new`, `change` or `present`.
#[function("mount.set_fstab", example = "salt '*' mount.set_fstab /srv /dev/sdb1 ext4")]
fn set_fstab(
    _place: &Place,
    name: Operand,
    device: Operand,
    fstype: Word,
    #[default("defaults")] opts: Options,
    #[default(0)] dump: u32,
    #[default(0)] pass_num: u32,
    #[default("/etc/fstab")] config: PathBuf,
    /// Writes nothing.
    #[default(false)]
    test: bool,
    /// The fields by which the line is found: `device`, `name`, `fstype`, `opts`, `dump` or `pass_num`.
    #[default("auto")]
    match_on: MatchOn,
    /// Leaves a line that is there.
    #[default(false)]
    not_change: bool,
) -> Result<&'static str> {
    let mut fstab = Fstab::open(&config)?;
    let outcome = fstab.set(&Entry::new(&device, &name, &fstype, &opts, [dump, pass_num]), &match_on, not_change);
    if !test {
        fstab.0.save()?;
    }
    Ok(["present", "new", "change"][outcome as usize])
}

/// Takes an entry out of the fstab.
#[function("mount.rm_fstab", example = "salt '*' mount.rm_fstab /srv /dev/sdb1")]
fn rm_fstab(
    _place: &Place,
    name: String,
    device: Option<String>,
    #[default("/etc/fstab")] config: PathBuf,
) -> Result<bool> {
    let mut fstab = Fstab::open(&config)?;
    fstab.remove(&unescape(&name), device.as_deref());
    fstab.0.save().map(|()| true)
}

/// Mounts a device, or without one what the fstab has for the path.
#[function("mount.mount", example = "salt '*' mount.mount /srv /dev/sdb1 mkmnt=True")]
fn mount(
    place: &Place,
    name: Operand,
    device: Option<Operand>,
    #[flatten(mkmnt, fstype, opts, user)] manner: Manner,
) -> Result<bool> {
    manner.mount(place, &unescape(&name), device.map(|it| unescape(&it)).as_deref())
}

/// Mounts a device again with other options, or for the first time.
#[function("mount.remount", example = "salt '*' mount.remount /srv /dev/sdb1 opts=ro")]
fn remount(
    place: &Place,
    name: Operand,
    device: Operand,
    #[flatten(mkmnt, fstype, opts, user)] mut manner: Manner,
) -> Result<bool> {
    manner.opts.0.extend(Mount::at(&unescape(&name))?.map(|_| "remount".into()));
    mount(place, name, Some(device), manner)
}

/// Unmounts what is at a path. With `device`, it must be that one.
#[function("mount.umount", example = "salt '*' mount.umount /srv")]
fn umount(place: &Place, name: Operand, device: Option<Operand>, user: Option<Name>) -> Result<bool> {
    let found = Mount::at(&unescape(&name))?.ok_or_else(|| format!("{name} does not have anything mounted"))?;
    if let Some(device) = device.map(|it| unescape(&it))
        && !found.is_of(place, &device, Path::new(&device).is_dir())?
    {
        return Err(format!("{name} has {} mounted, and not {device}", found.device).into());
    }
    Tool::new("umount").arg(found.point).user(user.as_deref()).run(place).map(|_| true)
}

/// Returns the swap that is in use.
#[function("mount.swaps", example = "salt '*' mount.swaps", read_only)]
fn swaps(_place: &Place) -> Result<Map> {
    active::swaps()
}

/// Starts to use a device or a file as swap.
#[function("mount.swapon", example = "salt '*' mount.swapon /swapfile")]
fn swapon(place: &Place, name: Operand, priority: Option<i32>) -> Result<Map> {
    let is_new = swap_of(place, &name)?.is_none();
    if is_new {
        Tool::new("swapon").option("-p", priority).arg(&name).run(place)?;
    }
    Ok(map! { "stats" => swap_of(place, &name)?.ok_or(format!("Swap {name} failed to activate"))?, "new" => is_new })
}

/// Stops using some swap. It returns None if that was not in use.
#[function("mount.swapoff", example = "salt '*' mount.swapoff /swapfile")]
fn swapoff(place: &Place, name: Operand) -> Result<Option<bool>> {
    swap_of(place, &name)?.map(|_| Tool::new("swapoff").arg(&name).run(place).map(|_| true)).transpose()
}

fn swap_of(place: &Place, name: &str) -> Result<Option<Value>> {
    // A device that cannot be found is not in use.
    let path = resolved(place, name).map(|it| real(&it)).ok();
    Ok(active::swaps()?.into_iter().find(|(used, _)| Some(real(&used.py_str())) == path).map(|it| it.1))
}

impl Manner {
    fn mount(&self, place: &Place, point: &str, device: Option<&str>) -> Result<bool> {
        self.make_point(point)?;
        let options = Some(self.opts.0.join(",")).filter(|it| it != "defaults");
        let tool =
            Tool::new("mount").option("-o", options).option("-t", self.fstype.as_ref().filter(|it| !it.is_empty()));
        tool.arg("--").args(device).arg(point).user(self.user.as_deref()).run(place).map(|_| true)
    }

    fn make_point(&self, point: &str) -> Result<()> {
        if !self.mkmnt || Path::new(point).exists() {
            return Ok(());
        }
        let uid = self.user.as_ref().map(|it| Who::Name(it.to_string()).require(Kind::User)).transpose()?;
        make_folders(Path::new(point), Perms { uid, ..Perms::default() }, umask())
    }
}
