//! `git.latest`: its arguments, and the first clone.

use sylvite_common::function::{Error, FromArg, Result};
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Report, Stage};

use super::command::{Git, Login, Runner, named};
use super::remote::{Goal, Kind, Refs};
use super::update::Checkout;
use super::{empty_out, holds_anything};
use crate::file::path::FilePath;
use crate::host::operand;
use crate::states::whole::{Plan, Whole, arguments, change, later, sentences};

arguments!(Latest(Wish, Runner, Login));

#[derive(FromArgs)]
pub struct Wish {
    /// The remote's URL.
    pub name: String,
    pub target: FilePath,
    /// A branch, a tag or a commit of the remote.
    #[default("HEAD")]
    pub rev: String,
    /// The local branch that is to be at `rev`. By default it is the one that is checked out.
    pub branch: Option<String>,
    /// False only fetches.
    #[default(true)]
    pub update_head: bool,
    /// Discards uncommitted changes in order to change the branch.
    #[default(false)]
    pub force_checkout: bool,
    /// Empties a `target` that is not a repository.
    #[default(false)]
    force_clone: bool,
    /// Accepts a remote branch whose history was rewritten.
    #[default(false)]
    pub force_fetch: bool,
    /// Discards local commits and uncommitted changes. `remote-changes` does so only when `rev` has moved.
    #[default(false)]
    pub force_reset: Reset,
    #[default(false)]
    pub submodules: bool,
    #[default(false)]
    bare: bool,
    #[default(false)]
    pub mirror: bool,
    #[default("origin")]
    pub remote: String,
    #[default(true)]
    pub fetch_tags: bool,
    /// Removes the tags that the remote lacks.
    #[default(true)]
    pub sync_tags: bool,
    pub depth: Option<u32>,
    /// A glob for the branches that are fetched.
    #[default("*")]
    pub refspec_branch: String,
    #[default("*")]
    pub refspec_tag: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reset {
    Never,
    OnRemoteChanges,
    Always,
}

/// A wish, with what the remote has.
pub struct Job {
    pub wish: Wish,
    pub git: Git,
    /// Without its password.
    pub url: String,
    pub refs: Refs,
    /// A bare repository has none, and neither has an empty one.
    pub goal: Option<Goal>,
}

impl Whole for Latest {
    const NAMES: &[&str] = &["git.latest"];
    const SUMMARY: &str =
        "Keeps a clone at a remote's branch, tag or commit, and loses no local work unless it is forced.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self(wish, runner, login) = self;
        wish.check()?;
        let reached = login.apply(&runner, stage.place, stage.saltenv, &wish.name);
        let (refs, git, url) = match reached.and_then(|(git, url)| Ok((Refs::of(&git, &url)?, git, url))) {
            Ok(all) => all,
            Err(why) => {
                return later(format!("Repository {} would be updated in {}", named(&wish.name), wish.target), why);
            }
        };
        let goal = if wish.is_bare() { None } else { refs.goal(&wish.rev, &wish.remote)? };
        if wish.depth.is_some() && goal.as_ref().is_some_and(|it| it.kind == Kind::Commit) {
            return Err(
                "When 'depth' is used, 'rev' must be set to the name of a branch or tag on the remote repository"
                    .into(),
            );
        }
        let job = Job { wish, git, url, refs, goal };
        match job.wish.target.join(if job.wish.is_bare() { "refs" } else { ".git" }).exists() {
            true => Checkout::of(job)?.plan(),
            false => job.plan_clone(),
        }
    }
}

impl Wish {
    pub fn is_bare(&self) -> bool {
        self.bare || self.mirror
    }

    fn check(&self) -> Result<()> {
        let target = &self.target;
        [&self.rev, &self.remote].into_iter().chain(&self.branch).try_for_each(|name| operand(name).map(drop))?;
        Err(Error::new(match () {
            () if !target.is_absolute() => format!("target '{target}' is not an absolute path"),
            () if target.is_file() => format!("Target '{target}' exists and is a regular file, cannot proceed"),
            () if self.is_bare() && self.rev != "HEAD" => {
                "'rev' is not compatible with the 'mirror' and 'bare' arguments".into()
            }
            // Its branches would be overwritten, and they may hold local work.
            () if self.is_bare() && target.join(".git").exists() => {
                format!("Target '{target}' is not a bare repository")
            }
            () => return Ok(()),
        }))
    }
}

impl Job {
    fn plan_clone(self) -> Result<Plan> {
        let (name, target) = (named(&self.wish.name), &self.wish.target);
        let (is_forced, mut changes) = (self.wish.force_clone && target.is_dir(), Map::new());
        let would = if is_forced {
            changes.insert("forced clone".into(), true.into());
            format!(
                "Target directory {target} exists. Since force_clone=True, the contents of {target} would be deleted, \
                 and {name} would be cloned into this directory."
            )
        } else if holds_anything(target) {
            return Err(format!(
                "Target '{target}' exists, is non-empty and is not a git repository. Set the 'force_clone' option to \
                 True to remove this directory's contents and proceed with cloning the remote repository"
            )
            .into());
        } else {
            format!("Repository {name} would be cloned to {target}")
        };
        changes.insert("new".into(), format!("{name} => {target}").into());
        change(would, changes.clone(), move |_| {
            if is_forced {
                empty_out(&self.wish.target)?;
            }
            let mut done = vec![self.make_clone()?];
            let git = self.git.clone().confined_to(&self.wish.target);
            if let Err(why) = self.goal.iter().try_for_each(|goal| self.start_at(&git, goal, &mut done)) {
                return Ok(Report::failed(why.to_string(), changes));
            }
            changes
                .extend(git.commit("HEAD")?.map(|new| ("revision".into(), map! { "old" => (), "new" => new }.into())));
            Ok(Report::done(sentences(&done), changes))
        })
    }

    fn make_clone(&self) -> Result<String> {
        let Wish { name, target, rev, remote, mirror, bare, depth, .. } = &self.wish;
        let (flag, kind) = match (mirror, bare) {
            (true, _) => (Some("--mirror".to_owned()), " as mirror"),
            (_, true) => (Some("--bare".to_owned()), " as bare repository"),
            _ => (None, ""),
        };
        let origin = (remote != "origin").then(|| format!("--origin={remote}"));
        let start = (depth.is_some() && rev != "HEAD").then(|| format!("--branch={rev}"));
        let options = [flag, origin, depth.map(|depth| format!("--depth={depth}")), start];
        let words = ["clone"]
            .into_iter()
            .chain(options.iter().flatten().map(String::as_str))
            .chain(["--", &self.url, &target.0]);
        self.git.run(words).map_err(|why| format!("Clone failed: {why}"))?;
        Ok(format!("{} cloned to {target}{kind}", named(name)))
    }

    /// A new clone holds no local work.
    fn start_at(&self, git: &Git, goal: &Goal, done: &mut Vec<String>) -> Result<()> {
        let commit =
            git.commit(&goal.commit)?.ok_or_else(|| format!("Revision '{}' does not exist in clone", self.wish.rev))?;
        if let Some(branch) = &self.wish.branch
            && git.branch()?.as_ref() != Some(branch)
        {
            git.run(["checkout", "-B", branch, &commit])?;
            done.push(format!("Branch '{branch}' checked out, with {} as a starting point", goal.title()));
        } else if !goal.is(git.commit("HEAD")?.as_deref()) {
            git.run(["reset", "--hard", &commit])?;
            done.push(format!("Repository was reset to {}", goal.title()));
        }
        let is_made_here = done.last().is_some_and(|it| it.starts_with("Branch"));
        if let Some((option, what)) = self.tracking(git, goal)? {
            git.run(["branch", &option])?;
            done.extend((!is_made_here).then(|| format!("Tracking branch was {what}")));
        }
        self.update_submodules(git)
    }

    /// The option of `git branch` that gives the current branch its upstream, and words for that. `None` if it has it.
    pub fn tracking(&self, git: &Git, goal: &Goal) -> Result<Option<(String, String)>> {
        let Some(branch) = git.branch()? else { return Ok(None) };
        let now = git.run(["for-each-ref", "--format=%(upstream:short)", &format!("refs/heads/{branch}")])?;
        let set = |verb: &str| (format!("--set-upstream-to={}", goal.name), format!("{verb} to {}", goal.name));
        Ok(match goal.kind {
            Kind::Branch if now != goal.name => Some(set(if now.is_empty() { "set" } else { "updated" })),
            Kind::Tag | Kind::Commit if !now.is_empty() => Some(("--unset-upstream".into(), "unset".into())),
            _ => None,
        })
    }

    pub fn update_submodules(&self, git: &Git) -> Result<()> {
        if self.wish.submodules { git.run(["submodule", "update", "--init", "--recursive"]).map(drop) } else { Ok(()) }
    }
}

impl FromArg for Reset {
    fn from_arg(value: Value) -> Result<Self, String> {
        if value.as_str() == Some("remote-changes") {
            return Ok(Self::OnRemoteChanges);
        }
        let is_on = bool::from_arg(value).map_err(|_| "must be one of True, False, or 'remote-changes'")?;
        Ok(if is_on { Self::Always } else { Self::Never })
    }
}
