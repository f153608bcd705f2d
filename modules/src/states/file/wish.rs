//! One ordinary file as it should be. `managed`, `recurse` and `serialize` all come to this.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::{getegid, geteuid};
use sylvite_common::capability::Host;
use sylvite_common::files::make_private_dir;
use sylvite_common::function::Result;
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Planned, Report, Stage};

use super::content::Content;
use super::{Plan, change, option, umask};
use crate::file::draft::Draft;
use crate::file::path::FilePath;
use crate::file::perms::{Mode, Perms, Wanted};
use crate::file::spot::{Last, Spot};
use crate::file::text::{self, Utf8};
use crate::file::tree::make_folders;
use crate::host::private_folder;
use crate::shell_words;

pub struct Wish {
    pub name: FilePath,
    /// `None` leaves it as it is, or empty.
    pub content: Option<Content>,
    pub wanted: Wanted,
    /// The mode for missing folders, if they are to be made.
    pub folders: Option<Option<Mode>>,
    pub manner: Manner,
}

/// How a file is written.
#[derive(Clone, FromArgs)]
pub struct Manner {
    /// `minion` keeps the old file in the cache.
    backup: Option<Value>,
    #[default(true)]
    show_changes: bool,
    /// The older name of `show_changes`.
    #[default(true)]
    show_diff: bool,
    #[default(true)]
    pub create: bool,
    #[default(true)]
    follow_symlinks: bool,
    /// It is given the path of the new content, and must succeed.
    check_cmd: Option<String>,
    tmp_dir: Option<String>,
    tmp_ext: Option<String>,
    pub encoding: Option<Utf8>,
    /// All text can be written as UTF-8.
    _encoding_errors: Option<String>,
}

impl Manner {
    pub fn mask(&self, stage: &Stage) -> Option<&'static str> {
        let hidden = (!self.show_changes || !self.show_diff).then_some("<show_changes=False>");
        option(stage, "obfuscate_templates").map(|_| "<Obfuscated Template>").or(hidden)
    }

    /// The result for a file that is missing and is to stay so.
    pub fn left_out(&self, name: &FilePath) -> Option<Plan> {
        let comment = || format!("File {name} is not present and is not set for creation");
        (!self.create && !name.is_file()).then(|| Planned::right(comment()))
    }
}

impl Wish {
    pub fn plan(self, stage: &Stage) -> Result<Plan> {
        let name = &self.name;
        let Some((spot, now)) = Spot::find(name, Last::following(self.manner.follow_symlinks))? else {
            return change(self.forecast(), map! { "newfile" => name }, move |stage| self.create(stage));
        };
        let diff = match &self.content {
            _ if now.is_dir() => return Err(format!("Specified target {name} is a directory").into()),
            None => None,
            Some(_) if now.is_symlink() => Some("Replace symbolic link with regular file".to_owned()),
            Some(content) => content.diff(&spot, &now, self.manner.mask(stage))?,
        };
        let mut changes: Map = diff.map(|diff| ("diff".into(), diff.into())).into_iter().collect();
        changes.extend(self.wanted.lacking_in(&now)?);
        let would = match (&self.content, changes.get("mode").map(Value::py_str)) {
            (Some(_), _) if changes.is_empty() => {
                return Ok(Planned::right(format!("File {name} is in the correct state")));
            }
            (None, _) if changes.is_empty() => {
                return Ok(Planned::right(format!("File {name} exists with proper permissions. No changes made.")));
            }
            (None, Some(mode)) => {
                let now = Value::from(Mode::of(&now)).py_str();
                format!("File {name} will be updated with permissions {mode} from its current state of {now}")
            }
            _ => self.forecast(),
        };
        change(would, changes.clone(), move |stage| self.update(stage, changes))
    }

    fn forecast(&self) -> String {
        let note = "Note: No changes made, actual changes may\nbe different due to other states.";
        format!("The file {} is set to be changed\n{note}", self.name)
    }

    fn update(self, stage: &Stage, changes: Map) -> Result<Report> {
        let spot = Spot::at(&self.name, Last::following(self.manner.follow_symlinks))?;
        let (mut perms, now) = (self.wanted.resolve()?, spot.metadata()?.filter(Metadata::is_file));
        if now.is_none() && changes.contains_key("diff") {
            // It takes a link's place, and is no easier to read than what the link led to.
            perms.mode =
                perms.mode.or(Some(self.name.metadata().map_or(0o666 & !umask(stage), |it| it.mode() & 0o777)));
        }
        self.check(stage, now.as_ref().map_or(perms, |now| perms.or(now)))?;
        match self.content.as_ref().filter(|_| changes.contains_key("diff")) {
            Some(content) => {
                let draft = Draft::write(&spot, &mut content.open()?.0, perms)?;
                now.map_or(Ok(()), |_| self.back_up(stage, &spot))?;
                draft.commit()?;
            }
            None => spot.set(perms)?,
        }
        Ok(Report::done(
            if self.content.is_some() { format!("File {} updated", self.name) } else { "".into() },
            changes,
        ))
    }

    fn create(self, stage: &Stage) -> Result<Report> {
        let (name, umask) = (&self.name, umask(stage));
        let mode = self.wanted.mode.unwrap_or(Mode(0o666 & !umask));
        let perms = Perms { mode: Some(mode.0), ..self.wanted.resolve()? };
        self.check(stage, perms)?;
        if !name.folder().is_dir() {
            let mode = self.folders.ok_or("Parent directory not present")?;
            make_folders(name.folder(), self.wanted.for_folders(mode).resolve()?, umask)?;
        }
        let (spot, empty) = (Spot::at(name, Last::following(self.manner.follow_symlinks))?, Content::Given(Vec::new()));
        Draft::write(&spot, &mut self.content.as_ref().unwrap_or(&empty).open()?.0, perms)?.commit()?;
        let (comment, mut changes) = match self.content {
            Some(_) => (format!("File {name} updated"), map! { "diff" => "New file" }),
            None => ("Empty file".into(), map! { "new" => format!("file {name} created") }),
        };
        // Salt lists what differs from its own private first copy, and for a source also the usual mode.
        let listed = if self.content.as_ref().is_some_and(Content::is_sourced) { Some(mode) } else { self.wanted.mode };
        let wanted = Wanted { mode: listed, ..self.wanted };
        changes.extend(wanted.against(geteuid().as_raw(), getegid().as_raw(), Some(Mode(0o600)))?);
        Ok(Report::done(comment, changes))
    }

    /// The command gets a copy of its own, so nothing that it does can reach the real file.
    fn check(&self, stage: &Stage, perms: Perms) -> Result<()> {
        let Manner { check_cmd, tmp_dir, tmp_ext, .. } = &self.manner;
        let (Some(command), Some(content)) = (check_cmd.as_ref().filter(|it| !it.is_empty()), &self.content) else {
            return Ok(());
        };
        let private = private_folder(std::env::temp_dir())?;
        let folder = tmp_dir.as_ref().filter(|it| !it.is_empty()).map_or(private.path(), Path::new);
        let spot = Spot::at(&folder.join(".sylvite"), Last::Link)?;
        let copy = Draft::ending_in(tmp_ext.as_deref().unwrap_or_default(), &spot, &mut content.open()?.0, perms)?;
        let line = format!("{command} {}", shell_words::quote(&copy.path().to_string_lossy()));
        let ran = stage.call("cmd.run_all", vec![line.into()], map! { "python_shell" => false })?.value;
        if ran.get("retcode") == Some(&0.into()) {
            return Ok(());
        }
        let said =
            ["stdout", "stderr"].into_iter().filter_map(|key| ran.get(key)?.as_str()).filter(|it| !it.is_empty());
        Err(said.fold("check_cmd execution failed".to_owned(), |all, text| all + "\n" + text).into())
    }

    fn back_up(&self, stage: &Stage, spot: &Spot) -> Result<()> {
        let kind = self.manner.backup.as_ref().filter(|it| it.is_truthy()).or_else(|| option(stage, "backup_mode"));
        if !matches!(kind.and_then(Value::as_str), Some("minion" | "both")) {
            return Ok(());
        }
        let root = stage.place.get::<dyn Host>()?.cache_dir().join("file_backup");
        let stamp = text::now("%a_%b_%d_%H:%M:%S_%6f_%Y");
        let name = crate::file::path::normal(&spot.path.to_string_lossy());
        let path = PathBuf::from(format!("{}{name}_{stamp}", root.display()));
        for folder in [&root, path.parent().unwrap_or(&root)] {
            make_private_dir(folder).map_err(|why| why.to_string())?;
        }
        spot.copy(&Spot::at(&path, Last::Link)?, Perms::default())
    }
}
