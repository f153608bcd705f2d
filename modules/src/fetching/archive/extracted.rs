//! `archive.extracted`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sylvite_common::function::{Error, Result};
use sylvite_common::{Map, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage};

use super::functions::Trim;
use super::member::{Kind, Listing, Member, confine};
use super::options::Choice;
use super::reading::{Archive, Format};
use super::record::Record;
use super::survey::{Ownership, Survey, remove, tops};
use super::unpack::{rehearse, unpack};
use crate::fetching::http::shown;
use crate::file::accounts::Account;
use crate::file::path::{FilePath, normal};
use crate::file::perms::{self, Perms, Wanted};
use crate::file::proof::{Proof, Purpose};
use crate::file::source::{Found, Sources};
use crate::file::spot::{Last, Spot};
use crate::file::tree::make_folders;
use crate::states::whole::{Plan, Whole, arguments, change, later};

arguments!(Extracted(Own, Proof));

#[derive(FromArgs)]
struct Own {
    name: FilePath,
    source: Sources,
    /// Extracts again when `source_hash` is not the one that was last extracted.
    #[default(false)]
    source_hash_update: bool,
    /// With `source_hash_update`, an unchanged hash is taken to mean that all files are there.
    #[default(false)]
    skip_files_list_verify: bool,
    password: Option<String>,
    /// Of tar's: `--strip-components`, `--exclude`, `--no-same-owner`, `--no-same-permissions`, and those that name a compression.
    options: Option<String>,
    /// Removes what is in a member's way as the wrong kind of thing.
    #[default(false)]
    force: bool,
    /// Extracts on every run.
    #[default(false)]
    overwrite: bool,
    /// Before it extracts, it removes the archive's top-level paths.
    #[default(false)]
    clean: bool,
    /// Before it extracts, it removes all of `name`.
    #[default(false)]
    clean_parent: bool,
    #[default(())]
    user: Account,
    #[default(())]
    group: Account,
    /// Nothing is done if this path exists.
    if_missing: Option<FilePath>,
    #[default(false)]
    trim_output: Trim,
    /// False passes over the modes in a zip archive.
    #[default(true)]
    extract_perms: bool,
    /// Refuses an archive that is not all in one folder.
    #[default(true)]
    enforce_toplevel: bool,
    /// The path within `name` that gets `user` and `group`, in the place of all that was extracted.
    enforce_ownership_on: Option<FilePath>,
    archive_format: Option<Format>,
    /// The older name of `keep_source`.
    keep: Option<bool>,
    /// Every archive is read by Sylvite itself.
    _use_cmd_unzip: Option<bool>,
    /// Its compression is known by its content.
    _list_options: Option<String>,
}

/// An archive that has been read, and what is to be done about it.
struct Job {
    own: Own,
    /// With its last slash.
    name: String,
    archive: Archive,
    members: Vec<Member>,
    ownership: Ownership,
    record: Option<Record>,
}

impl Whole for Extracted {
    const NAMES: &[&str] = &["archive.extracted"];
    const SUMMARY: &str = "Extracts a tar or zip archive into a folder, unless all of its members are there.";
    const OTHERS: Others = Others::Warned;

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self(own, mut proof) = self;
        proof.keep_source = proof.keep_source.or(own.keep);
        let name = own.checked_name(&proof)?;
        if let Some(path) = own.if_missing.as_ref().filter(|path| path.exists()) {
            return Ok(Planned::right(format!("Path {path} exists")));
        }
        let first = shown(own.source.urls.first().ok_or("Argument 'source' is empty")?);
        let found = Record::of(stage, &own.source, &proof, &name, own.source_hash_update).and_then(|record| {
            let is_done = own.skip_files_list_verify && record.as_ref().is_some_and(|it| it.is_same() == Some(true));
            let find = || proof.find(stage.place, &own.source, stage.saltenv, Purpose::Archive);
            Ok(((!is_done).then(find).transpose()?, record))
        });
        match found {
            Ok((Some(found), record)) => Job::new(own, name, found, record)?.plan(),
            Ok((None, _)) => Ok(Planned::right(format!(
                "Archive {first} existing source sum is the same as the expected one and skip_files_list_verify \
                 argument was set to True. Extraction is not needed"
            ))),
            Err(why) => later(
                format!(
                    "Archive {first} would be cached (if necessary) and checked to discover if extraction is needed"
                ),
                why,
            ),
        }
    }
}

impl Own {
    fn checked_name(&self, proof: &Proof) -> Result<String> {
        let name = format!("{}/", self.name.0.trim_end_matches('/'));
        Err(Error::new(match &self.enforce_ownership_on {
            _ if !self.name.is_absolute() => format!("{} is not an absolute path", self.name),
            _ if self.name.is_file() => format!("{} exists and is not a directory", self.name),
            _ if self.if_missing.as_ref().is_some_and(|it| !it.is_absolute()) => {
                "Value for 'if_missing' is not an absolute path".into()
            }
            Some(path) if within(path, &name).is_none() => {
                format!("Value for 'enforce_ownership_on' must be within {name}")
            }
            _ if self.clean && self.clean_parent => "Only one of 'clean' and 'clean_parent' can be set to True".into(),
            _ if self.skip_files_list_verify && proof.skip_verify => {
                "Only one of \"skip_files_list_verify\" and \"skip_verify\" can be set to True".into()
            }
            _ => return Ok(name),
        }))
    }
}

fn within(path: &FilePath, folder: &str) -> Option<PathBuf> {
    Path::new(&normal(&path.0)).strip_prefix(normal(folder)).ok().map(Path::to_owned)
}

impl Job {
    fn new(own: Own, name: String, found: Found, record: Option<Record>) -> Result<Self> {
        let format = own.archive_format.or(Format::guess(&found.url));
        let format = format.ok_or(
            "Could not guess archive_format from the value of the 'source' argument. Please set it to tar or zip",
        )?;
        if own.password.is_some() && format != Format::Zip {
            return Err("The 'password' argument is only supported for zip archives".into());
        }
        let choice = Choice::parse(format, own.options.as_deref().unwrap_or_default())?;
        let choice = Choice { drops_mode: format == Format::Zip && !own.extract_perms, ..choice };
        let archive = Archive { found, format, password: own.password.clone(), choice };
        let members = archive.members()?;
        confine(&members)?;
        if members.is_empty() {
            return Err(format!("No files were extracted from {}", archive.found.url).into());
        } else if own.enforce_toplevel && !Listing::of(&members).has_one_top() {
            let hint = "To allow this archive to be extracted, set 'enforce_toplevel' to False.";
            return Err(format!("Archive does not have a single top-level directory. {hint}").into());
        }
        let named = own.enforce_ownership_on.as_ref().and_then(|path| within(path, &name));
        let wanted = Wanted { user: own.user.0.clone(), group: own.group.0.clone(), mode: None };
        let ownership = Ownership { wanted, paths: named.map_or_else(|| tops(&members), |path| Ok([path].into()))? };
        Ok(Self { own, name, archive, members, ownership, record })
    }

    fn plan(self) -> Result<Plan> {
        let (Own { force, clean, clean_parent, overwrite, .. }, name) = (&self.own, &self.name);
        let Survey { lacks_some, misfits, obstacle } = Survey::of(name.as_ref(), &self.members)?;
        if let Some(path) = obstacle.as_ref().filter(|_| !(*clean || *clean_parent)) {
            return Err(format!(
                "Cannot extract to {name}{}: it is a link or a file, and not a folder",
                path.display()
            )
            .into());
        } else if !(misfits.is_empty() || *force || *clean || *clean_parent) {
            let paths: String = misfits.iter().map(|path| format!("\n- {path}")).collect();
            return Err(format!(
                "The below paths (relative to {name}) exist, but are the incorrect type (file instead of directory, \
                 symlink instead of file, etc.). To proceed with extraction, set 'force' to True. Note that this will \
                 remove these paths before extracting.\n{paths}"
            )
            .into());
        }
        let reason = match self.record.as_ref().and_then(Record::is_same) {
            _ if lacks_some || obstacle.is_some() => ", due to absence of one or more files/dirs",
            _ if *overwrite || !misfits.is_empty() => "",
            Some(false) => ", due to source_hash update",
            _ => return self.plan_owner(),
        };
        let cleaning = if *clean { ", after cleaning destination path(s)" } else { "" };
        let would = format!("Archive {} would be extracted to {name}{cleaning}{reason}", self.archive.found.url);
        change(would, Map::new(), move |stage| self.extract(stage, &misfits, reason))
    }

    fn plan_owner(self) -> Result<Plan> {
        let (comment, changes) = ("All files in archive are already present", map! { "updated ownership" => true });
        // Without a first record, no later hash could be told from it.
        self.record.as_ref().filter(|it| it.is_same().is_none()).map_or(Ok(()), Record::write)?;
        if self.ownership.is_kept(self.name.as_ref())? {
            return Ok(Planned::right(comment));
        }
        let would = format!("{comment}. Ownership would be updated on one or more files/directories.");
        change(would, changes.clone(), move |_| {
            self.ownership.enforce(self.name.as_ref()).map(|_| Report::done(comment, changes))
        })
    }

    fn extract(self, stage: &Stage, misfits: &BTreeSet<String>, reason: &str) -> Result<Report> {
        let (folder, umask) = (Path::new(&self.name), stage.umask().unwrap_or_else(perms::umask));
        let owner = self.ownership.wanted.resolve()?;
        rehearse(&self.archive, &self.members, folder)?;
        let mut changes = self.clear(folder, misfits)?;
        if !folder.is_dir() {
            make_folders(folder, Perms { gid: None, ..owner }, umask)?;
            changes.insert("directories_created".into(), vec![&self.name].into());
        }
        unpack(&self.archive, &Spot::at(folder, Last::Target)?, umask)?;
        changes.insert("extracted_files".into(), self.names().into());
        match self.ownership.enforce(folder) {
            Ok(has_changed) => changes.extend(has_changed.then(|| ("updated ownership".into(), true.into()))),
            Err(why) => return Ok(Report::failed(why.to_string(), changes)),
        }
        self.record.as_ref().map_or(Ok(()), Record::write)?;
        let trimmed = self.own.trim_output.0.map(|count| format!(". Output was trimmed to {count} number of lines"));
        let (url, name) = (&self.archive.found.url, &self.name);
        Ok(Report::done(format!("{url} extracted to {name}{reason}{}", trimmed.unwrap_or_default()), changes))
    }

    fn clear(&self, folder: &Path, misfits: &BTreeSet<String>) -> Result<Map> {
        if self.own.clean_parent {
            Spot::find(folder, Last::Link)?.map_or(Ok(()), |(spot, _)| spot.remove())?;
            return Ok(map! { "removed" => format!("Directory {} was removed prior to the extraction", self.name) });
        }
        let listing = Listing::of(&self.members);
        let slashed = |top: PathBuf| {
            Some(top.join("")).filter(|it| it.to_str().is_some_and(|it| listing.top_dirs().contains(it))).unwrap_or(top)
        };
        let removed = match self.own.clean {
            true => remove(folder, tops(&self.members)?.into_iter().map(slashed))?,
            false => remove(folder, misfits)?,
        };
        Ok((!removed.is_empty()).then(|| ("removed".into(), removed.into())).into_iter().collect())
    }

    /// As the program that Salt would have used lists them.
    fn names(&self) -> Vec<String> {
        let is_zip = self.archive.format == Format::Zip;
        let name = |member: &Member| match member.ending(&member.name) {
            name if member.kind == Kind::Folder && !is_zip && self.own.options.is_none() => {
                name.trim_end_matches('/').into()
            }
            name => name,
        };
        self.own.trim_output.apply(self.members.iter().map(name).collect(), is_zip)
    }
}
