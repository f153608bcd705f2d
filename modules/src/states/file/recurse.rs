//! `file.recurse`: a plan for each link, folder and file below a `salt://` folder.

use std::collections::BTreeSet;
use std::path::PathBuf;

use sylvite_common::capability::Files;
use sylvite_common::function::{Args, FromArgs, Result};
use sylvite_common::{Map, Value};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage};

use super::clean::Litter;
use super::managed::{FileMode, Managed, Sourcing};
use super::symlink::Link;
use super::wish::{Manner, Wish};
use super::{Change, Named, Owner, Plan, Whole, arguments, carry_out, change, directory, umask};
use crate::file::path::{FilePath, normal};
use crate::file::perms::Mode;
use crate::file::selection::{Patterns, is_selected};
use crate::file::source::{Found, Sources, in_roots};
use crate::file::spot::{Last, Spot};
use crate::file::tree::make_folders;

arguments!(Recurse(Named, Choice, Own, Owner, Sourcing, Manner));

/// Which files there are to be.
#[derive(FromArgs)]
struct Choice {
    source: Sources,
    #[default(false)]
    include_empty: bool,
    #[default(())]
    include_pat: Patterns,
    #[default(())]
    exclude_pat: Patterns,
    maxdepth: Option<usize>,
    #[default(false)]
    keep_symlinks: bool,
}

#[derive(FromArgs)]
struct Own {
    #[default(false)]
    clean: bool,
    dir_mode: Option<Mode>,
    #[default(())]
    file_mode: FileMode,
    sym_mode: Option<Mode>,
    #[default(false)]
    force_symlinks: bool,
    /// No copy is made that could be kept.
    _keep_source: Option<bool>,
}

/// Paths from the source folder.
#[derive(Default)]
struct Chosen {
    /// The folder's path in the roots, with its last slash.
    prefix: String,
    saltenv: String,
    links: Vec<(String, String)>,
    folders: BTreeSet<String>,
    files: Vec<String>,
}

impl Whole for Recurse {
    const NAMES: &[&str] = &["file.recurse"];
    const SUMMARY: &str = "Keeps a copy of a folder of the master's.";
    const LACKING: &[&str] = Managed::LACKING;
    const OTHERS: Others = Others::Taken;

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self(Named { name }, choice, own, owner, sourcing, _) = &self;
        let (name, extra) = (name.clone().absolute()?, sourcing.extra::<Self>(stage));
        if extra.contains_key("mode") {
            return Err("'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'.".into());
        } else if name.exists() && !name.is_dir() {
            return Err(format!("The path {name} exists and is not a directory").into());
        }
        let chosen = choice.choose(stage, stage.saltenv)?;
        let steps = self.steps(stage, &chosen, &extra);
        let litter = own.clean.then(|| Litter::find(stage, &name, chosen.paths(&name), &choice.exclude_pat));
        let (litter, top) = (litter.transpose()?.unwrap_or_default(), owner.with(own.dir_mode));
        let mut dry = sum_up(&name, steps.iter().map(|(path, plan)| (path.clone(), forecast(plan))).collect());
        if name.is_dir() && litter.all.is_empty() && steps.iter().all(|it| matches!(it.1, Planned::Settled(_))) {
            return Ok(sourcing.warn_of(&extra, Self::NAMES[0], Planned::Settled(dry)));
        }
        let doomed: Vec<String> = litter.all.iter().map(|path| FilePath::of(path).0).collect();
        dry.changes.extend((!doomed.is_empty()).then(|| ("removed".into(), doomed.into())));
        if dry.result == Some(true) {
            dry = Report::would(format!("The directory {name} is set to be changed"), dry.changes);
        }
        let work = Box::new(move |stage: &Stage| {
            make_folders(&name, top.resolve()?, umask(stage))?;
            let done = |(path, plan)| (path, carry_out(plan, stage).unwrap_or_else(failure));
            // Later, a path of the litter might lead through a new link.
            let removed = litter.remove()?;
            let mut report = sum_up(&name, steps.into_iter().map(done).collect());
            report.changes.extend((!removed.is_empty()).then(|| ("removed".into(), removed.into())));
            let comment = if report.has_failed() { report.comment } else { format!("Recursively updated {name}") };
            Ok(Report { comment, ..report })
        });
        Ok(sourcing.warn_of(&extra, Self::NAMES[0], Planned::Change(Change { dry, work })))
    }
}

impl Recurse {
    /// One that fails does not keep the others from their work.
    fn steps(&self, stage: &Stage, chosen: &Chosen, extra: &Map) -> Vec<(FilePath, Plan)> {
        let Self(Named { name }, _, own, owner, ..) = self;
        let mut steps = Vec::new();
        let mut add = |relative: &str, plan: &dyn Fn(FilePath) -> Result<Plan>| {
            let path = FilePath::of(name.join(relative).components().as_path());
            steps.push((path.clone(), plan(path).unwrap_or_else(|why| Planned::Settled(failure(why)))));
        };
        // The top is made first, and Salt does not list that.
        for folder in chosen.folders.iter().filter(|it| !it.is_empty() || name.is_dir()) {
            add(folder, &|path| match owner.with(own.dir_mode) {
                wanted if own.clean && path.exists() && !path.is_dir() => {
                    displace(path, move |path, _| directory::plan_one(path, wanted))
                }
                wanted => directory::plan_one(path, wanted),
            });
        }
        for (link, target) in &chosen.links {
            add(link, &|path| Link::to(target.clone(), own.force_symlinks, own.sym_mode).plan(path, owner.with(None)));
        }
        for file in &chosen.files {
            add(file, &|path| {
                self.plan_file(stage, path, &format!("salt://{}{file}", chosen.prefix), &chosen.saltenv, extra)
            });
        }
        steps
    }

    fn plan_file(&self, stage: &Stage, name: FilePath, url: &str, saltenv: &str, extra: &Map) -> Result<Plan> {
        let Self(_, _, own, owner, sourcing, manner) = self;
        if let Some(plan) = manner.left_out(&name) {
            return Ok(plan);
        }
        let url = format!("{url}?saltenv={saltenv}");
        let found = Found::at(stage.place, &url, saltenv)?.ok_or_else(|| format!("Source file {url} not found"))?;
        let (wanted, is_written) = (owner.with(own.file_mode.of(Some(&found))), sourcing.replace || !name.exists());
        let content = is_written.then(|| sourcing.content(stage, &name, found, &wanted, extra)).transpose()?;
        let wish = Wish { name: name.clone(), content, wanted, folders: Some(own.dir_mode), manner: manner.clone() };
        if own.clean && is_written && name.is_dir() {
            displace(name, |_, stage| wish.plan(stage))
        } else {
            wish.plan(stage)
        }
    }
}

/// Removes what is of the wrong kind, and only then plans.
fn displace(path: FilePath, plan: impl FnOnce(FilePath, &Stage) -> Result<Plan> + 'static) -> Result<Plan> {
    let would = match path.is_dir() {
        true => format!("Replacing directory {path} with a file"),
        false => format!("Replacing {path} with a directory"),
    };
    change(would, Map::new(), move |stage| {
        Spot::at(&path, Last::Link)?.remove()?;
        carry_out(plan(path, stage)?, stage)
    })
}

fn failure(why: sylvite_common::function::Error) -> Report {
    Report::failed(why.to_string(), Map::new())
}

fn forecast(plan: &Plan) -> Report {
    let (Planned::Settled(report) | Planned::Change(Change { dry: report, .. })) = plan;
    report.clone()
}

fn sum_up(name: &FilePath, reports: Vec<(FilePath, Report)>) -> Report {
    let (mut all, mut comments) = (Report::done("", Map::new()), Vec::new());
    for (path, report) in reports {
        if report.result != Some(true) {
            all.result = if all.has_failed() { all.result } else { report.result };
            comments.push(format!("#### {path} ####\n{}", report.comment));
        }
        all.changes.extend((!report.changes.is_empty()).then(|| (Value::from(&path), report.changes.into())));
    }
    let comment = if comments.is_empty() {
        format!("The directory {name} is in the correct state")
    } else {
        comments.join("\n\n")
    };
    Report { comment: comment.trim_end().into(), ..all }
}

/// What another `file.recurse` puts in place.
pub fn paths_of(stage: &Stage, low: &Map) -> Result<Vec<PathBuf>> {
    let Named { name } = Named::from_args(&mut Args::by_name(Named::PARAMS, low)?)?;
    let saltenv = low.get("saltenv").or(low.get("__env__")).and_then(Value::as_str).unwrap_or(stage.saltenv);
    Ok(Choice::from_args(&mut Args::by_name(Choice::PARAMS, low)?)?.choose(stage, saltenv)?.paths(&name))
}

impl Choice {
    fn choose(&self, stage: &Stage, saltenv: &str) -> Result<Chosen> {
        let files = stage.place.get::<dyn Files>()?;
        for url in &self.source.urls {
            let invalid = || format!("Invalid source '{url}' (must be a salt:// URI)");
            let (path, saltenv) = in_roots(url, saltenv).ok_or_else(invalid)?;
            let (listing, folder) = (stage.place.wait(files.list(saltenv))?, path.trim_end_matches('/'));
            if listing.dirs.iter().any(|it| it == folder) {
                let mut chosen = Chosen { prefix: format!("{folder}/"), saltenv: saltenv.into(), ..Chosen::default() };
                return self.fill(&mut chosen, &listing).map(|()| chosen);
            }
        }
        Err("Recurse failed: none of the specified sources were found".into())
    }

    fn fill(&self, chosen: &mut Chosen, listing: &sylvite_common::capability::Listing) -> Result<()> {
        for (path, target) in listing.symlinks.iter().filter(|_| self.keep_symlinks) {
            let link = self.relative(chosen, path)?;
            chosen.links.extend(link.map(|link| (link.to_owned(), target.clone())));
        }
        for path in &listing.files {
            if let Some(file) = self.relative(chosen, path)? {
                chosen.folders.insert(file.rsplit_once('/').map_or("", |it| it.0).to_owned());
                chosen.files.push(file.to_owned());
            }
        }
        for path in listing.dirs.iter().filter(|_| self.include_empty) {
            let folder = self.relative(chosen, path)?;
            chosen.folders.extend(folder.map(String::from));
        }
        Ok(())
    }

    /// `None` if it is not wanted, or is reached through a link that is kept. No listing can name a path outside.
    fn relative<'a>(&self, chosen: &Chosen, path: &'a str) -> Result<Option<&'a str>> {
        let Some(path) = path.strip_prefix(&chosen.prefix) else { return Ok(None) };
        let is_wanted = path.split('/').all(|step| !["", ".", ".."].contains(&step))
            && self.maxdepth.is_none_or(|most| path.matches('/').count() <= most)
            && !chosen.links.iter().any(|(link, _)| std::path::Path::new(path).starts_with(link))
            && is_selected(path, &self.include_pat, &self.exclude_pat)?;
        Ok(is_wanted.then_some(path))
    }
}

impl Chosen {
    fn paths(&self, root: &FilePath) -> Vec<PathBuf> {
        let all = self.links.iter().map(|it| &it.0).chain(&self.folders).chain(&self.files);
        let root = PathBuf::from(normal(&root.0));
        all.map(|path| root.join(path)).collect()
    }
}
