//! In place of the tasks that time each job, that keep the held ones, and that serve callers.

use std::sync::Arc;
use std::time::Duration;

use sylvite_common::entry::{Entry, Origin};
use sylvite_common::job::Job;
use sylvite_common::{Jid, MinionId, map};
use sylvite_store::Seq;
use sylvite_topology::Selection;
use sylvite_transport::link::{Time, encode_job};
use sylvite_transport::local::Progress;
use tokio::sync::oneshot::{self, error::TryRecvError};

use super::{Act, Bare, Rig, Sabotage, at_once, has_rung};
use crate::above::Tier;
use crate::core::{Audience, Core, Inbox, Launch, Launched, Note, mailbox};
use crate::events;

pub(super) struct Timer {
    pub at: Time,
    jid: Jid,
    stored_at: Option<Seq>,
    done: oneshot::Receiver<()>,
}

pub(super) enum Caller {
    Waiting(Jid, Inbox<Note>),
    /// It is answered when the disk has got this far.
    Cancelling(Seq, Jid, Vec<MinionId>),
}

#[derive(Default)]
pub(super) struct Keeper {
    stored_at: Option<Seq>,
    next: Option<Time>,
}

impl Keeper {
    pub fn is_called(&self, core: &Core) -> bool {
        self.stored_at.is_none() && has_rung(&core.holds_changed)
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.next.filter(|_| self.stored_at.is_none())
    }
}

impl Bare {
    pub(super) fn launch(
        &self,
        launch: Launch<'_>,
        timers: &mut Vec<Timer>,
        now: Time,
    ) -> Result<Option<Launched>, String> {
        if !launch.can_await_disk() {
            self.journal.check().map_err(|error| error.to_string())?;
        }
        let patience = launch.job.hold.as_ref().map_or(Duration::MAX, |hold| hold.timeout);
        let (jid, at) = (launch.job.jid.clone(), launch.deadline.min(now + patience));
        let Some((launched, done)) = self.step(|core| core.open_job(launch))? else { return Ok(None) };
        timers.push(Timer { at, jid, stored_at: launched.waits_for_disk.then_some(launched.seq), done });
        Ok(Some(launched))
    }
}

impl Rig {
    /// Returns who is expected, or `None` if the job is refused or matches nobody.
    pub fn publish(&mut self, job: Job, deadline: Time, now: Time) -> Option<Vec<MinionId>> {
        let (matcher, body, (sink, inbox)) = (job.target.compile().ok()?, encode_job(&job).ok()?, mailbox());
        let (jid, selection) = (job.jid.clone(), Selection { matcher: &matcher, above: &[], only: None });
        let (job, audience) = (Arc::new(job), Audience::Caller(sink));
        let launch = Launch { job, body, selection, deadline, origin: Origin::Here, audience };
        let launched = self.bare.launch(launch, &mut self.timers, now).ok()??;
        self.callers.push(Caller::Waiting(jid, inbox));
        Some(launched.route.ids())
    }

    /// As `jobs.cancel_held`.
    pub fn cancel(&mut self, jid: &Jid, ids: &[MinionId]) {
        let unsent = self.bare.step(|core| core.withdraw(jid, ids)).into_iter().filter(|it| !it.1).map(|it| it.0);
        let event = events::now(format!("sylvite/held/{jid}/cancelled"), map! { "jid" => jid });
        self.callers.push(Caller::Cancelling(
            self.bare.journal.append(events::own(event)),
            jid.clone(),
            unsent.collect(),
        ));
    }

    pub(super) fn keep_time(&mut self, now: Time) {
        let Self { bare, timers, dice, sabotage, .. } = self;
        timers.retain_mut(|timer| {
            if timer.done.try_recv() == Err(TryRecvError::Closed) {
                return false;
            }
            if timer.stored_at.take_if(|seq| *seq <= bare.journal.committed() && dice.runs()).is_some() {
                bare.step(Core::release_jobs);
            }
            if timer.at <= now && *sabotage != Some(Sabotage::NoTimeout) {
                bare.step(|core| core.handle_timeout(&timer.jid));
            }
            timer.at > now
        });
    }

    pub(super) fn keep_holds(&mut self, now: Time) {
        let Self { bare, keeper, dice, .. } = self;
        if keeper.stored_at.take_if(|seq| *seq <= bare.journal.committed() && dice.runs()).is_some() {
            bare.step(Core::release_jobs);
        }
        let is_due = keeper.is_called(&bare.core.borrow()) || keeper.poll_timeout().is_some_and(|at| at <= now);
        if is_due && dice.runs() {
            _ = at_once(bare.core.borrow().holds_changed.notified());
            (keeper.stored_at, keeper.next) = bare.step(|core| core.poll_holds(now));
        }
    }

    pub(super) fn tell_callers(&mut self) {
        let (journal, acts) = (&self.bare.journal, &mut self.acts);
        self.callers.retain_mut(|caller| match caller {
            Caller::Cancelling(seq, ..) if *seq > journal.committed() => true,
            Caller::Cancelling(_, jid, ids) => (acts.push(Act::Cancelled(jid.clone(), ids.clone())), false).1,
            Caller::Waiting(jid, inbox) => {
                for note in std::iter::from_fn(|| inbox.try_next()) {
                    let progress = match note {
                        Note::Progress(progress) => progress,
                        Note::Returns { after, upto } => {
                            let read = at_once(journal.read(after, upto, usize::MAX)).ok().and_then(Result::ok);
                            let returns = read.iter().flat_map(|it| &it.0).flat_map(|record| match &record.entry {
                                Entry::Returns { returns, .. } => &returns[..],
                                _ => &[],
                            });
                            Progress::Returns(returns.cloned().collect())
                        }
                    };
                    let is_done = progress == Progress::Done;
                    acts.push(Act::Tell(jid.clone(), progress));
                    if is_done {
                        return false;
                    }
                }
                true
            }
        });
    }
}
