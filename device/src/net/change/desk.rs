//! What a proxy remembers of the changes to one device.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sylvite_common::{files, lock};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Snapshot;
use super::terms::{Terms, now};
use crate::{Device, DeviceError, Result};

const FILE: &str = "changes";
const FORMAT: &str = "sylvite-changes 1";

/// How many changes have their outcome remembered.
const MAX_ENDED: usize = 64;

/// A step makes at most this many calls to the device.
const CALLS_IN_A_STEP: u32 = 4;

pub(crate) struct Desk {
    folder: Option<PathBuf>,
    /// Held through each step of a change, so that steps take turns.
    book: tokio::sync::Mutex<Book>,
    claims: Mutex<Claims>,
    /// Rings when the book has changed.
    pub(super) written: Arc<Notify>,
}

/// What can be asked without waiting for a step to end.
#[derive(Default)]
struct Claims {
    /// It lasts as long as the connection holds its candidate.
    staged: Option<Arc<Staged>>,
    on_trial: Option<String>,
    /// The job that last left a candidate.
    keeper: Option<String>,
    /// The job that last changed the device, and how often.
    last: (String, u32),
}

pub(crate) struct Staged {
    pub change: String,
    pub until: Instant,
    pub(super) diff: String,
    pub(super) before: Snapshot,
    pub(super) has_timer: bool,
}

/// The part that is on disk.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Book {
    pub trial: Option<Trial>,
    pub postponed: BTreeMap<String, Postponed>,
    ended: VecDeque<(String, Outcome)>,
}

/// A commit that may have been made, and is undone unless it is confirmed.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Trial {
    pub change: String,
    /// The device's own.
    pub has_timer: bool,
    /// Since the Unix epoch.
    pub revert_at: Duration,
    pub before: Snapshot,
    pub after: Option<Snapshot>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Postponed {
    /// Since the Unix epoch.
    pub commit_at: Duration,
    pub text: String,
    pub replace: bool,
    pub terms: Option<Terms>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Outcome {
    Confirmed,
    /// Confirmed, but not yet in the startup config.
    Unsaved,
    /// It was never made, or is undone.
    Cancelled,
    /// Its timer is gone, and the config is neither the one from before nor the one from after.
    Overtaken,
}

impl Desk {
    /// It blocks.
    pub fn load(folder: Option<PathBuf>) -> Result<Self> {
        let book = folder.as_ref().map(|it| Book::read(&it.join(FILE))).transpose()?.unwrap_or_default();
        let claims = Claims { on_trial: book.trial.as_ref().map(|it| it.change.clone()), ..Claims::default() };
        Ok(Self { folder, book: book.into(), claims: claims.into(), written: Arc::default() })
    }

    fn claims(&self) -> MutexGuard<'_, Claims> {
        lock(&self.claims)
    }

    /// A state run is one job, and may make many changes.
    pub fn next_id(&self, jid: &str) -> String {
        let last = &mut self.claims().last;
        *last = (jid.into(), if last.0 == jid { last.1 + 1 } else { 1 });
        if last.1 == 1 { jid.into() } else { format!("{jid}-{}", last.1) }
    }

    pub fn keeper(&self) -> Option<String> {
        self.claims().keeper.clone()
    }

    pub fn set_keeper(&self, jid: Option<String>) {
        self.claims().keeper = jid;
    }

    pub fn staged(&self) -> Option<Arc<Staged>> {
        self.claims().staged.clone()
    }

    pub(super) fn stage(&self, staged: Arc<Staged>) {
        self.claims().staged = Some(staged);
    }

    pub fn unstage(&self) -> Option<Arc<Staged>> {
        self.claims().staged.take()
    }

    pub fn check_unstaged(&self) -> Result<()> {
        let busy = |it: Arc<Staged>| {
            Err(DeviceError::invalid(format!(
                "the change {} is staged: wait for it, or use net.cancel_commit",
                it.change
            )))
        };
        self.staged().map_or(Ok(()), busy)
    }

    pub fn check_unclaimed(&self) -> Result<()> {
        self.check_unstaged()?;
        let waits = |change| {
            Err(DeviceError::invalid(format!("the commit {change} awaits net.confirm_commit or net.cancel_commit")))
        };
        self.claims().on_trial.as_ref().map_or(Ok(()), waits)
    }

    pub(super) fn check_can_remember(&self) -> Result<&Path> {
        let why = "only a running salt-proxy can keep the time for a change";
        self.folder.as_deref().ok_or_else(|| DeviceError::invalid(why))
    }

    pub async fn until_idle(&self) {
        drop(self.book.lock().await);
    }

    pub(super) async fn revert_at(&self) -> Option<(Duration, bool)> {
        self.book.lock().await.trial.as_ref().map(|it| (it.revert_at, it.has_timer))
    }
}

impl Book {
    fn read(path: &Path) -> Result<Self> {
        let wrong =
            |why: &dyn std::fmt::Display| DeviceError::invalid(format!("cannot read {}: {why}", path.display()));
        let Some(text) = files::if_found(std::fs::read_to_string(path)).map_err(|why| wrong(&why))? else {
            return Ok(Self::default());
        };
        match text.split_once('\n') {
            Some((FORMAT, rest)) => serde_json::from_str(rest).map_err(|_| wrong(&"it is damaged")),
            _ => Err(wrong(&format_args!("it is not in the format {FORMAT}, and may be a newer release's"))),
        }
    }

    pub fn trial_of(&self, change: &str) -> Option<Trial> {
        self.trial.clone().filter(|it| it.change == change)
    }

    pub fn outcome(&self, change: &str) -> Option<Outcome> {
        self.ended.iter().find(|(it, _)| it == change).map(|(_, outcome)| *outcome)
    }

    pub fn knows(&self, change: &str) -> bool {
        self.outcome(change).is_some() || self.postponed.contains_key(change) || self.trial_of(change).is_some()
    }

    pub fn end(&mut self, change: &str, outcome: Outcome) {
        self.trial.take_if(|it| it.change == change);
        self.postponed.remove(change);
        self.ended.retain(|(it, _)| it != change);
        self.ended.push_front((change.into(), outcome));
        self.ended.truncate(MAX_ENDED);
    }
}

impl Trial {
    pub fn is_overdue_by(&self, time: Duration) -> bool {
        now() >= self.revert_at.saturating_add(time)
    }
}

/// The turn to take a step.
pub(in crate::net) struct Turn<'d> {
    pub(super) device: &'d Device,
    pub(super) book: tokio::sync::MutexGuard<'d, Book>,
}

impl<'d> Turn<'d> {
    pub async fn take(device: &'d Device) -> Result<Self> {
        let patience = device.context().timeout * CALLS_IN_A_STEP;
        let busy = |_| DeviceError::broken(format!("the device was busy with another change for {patience:?}"));
        let book = tokio::time::timeout(patience, device.desk.book.lock()).await.map_err(busy)?;
        device.check_not_retired()?;
        Ok(Self { device, book })
    }

    /// The edit holds only once the disk has it.
    pub(super) async fn write(&mut self, edit: impl FnOnce(&mut Book)) -> Result<()> {
        let (desk, mut book) = (&self.device.desk, self.book.clone());
        let folder = desk.check_can_remember()?.to_owned();
        edit(&mut book);
        let written = tokio::task::spawn_blocking(move || {
            let text = format!("{FORMAT}\n{}\n", serde_json::to_string(&book).map_err(DeviceError::invalid)?);
            let written = files::make_private_dir(&folder);
            written
                .and_then(|()| files::replace(&folder.join(FILE), text.as_bytes(), 0o600))
                .map_err(DeviceError::invalid)?;
            Ok(book)
        });
        *self.book = written.await.map_err(DeviceError::invalid)??;
        desk.claims().on_trial = self.book.trial.as_ref().map(|it| it.change.clone());
        desk.written.notify_one();
        Ok(())
    }

    pub(super) async fn end(&mut self, change: &str, outcome: Outcome) -> Result<Outcome> {
        self.write(|book| book.end(change, outcome)).await.map(|()| outcome)
    }
}
