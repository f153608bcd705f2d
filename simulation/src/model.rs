//! What has truly happened, as no node can know it, and the promises that can be checked as it happens.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sylvite_common::job::Job;
use sylvite_common::{Jid, MinionId};
use sylvite_transport::local::Progress;

use crate::{Report, trace};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Promise {
    AtMostOneRun,
    /// A job starts neither after its deadline, nor where anyone was told that it would not.
    NoSurprise,
    NoLostReturn,
    NoReturnTwice,
    NoSilence,
    HeldJobsArrive,
    HeldJobsInOrder,
    NoLostEvent,
    EventsOnceInOrder,
}

#[derive(Debug, PartialEq)]
pub struct Breach {
    pub seed: u64,
    pub promise: Promise,
    pub what: String,
}

pub(crate) struct Model {
    pub now: Duration,
    pub jobs: BTreeMap<Jid, Sent>,
    /// Those that have to arrive, by tag.
    pub events: BTreeMap<String, MinionId>,
    pub report: Report,
    seed: u64,
    has_trace: bool,
}

pub(crate) struct Sent {
    pub job: Job,
    /// The master that it was given to.
    pub master: usize,
    pub within: Duration,
    deadline: Duration,
    pub expected: Vec<MinionId>,
    /// Those that its caller has yet to hear of; `None` once it waits no more.
    pub awaited: Option<BTreeSet<MinionId>>,
    pub is_cancelled: bool,
    pub ran: BTreeSet<MinionId>,
    /// They died before the return was on any disk that they knew of, so it may say only that.
    pub interrupted: BTreeSet<MinionId>,
    /// Someone was told that it would not run on these.
    pub ruled_out: BTreeSet<MinionId>,
}

impl Model {
    pub fn new(seed: u64, has_trace: bool) -> Self {
        let (now, jobs, events, report) = Default::default();
        Self { now, jobs, events, report, seed, has_trace }
    }

    pub fn count(&mut self, kind: &'static str) {
        *self.report.counts.entry(kind).or_default() += 1;
    }

    pub fn note(&mut self, line: impl FnOnce() -> String) {
        if let Some(line) = self.has_trace.then(line).filter(|it| !it.is_empty()) {
            self.report.trace.push(format!("{:9.4} {}", self.now.as_secs_f64(), line.replace(['"', '\\'], "")));
        }
    }

    pub fn breach(&mut self, promise: Promise, what: String) {
        self.note(|| format!("BROKEN {promise:?}: {what}"));
        self.report.breaches.push(Breach { seed: self.seed, promise, what });
    }

    /// `expected` is `None` for a job that was not taken.
    pub fn handle_publish(&mut self, master: usize, job: Job, within: Duration, expected: Option<Vec<MinionId>>) {
        self.count(if job.hold.is_some() { "held jobs" } else { "jobs" });
        let name = |job: &Job| job.hold.as_ref().and_then(|it| it.name.clone());
        self.jobs.values_mut().for_each(|old| old.is_cancelled |= name(&job).is_some() && name(&old.job) == name(&job));
        let (awaited, deadline) = (expected.clone().map(BTreeSet::from_iter), self.now + within);
        let (expected, (is_cancelled, ran, interrupted, ruled_out)) =
            (expected.unwrap_or_default(), Default::default());
        let sent = Sent { job, master, within, deadline, expected, awaited, is_cancelled, ran, interrupted, ruled_out };
        self.jobs.insert(sent.job.jid.clone(), sent);
    }

    pub fn handle_cancel(&mut self, jid: &Jid) {
        self.count("cancellations");
        self.note(|| format!("{} is cancelled", trace::job(jid)));
        self.sent(jid).is_cancelled = true;
    }

    pub fn handle_cancelled(&mut self, jid: &Jid, ids: Vec<MinionId>) {
        self.sent(jid).ruled_out.extend(ids);
    }

    /// Its callers have lost their connections.
    pub fn handle_master_lost(&mut self, master: usize) {
        self.jobs.values_mut().filter(|it| it.master == master).for_each(|it| it.awaited = None);
    }

    /// A caller hears of each minion that it expects once, and then that the job is done.
    pub fn handle_progress(&mut self, jid: &Jid, progress: Progress) {
        let (sent, job) = (self.sent(jid), trace::job(jid));
        let Some(awaited) = &mut sent.awaited else { return };
        let ended = match progress {
            Progress::Expected { ids, .. } => return awaited.extend(ids),
            Progress::Returns(returns) => returns.into_iter().map(|it| it.id).collect(),
            Progress::Dropped(ids) => ids,
            Progress::Missing { ids, why } => {
                sent.ruled_out.extend(ids.iter().filter(|_| why.never_reached()).cloned());
                ids
            }
            _ => {
                let left = sent.awaited.take().filter(|it| !it.is_empty());
                return left
                    .into_iter()
                    .for_each(|it| self.breach(Promise::NoSilence, format!("{job} ends without {it:?}")));
            }
        };
        for id in Vec::from_iter(ended.into_iter().filter(|id| !awaited.remove(id))) {
            self.breach(Promise::NoReturnTwice, format!("the caller of {job} hears of {id}, and did not await it"));
        }
    }

    /// The minion has decided to run it.
    pub fn handle_taken(&mut self, jid: &Jid, id: &MinionId) {
        let (now, job) = (self.now, trace::job(jid));
        let Sent { deadline, master, job: Job { hold, .. }, .. } = &self.jobs[jid];
        let is_before = |it: &Sent| it.master == *master && it.job.hold.is_some() && it.ran.contains(id);
        let passed = self
            .jobs
            .range(jid.clone()..)
            .skip(1)
            .find(|it| hold.is_some() && is_before(it.1))
            .map(|it| trace::job(it.0));
        if now > *deadline {
            self.breach(Promise::NoSurprise, format!("{id} takes {job} after its deadline"));
        }
        if let Some(later) = passed {
            self.breach(Promise::HeldJobsInOrder, format!("{id} takes {job} after {later}"));
        }
    }

    pub fn handle_run(&mut self, jid: &Jid, id: &MinionId) {
        self.count("runs");
        self.note(|| format!("{id} RUNS {}", trace::job(jid)));
        if !self.sent(jid).ran.insert(id.clone()) {
            self.breach(Promise::AtMostOneRun, format!("{id} runs {} again", trace::job(jid)));
        }
    }

    pub fn handle_interrupted(&mut self, jid: &Jid, id: &MinionId) {
        self.count("runs that a minion's death interrupted");
        self.sent(jid).interrupted.insert(id.clone());
    }

    /// Returns its tag. Tags sort as their events were sent.
    pub fn handle_event(&mut self, id: &MinionId) -> String {
        self.count("events");
        let tag = format!("app/{:02}/{id}", self.report.counts["events"]);
        self.note(|| format!("{id} posts {tag}"));
        self.events.insert(tag.clone(), id.clone());
        tag
    }

    fn sent(&mut self, jid: &Jid) -> &mut Sent {
        self.jobs.get_mut(jid).expect("nobody has sent this job")
    }
}
