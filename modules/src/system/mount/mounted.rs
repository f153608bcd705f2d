//! `mount.mounted`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sylvite_common::function::Result;
use sylvite_common::{Map, Value};
use sylvite_macros::FromArgs;
use sylvite_render::Place;
use sylvite_state::{Others, Report, Stage, StateFunction, states};

use super::Manner;
use super::active::{Mount, resolved};
use super::fstab::{Entry, Fstab, MatchOn, Options, Outcome};
use super::options::Blind;
use crate::file::pattern::{Flags, Pattern};
use crate::host::Tool;
use crate::states::whole::arguments;
use crate::system::plan::{Of, Plan, Whole, change, right};
use crate::system::words::{Name, Operand, Word, join};

pub const STATES: &[StateFunction] = states![Of<Mounted>];

arguments!(Mounted(Wanted, Blind));

#[derive(FromArgs)]
struct Wanted {
    /// The mount point.
    name: Operand,
    device: Operand,
    fstype: Word,
    /// Makes the mount point if it is missing.
    #[default(false)]
    mkmnt: bool,
    #[default("defaults")]
    opts: Options,
    #[default(0)]
    dump: u32,
    #[default(0)]
    pass_num: u32,
    #[default("/etc/fstab")]
    config: PathBuf,
    /// Keeps it in the fstab.
    #[default(true)]
    persist: bool,
    /// False sees only to the fstab.
    #[default(true)]
    mount: bool,
    /// Who runs `mount`.
    user: Option<Name>,
    /// The fields by which its line of the fstab is found.
    #[default("auto")]
    match_on: MatchOn,
    /// Another device that is mounted there stays if one of these matches it.
    device_name_regex: Option<Vec<String>>,
    /// When a bind mount is mounted again, it keeps the flags that it has from its source.
    #[default(true)]
    bind_mount_copy_active_opts: bool,
}

/// What the running system needs.
enum Step {
    /// With the comment.
    Nothing(String),
    MakePoint,
    Mount,
    /// With the options that differ, and all that it is to have.
    Remount(String, Vec<String>),
    /// With the device that is in the way.
    Replace(String),
}

impl Whole for Mounted {
    const NAMES: &[&str] = &["mount.mounted"];
    const SUMMARY: &str = "Sees that a device is mounted, now and after a restart.";
    const OTHERS: Others = Others::Warned;

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self(wanted, blind) = self;
        if !wanted.name.starts_with('/') {
            return Err(format!("The mount point {} is not an absolute path", wanted.name).into());
        }
        let entry =
            Entry::new(&wanted.device, &wanted.name, &wanted.fstype, &wanted.opts, [wanted.dump, wanted.pass_num]);
        let mut fstab = wanted.persist.then(|| Fstab::open(&wanted.config)).transpose()?;
        let listed = fstab.iter().flat_map(Fstab::entries).find(|it| it.point == entry.point);
        let step = wanted.step(stage.place, &entry, listed.map(|it| it.options).unwrap_or_default(), &blind)?;
        let outcome = fstab.as_mut().map(|it| it.set(&entry, &wanted.match_on, false));
        let would = match (&step, outcome) {
            (Step::Nothing(comment), None | Some(Outcome::Present)) => {
                return right(format!("{comment}{}", noted(outcome).0));
            }
            _ => wanted.forecast(&step, &entry.point, outcome == Some(Outcome::New)),
        };
        change(would, move |place| {
            let (mut changes, (note, persisted)) = (Map::new(), noted(outcome));
            let made = wanted.take(place, step, &entry, &mut changes);
            let saved = made.and_then(|comment| fstab.map_or(Ok(()), |it| it.0.save()).map(|()| comment));
            changes.extend(persisted.filter(|_| saved.is_ok()).map(|it| ("persist".into(), it.into())));
            Ok(match saved {
                Ok(comment) => Report::done(format!("{comment}{note}"), changes),
                Err(why) => Report::failed(why.to_string(), changes),
            })
        })
    }
}

impl Wanted {
    /// `listed` are the options that the fstab had for it.
    fn step(&self, place: &Place, entry: &Entry, listed: Vec<String>, blind: &Blind) -> Result<Step> {
        let (point, is_bind) = (&entry.point, entry.options.iter().any(|it| it == "bind" || it == "rbind"));
        let now = match Mount::at(point)? {
            Some(now) if self.mount => now,
            Some(_) => return Ok(Step::Nothing(String::new())),
            None if self.mount => return Ok(Step::Mount),
            None if Path::new(point).exists() => return Ok(Step::Nothing(format!("{point} not mounted"))),
            None if self.mkmnt => return Ok(Step::MakePoint),
            None => return Ok(Step::Nothing(format!("{point} not present and not mounted"))),
        };
        let mut comment = "Target was already mounted".to_owned();
        // A device that cannot be found yet is another one. `take` looks again before it unmounts.
        if !now.is_of(place, &entry.device, is_bind).unwrap_or(false) {
            if !self.tolerates(&now.device)? {
                return Ok(Step::Replace(now.device));
            }
            comment = format!("An umount will not be forced because device matched device_name_regex: {}", now.device);
        }
        let is_dropped = |it: &&String| !entry.options.contains(it) && !it.contains('=') && now.options.contains(it);
        let dropped: Vec<&String> =
            listed.iter().filter(is_dropped).filter(|it| *it != "rw" && *it != "relatime").collect();
        let missing = entry.options.iter().filter(|it| blind.sees(&now, it) == Some(false));
        let differing = join(missing.chain(dropped.iter().copied()).collect::<BTreeSet<_>>(), ",");
        let kept = now.options.iter().filter(|it| is_bind && self.bind_mount_copy_active_opts && !dropped.contains(it));
        let all = kept.chain(&entry.options).cloned().collect();
        Ok(if differing.is_empty() { Step::Nothing(comment) } else { Step::Remount(differing, all) })
    }

    fn tolerates(&self, device: &str) -> Result<bool> {
        let mut patterns = self.device_name_regex.iter().flatten();
        patterns.try_fold(false, |found, it| Ok(found || Pattern::new(it, Flags::NONE)?.starts(device)?))
    }

    fn forecast(&self, step: &Step, point: &str, is_new: bool) -> String {
        let unlisted = "needs to be written to the fstab in order to be made persistent.";
        match step {
            Step::Mount if Path::new(point).exists() => format!("{point} would be mounted"),
            Step::Mount if self.mkmnt => format!("{point} would be created and mounted"),
            Step::Mount => format!("{point} does not exist and would not be created"),
            Step::MakePoint => format!("{point} would be created, but not mounted"),
            Step::Remount(options, _) => format!("Remount would be forced because options ({options}) changed"),
            Step::Replace(_) => {
                format!("An umount would have been forced because devices do not match.  Watched: {}", self.device)
            }
            Step::Nothing(comment) => match (self.mount, is_new) {
                (true, true) => format!("{comment}. {point} is mounted, but {unlisted}"),
                (true, false) => format!("{comment}. {point} is mounted, but its fstab entry must be updated."),
                (false, true) => format!("{point} {unlisted}"),
                (false, false) => format!("The {point} fstab entry must be updated."),
            },
        }
    }

    /// Returns the comment.
    fn take(&self, place: &Place, step: Step, entry: &Entry, changes: &mut Map) -> Result<String> {
        let (point, device, fstype) = (&entry.point, &entry.device, Some(entry.fstype.clone()));
        let mut manner = Manner { mkmnt: self.mkmnt, fstype, opts: self.opts.clone(), user: self.user.clone() };
        let mut note = |key: &str, what: Value| changes.insert(key.into(), what);
        match step {
            Step::Nothing(comment) => return Ok(comment),
            Step::MakePoint => {
                manner.make_point(point)?;
                note("mkmnt", true.into());
                return Ok(format!("{point} was created, not mounted"));
            }
            // These cannot change their options while they are mounted.
            Step::Remount(options, _) if ["nfs", "cvfs", "fuse"].iter().any(|it| entry.fstype.starts_with(it)) => {
                self.make_way(place, entry)?;
                note("umount", format!("Forced unmount and mount because options ({options}) changed").into());
            }
            Step::Remount(options, all) => {
                manner.opts.0 = [all, vec!["remount".into()]].concat();
                manner.mount(place, point, Some(device))?;
                note("umount", format!("Forced remount because options ({options}) changed").into());
                return Ok("Target was already mounted".into());
            }
            Step::Replace(old) => {
                self.make_way(place, entry)?;
                note(
                    "umount",
                    format!("Forced unmount because devices don't match. Wanted: {device}, current: {old}").into(),
                );
            }
            Step::Mount if !self.mkmnt && !Path::new(point).exists() => {
                return Err("Mount directory is not present".into());
            }
            Step::Mount => {}
        }
        manner.mount(place, point, Some(device))?;
        note("mount", true.into());
        Ok("Target was successfully mounted".into())
    }

    /// Nothing is unmounted for a device that does not exist.
    fn make_way(&self, place: &Place, Entry { device, point, .. }: &Entry) -> Result<()> {
        let path = resolved(place, device)?;
        if path.starts_with('/') && !path.starts_with("//") && !Path::new(&path).exists() {
            return Err(format!("{device} does not exist, so {point} stays as it is").into());
        }
        Tool::new("umount").arg(point).user(self.user.as_deref()).run(place).map(drop)
    }
}

/// What the comment, and the `changes`, say of the fstab.
pub fn noted(outcome: Option<Outcome>) -> (&'static str, Option<&'static str>) {
    match outcome {
        None => ("", None),
        Some(Outcome::Present) => (". Entry already exists in the fstab.", None),
        Some(Outcome::New) => (". Added new entry to the fstab.", Some("new")),
        Some(Outcome::Changed) => (". Updated the entry in the fstab.", Some("update")),
    }
}
