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
    async fn with_running<T: Send + 'static>(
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

    pub(super) async fn commit_lines(&mut self, lines: Vec<Line>) -> Result<()> {
        // The other half is for undoing.
        let deadline = Instant::now() + self.timeout / 2;
        let (before, lines) = self.with_merged(lines, |running, _, lines, _| (running, lines)).await?;
        let earlier = self.history.lock().undo.replace(Undo::CutShort(before.clone()));
        let unfinished =
            |error| DeviceError::broken(format!("{error}; some lines may be in effect, and net.rollback undoes them"));
        let typed = match self.type_in_config_mode(&lines, Some(deadline)).await {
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
        let planned = self.with_running(move |now, rules| {
            let mut goal = now.clone();
            goal.revert(&changes, rules);
            (now.changes_to(&goal, rules), goal)
        });
        let (mut left, goal) = planned.await?;
        for _ in 0..UNDO_PASSES {
            if left.is_empty() {
                break;
            }
            self.type_in_config_mode(&tree::commands(&left, &self.rules), None).await?;
            let goal = goal.clone();
            left = self.with_running(move |now, rules| now.changes_to(&goal, rules)).await?;
        }
        if left.is_empty() {
            return Ok(());
        }
        Err(DeviceError::refused(format!("undoing failed, with this left to do: {}", brief(&tree::describe(&left)))))
    }

    async fn type_in_config_mode(&mut self, lines: &[Line], deadline: Option<Instant>) -> Result<()> {
        let typed = async {
            self.session.run(self.rules.enter.as_deref().unwrap_or_default()).await?;
            type_lines(&mut self.session, lines, &self.rules, deadline).await
        };
        let typed = typed.await;
        self.leaving_config(typed).await
    }
}
