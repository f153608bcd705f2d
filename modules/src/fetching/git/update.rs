//! `git.latest` for a repository that exists.

use sylvite_common::function::{Error, Result};
use sylvite_common::glob::Glob;
use sylvite_common::{Map, map};
use sylvite_state::{Planned, Report};

use super::command::{Git, named, without_login};
use super::latest::{Job, Reset};
use super::remote::{Goal, Kind, Refs, short};
use crate::states::whole::{Plan, change, sentences};

/// A repository as it was found.
pub struct Checkout {
    job: Job,
    git: Git,
    refs: Refs,
    head: Option<String>,
    branch: Option<String>,
    url: Option<String>,
    is_dirty: bool,
}

/// What has been done, or would be.
#[derive(Default)]
struct Log {
    said: Vec<String>,
    changes: Map,
}

impl Checkout {
    pub fn of(job: Job) -> Result<Self> {
        let git = job.git.clone().confined_to(&job.wish.target);
        let status = ["--no-optional-locks", "status", "--porcelain", "--untracked-files=no", "--ignore-submodules"];
        Ok(Self {
            refs: Refs::local(&git)?,
            head: git.commit("HEAD")?,
            branch: git.branch()?,
            url: git.ask(["config", "--get", &format!("remote.{}.url", job.wish.remote)])?,
            is_dirty: !job.wish.is_bare() && !git.run(status)?.is_empty(),
            job,
            git,
        })
    }

    pub fn plan(self) -> Result<Plan> {
        if self.job.goal.is_none() && self.head.is_some() && !self.job.wish.is_bare() {
            return Err("Remote repository is empty, cannot update from a non-empty to an empty repository".into());
        }
        let Log { said, changes } = self.forecast()?;
        if said.is_empty() {
            let hint = ", but with uncommitted changes. Set 'force_reset' to True to purge uncommitted changes.";
            let hint = if self.is_dirty { hint } else { "" };
            return Ok(Planned::right(format!("Repository {} is up-to-date{hint}", self.job.wish.target)));
        }
        change(sentences(&said), changes, move |_| {
            let mut log = Log::default();
            let result = self.apply(&mut log);
            if let Some(new) = self.git.commit("HEAD")?.filter(|new| Some(new) != self.head.as_ref()) {
                log.note("revision", self.head.as_deref(), &new);
            }
            Ok(match result {
                Ok(()) => Report::done(sentences(&log.said), log.changes),
                Err(why) => Report::failed(why.to_string(), log.changes),
            })
        })
    }

    fn forecast(&self) -> Result<Log> {
        let (wish, mut log) = (&self.job.wish, Log::default());
        self.note_url(&mut log, "would be");
        self.note_tags(&mut log, "would be");
        if self.needs_fetch()? {
            log.said.push(format!("Remote '{}' would be fetched", wish.remote));
        }
        let Some(goal) = self.goal() else { return Ok(log) };
        if let Some(branch) = self.next_branch() {
            log.said.push(format!("Branch '{branch}' would be checked out"));
            log.note("branch", self.branch.as_deref(), branch);
        }
        if !goal.is(self.head.as_deref()) {
            let from = self.head.as_deref().map_or("nothing", short);
            log.said.push(format!("Repository would be updated from {from} to {}", short(&goal.commit)));
            log.note("revision", self.head.as_deref(), &goal.commit);
        } else if self.is_dirty && wish.force_reset == Reset::Always {
            log.said.push("Uncommitted changes would be discarded".into());
            log.changes.insert("forced update".into(), true.into());
        }
        log.said
            .extend(self.job.tracking(&self.git, goal)?.map(|(_, what)| format!("Tracking branch would be {what}")));
        if wish.submodules
            && self.git.run(["submodule", "status", "--recursive"])?.lines().any(|it| it.starts_with(['-', '+']))
        {
            log.said.push("Submodules would be updated".into());
            log.changes.insert("submodules".into(), true.into());
        }
        Ok(log)
    }

    fn apply(&self, log: &mut Log) -> Result<()> {
        let (wish, git) = (&self.job.wish, &self.git);
        let lagged = self.forecast()?.changes.shift_remove("submodules");
        if self.has_other_url() {
            git.run(["remote", if self.url.is_some() { "set-url" } else { "add" }, "--", &wish.remote, &self.job.url])?;
            self.note_url(log, "was");
        }
        if self.needs_fetch()? {
            self.fetch()?;
            log.said.push(format!("{} was fetched, resulting in updated refs", named(&wish.name)));
        }
        for tag in self.stale_tags() {
            git.run(["tag", "--delete", "--", tag])?;
        }
        self.note_tags(log, "were");
        let Some(goal) = self.goal() else { return Ok(()) };
        let commit = git.commit(&goal.commit)?;
        let commit = commit.ok_or_else(|| format!("Fetch did not successfully retrieve rev '{}'", wish.rev))?;
        self.advance(goal, &commit, log)?;
        if let Some((option, what)) = self.job.tracking(git, goal)? {
            git.run(["branch", &option])?;
            log.said.push(format!("Tracking branch was {what}"));
        }
        self.job.update_submodules(git)?;
        log.changes.extend(lagged.map(|it| ("submodules".into(), it)));
        Ok(())
    }

    /// Where HEAD is to be, if it is to be moved at all.
    fn goal(&self) -> Option<&Goal> {
        self.job.goal.as_ref().filter(|_| self.job.wish.update_head || self.next_branch().is_some())
    }

    fn next_branch(&self) -> Option<&String> {
        self.job.wish.branch.as_ref().filter(|it| Some(*it) != self.branch.as_ref())
    }

    fn has_other_url(&self) -> bool {
        self.url.as_deref().map(without_login).as_ref() != Some(&self.job.url)
    }

    fn new_tags(&self) -> Vec<&str> {
        let (wish, own) = (&self.job.wish, self.refs.below("refs/tags/"));
        let (glob, is_whole) = (Glob::new(&wish.refspec_tag), wish.fetch_tags && wish.depth.is_none());
        self.job
            .refs
            .below("refs/tags/")
            .into_keys()
            .filter(|tag| is_whole && glob.matches(tag) && !own.contains_key(tag))
            .collect()
    }

    fn stale_tags(&self) -> Vec<&str> {
        let theirs = self.job.refs.below("refs/tags/");
        self.refs
            .below("refs/tags/")
            .into_keys()
            .filter(|tag| self.job.wish.sync_tags && !theirs.contains_key(tag))
            .collect()
    }

    fn needs_fetch(&self) -> Result<bool> {
        let (wish, theirs) = (&self.job.wish, &self.job.refs);
        let differs = |(name, object): (&str, &str), prefix: &str| self.refs.below(prefix).get(name) != Some(&object);
        Ok(!self.new_tags().is_empty()
            || match &self.job.goal {
                None if wish.mirror => theirs.below("refs/") != self.refs.below("refs/"),
                None => wish.is_bare() && theirs.below("refs/heads/").into_iter().any(|it| differs(it, "refs/heads/")),
                Some(goal) if goal.kind == Kind::Branch => differs((&goal.name, &goal.commit), "refs/remotes/"),
                Some(goal) => self.git.commit(&goal.commit)?.is_none(),
            })
    }

    fn fetch(&self) -> Result<()> {
        let (wish, kind) = (&self.job.wish, self.job.goal.as_ref().map(|it| it.kind));
        let heads = |names: &str| match wish.is_bare() {
            true => format!("refs/heads/{names}:refs/heads/{names}"),
            false => format!("refs/heads/{names}:refs/remotes/{}/{names}", wish.remote),
        };
        let tags = |names: &str| format!("+refs/tags/{names}:refs/tags/{names}");
        let mut words = vec!["fetch".to_owned()];
        words.extend(wish.force_fetch.then(|| "--force".into()));
        words.extend(wish.mirror.then(|| "--prune".into()));
        words.extend(["--".into(), wish.remote.clone()]);
        match (wish.depth, kind) {
            _ if wish.mirror => words.push("+refs/*:refs/*".into()),
            // A shallow clone gets what leads to its own commit, and nothing else.
            (Some(_), Some(Kind::Branch)) => words.push(heads(&wish.rev)),
            (Some(_), Some(Kind::Tag)) => words.push(tags(&wish.rev)),
            (Some(_), Some(_)) => words.push("HEAD".into()),
            _ => words.extend(
                [heads(&wish.refspec_branch)].into_iter().chain(wish.fetch_tags.then(|| tags(&wish.refspec_tag))),
            ),
        }
        let hint = |why: &str| {
            if why.contains("non-fast-forward") { " Set 'force_fetch' to True to force the fetch." } else { "" }
        };
        self.git
            .run(words)
            .map(drop)
            .map_err(|why| Error::new(format!("Fetch failed.{} {why}", hint(&why.to_string()))))
    }

    /// It finds all that stands in the way before it touches the work tree.
    fn advance(&self, goal: &Goal, commit: &str, log: &mut Log) -> Result<()> {
        let (wish, git) = (&self.job.wish, &self.git);
        let existing = self.next_branch().map(|it| git.commit(&format!("refs/heads/{it}"))).transpose()?;
        let base = existing.clone().map_or(self.head.clone(), |tip| Some(tip.unwrap_or(commit.into())));
        let is_forward = base
            .as_ref()
            .map_or(Ok(true), |it| git.ask(["merge-base", "--is-ancestor", it, commit]).map(|it| it.is_some()))?;
        let (moves, is_dirty) = (base.as_deref() != Some(commit), self.is_dirty && existing.is_none());
        if moves && (!is_forward || is_dirty) && wish.force_reset == Reset::Never {
            let why = if is_forward { "there are uncommitted changes" } else { "this is not a fast-forward merge" };
            let to = short(commit);
            return Err(format!(
                "Repository would be updated to {to}, but {why}. Set 'force_reset' to True to force this update."
            )
            .into());
        }
        if let Some(branch) = self.next_branch() {
            self.switch(branch, existing.flatten().is_none().then_some(commit))?;
            log.said.push(format!("'{branch}' was checked out"));
            log.note("branch", self.branch.as_deref(), branch);
        }
        if !is_forward || (is_dirty && (moves || wish.force_reset == Reset::Always)) {
            git.run(["reset", "--hard", commit])?;
            log.said.extend(is_dirty.then(|| "Uncommitted changes were discarded".into()));
            log.said.push(format!("Repository was hard-reset to {}", goal.title()));
            log.changes.insert("forced update".into(), true.into());
        } else if moves {
            // Unlike a reset, this overwrites no untracked file.
            let unforced = ["merge", "--ff-only", "--no-overwrite-ignore", commit];
            git.run(if wish.force_reset == Reset::Never { unforced } else { ["reset", "--hard", "--quiet", commit] })?;
            log.said.push(format!("Repository was fast-forwarded to {}", goal.title()));
        }
        Ok(())
    }

    /// With a `start`, the branch is made.
    fn switch(&self, branch: &str, start: Option<&str>) -> Result<()> {
        let (git, is_forced) = (&self.git, self.job.wish.force_checkout);
        let is_adrift =
            self.branch.is_none() && git.run(["for-each-ref", "--count=1", "--contains", "HEAD"])?.is_empty();
        if (self.is_dirty || is_adrift) && !is_forced {
            let what = self
                .branch
                .as_ref()
                .map_or("The detached HEAD has local".into(), |it| format!("Local branch '{it}' has uncommitted"));
            return Err(format!("{what} changes. Set 'force_checkout' to True to discard them and proceed.").into());
        }
        let words = ["checkout", if is_forced { "--force" } else { "--no-overwrite-ignore" }].into_iter();
        git.run(words.chain(start.map(|_| "-b")).chain([branch]).chain(start).chain(["--"])).map(drop)
    }

    fn note_url(&self, log: &mut Log, verb: &str) {
        if self.has_other_url() {
            let (remote, old, new) = (&self.job.wish.remote, self.url.as_deref().map(named), named(&self.job.url));
            log.said.push(format!("Remote '{remote}' {verb} set to {new}"));
            log.note(&format!("remotes/{remote}"), old.as_deref(), &new);
        }
    }

    fn note_tags(&self, log: &mut Log, verb: &str) {
        let (new, stale) = (self.new_tags(), self.stale_tags());
        if !stale.is_empty() {
            log.said.push(format!("The following tags {verb} removed from the local checkout: {}", stale.join(", ")));
            log.changes.insert("deleted_tags".into(), stale.into());
        }
        log.changes.extend((!new.is_empty()).then(|| ("new_tags".into(), new.into())));
    }
}

impl Log {
    fn note(&mut self, key: &str, old: Option<&str>, new: &str) {
        self.changes.insert(key.into(), map! { "old" => old, "new" => new }.into());
    }
}
