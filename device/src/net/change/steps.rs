//! The steps of a transaction, as functions.

use sylvite_common::capability::Capabilities;
use sylvite_common::function::Kwargs;
use sylvite_common::{Map, map};
use sylvite_macros::function;
use sylvite_render::Overlay;

use super::begin::Candidate;
use super::desk::{Outcome, Turn};
use super::source::{Hider, Reader, Templates};
use super::terms::seconds;
use super::{ChangeId, Snapshot, WEAKER, postponed, record_undone};
use crate::net::config::configure;
use crate::net::details;
use crate::{Device, DeviceError, Result, history};

/// Locks, loads and validates a change, and keeps it for `net.commit_staged`. It is the first step of a transaction.
#[function("net.stage", example = "salt sw1 net.stage change=c42 hold=60 filename=salt://ntp.xml")]
pub async fn stage(
    place: &dyn Capabilities,
    device: &Device,
    change: ChangeId,
    /// Seconds after which it is discarded.
    #[default(600)]
    hold: f64,
    #[named] filename: Option<String>,
    #[named] text: Option<String>,
    /// Another change. The config from before it takes the place of the running one.
    #[named]
    undo: Option<ChangeId>,
    #[named]
    #[default(false)]
    replace: bool,
    /// Lets a config with nothing in it be loaded.
    #[named]
    #[default(false)]
    allow_empty: bool,
    #[named]
    #[default("base")]
    saltenv: String,
    #[flatten] templates: Templates,
    variables: Kwargs,
) -> Map {
    let fresh = if templates.is_given() { with_fresh_pillar(place).await } else { Ok(None) };
    let place = fresh.as_ref().ok().and_then(Option::as_ref).map_or(place, |it| it);
    let mut reader = Reader::new(place, device, &saltenv);
    let staged = async {
        fresh.as_ref().map_err(DeviceError::clone)?;
        let hold = seconds("hold", hold)?;
        if let Some(name) = variables.0.keys().next().filter(|_| !templates.is_given()) {
            return Err(DeviceError::invalid(format!("`{}` is no argument, and there is no template", name.py_str())));
        }
        let text = match (undo, templates.is_given(), filename.is_some() || text.is_some()) {
            (Some(other), false, false) => {
                let saved = Candidate::Saved(config_before(place, &other.0).await?);
                return Turn::take(device).await?.stage(&change.0, saved, hold).await;
            }
            (None, true, false) => reader.render(templates, variables).await?,
            (None, false, _) => reader.file_or_text(filename, text).await?,
            _ => return Err(DeviceError::invalid("give only one of a config, a template and `undo`")),
        };
        let candidate = Candidate::new(reader.check_not_empty(text, replace, allow_empty)?, replace);
        Turn::take(device).await?.stage(&change.0, candidate, hold).await
    };
    let staged = staged.await.map(|it| {
        map! {
            "comment" => if it.diff.is_empty() { "Already configured." } else if it.has_timer { "" } else { WEAKER },
            "diff" => reader.hider.diff(&it.diff),
            "before" => &it.before.digest,
            "protection" => protection(it.has_timer),
        }
    });
    returned(&reader.hider, staged)
}

/// Every device of a transaction renders from the pillar as it is now, however old the one that it holds.
async fn with_fresh_pillar(place: &dyn Capabilities) -> Result<Option<Overlay>> {
    let (Some(pillar), Some(shared)) = (place.pillar(), place.shared()) else { return Ok(None) };
    let fresh = pillar.compile(Default::default()).await.map_err(DeviceError::invalid)?;
    Ok(Some(Overlay::new(shared, fresh, Map::new())))
}

async fn config_before(place: &dyn Capabilities, change: &str) -> Result<String> {
    let kept = history::labelled(place, &format!("before {change}")).await.map_err(DeviceError::invalid)?;
    kept.ok_or_else(|| DeviceError::invalid(format!("the history has no config from before {change}")))
}

pub(super) fn protection(has_timer: bool) -> &'static str {
    if has_timer { "device" } else { "proxy" }
}

/// Commits a staged change under a timer, logs in anew, and fails unless the change is there.
#[function("net.commit_staged", example = "salt sw1 net.commit_staged change=c42 revert_in=120")]
pub async fn commit_staged(
    place: &dyn Capabilities,
    device: &Device,
    change: ChangeId,
    /// Seconds after which it is undone, unless it is confirmed.
    revert_in: f64,
) -> Map {
    let committed = async {
        let (revert_in, mut turn) = (seconds("revert_in", revert_in)?, Turn::take(device).await?);
        let trial = match turn.book.trial_of(&change.0) {
            Some(trial) => trial,
            None => turn.commit(place, &change.0, revert_in).await?,
        };
        Ok(map! { "after" => turn.read_back(&trial).await? })
    };
    returned(&Hider::new(place, device), committed.await)
}

/// Confirms a commit that would otherwise be undone, and saves the config to startup.
#[function("net.confirm_commit", example = "salt sw1 net.confirm_commit 20300101120000000000")]
pub async fn confirm_commit(place: &dyn Capabilities, device: &Device, jid: ChangeId) -> Map {
    returned(&Hider::new(place, device), confirm(place, device, &jid.0).await)
}

pub(super) async fn confirm(place: &dyn Capabilities, device: &Device, change: &str) -> Result<Map> {
    let mut turn = Turn::take(device).await?;
    if turn.book.postponed.contains_key(change) || device.desk.staged().is_some_and(|it| it.change == change) {
        return Err(DeviceError::invalid(format!("Commit #{change} has not been made yet.")));
    }
    let done = |comment: String, saved| Ok(map! { "comment" => comment, "changes" => Map::new(), "saved" => saved });
    match turn.confirm(place, change).await? {
        Some((Outcome::Confirmed, _)) => done(format!("Commit #{change} confirmed."), true),
        Some((Outcome::Unsaved, why)) => {
            done(format!("Commit #{change} confirmed.\nIt is not saved to startup: {why}"), false)
        }
        other => Err(refusal(change, other.map(|it| it.0))),
    }
}

/// Rolls back a commit that awaits its confirmation, or drops a change that is staged or postponed.
#[function("net.cancel_commit", example = "salt sw1 net.cancel_commit 20300101120000000000")]
pub async fn cancel_commit(
    place: &dyn Capabilities,
    device: &Device,
    jid: ChangeId,
    /// A change that is not known counts as cancelled, and is refused if it comes later.
    #[default(false)]
    missing_ok: bool,
) -> Map {
    let change = &jid.0;
    let cancelled = async {
        let mut turn = Turn::take(device).await?;
        let (was_postponed, was_committed) =
            (turn.book.postponed.contains_key(change), turn.book.trial_of(change).is_some());
        match turn.cancel(change).await? {
            Some(Outcome::Cancelled) if was_postponed => postponed::unschedule(place, change).await,
            Some(Outcome::Cancelled) if was_committed => record_undone(place, device, change).await,
            Some(Outcome::Cancelled) => {}
            None if missing_ok => _ = turn.end(change, Outcome::Cancelled).await?,
            other => return Err(refusal(change, other)),
        }
        Ok(map! { "comment" => format!("Commit #{change} cancelled."), "changes" => Map::new() })
    };
    returned(&Hider::new(place, device), cancelled.await)
}

pub(super) fn refusal(change: &str, outcome: Option<Outcome>) -> DeviceError {
    DeviceError::invalid(match outcome {
        None => format!("Unable to find commit #{change}."),
        Some(Outcome::Confirmed | Outcome::Unsaved) => format!("Commit #{change} has been confirmed, and stays."),
        Some(Outcome::Cancelled) => {
            format!("Commit #{change} is not in effect: it was cancelled, or its time ran out.")
        }
        Some(Outcome::Overtaken) => format!("Commit #{change} no longer waits, and the config has changed since."),
    })
}

/// Returns a digest of the running config, and what this proxy knows of a change.
#[function("net.config_digest", example = "salt sw1 net.config_digest change=c42", read_only)]
pub async fn config_digest(place: &dyn Capabilities, device: &Device, change: Option<ChangeId>) -> Map {
    let change = change.map(|it| it.0).unwrap_or_default();
    let read = async {
        let turn = Turn::take(device).await?;
        let digest = configure(device, |config| Box::pin(Snapshot::take(config))).await?.digest;
        let state = match (turn.book.trial_of(&change), turn.book.outcome(&change)) {
            (Some(trial), _) if trial.before.digest != digest => "pending",
            (Some(_), _) | (_, Some(Outcome::Cancelled)) => "cancelled",
            (_, Some(Outcome::Confirmed | Outcome::Unsaved)) => "confirmed",
            _ if turn.book.postponed.contains_key(&change) => "postponed",
            _ if device.desk.staged().is_some_and(|it| it.change == change) => "staged",
            _ => "unknown",
        };
        Ok(map! { "digest" => digest, "pending" => state == "pending", "state" => state })
    };
    returned(&Hider::new(place, device), read.await)
}

pub(super) fn returned(hider: &Hider, result: Result<Map>) -> Map {
    let mut returned = map! { "result" => result.is_ok(), "comment" => "" };
    match result {
        Ok(rest) => returned.extend(rest),
        Err(error) => {
            returned.insert("comment".into(), hider.masked(error.to_string()));
            returned.extend(details(error).map(|(name, it)| (name, hider.masked(it))));
        }
    }
    returned
}
