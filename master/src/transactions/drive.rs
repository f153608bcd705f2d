//! Carries a transaction out. Each phase is on disk before any device hears of it.

use std::sync::Arc;
use std::time::Duration;

use sylvite_common::job::Call;
use sylvite_common::{Map, MinionId, Value, map};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::Handle;
use super::course::{Course, Holds, Phase};
use super::spec::Then;
use crate::master::Master;
use crate::publish::{self, Asking, Said};

/// How long after its time a timer is taken to have run out.
const SLACK: Duration = Duration::from_secs(3);

/// How long the end waits for a lock to be let go of.
const FOR_LOCKS: Duration = Duration::from_secs(5);

/// For the answers to the last try, and to a look after the end.
const LAST_WAIT: Duration = Duration::from_secs(30);

/// The wait before another try doubles from the first to the second.
const RETRY: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(1));

/// A candidate is kept for this much longer than the master waits, so that it does not lapse under the commit.
const HOLD_MARGIN: u64 = 30;

struct Driver {
    master: Arc<Master>,
    handle: Arc<Handle>,
    /// The end of the phases before the commit, and then that of those before the decision.
    deadline: Instant,
    /// Those that may still hold a lock at the end.
    locked: Vec<MinionId>,
}

pub(super) async fn run(master: Arc<Master>, handle: Arc<Handle>) {
    let mut driver =
        Driver { deadline: Instant::now() + handle.terms.hold, master, handle: handle.clone(), locked: Vec::new() };
    loop {
        let phase = handle.lock().course.phase;
        driver.master.journal.durable(driver.master.journal.head()).await;
        if phase.is_final() {
            return driver.release().await;
        }
        tokio::select! {
            biased;
            // Someone has approved or aborted it.
            () = handle.wait_until(|it| it.course.phase != phase) => {}
            () = driver.step(phase) => {}
        }
    }
}

impl Driver {
    async fn step(&mut self, phase: Phase) {
        match phase {
            Phase::Staging => self.stage().await,
            Phase::Staged => {
                sleep_until(self.deadline).await;
                self.abort(format!("it was not approved within {:?}", self.handle.terms.hold));
            }
            Phase::Committing => self.commit().await,
            Phase::Checking => self.check().await,
            _ => self.settle().await,
        }
    }

    /// Every device is heard, so that one run shows all that is wrong.
    async fn stage(&self) {
        let (handle, terms, mut asking) = (&self.handle, &self.handle.terms, self.asking());
        let mut kwargs = map! { "hold" => terms.hold.as_secs() + HOLD_MARGIN };
        kwargs.extend(terms.change.clone());
        asking.send(self.open(), vec![self.call("net.stage", kwargs)]);
        while let Some((id, said)) = self.next(&mut asking, "staged the change").await {
            let mut state = handle.lock();
            let diff = state.course.handle_staged(&id, &said, terms.require_timer);
            state.diffs.extend(diff.map(|diff| (id, super::shortened(diff))));
        }
        handle.store_diffs(&self.master);
        // A misspelt check must not be found out after the commit.
        if terms.checks.is_some() && handle.lock().course.reason.is_none() {
            asking.send(self.checkers().await, vec![self.checks(true)]);
            while let Some((id, said)) = self.next(&mut asking, "read the checks").await {
                handle.lock().course.handle_rehearsed(&id, &said);
            }
        }
        self.change(Phase::Staging, |it| it.end_staging(terms.then));
    }

    async fn commit(&mut self) {
        let terms = &self.handle.terms;
        self.deadline = Instant::now() + terms.time_to_decide();
        let call = self.call("net.commit_staged", map! { "revert_in" => terms.revert_in.as_secs() });
        self.until_failure(Phase::Committing, self.open(), call, Course::handle_committed).await;
    }

    async fn check(&self) {
        let ids = self.checkers().await;
        if ids.is_empty() {
            return self.abort("`check_tgt` no longer matches any minion".into());
        }
        self.until_failure(Phase::Checking, ids, self.checks(false), Course::handle_checked).await;
    }

    async fn checkers(&self) -> Vec<MinionId> {
        match &self.handle.terms.check_target {
            Some(target) => publish::preview(&self.master, target).await.unwrap_or_default(),
            None => self.handle.lock().course.devices.keys().cloned().collect(),
        }
    }

    fn checks(&self, test: bool) -> Call {
        let terms = &self.handle.terms;
        let mut kwargs =
            map! { "checks" => terms.checks.clone(), "within" => terms.within.as_secs_f64(), "test" => test };
        kwargs.extend(terms.change.get_key_value("saltenv").map(|(name, it)| (name.clone(), it.clone())));
        Call { kwargs, ..Call::new("check.run") }
    }

    async fn until_failure(
        &self,
        phase: Phase,
        ids: Vec<MinionId>,
        call: Call,
        take: fn(&mut Course, &MinionId, &Said),
    ) {
        let (mut asking, what) =
            (self.asking(), if phase == Phase::Checking { "passed the checks" } else { "committed" });
        asking.send(ids, vec![call]);
        while let Some((id, said)) = self.next(&mut asking, what).await {
            let course = &mut self.handle.lock().course;
            take(course, &id, &said);
            if course.reason.is_some() {
                break;
            }
        }
        self.change(phase, |it| it.advance(self.handle.terms.checks.is_some()));
    }

    /// Confirms or cancels until every device has said what it holds, or every timer has run out.
    async fn settle(&mut self) {
        let Course { phase, is_sent, goal, .. } = self.handle.lock().course;
        let mut calls = vec![self.ending(goal)];
        calls.extend(is_sent.then(|| self.call("net.config_digest", Map::new())));
        let end = Instant::now() + if is_sent { self.handle.terms.revert_in + SLACK } else { FOR_LOCKS };
        let (mut asking, mut wait) = (self.asking(), RETRY.0);
        while !self.open().is_empty() && Instant::now() < end {
            asking.send(self.connected(self.open()), calls.clone());
            let again = end.min(Instant::now() + wait);
            self.hear(&mut asking, again, false).await;
            if !self.open().is_empty() {
                sleep_until(again).await;
            }
            wait = (wait * 2).min(RETRY.1);
        }
        if is_sent {
            let mut last = self.asking();
            last.send(self.open(), calls);
            self.hear(&mut last, Instant::now() + LAST_WAIT, true).await;
        }
        self.locked = if is_sent { Vec::new() } else { self.open() };
        self.change(phase, |it| it.end(self.handle.terms.then == Then::Discard));
    }

    /// Frees the devices that were out of reach as they come back, for as long as their locks could last.
    async fn release(mut self) {
        let end = Instant::now() + self.handle.terms.hold + Duration::from_secs(HOLD_MARGIN);
        while !self.locked.is_empty() && Instant::now() < end {
            tokio::time::sleep(RETRY.1).await;
            let mut asking = self.asking();
            asking.send(self.connected(self.locked.clone()), vec![self.ending(Holds::Old)]);
            while let Ok(Some((id, said))) = timeout_at(end, asking.next()).await {
                self.locked.retain(|it| *it != id || !matches!(said, Said::Returned(_)));
            }
        }
    }

    fn ending(&self, goal: Holds) -> Call {
        let args = vec![Value::from(&self.handle.id)];
        match goal {
            Holds::New => Call { args, ..Call::new("net.confirm_commit") },
            _ => Call { args, kwargs: map! { "missing_ok" => true }, ..Call::new("net.cancel_commit") },
        }
    }

    async fn hear(&self, asking: &mut Asking, until: Instant, is_late: bool) {
        while let Ok(Some((id, said))) = timeout_at(until, asking.next()).await {
            self.handle.lock().course.handle_settled(&id, &said, is_late);
        }
    }

    /// At the deadline, the transaction is aborted.
    async fn next(&self, asking: &mut Asking, what: &str) -> Option<(MinionId, Said)> {
        timeout_at(self.deadline, asking.next()).await.unwrap_or_else(|_| {
            let late: Vec<_> = asking.awaited.iter().take(5).map(MinionId::as_str).collect();
            let more = if asking.awaited.len() > late.len() { " and others" } else { "" };
            self.abort(format!("{}{more} had not {what} in time", late.join(", ")));
            None
        })
    }

    fn abort(&self, why: String) {
        _ = self.handle.change(&self.master, |it| it.abort(why));
    }

    /// Unless someone has moved it on meanwhile.
    fn change(&self, from: Phase, step: impl FnOnce(&mut Course)) {
        self.handle.change(&self.master, |it| (it.phase == from).then(|| step(it)));
    }

    fn open(&self) -> Vec<MinionId> {
        self.handle.lock().course.open()
    }

    fn connected(&self, mut ids: Vec<MinionId>) -> Vec<MinionId> {
        self.master.with(|core| ids.retain(|id| core.census.member(id.as_str()).is_some_and(|it| it.connected)));
        ids
    }

    fn asking(&self) -> Asking {
        self.handle.asking(&self.master)
    }

    fn call(&self, fun: &str, kwargs: Map) -> Call {
        self.handle.call(fun, kwargs)
    }
}

impl Handle {
    /// Asks each device that was to change what it holds now.
    pub(super) async fn look(&self, master: &Arc<Master>, force: bool) {
        let ids: Vec<_> = {
            let devices = &self.lock().course.devices;
            devices.iter().filter(|it| it.1.holds != Holds::Unchanged).map(|it| it.0.clone()).collect()
        };
        let (mut asking, until) = (self.asking(master), Instant::now() + LAST_WAIT);
        asking.send(ids, vec![self.call("net.config_digest", Map::new())]);
        while let Ok(Some((id, said))) = timeout_at(until, asking.next()).await {
            self.lock().course.handle_seen(&id, &said, force);
        }
        let silence = Said::Silent(format!("it has not answered within {LAST_WAIT:?}"));
        asking.awaited.iter().for_each(|id| self.lock().course.handle_seen(id, &silence, false));
    }

    fn asking(&self, master: &Arc<Master>) -> Asking {
        Asking::new(master, &self.who, Some(map! { "transaction" => &self.id }.into()))
    }

    fn call(&self, fun: &str, mut kwargs: Map) -> Call {
        kwargs.insert("change".into(), (&self.id).into());
        Call { kwargs, ..Call::new(fun) }
    }
}
