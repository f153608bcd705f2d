//! Reading and changing the config of a device through its command line.

mod direct;
#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod limits;
mod lines;
mod rules;
mod staged;
#[cfg(test)]
mod tests;
mod tree;
mod trial;
mod typist;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use lines::Line;
pub use rules::Rules;
use staged::Staged;
use sylvite_common::lock;
use sylvite_device::{BoxFuture, Configure, Datastore, DeviceError, Result};
use tree::{Change, Tree};

use crate::shell::{Session, matches};
use crate::text::{brief, one_line};

const MAX_LINES: usize = 50_000;

pub struct Editor {
    pub session: Session,
    rules: Arc<Rules>,
    candidate: Candidate,
    history: History,
    timeout: Duration,
    /// For the next session on the device, if it is not to be a random one.
    next_name: Option<String>,
}

#[derive(Clone)]
enum Candidate {
    None,
    /// Not yet sent.
    Lines(Vec<Line>),
    /// Not yet sent, and to take the place of all that runs.
    Whole(Tree),
    Staged(Staged),
}

/// What outlives a connection.
#[derive(Clone, Default)]
pub struct History(Arc<Mutex<Past>>);

#[derive(Default)]
struct Past {
    undo: Option<Undo>,
    /// A session of ours that may still be on the device.
    pending: Option<Staged>,
}

/// How the last commit is undone.
#[derive(Clone)]
enum Undo {
    Changes(Vec<Change>),
    /// Nobody knows how far it got from this config.
    CutShort(Tree),
    Command(String),
}

impl History {
    fn lock(&self) -> MutexGuard<'_, Past> {
        lock(&self.0)
    }
}

impl Editor {
    pub fn new(session: Session, history: History, timeout: Duration) -> Self {
        let rules = Arc::new(session.dialect.config.clone().unwrap_or_default());
        Self { session, rules, candidate: Candidate::None, history, timeout, next_name: None }
    }

    pub fn holds_candidate(&self) -> bool {
        !matches!(self.candidate, Candidate::None)
    }

    /// Drops what a lost connection left on the device.
    pub async fn clear_up(&mut self) -> Result<()> {
        match self.abort_pending().await {
            Err(DeviceError::Refused { why, .. }) => tracing::warn!("{why}"),
            other => other?,
        }
        Ok(())
    }

    async fn run(&mut self, command: &str) -> Result<String> {
        self.session.get_ready().await?;
        self.session.run(command).await
    }

    async fn running(&mut self) -> Result<String> {
        self.show(&self.rules.running.clone()).await
    }

    async fn show(&mut self, command: &str) -> Result<String> {
        let shown = self.run(command).await?;
        let is_heading = |line: &&str| line.is_empty() || matches(&self.rules.ignore, line);
        Ok(shown.lines().skip_while(is_heading).flat_map(|line| [line, "\n"]).collect())
    }

    async fn leaving_config(&mut self, result: Result<()>) -> Result<()> {
        if !matches!(result, Err(DeviceError::Broken(_))) {
            self.session.leave_config().await?;
        }
        result
    }

    /// `timed` is the command that starts the device's timer.
    async fn commit_unsaved(&mut self, timed: Option<&str>) -> Result<()> {
        match (std::mem::replace(&mut self.candidate, Candidate::None), &self.rules.clone().session) {
            (Candidate::Lines(lines), _) => self.commit_lines(lines, timed).await,
            (Candidate::Whole(goal), _) => self.commit_whole(goal, timed).await,
            (Candidate::Staged(staged), Some(commands)) => {
                self.commit_staged(commands, &staged, timed.unwrap_or(&commands.commit)).await
            }
            _ => Ok(()),
        }
    }

    async fn load_lines(&mut self, text: &str, replace: bool, may_replace: bool) -> Result<()> {
        let (rules, mut lines) = (self.rules.clone(), self.checked(text)?);
        if lines.is_empty() && !replace {
            return Err(DeviceError::invalid("the config has nothing but comments"));
        }
        match (&rules.session, &mut self.candidate) {
            (Some(commands), _) => self.stage(commands, &lines, replace).await?,
            _ if rules.enter.is_none() => return Err(DeviceError::unsupported("change its config")),
            _ if replace && !may_replace => {
                return Err(DeviceError::unsupported("replace its config, since each line takes effect at once"));
            }
            (None, candidate) if replace => *candidate = Candidate::Whole(Tree::of(&lines)),
            (None, Candidate::Whole(goal)) => goal.merge(&mut lines, &rules),
            (None, Candidate::Lines(kept)) => kept.extend(lines),
            (None, candidate) => *candidate = Candidate::Lines(lines),
        }
        Ok(())
    }

    async fn save_commit(&mut self) -> Result<()> {
        let Some(command) = self.rules.save.clone() else { return Ok(()) };
        // As a refusal, it would be reported as a config that was discarded.
        let unsaved = |error| DeviceError::broken(format!("the change is in effect, but is not saved: {error}"));
        self.run(&command).await.map(drop).map_err(unsaved)
    }

    /// Every line is checked before any is sent.
    fn checked(&self, text: &str) -> Result<Vec<Line>> {
        let kept = if let Candidate::Lines(lines) = &self.candidate { lines.len() } else { 0 };
        check_length(kept, text)?;
        let mut lines = lines::parse(text, &self.rules)?;
        for line in &lines {
            let wrong = |why: &dyn std::fmt::Display| {
                DeviceError::invalid(format!("cannot load `{}`: {why}", brief(&line.text)))
            };
            line.text.split('\n').try_for_each(|it| one_line(it).map(drop)).map_err(|why| wrong(&why))?;
            if matches(&self.rules.forbidden, &line.text) {
                return Err(wrong(&"it is a command, not config"));
            }
        }
        lines.iter_mut().take(1).for_each(|first| first.leaves = true);
        Ok(lines)
    }
}

impl Configure for Editor {
    fn read(&mut self, store: Datastore) -> BoxFuture<'_, Result<String>> {
        Box::pin(async move {
            let rules = self.rules.clone();
            match (store, self.candidate.clone(), &rules.session, &rules.startup) {
                (Datastore::Running, ..) => self.running().await,
                (Datastore::Startup, _, _, Some(command)) => self.show(command).await,
                (Datastore::Candidate, Candidate::Lines(lines), ..) => {
                    self.with_merged(lines, |_, merged, _, _| merged.render(0)).await
                }
                (Datastore::Candidate, Candidate::Whole(goal), ..) => Ok(goal.render(0)),
                (Datastore::Candidate, Candidate::Staged(it), Some(commands), _) => {
                    self.show(&it.command(&commands.show)).await
                }
                _ => Ok(String::new()),
            }
        })
    }

    fn load<'a>(&'a mut self, text: &'a str, replace: bool) -> BoxFuture<'a, Result<()>> {
        Box::pin(self.load_lines(text, replace, self.rules.replace))
    }

    fn load_saved<'a>(&'a mut self, text: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(self.load_lines(text, true, true))
    }

    fn compare(&mut self) -> BoxFuture<'_, Result<String>> {
        Box::pin(async move {
            match (self.candidate.clone(), &self.rules.clone().session) {
                (Candidate::Lines(lines), _) => {
                    self.with_merged(lines, |old, new, _, rules| tree::describe(&old.changes_to(&new, rules))).await
                }
                (Candidate::Whole(goal), _) => {
                    self.with_running(move |now, rules| tree::describe(&now.changes_to(&goal, rules))).await
                }
                (Candidate::Staged(it), Some(commands)) => {
                    let diff = self.run(&it.command(&commands.diff)).await?;
                    let hunks = diff.lines().skip_while(|line| line.starts_with("--- ") || line.starts_with("+++ "));
                    Ok(hunks.collect::<Vec<_>>().join("\n"))
                }
                _ => Ok(String::new()),
            }
        })
    }

    fn commit(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            if !self.holds_candidate() {
                return Ok(());
            }
            self.commit_unsaved(None).await?;
            self.save_commit().await
        })
    }

    fn discard(&mut self) -> BoxFuture<'_, Result<()>> {
        (self.candidate, self.next_name) = (Candidate::None, None);
        Box::pin(self.abort_pending())
    }

    fn rollback(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let undo = self.history.lock().undo.clone();
            match undo.ok_or_else(|| DeviceError::invalid("this proxy knows of no commit that it could undo"))? {
                Undo::Changes(changes) => self.revert(changes).await?,
                Undo::CutShort(before) => {
                    let changes = self.changes_since(before).await?;
                    self.revert(changes).await?;
                }
                Undo::Command(command) => drop(self.run(&command).await?),
            }
            self.history.lock().undo = None;
            self.save_commit().await
        })
    }

    fn essence(&self) -> Box<dyn FnOnce(&str) -> Result<String> + Send> {
        let rules = self.rules.clone();
        Box::new(move |text| {
            let mut tree = Tree::of(&lines::parse(text, &rules)?);
            tree.sort("", &rules);
            Ok(tree.render(0))
        })
    }

    fn prepare_trial<'a>(&'a mut self, change: &'a str) -> BoxFuture<'a, Result<bool>> {
        self.next_name = Some(trial::session_name(change));
        Box::pin(self.has_timer())
    }

    fn check_none_waits(&mut self) -> BoxFuture<'_, Result<()>> {
        let refusal =
            |line: String| DeviceError::refused(format!("a commit awaits its confirmation: {}", brief(&line)));
        Box::pin(async move { self.waiting().await?.map(refusal).map_or(Ok(()), Err) })
    }

    fn commit_on_trial<'a>(&'a mut self, _: &'a str, time: Option<Duration>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let timed = self.rules.timer.as_ref().zip(time).map(|(timer, time)| timer.start_for(time)).transpose()?;
            self.commit_unsaved(timed.as_deref()).await
        })
    }

    fn end_trial<'a>(&'a mut self, change: &'a str, keep: bool, has_started: bool) -> BoxFuture<'a, Result<bool>> {
        Box::pin(self.finish_trial(change, keep, has_started))
    }

    fn restore<'a>(&'a mut self, before: &'a str, after: Option<&'a str>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            if self.rules.session.is_none() {
                return self.restore_lines(before, after).await;
            }
            self.load_saved(before).await?;
            self.commit_unsaved(None).await
        })
    }

    fn save(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let Some(command) = self.rules.save_confirmed.clone().or(self.rules.save.clone()) else { return Ok(()) };
            self.run(&command).await.map(drop)
        })
    }
}

fn check_length(kept: usize, text: &str) -> Result<()> {
    if kept + text.lines().count() > MAX_LINES {
        return Err(DeviceError::invalid(format!("a candidate has at most {MAX_LINES} lines")));
    }
    Ok(())
}
