//! Staging a change, and committing it on trial.

use std::sync::Arc;
use std::time::Duration;

use sylvite_common::capability::Capabilities;
use tokio::time::Instant;

use super::desk::{Staged, Trial, Turn};
use super::terms::now;
use super::{Snapshot, record};
use crate::net::config::{configurable, configure, discard_after_failure};
use crate::{Configure, DeviceError, Result};

pub(super) enum Candidate {
    Merge(String),
    Replace(String),
    /// The device's own config from an earlier time.
    Saved(String),
}

impl Candidate {
    pub fn new(text: String, replace: bool) -> Self {
        if replace { Self::Replace(text) } else { Self::Merge(text) }
    }

    /// Returns the diff.
    pub async fn load(&self, config: &mut dyn Configure) -> Result<String> {
        match self {
            Self::Merge(text) if text.trim().is_empty() => {}
            Self::Merge(text) => config.load(text, false).await?,
            Self::Replace(text) => config.load(text, true).await?,
            Self::Saved(text) => config.load_saved(text).await?,
        }
        config.compare().await
    }
}

impl Turn<'_> {
    /// The candidate is kept only if it differs.
    pub(super) async fn stage(&mut self, change: &str, candidate: Candidate, hold: Duration) -> Result<Arc<Staged>> {
        self.device.desk.check_can_remember()?;
        self.check_free().await?;
        if self.book.knows(change) {
            return Err(DeviceError::invalid(format!("the change {change} has been made or cancelled already")));
        }
        let (change, desk) = (change.to_owned(), self.device.desk.clone());
        let staged = self.device.call(move |connection| {
            Box::pin(async move {
                if connection.holds_candidate() {
                    return Err(DeviceError::invalid("a candidate is kept: commit or discard it first"));
                }
                let config = configurable(connection)?;
                let staged = load(config, change, candidate, hold).await;
                let staged = Arc::new(discard_after_failure(config, staged).await?);
                desk.stage(staged.clone());
                Ok(staged)
            })
        });
        staged.await
    }

    /// If it fails and the trial is still in the book, the commit may be in effect.
    pub(super) async fn commit(
        &mut self,
        place: &dyn Capabilities,
        change: &str,
        revert_in: Duration,
    ) -> Result<Trial> {
        let gone = || {
            DeviceError::invalid(format!(
                "the change {change} is not staged: it was cancelled, was held for too long, or lost its connection"
            ))
        };
        let (device, desk) = (self.device, self.device.desk.clone());
        let staged = desk.staged().filter(|it| it.change == change).ok_or_else(gone)?;
        record(place, device, &staged.before.text, "before", change).await;
        let (has_timer, before) = (staged.has_timer, staged.before.to_keep(staged.has_timer));
        let mut trial = Trial { change: change.into(), has_timer, revert_at: now() + revert_in, before, after: None };
        if let Err(unwritten) = self.write(|book| book.trial = Some(trial.clone())).await {
            return configure(device, |config| config.discard()).await.and(Err(unwritten));
        }
        let (id, gone) = (change.to_owned(), gone());
        // The inner error is one from before anything was committed.
        let committed = configure(device, move |config| {
            Box::pin(async move {
                let ready = if desk.staged().is_some() { check_unchanged(config, &staged).await } else { Err(gone) };
                if let Err(refusal) = ready {
                    return config.discard().await.map(|()| Err(refusal)).map_err(DeviceError::broken);
                }
                let committed = config.commit_on_trial(&id, has_timer.then_some(revert_in)).await;
                discard_after_failure(config, committed).await?;
                Ok(Ok((now(), Snapshot::take(config).await?)))
            })
        });
        let (at, after) = match committed.await {
            Ok(Ok((at, after))) if after.digest != trial.before.digest => (at, after),
            Ok(Ok(_)) => return self.give_up(trial, DeviceError::refused(UNCHANGED)).await,
            Ok(Err(refusal)) => return self.end(change, super::desk::Outcome::Cancelled).await.and(Err(refusal)),
            Err(error @ DeviceError::Broken(_)) => return Err(error),
            Err(refusal) => return self.give_up(trial, refusal).await,
        };
        (trial.revert_at, trial.after) = (at + revert_in, Some(after.to_keep(has_timer)));
        self.write(|book| book.trial = Some(trial.clone())).await?;
        record(place, device, &after.text, "after", change).await;
        Ok(trial)
    }

    async fn give_up(&mut self, trial: Trial, why: DeviceError) -> Result<Trial> {
        match self.undo(trial).await {
            Ok(_) => Err(why),
            Err(second) => Err(DeviceError::broken(format!("{why}; and then undoing failed: {second}"))),
        }
    }

    /// Logs in anew, and returns the digest of the config if that is still what the commit left.
    pub(super) async fn read_back(&mut self, trial: &Trial) -> Result<String> {
        let read = self.device.call_afresh(|it| Box::pin(async { Snapshot::take(configurable(it)?).await })).await;
        let now =
            read.map_err(|error| error.map_text(&|why| format!("after the commit, a new login failed: {why}")))?;
        match &trial.after {
            Some(after) if after.digest == now.digest => Ok(now.digest),
            _ => Err(DeviceError::refused("a new session does not see the config that was committed")),
        }
    }
}

const UNCHANGED: &str = "the device accepted the change, but its running config does not show it";

async fn load(config: &mut dyn Configure, change: String, candidate: Candidate, hold: Duration) -> Result<Staged> {
    let has_timer = config.prepare_trial(&change).await?;
    let diff = candidate.load(config).await?;
    config.check_none_waits().await?;
    let before = Snapshot::take(config).await?;
    if diff.is_empty() {
        config.discard().await.map_err(DeviceError::broken)?;
    } else {
        config.validate().await?;
    }
    Ok(Staged { change, until: Instant::now() + hold, diff, before, has_timer })
}

/// Not every device has a lock, and one on the candidate does not cover the running config.
async fn check_unchanged(config: &mut dyn Configure, staged: &Staged) -> Result<()> {
    if Snapshot::take(config).await?.digest == staged.before.digest {
        return Ok(());
    }
    Err(DeviceError::refused("the running config has changed since the change was staged"))
}
