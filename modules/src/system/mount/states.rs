//! The states of `mount`, but for `mounted`.

use std::path::PathBuf;

use sylvite_common::function::Result;
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_render::Place;
use sylvite_state::{Others, Report, Stage, StateFunction, states};

use super::active::{Mount, resolved};
use super::fstab::{Entry, Fstab, MatchOn, Options, Outcome, unescape};
use super::mounted::noted;
use super::{Manner, remount, swap_of, swapon, umount};
use crate::states::whole::{arguments, later};
use crate::system::disk;
use crate::system::plan::{Of, Plan, Whole, change, done, right};
use crate::system::words::{Name, Operand, Word};

pub const STATES: &[StateFunction] = states![Of<Unmounted>, Of<Swap>, Of<FstabPresent>, Of<FstabAbsent>, Of<Watch>];

arguments!(Watch(Watcher, Manner));

#[derive(FromArgs)]
struct Watcher {
    name: Operand,
    /// The state that watches.
    sfun: String,
    device: Option<Operand>,
    #[default(true)]
    mount: bool,
}

#[derive(FromArgs)]
struct Unmounted {
    name: Operand,
    /// Fails if another device is mounted there.
    device: Option<Operand>,
    #[default("/etc/fstab")]
    config: PathBuf,
    /// Takes it out of the fstab too.
    #[default(false)]
    persist: bool,
    user: Option<Name>,
}

#[derive(FromArgs)]
struct Swap {
    name: Operand,
    /// Keeps it in the fstab.
    #[default(true)]
    persist: bool,
    #[default("/etc/fstab")]
    config: PathBuf,
}

#[derive(FromArgs)]
struct FstabPresent {
    /// The device.
    name: Operand,
    /// The mount point.
    fs_file: Operand,
    fs_vfstype: Word,
    #[default("defaults")]
    fs_mntops: Options,
    #[default(0)]
    fs_freq: u32,
    #[default(0)]
    fs_passno: u32,
    /// How the line names the device: `device`, `label`, `uuid`, `partlabel` or `partuuid`.
    mount_by: Option<String>,
    #[default("/etc/fstab")]
    config: PathBuf,
    /// Mounts it when its line is new.
    #[default(true)]
    mount: bool,
    #[default("auto")]
    match_on: MatchOn,
    /// Leaves a line that is there.
    #[default(false)]
    not_change: bool,
    /// For AIX.
    _fs_mount: Option<bool>,
}

#[derive(FromArgs)]
struct FstabAbsent {
    /// The device.
    name: Operand,
    fs_file: Operand,
    mount_by: Option<String>,
    #[default("/etc/fstab")]
    config: PathBuf,
}

impl Whole for Unmounted {
    const NAMES: &[&str] = &["mount.unmounted"];
    const SUMMARY: &str = "Sees that nothing is mounted at a path.";
    const OTHERS: Others = Others::Warned;

    fn plan(self, _: &Stage) -> Result<Plan> {
        let Self { name, device, config, persist, user } = self;
        let (is_mounted, mut fstab) = (Mount::at(&unescape(&name))?.is_some(), Fstab::open(&config)?);
        let is_listed = persist && fstab.remove(&unescape(&name), device.as_deref());
        let did = if is_mounted { "Target was successfully unmounted" } else { "Target was already unmounted" };
        let note = if is_listed {
            ". Removed target from fstab"
        } else if persist {
            ". fstab entry not found"
        } else {
            ""
        };
        let (comment, config) = (format!("{did}{note}"), config.display());
        let would = match (is_mounted, is_listed) {
            (false, false) => return right(comment),
            (false, true) => {
                format!("Mount point {name} is unmounted but needs to be purged from {config} to be made persistent")
            }
            (true, _) => format!("Mount point {name} is mounted but should not be"),
        };
        change(would, move |place| {
            let mut changes = if is_mounted {
                map! { "umount" => umount(place, name, device, user)? }
            } else {
                Map::new()
            };
            fstab.0.save()?;
            changes.extend(is_listed.then(|| ("persist".into(), "purged".into())));
            done(comment, changes)
        })
    }
}

impl Whole for Swap {
    const NAMES: &[&str] = &["mount.swap"];
    const SUMMARY: &str = "Sees that a device or a file is in use as swap.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self { name, persist, config } = self;
        let (is_active, mut fstab) = (swap_of(stage.place, &name)?.is_some(), Fstab::open(&config)?);
        let entry = Entry::new(&name, "none", "swap", &Options(vec!["defaults".into()]), [0, 0]);
        let outcome = persist.then(|| fstab.set(&entry, &MatchOn(Vec::new()), true)).filter(|it| *it == Outcome::New);
        let would = match (is_active, outcome) {
            (true, None) => return right(format!("Swap {name} already active")),
            (true, _) => format!("Swap {name} is set to be added to the fstab and to be activated"),
            (false, _) => format!("Swap {name} is set to be activated"),
        };
        change(would, move |place| {
            let stats = swapon(place, name.clone(), None)?.shift_remove("stats").filter(|_| !is_active);
            let (mut changes, (note, persisted)) =
                (stats.and_then(Value::into_map).unwrap_or_default(), noted(outcome));
            fstab.0.save()?;
            changes.extend(persisted.map(|it| ("persist".into(), it.into())));
            done(format!("Swap {name} {}{note}", if is_active { "already active" } else { "activated" }), changes)
        })
    }
}

impl Whole for FstabPresent {
    const NAMES: &[&str] = &["mount.fstab_present"];
    const SUMMARY: &str = "Sees that the fstab has an entry.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let device = match named_by(stage.place, &self.name, self.mount_by.as_deref()) {
            Ok(device) => device,
            Err(why) => return later(format!("{} entry will be written.", self.fs_file), why.into()),
        };
        let entry =
            Entry::new(&device, &self.fs_file, &self.fs_vfstype, &self.fs_mntops, [self.fs_freq, self.fs_passno]);
        let (mut fstab, point, config) = (Fstab::open(&self.config)?, entry.point.clone(), self.config.display());
        let (word, would, did) = match fstab.set(&entry, &self.match_on, self.not_change) {
            Outcome::Present => return right(format!("{point} entry was already in {config}.")),
            Outcome::New => ("new", "written", "added"),
            Outcome::Changed => ("change", "updated", "updated"),
        };
        let (mounts, what) =
            (self.mount && word == "new" && entry.fstype != "swap", format!("{} on {point}", self.name));
        let will = if mounts { format!("\nWill mount {what}") } else { String::new() };
        let did = format!("{point} entry {did} in {config}.");
        change(format!("{point} entry will be {would} in {config}.{will}"), move |place| {
            fstab.0.save()?;
            let manner = Manner { mkmnt: false, fstype: Some(entry.fstype), opts: self.fs_mntops, user: None };
            let changes = map! { "persist" => word };
            Ok(
                match (mounts && Mount::at(&point)?.is_none()).then(|| manner.mount(place, &point, Some(&entry.device)))
                {
                    None => Report::done(did, changes),
                    Some(Ok(_)) => Report::done(format!("{did}\nMounted {what}"), changes),
                    Some(Err(why)) => Report::failed(format!("{did}\nError while mounting: {why}"), changes),
                },
            )
        })
    }
}

impl Whole for FstabAbsent {
    const NAMES: &[&str] = &["mount.fstab_absent"];
    const SUMMARY: &str = "Sees that the fstab does not have an entry.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        // A device that is gone has no label to go by.
        let device = named_by(stage.place, &self.name, self.mount_by.as_deref()).ok();
        let (mut fstab, point, config) = (Fstab::open(&self.config)?, &self.fs_file, self.config.display());
        if !fstab.remove(&unescape(point), device.as_deref()) {
            return right(format!("{point} entry is already missing in {config}."));
        }
        let did = format!("{point} entry removed from {config}.");
        change(format!("{point} entry will be removed from {config}."), move |_| {
            fstab.0.save().and_then(|()| done(did, map! { "persist" => "removed" }))
        })
    }
}

impl Whole for Watch {
    const NAMES: &[&str] = &["mount.mod_watch"];
    const SUMMARY: &str = "Mounts the device of `mount.mounted` again when a watched state has changed.";
    const OTHERS: Others = Others::Taken;

    fn plan(self, _: &Stage) -> Result<Plan> {
        let Self(Watcher { name, sfun, device, mount }, manner) = self;
        let Some(device) = device.filter(|_| sfun == "mounted" && mount) else {
            return right(format!("Watch not supported in {sfun} at this time"));
        };
        change(format!("{name} would be remounted"), move |place| {
            remount(place, name.clone(), device, manner)?;
            done(format!("{name} remounted"), Map::new())
        })
    }
}

fn named_by(place: &Place, device: &str, kind: Option<&str>) -> Result<String, String> {
    let Some(kind) = kind.filter(|it| !it.is_empty()) else { return Ok(device.into()) };
    let (tag, path) = (kind.to_uppercase(), || resolved(place, device).ok());
    let tagged = || {
        let tags = disk::tags(place, Some(&path()?), None).ok()?;
        Some(format!("{tag}={}", tags.first()?.1.get(&tag)?.py_str()))
    };
    let named = match kind {
        "device" => path(),
        _ if device.starts_with(&format!("{tag}=")) => Some(device.into()),
        _ => tagged(),
    };
    named.ok_or_else(|| format!("Device {device} cannot be converted to {kind}"))
}
