//! The ways in which one call applies a config. Each returns its comment.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use sylvite_common::capability::Capabilities;
use sylvite_common::job::Call;
use sylvite_common::{Map, Value, map};

use super::begin::Candidate;
use super::desk::{Outcome, Trial, Turn};
use super::steps::{confirm, protection, refusal};
use super::terms::{MAX_TIMER, Terms, shown};
use super::{WEAKER, jid, record_undone};
use crate::net::config::{Versions, check_not_lost, commit_between_reads, configurable, discard_after_failure};
use crate::{Device, DeviceError, Result};

const ALREADY: &str = "Already configured.";
/// In the refusal of a test, by which a state knows that it may add to the candidate.
pub(crate) const OWN_CANDIDATE: &str = " by this very job";
const DISCARDED: &str = "Configuration discarded.";

pub(super) struct Applying<'a> {
    pub place: &'a dyn Capabilities,
    pub device: &'a Device,
    pub change: String,
    pub diff: String,
    /// For the return.
    pub extras: Map,
}

impl<'a> Applying<'a> {
    pub fn new(place: &'a dyn Capabilities, device: &'a Device) -> Self {
        Self { place, device, change: jid(place), diff: String::new(), extras: Map::new() }
    }

    pub fn take_unused_id(&mut self, turn: &Turn) {
        let jid = self.change.clone();
        self.change = self.device.desk.next_id(&jid);
        while turn.book.knows(&self.change) {
            self.change = self.device.desk.next_id(&jid);
        }
    }

    /// It does not tell of a candidate that was lost: that is told once, and a beacon makes tests that nobody reads.
    pub async fn test(&mut self, text: String, replace: bool, is_trial: bool) -> Result<String> {
        let _turn = Turn::take(self.device).await?;
        self.device.desk.check_unstaged()?;
        let (change, keeper) = (self.change.clone(), self.device.desk.keeper());
        let tested = self.device.call(move |connection| {
            Box::pin(async move {
                if connection.holds_candidate() {
                    let by = keeper.map(|it| if it == change { OWN_CANDIDATE.into() } else { format!(" by job {it}") });
                    let why = format!(
                        "a test would discard the candidate that is kept{}: commit or discard it first",
                        by.unwrap_or_default()
                    );
                    return Err(DeviceError::invalid(why));
                }
                let config = configurable(connection)?;
                let has_timer = if is_trial { Some(config.prepare_trial(&change).await?) } else { None };
                let diff = Candidate::new(text, replace).load(config).await;
                let diff = discard_after_failure(config, diff).await?;
                config.discard().await.map_err(DeviceError::broken).map(|()| (diff, has_timer))
            })
        });
        let has_timer;
        (self.diff, has_timer) = tested.await.map_err(discarded)?;
        self.extras.extend(has_timer.map(|it| ("protection".into(), protection(it).into())));
        Ok(match has_timer {
            _ if self.diff.is_empty() => format!("{ALREADY}\n{DISCARDED}"),
            Some(false) => format!("{WEAKER}\n{DISCARDED}"),
            _ => DISCARDED.into(),
        })
    }

    /// The candidate stays only if it differs and is not committed. Only someone who is there `may_add` to a kept one.
    pub async fn at_once(&mut self, text: String, replace: bool, commit: bool, may_add: bool) -> Result<String> {
        let mut turn = Turn::take(self.device).await?;
        turn.check_free().await?;
        let (lost, is_sent) = (self.device.lost_candidate.clone(), Arc::new(AtomicBool::new(false)));
        let (committing, versions) = (is_sent.clone(), Versions::default());
        let read = versions.clone();
        let changed = self.device.call(move |connection| {
            Box::pin(async move {
                if connection.holds_candidate() && !may_add {
                    return Err(DeviceError::invalid("someone's candidate is kept, and would be committed with it"));
                }
                check_not_lost(&lost)?;
                let config = configurable(connection)?;
                let attempt = async {
                    let diff = Candidate::new(text, replace).load(config).await?;
                    if diff.is_empty() {
                        config.discard().await.map_err(DeviceError::broken)?;
                    } else if commit {
                        committing.store(true, Ordering::Relaxed);
                        commit_between_reads(config, &read).await?;
                    }
                    Ok(diff)
                };
                let result = attempt.await;
                discard_after_failure(config, result).await
            })
        });
        let changed = changed.await;
        versions.record(self.place, self.device, &self.change).await;
        self.diff = changed.map_err(|error| match error {
            DeviceError::Broken(why) if is_sent.load(Ordering::Relaxed) => {
                DeviceError::broken(format!("{why}\nThe change may have been applied, in part or whole."))
            }
            other => discarded(other),
        })?;
        self.device.desk.set_keeper((!commit).then(|| self.change.clone()));
        Ok(if self.diff.is_empty() { ALREADY } else { "" }.into())
    }

    pub async fn on_trial(&mut self, text: String, replace: bool, terms: &Terms) -> Result<String> {
        let mut turn = Turn::take(self.device).await?;
        self.take_unused_id(&turn);
        // Nothing comes between this and the commit, unless the job is killed.
        let hold = (self.device.context().timeout * 2).min(MAX_TIMER);
        let staged = turn.stage(&self.change, Candidate::new(text, replace), hold).await.map_err(discarded)?;
        if staged.diff.is_empty() {
            return Ok(ALREADY.into());
        }
        self.diff.clone_from(&staged.diff);
        self.extras.extend(map! { "commit_id" => &self.change, "protection" => protection(staged.has_timer) });
        let committed = turn.commit(self.place, &self.change, terms.revert_in).await;
        let comment = match committed {
            Err(error) if turn.book.trial.is_none() => return Err(discarded(error)),
            Ok(trial) if !terms.confirms => {
                drop(turn);
                Ok(self.instructions(&trial))
            }
            committed => {
                let seen = async { turn.read_back(&committed?).await }.await;
                drop(turn);
                match seen {
                    Ok(_) => self.check_and_confirm(terms).await,
                    Err(error) => Err(error),
                }
            }
        };
        match comment {
            Ok(comment) if staged.has_timer || terms.confirms => Ok(comment),
            Ok(comment) => Ok(format!("{comment}\n\n{WEAKER}")),
            Err(error) => Err(DeviceError::invalid(format!("{error}\n{}", self.roll_back(terms.confirms).await))),
        }
    }

    fn instructions(&self, trial: &Trial) -> String {
        let (change, id, at) = (&self.change, &self.device.context().id, shown(trial.revert_at));
        format!(
            "The commit ID is: {change}.\nIt is undone at {at}, unless you confirm it:\n\nsalt {id} net.confirm_commit {change}"
        )
    }

    /// The checks call the device as any job does, so no turn is held meanwhile.
    async fn check_and_confirm(&mut self, terms: &Terms) -> Result<String> {
        if let Some(checks) = &terms.checks {
            let kwargs = map! { "checks" => checks.clone(), "within" => terms.within, "saltenv" => &terms.saltenv };
            let report = call(self.place, "check.run", kwargs).await?;
            self.extras.extend(report.get("checks").map(|it| ("checks".into(), it.clone())));
            check_result(&report).map_err(|why| DeviceError::invalid(format!("A check failed: {why}")))?;
        }
        let confirmed = confirm(self.place, self.device, &self.change).await?;
        self.extras.insert("saved".into(), confirmed["saved"].clone());
        Ok(confirmed["comment"].py_str())
    }

    /// Says where the change stands. Whoever will confirm it themselves may yet do so, by another way in.
    async fn roll_back(&mut self, is_ours_to_end: bool) -> String {
        let mut waits = None;
        let undone = async {
            let mut turn = Turn::take(self.device).await?;
            waits = turn.book.trial_of(&self.change);
            if is_ours_to_end { turn.cancel(&self.change).await.map(Some) } else { Ok(None) }
        };
        let (undone, may) = (undone.await, "The change may be in effect.");
        if undone == Ok(Some(Some(Outcome::Cancelled))) {
            record_undone(self.place, self.device, &self.change).await;
        }
        self.extras.insert("rolled_back".into(), (undone == Ok(Some(Some(Outcome::Cancelled)))).into());
        match (undone, waits) {
            (Ok(Some(Some(Outcome::Cancelled))), _) => "The change is rolled back.".into(),
            (Ok(Some(other)), _) => refusal(&self.change, other).to_string(),
            (Ok(None), Some(trial)) => format!("{may} {}", self.instructions(&trial)),
            (Err(why), Some(trial)) => {
                let who = if trial.has_timer { "The device undoes it itself at" } else { "The proxy tries again from" };
                format!("Rolling back failed: {why}\n{may} {who} {}.", shown(trial.revert_at))
            }
            (_, None) => may.into(),
        }
    }
}

fn discarded(error: DeviceError) -> DeviceError {
    match error {
        DeviceError::Refused { why, details } => DeviceError::Refused { why: format!("{why}\n{DISCARDED}"), details },
        other => other,
    }
}

pub(super) async fn call(place: &dyn Capabilities, fun: &str, kwargs: Map) -> Result<Value> {
    let functions = place.functions().ok_or_else(|| DeviceError::invalid(format!("{fun} cannot be called here")))?;
    let reply = functions.try_call(place, &Call { kwargs, ..Call::new(fun) }).await;
    reply.map(|it| it.value).map_err(|why| DeviceError::invalid(format!("{fun}: {why}")))
}

/// The error is the comment.
pub(super) fn check_result(returned: &Value) -> Result<(), String> {
    let comment = || returned.get("comment").map(Value::py_str).unwrap_or_default();
    if returned.get("result").is_some_and(Value::is_truthy) { Ok(()) } else { Err(comment()) }
}
