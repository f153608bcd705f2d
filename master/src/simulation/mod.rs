//! A master for the `simulation` crate: the real core, journal and sessions, with one loop in place of their tasks.
//!
//! Nothing in the binary calls this, so the linker leaves it out.

mod above;
mod below;
#[cfg(test)]
mod fuzz;
mod jobs;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use sylvite_common::config::MasterConfig;
use sylvite_common::job::Job;
use sylvite_common::{Jid, MinionId};
use sylvite_store::{Journal, Memory};
use sylvite_topology::Selection;
use sylvite_transport::keys::PublicKey;
use sylvite_transport::link::{LinkError, Session, Time};
use sylvite_transport::local::Progress;

use crate::ServerError;
use crate::above::Tier;
use crate::core::Core;

/// Dropping it is a crash. Links are known by numbers that its owner gives them.
pub struct Rig {
    bare: Bare,
    config: Arc<MasterConfig>,
    below: BTreeMap<usize, below::Served>,
    above: Option<above::Uplink>,
    timers: Vec<jobs::Timer>,
    callers: Vec<jobs::Caller>,
    keeper: jobs::Keeper,
    commit_at: Option<Time>,
    dice: Dice,
    sabotage: Option<Sabotage>,
    acts: Vec<Act>,
}

/// What a simulated node has done, for the world to carry out or to check.
#[derive(Debug)]
pub enum Act {
    Send(usize, Vec<u8>),
    Close(usize),
    /// To the caller of a job.
    Tell(Jid, Progress),
    /// To whoever cancelled a held job: it will not run on these.
    Cancelled(Jid, Vec<MinionId>),
}

/// A safeguard that the simulation leaves out, to show that it would notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    /// A master acknowledges what it has not committed.
    EarlyAcknowledgement,
    /// A minion takes a return that it has sent for acknowledged.
    NoAcknowledgement,
    NoDeduplicationAtMinion,
    NoDeduplicationAtMaster,
    NoDeadline,
    /// A master does not time its jobs.
    NoTimeout,
}

struct Bare {
    core: RefCell<Core>,
    journal: Arc<Journal>,
}

/// Decides what a real master's threads would.
struct Dice {
    random: fastrand::Rng,
    /// A task has work, and was passed over.
    is_behind: bool,
}

impl Tier for Bare {
    fn journal(&self) -> &Journal {
        &self.journal
    }

    fn step<T>(&self, step: impl FnOnce(&mut Core) -> T) -> T {
        let (mut core, _whole) = (self.core.borrow_mut(), self.journal.step());
        let result = step(&mut core);
        core.pass_on();
        result
    }

    async fn recall(&self, jid: &Jid) -> Result<bool, LinkError> {
        if !self.core.borrow().knows_job(jid) {
            let stored = self.journal.outline(jid).await.map_err(std::io::Error::other)?;
            self.step(|core| core.replay(&stored));
        }
        Ok(self.core.borrow().knows_job(jid))
    }

    /// A simulation has no rules.
    fn admit(&self, _: &Job, _: Selection<'_>) -> Result<Option<Vec<MinionId>>, String> {
        Ok(None)
    }
}

impl Dice {
    /// Whether a task that has work gets to do it now.
    fn runs(&mut self) -> bool {
        let runs = self.random.u8(..6) > 0;
        self.is_behind |= !runs;
        runs
    }
}

impl Rig {
    pub fn start(
        config: Arc<MasterConfig>,
        disk: &Memory,
        keys: impl Iterator<Item = (MinionId, PublicKey)>,
        seed: u64,
        sabotage: Option<Sabotage>,
    ) -> Result<Self, ServerError> {
        let (journal, keys) = (Arc::new(Journal::in_memory(disk)?), keys.map(|(id, key)| (id, Some(key))).collect());
        let core = Core::restore(config.clone(), journal.clone(), keys, Vec::new())?;
        core.holds_changed.notify_one();
        Ok(Self {
            bare: Bare { core: core.into(), journal },
            config,
            below: BTreeMap::new(),
            above: None,
            timers: Vec::new(),
            callers: Vec::new(),
            keeper: jobs::Keeper::default(),
            commit_at: None,
            dice: Dice { random: fastrand::Rng::with_seed(seed), is_behind: false },
            sabotage,
            acts: Vec::new(),
        })
    }

    pub fn journal(&self) -> &Journal {
        &self.bare.journal
    }

    /// Those that are running or held.
    pub fn open_jids(&self) -> Vec<Jid> {
        self.bare.core.borrow().open_jids()
    }

    pub fn handle_input(&mut self, link: usize, bytes: &[u8], now: Time) {
        if if self.below.contains_key(&link) { self.hear_below(link, bytes, now) } else { self.hear_above(bytes, now) }
            .is_err()
        {
            self.close(link);
        }
    }

    pub fn close(&mut self, link: usize) {
        if let Some(served) = self.below.remove(&link) {
            self.bare.step(|core| core.detach(&served.peer));
        } else if let Some(rounds) = self.above.take_if(|it| it.link == link).and_then(|it| it.rounds) {
            self.bare.step(|core| core.detach_uplink(rounds.number));
        }
        self.acts.push(Act::Close(link));
    }

    /// Gives each task a turn.
    pub fn work(&mut self, now: Time) -> Vec<Act> {
        self.dice.is_behind = false;
        self.commit(now);
        self.keep_time(now);
        self.keep_holds(now);
        for link in Vec::from_iter(self.below.keys().copied()) {
            self.serve_below(link, now).unwrap_or_else(|_| self.close(link));
        }
        if let Some(link) = self.above.as_ref().map(|it| it.link) {
            self.serve_above(now).unwrap_or_else(|_| self.close(link));
        }
        self.tell_callers();
        if self.commit_at.is_none() && self.bare.journal.has_writes() {
            let most = [2, 2, 2, 60, 60, 60, 60, 1500][self.dice.random.usize(..8)];
            self.commit_at = Some(now + Duration::from_micros(self.dice.random.u64(..most * 1000)));
        }
        std::mem::take(&mut self.acts)
    }

    /// When to call [`Self::work`] next, unless there is input before that.
    pub fn poll_timeout(&self, now: Time) -> Option<Time> {
        let (committed, core) = (self.bare.journal.committed(), self.bare.core.borrow());
        let is_behind = self.dice.is_behind
            || self.below.values().any(below::Served::has_orders)
            || self.above.as_ref().is_some_and(|it| it.has_work(&self.bare))
            || self.keeper.is_called(&core);
        let links = self.below.values().map(|it| it.poll_timeout(now, committed));
        let others = [is_behind.then_some(now), self.commit_at, self.keeper.poll_timeout()];
        let above = self.above.as_ref().map(|it| it.session.poll_timeout());
        links.chain(above).chain(self.timers.iter().map(|it| it.at)).chain(others.into_iter().flatten()).min()
    }

    fn commit(&mut self, now: Time) {
        if self.commit_at.take_if(|at| *at <= now).is_some() {
            self.bare.journal.commit_by_hand();
            if self.bare.journal.check().is_err() {
                self.commit_at = Some(now + Duration::from_millis(250));
            }
            // The schedule is too short for closed jobs to grow old, so they are forgotten at random.
            if self.dice.random.u8(..8) == 0 {
                self.bare.step(|core| core.forget_closed(now + Duration::MAX));
            }
        }
    }
}

/// Keeps a session's time, and hands on all that it has to send.
pub fn transmit(link: usize, session: &mut Session, now: Time, acts: &mut Vec<Act>) -> Result<(), LinkError> {
    session.handle_timeout(now)?;
    loop {
        let mut bytes = Vec::new();
        session.poll_transmit(&mut bytes, now)?;
        if bytes.is_empty() {
            return Ok(());
        }
        acts.push(Act::Send(link, bytes));
    }
}

/// What a future gives without waiting.
fn at_once<T>(future: impl Future<Output = T>) -> Result<T, LinkError> {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => Ok(value),
        Poll::Pending => Err(LinkError::Congested),
    }
}

/// Whether it has been rung. It stays so.
fn has_rung(bell: &tokio::sync::Notify) -> bool {
    at_once(bell.notified()).inspect(|()| bell.notify_one()).is_ok()
}
