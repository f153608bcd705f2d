//! `file.directory`.

use std::path::{Path, PathBuf};

use sylvite_common::function::{FromArg, Result};
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage};

use super::clean::Litter;
use super::{Named, Owner, Plan, Whole, arguments, change, umask};
use crate::file::path::FilePath;
use crate::file::perms::{Mode, Wanted};
use crate::file::selection::Patterns;
use crate::file::spot::{Last, Spot};
use crate::file::tree::make_folders;

arguments!(Directory(Named, Own, Owner));

#[derive(FromArgs)]
struct Own {
    #[default(())]
    recurse: Recursion,
    max_depth: Option<usize>,
    dir_mode: Option<Mode>,
    /// Another name for `dir_mode`.
    mode: Option<Mode>,
    file_mode: Option<Mode>,
    #[default(false)]
    makedirs: bool,
    #[default(false)]
    clean: bool,
    #[default(())]
    exclude_pat: Patterns,
    #[default(false)]
    follow_symlinks: bool,
    #[default(false)]
    force: bool,
    backupname: Option<FilePath>,
    #[default(true)]
    allow_symlink: bool,
    #[default(false)]
    children_only: bool,
}

/// The words of `recurse`.
struct Recursion(Vec<String>);

/// A folder that exists, and what is to change in it.
pub struct Mending {
    name: FilePath,
    last: Last,
    /// Each path whose owner or mode differs, with what it should have and what it lacks.
    wrong: Vec<(PathBuf, Wanted, Map)>,
    litter: Litter,
    is_silent: bool,
    is_for_children: bool,
}

impl Whole for Directory {
    const NAMES: &[&str] = &["file.directory"];
    const SUMMARY: &str = "Keeps a folder, with its owner and mode.";
    const OTHERS: Others = Others::Warned;

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self(Named { name }, own, owner) = self;
        let name = FilePath::of(name.absolute()?.components().as_path());
        let wanted = owner.with(own.dir_mode.or(own.mode));
        if own.max_depth.is_some() && own.clean {
            return Err("Cannot specify both max_depth and clean".into());
        }
        let is_link = name.is_symlink();
        if (name.exists() && !name.is_dir()) || (is_link && (own.force || !own.allow_symlink || !name.exists())) {
            return own.displace(name, wanted);
        } else if !name.is_dir() {
            return create(name, wanted, own.makedirs);
        }
        let mut mending = Mending::new(name, Last::following(own.follow_symlinks));
        (mending.is_silent, mending.is_for_children) = (own.recurse.has("silent"), own.children_only);
        own.look_below(&mut mending, &wanted)?;
        if !own.children_only {
            mending.compare(mending.name.to_path_buf(), &wanted)?;
        }
        if own.clean {
            mending.litter = Litter::find(stage, &mending.name, Vec::new(), &own.exclude_pat)?;
        }
        mending.plan()
    }
}

/// Plans one folder, without what it holds.
pub fn plan_one(name: FilePath, wanted: Wanted) -> Result<Plan> {
    if !name.exists() {
        return create(name, wanted, true);
    } else if !name.is_dir() {
        return Err(format!("Specified location {name} exists and is a file").into());
    }
    let mut mending = Mending::new(name, Last::Link);
    mending.compare(mending.name.to_path_buf(), &wanted)?;
    mending.plan()
}

fn create(name: FilePath, wanted: Wanted, makes_parents: bool) -> Result<Plan> {
    let changes = created(&name);
    change(forecast(&changes), changes.clone(), move |stage| {
        let perms = wanted.resolve()?;
        if !makes_parents && !name.folder().is_dir() {
            return Err(format!("No directory to create {name} in").into());
        }
        make_folders(&name, perms, umask(stage)).map(|()| Report::done("", changes))
    })
}

fn created(name: &FilePath) -> Map {
    map! { name => map! { "directory" => "new" } }
}

fn forecast(changes: &Map) -> String {
    let mut text = "The following files will be changed:\n".to_owned();
    for (path, items) in changes.iter().filter_map(|(path, items)| Some((path.py_str(), items.as_map()?))) {
        text.extend(items.iter().map(|(key, value)| format!("{path}: {} - {}\n", key.py_str(), value.py_str())));
    }
    text
}

impl Own {
    /// A file or a link is where the folder should be.
    fn displace(self, name: FilePath, wanted: Wanted) -> Result<Plan> {
        let kind = if name.is_file() || !name.is_symlink() { "File" } else { "Symlink" };
        let (mut dry, mut real, mut would) = (Map::new(), Map::new(), forecast(&created(&name)));
        match &self.backupname {
            Some(backup) if backup.symlink_metadata().is_ok() && !self.force => {
                return Err(format!("File exists where the backup target {backup} should go").into());
            }
            Some(backup) => {
                let forced = format!("Existing file at backup path {backup} would be removed");
                dry.extend(backup.symlink_metadata().ok().map(|_| ("forced".into(), forced.into())));
                dry.insert("backup".into(), format!("{name} would be renamed to {backup}").into());
                would = format!("{name} would be backed up and replaced with a new directory");
            }
            None if self.force => {
                dry.insert("forced".into(), format!("{kind} would be forcibly replaced").into());
                real.insert("forced".into(), format!("{kind} was forcibly replaced").into());
            }
            None => return Err(format!("Specified location {name} exists and is a {}", kind.to_lowercase()).into()),
        }
        dry.extend(created(&name));
        real.extend(created(&name));
        change(would, dry, move |stage| {
            let (perms, spot) = (wanted.resolve()?, Spot::at(&name, Last::Link)?);
            self.backupname.map_or_else(|| spot.remove(), |backup| spot.displace(&Spot::at(&backup, Last::Link)?))?;
            make_folders(&name, perms, umask(stage)).map(|()| Report::done("", real))
        })
    }

    fn look_below(&self, mending: &mut Mending, wanted: &Wanted) -> Result<()> {
        let has = |word| self.recurse.has(word);
        for (word, is_given) in [("user", wanted.user.is_some()), ("group", wanted.group.is_some())] {
            if has(word) && !is_given {
                return Err(format!(
                    "{word} not specified, but configured as a target for recursive ownership management"
                )
                .into());
            }
        }
        if !["user", "group", "mode"].into_iter().any(has) {
            return Ok(());
        }
        let with = |mode: Option<Mode>| Wanted {
            user: wanted.user.clone().filter(|_| has("user")),
            group: wanted.group.clone().filter(|_| has("group")),
            mode: mode.filter(|_| has("mode")),
        };
        let (for_folders, for_files) = (with(wanted.mode), with(self.file_mode.or(wanted.mode)));
        for entry in Spot::at(&mending.name, Last::Target)?.entries(self.max_depth)? {
            let (path, is_link) = (mending.name.join(&entry.path), entry.metadata.is_symlink());
            let is_folder = entry.metadata.is_dir() || (is_link && path.is_dir());
            let (wanted, ignoring) =
                if is_folder { (&for_folders, "ignore_dirs") } else { (&for_files, "ignore_files") };
            if !has(ignoring) && (is_link || !wanted.lacking_in(&entry.metadata)?.is_empty()) {
                mending.compare(path, wanted)?;
            }
        }
        Ok(())
    }
}

impl Mending {
    fn new(name: FilePath, last: Last) -> Self {
        Self { name, last, wrong: Vec::new(), litter: Litter::default(), is_silent: false, is_for_children: false }
    }

    fn compare(&mut self, path: PathBuf, wanted: &Wanted) -> Result<()> {
        let lacking = Spot::find(&path, self.last)?.map(|(_, now)| wanted.lacking_in(&now)).transpose()?;
        self.wrong.extend(lacking.filter(|it| !it.is_empty()).map(|lacking| (path, wanted.clone(), lacking)));
        Ok(())
    }

    fn plan(self) -> Result<Plan> {
        let key = |path: &Path| Value::from(&FilePath::of(path));
        let mut changes: Map =
            self.wrong.iter().map(|(path, _, lacking)| (key(path), lacking.clone().into())).collect();
        changes.extend(
            self.litter.all.iter().map(|path| (key(path), map! { "removed" => "Removed due to clean" }.into())),
        );
        if changes.is_empty() {
            return Ok(Planned::right(format!("The directory {} is in the correct state", self.name)));
        } else if self.is_silent {
            changes = map! { "recursion" => "Changes silenced" };
        }
        change(forecast(&changes), changes.clone(), move |_| self.mend(changes))
    }

    fn mend(self, mut changes: Map) -> Result<Report> {
        let (name, mut errors) = (&self.name, String::new());
        // The folder itself is last in the list, and is the first to be closed to others.
        let (own, below): (Vec<_>, Vec<_>) = self.wrong.iter().partition(|it| it.0 == **name);
        for (path, wanted, lacking) in own.into_iter().chain(below) {
            let perms = wanted.resolve()?;
            match Spot::find(path, self.last).and_then(|found| found.map_or(Ok(()), |it| it.0.set(perms))) {
                Ok(()) => changes.extend(lacking.clone()),
                Err(why) => errors += &format!("\n- {why}"),
            }
        }
        let removed = self.litter.remove()?;
        let comment = match removed.is_empty() {
            true => format!("Directory {name}{} updated", if self.is_for_children { "/*" } else { "" }),
            false => format!("Files cleaned from directory {name}"),
        };
        changes.extend((!removed.is_empty()).then(|| ("removed".into(), removed.into())));
        Ok(match errors.is_empty() {
            true => Report::done(comment, changes),
            false => Report::failed(format!("{comment}\n\nThe following errors were encountered:\n{errors}"), changes),
        })
    }
}

impl Recursion {
    fn has(&self, word: &str) -> bool {
        self.0.iter().any(|it| it == word)
    }
}

impl FromArg for Recursion {
    fn from_arg(value: Value) -> Result<Self, String> {
        const WORDS: [&str; 6] = ["user", "group", "mode", "ignore_files", "ignore_dirs", "silent"];
        let words = Self(if value.is_truthy() { Vec::from_arg(value)? } else { Vec::new() });
        if !words.0.iter().all(|word| WORDS.contains(&word.as_str())) {
            return Err(format!("must be a list of {}", WORDS.join(", ")));
        } else if words.has("ignore_files") && words.has("ignore_dirs") {
            return Err("cannot have both ignore_files and ignore_dirs".into());
        }
        Ok(words)
    }
}
