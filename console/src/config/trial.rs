//! Commits that are undone unless they are confirmed, by the device's timer or by the proxy.

use std::time::Duration;

use sylvite_device::{DeviceError, Result};

use super::rules::Timer;
use super::tree::Tree;
use super::{Editor, lines};

/// Of the session for a change. It is short and has no punctuation, and every proxy arrives at the same.
pub(super) fn session_name(change: &str) -> String {
    let hash =
        change.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, it| (hash ^ u64::from(it)).wrapping_mul(0x100_0000_01b3));
    format!("sylvite-{hash:016x}")
}

impl Timer {
    /// The command that takes the place of `enter`, or of a session's `commit`.
    pub(super) fn start_for(&self, time: Duration) -> Result<String> {
        let seconds = time.as_millis().div_ceil(1000).max(1);
        if let Some(most) = self.max_minutes.filter(|most| seconds > u128::from(*most) * 60) {
            return Err(DeviceError::invalid(format!("the device's timer runs for at most {most} minutes")));
        }
        let clock = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
        Ok(self.start.replace("{minutes}", &seconds.div_ceil(60).to_string()).replace("{time}", &clock))
    }
}

impl Editor {
    pub(super) async fn has_timer(&mut self) -> Result<bool> {
        match self.rules.clone().timer.as_ref().map(|it| &it.needs) {
            Some(Some(needs)) => self.output(&needs.show).await.map(|shown| needs.pattern.is_in(&shown)),
            timer => Ok(timer.is_some()),
        }
    }

    /// A device may put "there is none" as an error.
    async fn output(&mut self, command: &str) -> Result<String> {
        match self.run(command).await {
            Err(DeviceError::Refused { .. }) => Ok(String::new()),
            other => other,
        }
    }

    /// The line in which the device shows a commit that waits.
    pub(super) async fn waiting(&mut self) -> Result<Option<String>> {
        let Some(timer) = self.rules.timer.clone() else { return Ok(None) };
        let shown = self.output(&timer.pending.show).await?;
        Ok(shown.lines().find(|line| timer.pending.pattern.is_in(line)).map(|line| line.trim().to_owned()))
    }

    pub(super) async fn finish_trial(&mut self, change: &str, keep: bool, has_started: bool) -> Result<bool> {
        let (Some(timer), Some(line)) = (self.rules.timer.clone(), self.waiting().await?) else { return Ok(false) };
        let (name, is_named) = (session_name(change), self.rules.session.is_some());
        if is_named && !line.contains(&name) {
            return Ok(false);
        }
        if !is_named && !has_started {
            return Err(DeviceError::refused("a commit waits, but only the proxy that made it can tell which it is"));
        }
        let ended = self.run(&if keep { timer.confirm } else { timer.cancel }.replace("{name}", &name)).await;
        // A device's remarks on what it rolls back look like errors, so it is asked again.
        if matches!(ended, Err(DeviceError::Broken(_))) || (keep && ended.is_err()) || self.waiting().await?.is_some() {
            return ended.and(Err(DeviceError::refused("the device's timer is still running")));
        }
        if !keep {
            self.history.lock().undo = None;
        }
        Ok(true)
    }

    /// Whatever someone else has changed since `after` stays.
    pub(super) async fn restore_lines(&mut self, before: &str, after: Option<&str>) -> Result<()> {
        let (before, after, rules) = (before.to_owned(), after.map(String::from), self.rules.clone());
        let after = match after {
            Some(after) => after,
            None => self.running().await?,
        };
        let changes = tokio::task::spawn_blocking(move || {
            let tree = |text: &str| lines::parse(text, &rules).map(|it| Tree::of(&it));
            Ok(tree(&before)?.changes_to(&tree(&after)?, &rules))
        });
        self.revert(changes.await.map_err(DeviceError::invalid)??).await?;
        self.history.lock().undo = None;
        Ok(())
    }
}
