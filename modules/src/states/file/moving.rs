//! `file.copy` and `file.rename`, whose sources are on the minion.

use nix::unistd::{getegid, geteuid};
use sylvite_common::function::Result;
use sylvite_common::{Map, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage};

use super::{Owner, Plan, Whole, arguments, change, umask, with_usual_owner};
use crate::file::path::FilePath;
use crate::file::perms::{Mode, Wanted};
use crate::file::spot::{Last, Spot};
use crate::file::tree::make_folders;

#[derive(FromArgs)]
struct Ends {
    name: FilePath,
    source: FilePath,
    #[default(false)]
    force: bool,
    #[default(false)]
    makedirs: bool,
}

#[derive(FromArgs)]
struct Copying {
    /// Keeps the source's owner and mode.
    #[default(false)]
    preserve: bool,
    mode: Option<Mode>,
    dir_mode: Option<Mode>,
    /// Copies into `name`, if that is a folder.
    #[default(false)]
    subdir: bool,
}

impl Ends {
    fn left_alone(&self) -> Option<Plan> {
        let comment = || format!("The target file \"{}\" exists and will not be overwritten", self.name);
        (!self.force && self.name.symlink_metadata().is_ok()).then(|| Planned::right(comment()))
    }

    fn target(&self, stage: &Stage, folders: &Wanted) -> Result<Spot> {
        let folder = self.name.folder();
        if !self.makedirs && !folder.is_dir() {
            return Err(format!("The target directory {} is not present", folder.display()).into());
        }
        make_folders(folder, folders.resolve()?, umask(stage))?;
        Spot::at(&self.name, Last::Link)
    }
}

arguments!(Copy(Ends, Copying, Owner));

impl Whole for Copy {
    const NAMES: &[&str] = &["file.copy"];
    const SUMMARY: &str = "Copies a file or a folder of the minion's.";
    const OTHERS: Others = Others::Warned;

    fn plan(self, _: &Stage) -> Result<Plan> {
        let Self(mut ends, copying, owner) = self;
        let (asked, source) = (ends.name.clone().absolute()?, ends.source.clone());
        let (from, original) =
            Spot::find(&source, Last::Target)?.ok_or(format!("Source file \"{source}\" is not present"))?;
        if copying.subdir && asked.is_dir() {
            ends.name = FilePath::of(&asked.join(source.file_name().unwrap_or_default()));
        }
        if let Some(plan) = ends.left_alone() {
            return Ok(plan);
        }
        let wanted = if copying.preserve { Wanted::default() } else { with_usual_owner(owner.with(copying.mode))? };
        change(format!("File \"{source}\" is set to be copied to \"{}\"", ends.name), Map::new(), move |stage| {
            let perms = wanted.resolve()?;
            let like = Wanted { mode: wanted.mode.or(Some(Mode::of(&original))), ..wanted.clone() };
            from.copy(&ends.target(stage, &like.for_folders(copying.dir_mode))?, perms)?;
            let mut changes = map! { &ends.name => &source };
            changes.extend(wanted.against(geteuid().as_raw(), getegid().as_raw(), Some(Mode::of(&original)))?);
            Ok(Report::done(format!("Copied \"{source}\" to \"{asked}\""), changes))
        })
    }
}

arguments!(Rename(Ends));

impl Whole for Rename {
    const NAMES: &[&str] = &["file.rename"];
    const SUMMARY: &str = "Moves a file or a folder.";
    const OTHERS: Others = Others::Warned;

    fn plan(self, _: &Stage) -> Result<Plan> {
        let (name, source) = (self.0.name.clone().absolute()?, self.0.source.clone());
        let Some((from, _)) = Spot::find(&source, Last::Link)? else {
            return Ok(Planned::right(format!("Source file \"{source}\" has already been moved out of place")));
        };
        if let Some(plan) = self.0.left_alone() {
            return Ok(plan);
        }
        change(format!("File \"{source}\" is set to be moved to \"{name}\""), Map::new(), move |stage| {
            from.displace(&self.0.target(stage, &Wanted::default())?)?;
            Ok(Report::done(format!("Moved \"{source}\" to \"{name}\""), map! { &name => &source }))
        })
    }
}
