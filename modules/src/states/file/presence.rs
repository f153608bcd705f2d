//! States that ask only whether something is there: `absent`, `exists`, `missing` and `touch`.

use sylvite_common::function::Result;
use sylvite_common::map;
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage};

use super::{Named, Plan, Whole, arguments, change, umask};
use crate::file::path::{FilePath, normal};
use crate::file::perms::Perms;
use crate::file::spot::{Last, Spot};
use crate::file::tree::{make_folders, touch};

arguments!(Absent(Named));

impl Whole for Absent {
    const NAMES: &[&str] = &["file.absent"];
    const SUMMARY: &str = "Removes a file, a link or a whole folder.";
    const OTHERS: Others = Others::Warned;

    fn plan(self, _: &Stage) -> Result<Plan> {
        let name = self.0.name.absolute()?;
        if normal(&name.0).trim_matches('/').is_empty() {
            return Err("Refusing to make \"/\" absent".into());
        }
        let Some((spot, now)) = Spot::find(&name, Last::Link)? else {
            return Ok(Planned::right(format!("File {name} is not present")));
        };
        let (kind, changes) = (if now.is_dir() { "Directory" } else { "File" }, map! { "removed" => &name });
        change(format!("{kind} {name} is set for removal"), changes.clone(), move |_| {
            spot.remove().map(|()| Report::done(format!("Removed {} {name}", kind.to_lowercase()), changes))
        })
    }
}

arguments!(Exists(Named));

impl Whole for Exists {
    const NAMES: &[&str] = &["file.exists"];
    const SUMMARY: &str = "Fails unless a path exists.";
    const OTHERS: Others = Others::Warned;

    fn plan(self, _: &Stage) -> Result<Plan> {
        match self.0.name {
            name if name.exists() => Ok(Planned::right(format!("Path {name} exists"))),
            name => Err(format!("Specified path {name} does not exist").into()),
        }
    }
}

arguments!(Missing(Named));

impl Whole for Missing {
    const NAMES: &[&str] = &["file.missing"];
    const SUMMARY: &str = "Fails if a path exists.";
    const OTHERS: Others = Others::Warned;

    fn plan(self, _: &Stage) -> Result<Plan> {
        match self.0.name {
            name if name.exists() => Err(format!("Specified path {name} exists").into()),
            name => Ok(Planned::right(format!("Path {name} is missing"))),
        }
    }
}

#[derive(FromArgs)]
pub struct Touch {
    name: FilePath,
    atime: Option<i64>,
    mtime: Option<i64>,
    #[default(false)]
    makedirs: bool,
}

impl Whole for Touch {
    const NAMES: &[&str] = &["file.touch"];
    const SUMMARY: &str = "Makes a file, or sets its times.";

    fn plan(self, _: &Stage) -> Result<Plan> {
        let name = self.name.absolute()?;
        let (would, did, changes) = if name.exists() {
            let did = format!("Updated times on {} {name}", if name.is_dir() { "directory" } else { "file" });
            (format!("Times set to be updated on file {name}"), did, map! { "touched" => &name })
        } else {
            (format!("File {name} is set to be created"), format!("Created empty file {name}"), map! { "new" => &name })
        };
        change(would, changes.clone(), move |stage| {
            create(stage, &name, self.makedirs)?.set_times(self.atime, self.mtime)?;
            Ok(Report::done(did, changes))
        })
    }
}

/// Makes an empty file unless there is something.
pub fn create(stage: &Stage, name: &FilePath, makes_folders: bool) -> Result<Spot> {
    if !makes_folders && !name.folder().is_dir() {
        return Err(format!("Directory not present to touch file {name}").into());
    }
    make_folders(name.folder(), Perms::default(), umask(stage))?;
    touch(name, umask(stage))
}
