//! `file.symlink`.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use sylvite_common::function::Result;
use sylvite_common::{Map, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage};

use super::{Named, Owner, Plan, Whole, arguments, change, umask, with_usual_owner};
use crate::file::accounts::{Kind, Who};
use crate::file::path::{FilePath, normal};
use crate::file::perms::{Mode, Wanted};
use crate::file::spot::{Last, Spot};
use crate::file::tree::make_folders;

arguments!(Symlink(Named, Link, Owner));

#[derive(FromArgs)]
pub struct Link {
    target: String,
    #[default(false)]
    force: bool,
    backupname: Option<String>,
    #[default(false)]
    makedirs: bool,
    /// For the folders that are made.
    mode: Option<Mode>,
    /// Replaces a file, as `force` does. Any link is put in place in one step.
    #[default(false)]
    atomic: bool,
    /// The backup must be on the same file system.
    #[default(false)]
    disallow_copy_and_unlink: bool,
    #[default(false)]
    inherit_user_and_group: bool,
}

impl Whole for Symlink {
    const NAMES: &[&str] = &["file.symlink"];
    const SUMMARY: &str = "Keeps a symbolic link.";
    const OTHERS: Others = Others::Warned;

    fn plan(self, _: &Stage) -> Result<Plan> {
        let Self(Named { name }, link, owner) = self;
        link.plan(name.absolute()?, owner.with(None))
    }
}

impl Link {
    /// One that makes its folders, with `mode`.
    pub fn to(target: String, force: bool, mode: Option<Mode>) -> Self {
        let (atomic, disallow_copy_and_unlink, inherit_user_and_group) = Default::default();
        Self {
            target,
            force,
            backupname: None,
            makedirs: true,
            mode,
            atomic,
            disallow_copy_and_unlink,
            inherit_user_and_group,
        }
    }

    pub fn plan(self, name: FilePath, mut wanted: Wanted) -> Result<Plan> {
        let (found, target) = (Spot::find(&name, Last::Link)?, &self.target);
        if let Some((_, now)) = found.as_ref().filter(|it| it.1.is_symlink() && self.inherit_user_and_group) {
            wanted.user.get_or_insert_with(|| Who::of(Kind::User, now.uid()));
            wanted.group.get_or_insert_with(|| Who::of(Kind::Group, now.gid()));
        }
        let (wanted, mut backup) = (with_usual_owner(wanted)?, None);
        let (would, changes) = match found {
            None => (format!("Symlink {name} to {target} is set for creation"), map! { "new" => &name }),
            Some((spot, now)) if now.is_symlink() && normal(&spot.read_link()?) == normal(target) => {
                return plan_owner(name, wanted, &now);
            }
            Some((_, now)) if now.is_symlink() => {
                (format!("Link {name} target is set to be changed to {target}"), map! { "change" => &name })
            }
            Some((_, now)) => {
                backup = self.make_way(&name, &now)?;
                let way = "is set for removal to make way for a new symlink targeting";
                (format!("The file or directory {name} {way} {target}"), Map::new())
            }
        };
        change(would, changes, move |stage| self.make(stage, &name, &wanted, backup))
    }

    /// Where what is in the way goes, unless it is to be removed.
    fn make_way(&self, name: &FilePath, now: &Metadata) -> Result<Option<FilePath>> {
        let Some(backup) = &self.backupname else {
            let kind = if now.is_dir() { "Directory" } else { "File" };
            let refusal = || format!("{kind} exists where the symlink {name} should be").into();
            return if self.force || (self.atomic && !now.is_dir()) { Ok(None) } else { Err(refusal()) };
        };
        let path = FilePath::of(&name.folder().join(backup));
        if backup.contains('/') && !backup.starts_with('/') || ["", ".", ".."].contains(&backup.as_str()) {
            return Err(format!("Backupname must be an absolute path or a file name: {backup}").into());
        } else if path.symlink_metadata().is_ok() && !self.force {
            return Err(format!(
                "Symlink & backup dest exists and Force not set. {name} -> {} - backup: {path}",
                self.target
            )
            .into());
        }
        Ok(Some(path))
    }

    fn make(self, stage: &Stage, name: &FilePath, wanted: &Wanted, backup: Option<FilePath>) -> Result<Report> {
        let perms = wanted.resolve()?;
        if !self.makedirs && !name.folder().is_dir() {
            return Err(format!("Directory {} for symlink is not present", name.folder().display()).into());
        }
        make_folders(name.folder(), wanted.for_folders(self.mode).resolve()?, umask(stage))?;
        let spot = Spot::at(name, Last::Link)?;
        match backup.map(|path| Spot::at(&path, Last::Link)).transpose()? {
            Some(backup) if self.disallow_copy_and_unlink => spot.rename_to(&backup)?,
            Some(backup) => spot.displace(&backup)?,
            None if self.force && spot.metadata()?.is_some_and(|it| it.is_dir()) => spot.remove()?,
            None => {}
        }
        spot.make_link(self.target.as_ref(), perms)?;
        Ok(Report::done(format!("Created new symlink {name} -> {}", self.target), map! { "new" => name }))
    }
}

fn plan_owner(name: FilePath, wanted: Wanted, now: &Metadata) -> Result<Plan> {
    let shown = |who: &Option<Who>| who.as_ref().map(Who::to_string).unwrap_or_default();
    let owner = format!("{}:{}", shown(&wanted.user), shown(&wanted.group));
    if wanted.lacking_in(now)?.is_empty() {
        return Ok(Planned::right(format!("Symlink {name} is present and owned by {owner}")));
    }
    let held = format!("{}:{}", Who::of(Kind::User, now.uid()), Who::of(Kind::Group, now.gid()));
    let would = format!(
        "The symlink {name} is present, but the ownership of the symlink would be changed from {held} to {owner}"
    );
    change(would, map! { "ownership" => held }, move |_| {
        Spot::at(&name, Last::Link)?.set(wanted.resolve()?)?;
        Ok(Report::done(format!("Set ownership of symlink {name} to {owner}"), map! { "ownership" => owner }))
    })
}
