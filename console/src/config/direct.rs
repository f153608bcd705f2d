//! A device on which each line takes effect at once. The candidate is ours, and so is undoing it.

use sylvite_device::{DeviceError, Result};
use tokio::time::Instant;

use super::lines::{self, Line};
use super::tree::{self, Change, Tree};
use super::typist::type_lines;
use super::{Editor, Rules, Undo};
use crate::text::brief;

/// Removing one line can take others with it, which the next pass puts back.
const UNDO_PASSES: usize = 3;

impl Editor {
    /// Work on a whole config stays off the runtime's threads.
    pub(super) async fn with_running<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(Tree, &Rules) -> T + Send + 'static,
    ) -> Result<T> {
        let (text, rules) = (self.running().await?, self.rules.clone());
        let done = tokio::task::spawn_blocking(move || Ok(work(Tree::of(&lines::parse(&text, &rules)?), &rules)));
        done.await.map_err(DeviceError::invalid)?
    }

    /// Calls `work` with the running config, what the lines would make of it, and the lines as they are to be typed.
    pub(super) async fn with_merged<T: Send + 'static>(
        &mut self,
        mut lines: Vec<Line>,
        work: impl FnOnce(Tree, Tree, Vec<Line>, &Rules) -> T + Send + 'static,
    ) -> Result<T> {
        self.with_running(move |running, rules| {
            let mut merged = running.clone();
            merged.merge(&mut lines, rules);
            work(running, merged, lines, rules)
        })
        .await
    }

    /// `enter` takes the place of the profile's.
    pub(super) async fn commit_lines(&mut self, lines: Vec<Line>, enter: Option<&str>) -> Result<()> {
        // The other half is for undoing.
        let deadline = Instant::now() + self.timeout / 2;
        let (before, lines) = self.with_merged(lines, |running, _, lines, _| (running, lines)).await?;
        let earlier = self.history.lock().undo.replace(Undo::CutShort(before.clone()));
        let typed = self.type_in_config_mode(&lines, Some(deadline), enter).await;
        self.conclude(before, earlier, typed).await
    }

    pub(super) async fn commit_whole(&mut self, goal: Tree, enter: Option<&str>) -> Result<()> {
        let before = self.with_running(|running, _| running).await?;
        let earlier = self.history.lock().undo.replace(Undo::CutShort(before.clone()));
        let typed = self.converge(goal, enter, "replacing the config").await;
        self.conclude(before, earlier, typed).await
    }

    /// What was typed is undone if the device refuses a part.
    async fn conclude(&mut self, before: Tree, earlier: Option<Undo>, typed: Result<()>) -> Result<()> {
        let unfinished =
            |error| DeviceError::broken(format!("{error}; some lines may be in effect, and net.rollback undoes them"));
        let typed = match typed {
            Err(error @ DeviceError::Broken(_)) => return Err(unfinished(error)),
            typed => typed,
        };
        let changes = self.changes_since(before).await.map_err(unfinished)?;
        self.history.lock().undo = Some(Undo::Changes(changes.clone()));
        let Err(refusal) = typed else { return Ok(()) };
        match self.revert(changes).await {
            Ok(()) => self.history.lock().undo = earlier,
            Err(error) => return Err(DeviceError::broken(format!("{refusal}; and then {error}"))),
        }
        Err(refusal)
    }

    pub(super) async fn changes_since(&mut self, before: Tree) -> Result<Vec<Change>> {
        self.with_running(move |now, rules| before.changes_to(&now, rules)).await
    }

    /// It is done only when the running config shows that it is.
    pub(super) async fn revert(&mut self, changes: Vec<Change>) -> Result<()> {
        let goal = self.with_running(move |mut now, rules| {
            now.revert(&changes, rules);
            now
        });
        let goal = goal.await?;
        self.converge(goal, None, "undoing").await
    }

    async fn converge(&mut self, goal: Tree, mut enter: Option<&str>, what: &str) -> Result<()> {
        let first = goal.clone();
        let mut left = self.with_running(move |now, rules| now.changes_to(&first, rules)).await?;
        for _ in 0..UNDO_PASSES {
            if left.is_empty() {
                break;
            }
            self.type_in_config_mode(&tree::commands(&left, &self.rules), None, enter.take()).await?;
            let goal = goal.clone();
            left = self.with_running(move |now, rules| now.changes_to(&goal, rules)).await?;
        }
        if left.is_empty() {
            return Ok(());
        }
        Err(DeviceError::refused(format!("{what} failed, with this left to do: {}", brief(&tree::describe(&left)))))
    }

    async fn type_in_config_mode(
        &mut self,
        lines: &[Line],
        deadline: Option<Instant>,
        enter: Option<&str>,
    ) -> Result<()> {
        let typed = async {
            self.session.run(enter.or(self.rules.enter.as_deref()).unwrap_or_default()).await?;
            type_lines(&mut self.session, lines, &self.rules, deadline).await
        };
        let typed = typed.await;
        self.leaving_config(typed).await
    }
}
