//! How a trial ends: it is confirmed, it is cancelled, or its time runs out.

use std::sync::Arc;
use std::time::Duration;

use sylvite_common::capability::Capabilities;

use super::Snapshot;
use super::desk::{Outcome, Trial, Turn};
use super::terms::now;
use crate::net::config::{configurable, configure, discard_after_failure};
use crate::{Configure, Device, DeviceError, Result, history};

/// A device's own timer gets this long to act before the proxy looks whether it has.
const GRACE: Duration = Duration::from_secs(5);

/// Past this, a config that has changed since the commit is more likely someone's repair than something to undo.
const STALE: Duration = Duration::from_secs(3600);

/// The waits between tries to undo double from the first to the second, which is also how often the clock is read.
const RETRY: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(10));

impl Turn<'_> {
    /// Fails while another change is staged or on trial.
    pub async fn check_free(&mut self) -> Result<()> {
        self.undo_if_overdue().await?;
        self.device.check_unclaimed()
    }

    async fn undo_if_overdue(&mut self) -> Result<()> {
        let Some(trial) = self.book.trial.clone().filter(|it| it.is_overdue_by(Duration::ZERO)) else { return Ok(()) };
        let late = format!("the commit {} was not confirmed in time", trial.change);
        let undone = self.undo(trial).await;
        let id = &self.device.context().id;
        match undone.map_err(|error| error.map_text(&|why| format!("{late}, and cannot be undone yet: {why}")))? {
            Outcome::Cancelled => tracing::warn!("{id}: {late}, and is undone"),
            Outcome::Overtaken => {
                tracing::error!("{id}: {late}, but the config has changed since and is left as it is")
            }
            Outcome::Confirmed | Outcome::Unsaved => {}
        }
        Ok(())
    }

    pub(super) async fn undo(&mut self, trial: Trial) -> Result<Outcome> {
        let change = trial.change.clone();
        let undone = configure(self.device, move |config| {
            Box::pin(async move {
                let outcome = undo(config, &trial).await;
                discard_after_failure(config, outcome).await
            })
        });
        let outcome = undone.await?;
        self.end(&change, outcome).await
    }

    /// `None` if neither the proxy nor the device knows the change. It can then no longer be staged.
    pub(super) async fn cancel(&mut self, change: &str) -> Result<Option<Outcome>> {
        if let Some(trial) = self.book.trial_of(change) {
            return self.undo(trial).await.map(Some);
        }
        if let Some(outcome) = self.book.outcome(change) {
            return Ok(Some(outcome));
        }
        let is_staged = self.device.desk.staged().is_some_and(|it| it.change == change);
        if is_staged {
            // If it cannot be discarded, closing the connection lets go of it.
            _ = configure(self.device, |it| Box::pin(async { it.discard().await.map_err(DeviceError::broken) })).await;
        }
        if is_staged || self.book.postponed.contains_key(change) || self.end_unknown(change, false).await? {
            return self.end(change, Outcome::Cancelled).await.map(Some);
        }
        Ok(None)
    }

    /// Another proxy of the pool may have made the commit.
    async fn end_unknown(&mut self, change: &str, keep: bool) -> Result<bool> {
        if self.device.check_unclaimed().is_err() {
            return Ok(false);
        }
        let change = change.to_owned();
        let ended = self.device.call(move |connection| {
            Box::pin(async move {
                // The device would not have given its lock while a commit waited.
                if connection.holds_candidate() {
                    return Ok(false);
                }
                let config = configurable(connection)?;
                let ended = config.end_trial(&change, keep, false).await;
                discard_after_failure(config, ended).await
            })
        });
        ended.await
    }

    /// `None` if the change is not known. With `Unsaved` comes the reason.
    pub(super) async fn confirm(
        &mut self,
        place: &dyn Capabilities,
        change: &str,
    ) -> Result<Option<(Outcome, String)>> {
        let outcome = match (self.book.trial_of(change), self.book.outcome(change)) {
            (Some(trial), _) => self.confirm_known(trial).await?,
            (_, Some(outcome)) => outcome,
            _ if self.end_unknown(change, true).await? || self.runs_result_of(place, change).await? => Outcome::Unsaved,
            _ => return Ok(None),
        };
        if outcome != Outcome::Unsaved {
            return Ok(Some((outcome, String::new())));
        }
        // What runs now may be a later change, which is still on trial.
        let saved = match self.book.trial.as_ref().filter(|it| it.change != change) {
            Some(_) => self.device.check_unclaimed(),
            None => configure(self.device, |config| config.save()).await,
        };
        let outcome = self.end(change, if saved.is_ok() { Outcome::Confirmed } else { Outcome::Unsaved }).await?;
        Ok(Some((outcome, saved.err().map(|why| why.to_string()).unwrap_or_default())))
    }

    async fn confirm_known(&mut self, trial: Trial) -> Result<Outcome> {
        let (change, has_timer) = (trial.change.clone(), trial.has_timer);
        if !has_timer && trial.is_overdue_by(Duration::ZERO) {
            return self.undo(trial).await;
        }
        let confirmed = configure(self.device, move |config| {
            Box::pin(async move {
                let outcome = confirm(config, &trial).await;
                discard_after_failure(config, outcome).await
            })
        });
        match confirmed.await? {
            // The device itself now knows, so one write, after the saving, is enough.
            Outcome::Unsaved if has_timer => Ok(Outcome::Unsaved),
            outcome => {
                self.device.fence().check()?;
                self.end(&change, outcome).await
            }
        }
    }

    /// Whether a commit that waits on no timer is in effect, and so was confirmed through another proxy.
    async fn runs_result_of(&mut self, place: &dyn Capabilities, change: &str) -> Result<bool> {
        let kept = history::labelled(place, &format!("after {change}")).await;
        let (Ok(Some(after)), Ok(())) = (kept, self.device.check_unclaimed()) else { return Ok(false) };
        let change = change.to_owned();
        let compared = self.device.call(move |connection| {
            Box::pin(async move {
                let is_busy = connection.holds_candidate();
                let config = configurable(connection)?;
                // Without a timer on the device, the other proxy may still be about to undo it.
                if is_busy || !config.prepare_trial(&change).await? {
                    return Ok(false);
                }
                config.discard().await?;
                config.check_none_waits().await?;
                Ok(Snapshot::of(config, after).await?.digest == Snapshot::take(config).await?.digest)
            })
        });
        compared.await
    }
}

async fn confirm(config: &mut dyn Configure, trial: &Trial) -> Result<Outcome> {
    if trial.has_timer && config.end_trial(&trial.change, true, true).await? {
        return Ok(Outcome::Unsaved);
    }
    Ok(match judge(trial, &Snapshot::take(config).await?) {
        Outcome::Overtaken if !trial.has_timer => Outcome::Unsaved,
        outcome => outcome,
    })
}

async fn undo(config: &mut dyn Configure, trial: &Trial) -> Result<Outcome> {
    // A step that was cut short may have left the candidate loaded.
    config.discard().await.map_err(DeviceError::broken)?;
    if trial.has_timer && config.end_trial(&trial.change, false, true).await? {
        return Ok(Outcome::Cancelled);
    }
    match judge(trial, &Snapshot::take(config).await?) {
        outcome if trial.has_timer || outcome == Outcome::Cancelled => Ok(outcome),
        Outcome::Overtaken if trial.is_overdue_by(STALE) => Ok(Outcome::Overtaken),
        _ => {
            config.restore(&trial.before.text, trial.after.as_ref().map(|it| &*it.text)).await?;
            Ok(Outcome::Cancelled)
        }
    }
}

/// What has become of a commit, if no timer is running for it.
fn judge(trial: &Trial, running: &Snapshot) -> Outcome {
    match &trial.after {
        _ if running.digest == trial.before.digest => Outcome::Cancelled,
        Some(after) if running.digest == after.digest => Outcome::Unsaved,
        _ => Outcome::Overtaken,
    }
}

/// Undoes each commit whose time has run out, and tries until it can.
pub(crate) fn keep_time(device: &Arc<Device>) -> impl Future<Output = ()> + use<> {
    let (device, written) = (Arc::downgrade(device), device.desk.written.clone());
    async move {
        let (mut pause, mut told) = (RETRY.0, None);
        loop {
            let Some(device) = device.upgrade() else { return };
            let due = device.desk.revert_at().await.map(|(at, has_timer)| if has_timer { at + GRACE } else { at });
            let mut wait = due.map(|at| at.saturating_sub(now()).min(RETRY.1));
            if wait == Some(Duration::ZERO) {
                let failure = async { Turn::take(&device).await?.undo_if_overdue().await }.await.err();
                if let Some(error) = failure.as_ref().filter(|_| failure != told) {
                    tracing::error!("{}: {error}", device.context().id);
                }
                (wait, pause, told) = (Some(pause), (pause * 2).min(RETRY.1), failure);
            } else {
                pause = RETRY.0;
            }
            drop(device);
            match wait {
                Some(wait) => _ = tokio::time::timeout(wait, written.notified()).await,
                None => written.notified().await,
            }
        }
    }
}
