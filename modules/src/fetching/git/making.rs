//! `git.present` and `git.cloned`.

use sylvite_common::function::Result;
use sylvite_common::{Map, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Planned, Report, Stage};

use super::command::{Login, Runner, named};
use super::{empty_out, holds_anything};
use crate::file::path::FilePath;
use crate::host::operand;
use crate::states::whole::{Plan, Whole, arguments, change, later, sentences};

arguments!(Present(Init, Runner));
arguments!(Cloned(Origin, Runner, Login));

#[derive(FromArgs)]
struct Init {
    name: FilePath,
    /// Empties a folder that is not a repository.
    #[default(false)]
    force: bool,
    #[default(true)]
    bare: bool,
    template: Option<String>,
    separate_git_dir: Option<String>,
    shared: Option<String>,
}

#[derive(FromArgs)]
struct Origin {
    /// The remote's URL.
    name: String,
    target: FilePath,
    branch: Option<String>,
}

impl Whole for Present {
    const NAMES: &[&str] = &["git.present"];
    const SUMMARY: &str = "Makes a repository, by default a bare one.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self(Init { name, force, bare, template, separate_git_dir, shared }, runner) = self;
        let (name, git, kind) = (name.absolute()?, runner.git(stage.place), if bare { "bare " } else { "" });
        let (is_forced, mut changes) = (force && name.is_dir(), map! { "new" => &name });
        let would = if name.join(if bare { "HEAD" } else { ".git" }).exists() {
            return Ok(Planned::right(""));
        } else if is_forced {
            changes.insert("forced init".into(), true.into());
            format!(
                "Target directory {name} exists. Since force=True, the contents of {name} would be deleted, and a \
                 {kind}repository would be initialized in its place."
            )
        } else if holds_anything(&name) {
            return Err(format!(
                "Target '{name}' exists, is non-empty, and is not a git repository. Set the 'force' option to True to \
                 remove this directory's contents and proceed with initializing a repository"
            )
            .into());
        } else {
            format!("New {kind}repository would be created")
        };
        change(would, changes.clone(), move |_| {
            let mut done = vec![format!("Initialized {kind}repository in {name}")];
            done.extend(template.iter().map(|it| format!("Template directory set to {it}")));
            done.extend(separate_git_dir.iter().map(|it| format!("Gitdir set to {it}")));
            // YAML has read 0660 as 660.
            let shared = shared.map(|it| {
                if it.len() == 3 && it.parse::<u16>().is_ok() { format!("0{it}") } else { it.to_lowercase() }
            });
            let options = [("template", template), ("separate-git-dir", separate_git_dir), ("shared", shared)];
            let options = options.into_iter().filter_map(|(option, value)| Some(format!("--{option}={}", value?)));
            let words = ["init".into()].into_iter().chain(bare.then(|| "--bare".into())).chain(options);
            if is_forced {
                git.run(["--version"]).and_then(|_| empty_out(&name))?;
            }
            git.run(words.chain([name.0])).map(|_| Report::done(sentences(&done), changes))
        })
    }
}

impl Whole for Cloned {
    const NAMES: &[&str] = &["git.cloned"];
    const SUMMARY: &str = "Clones a repository once, and keeps a branch of it checked out.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self(Origin { name, target, branch }, runner, login) = self;
        let target = target.absolute()?;
        branch.as_deref().map(operand).transpose()?;
        if target.join(".git").exists() {
            return switch(stage, &runner, &target, branch);
        }
        let with = branch.as_ref().map(|it| format!(" with branch '{it}'")).unwrap_or_default();
        let (shown, changes) = (named(&name), map! { "new" => format!("{} => {target}", named(&name)) });
        change(format!("{shown} would be cloned to {target}{with}"), changes.clone(), move |stage| {
            let (git, url) = login.apply(&runner, stage.place, stage.saltenv, &name)?;
            let words = ["clone".into()].into_iter().chain(branch.map(|it| format!("--branch={it}")));
            git.run(words.chain(["--".into(), url, target.0.clone()])).map_err(|why| format!("Clone failed: {why}"))?;
            Ok(Report::done(format!("{shown} cloned to {target}{with}"), changes))
        })
    }
}

fn switch(stage: &Stage, runner: &Runner, target: &FilePath, branch: Option<String>) -> Result<Plan> {
    let (git, exists) = (runner.git(stage.place).confined_to(target), format!("Repository already exists at {target}"));
    let Some(branch) = branch else { return Ok(Planned::right(exists)) };
    let would = format!("Branch would be changed to '{branch}'");
    let now = match git.branch() {
        Ok(now) => now.unwrap_or("HEAD".into()),
        Err(why) => return later(would, why),
    };
    // A tag is checked out with no branch.
    if now == branch || (now == "HEAD" && git.commit(&format!("refs/tags/{branch}"))? == git.commit("HEAD")?) {
        return Ok(Planned::right(format!("{exists} and is checked out to branch '{branch}'")));
    }
    let changes: Map = map! { "branch" => map! { "old" => now, "new" => &branch } };
    change(would, changes.clone(), move |_| {
        let switched = git.run(["checkout", "--no-overwrite-ignore", &branch, "--"]);
        switched.map_err(|why| format!("Failed to change branch to '{branch}': {why}"))?;
        Ok(Report::done(format!("Branch changed to '{branch}'"), changes))
    })
}
