//! What a node below hands over to be kept: which of it is believed, and journalled once.
//!
//! Whatever is not believed is dropped and acknowledged all the same, since sending it again would change nothing.

use std::sync::Arc;
use std::time::Duration;

use sylvite_common::entry::{Entry, JobEntry, Origin};
use sylvite_common::job::{Job, Outcome, Return, Silence};
use sylvite_common::target::Target;
use sylvite_common::{Jid, MinionId};
use sylvite_store::Record;
use sylvite_topology::{Tracker, Verdict};
use sylvite_transport::link::{LinkError, Role, Time, encode_job};

use super::holds::Way;
use super::{Core, Peer};
use crate::metrics::counts;

/// How long a closed job stays in memory. It must be far longer than reading a job from the journal takes.
const KEEP_CLOSED: Duration = Duration::from_secs(60);

pub(super) struct Closed {
    calls: usize,
    origin: Origin,
    was_held: bool,
    tracker: Tracker,
    until: Time,
}

impl Core {
    /// Takes one entry. Its job must have been recalled from the journal, if it is there.
    pub fn handle_entry(&mut self, peer: &Peer, entry: Entry) -> Result<(), LinkError> {
        if !self.sessions.is_current(peer) {
            return Err(LinkError::Closed);
        }
        match (peer.role(), entry) {
            (_, Entry::Returns { jid, returns }) => self.take_returns(peer, &jid, returns),
            (Role::Minion | Role::Caller, Entry::Job(entry)) => self.take_call(peer.id(), &entry.job),
            // A scheduled job that finished as the device's lease ended.
            (Role::Proxy, Entry::Job(JobEntry { job, minions, .. })) => {
                let may_hold = |id: &_| self.pools.of_proxy(peer.id()).is_some_and(|pool| pool.may_hold(peer.id(), id));
                if let Some(id) = minions.first().filter(|id| may_hold(id)) {
                    self.take_call(id, &job);
                }
            }
            (Role::Syndic, Entry::Job(entry)) => self.take_job(peer.id(), entry),
            (Role::Syndic, Entry::Missing { jid, ids, why }) => self.take_missing(peer.id(), &jid, ids, why),
            (Role::Syndic, Entry::Dropped { jid, ids }) if self.is_late_word_on_hold(&jid) => {
                let ids = self.held_behind(peer.id(), &jid, ids);
                self.let_go(&jid, &ids);
                (!ids.is_empty()).then(|| self.journal.append(Entry::Dropped { jid, ids }));
            }
            (Role::Syndic, Entry::Dropped { jid, ids }) => {
                self.keep_theirs(peer.id(), &jid, ids, |jid, ids| Entry::Dropped { jid, ids });
            }
            (Role::Syndic, Entry::Event { event, minion, serial }) => {
                self.take_regional_event(peer.id(), event, minion, serial);
            }
            (Role::Minion, Entry::Event { event, .. }) => self.take_event(peer.id(), event),
            _ => return Err(LinkError::Protocol("it delivered an entry that its role may not")),
        }
        Ok(())
    }

    /// Whether a return of a job that has been recalled is for another of the minion's masters. Twins may each have a
    /// job for different minions.
    pub fn is_stray(&mut self, peer: &Peer, jid: &Jid) -> bool {
        let is_minion = matches!(peer.role(), Role::Minion | Role::Caller);
        self.tracker_mut(jid).is_none_or(|tracker| is_minion && !tracker.has_reached(peer.id()))
    }

    pub(super) fn tracker_mut(&mut self, jid: &Jid) -> Option<&mut Tracker> {
        self.open.get_mut(jid).map(|it| &mut it.tracker).or(self.closed.get_mut(jid).map(|it| &mut it.tracker))
    }

    fn take_returns(&mut self, peer: &Peer, jid: &Jid, returns: Vec<Return>) {
        let (tracker, calls) = match (self.open.get_mut(jid), self.closed.get_mut(jid)) {
            (Some(open), _) => (&mut open.tracker, open.job.calls.len()),
            (None, Some(closed)) => (&mut closed.tracker, closed.calls),
            (None, None) => return tracing::info!("{} returned for {jid}, which is unknown or expired", peer.id()),
        };
        let (mut awaited, mut late, mut refused) = (Vec::with_capacity(returns.len()), Vec::new(), None);
        for it in returns {
            if (peer.role() == Role::Syndic || (peer.role() == Role::Minion && it.id == *peer.id()))
                && tracker.take_awaited(peer.sender(), &it.id)
            {
                awaited.push(fitted(it, calls));
                continue;
            }
            let is_own = match peer.role() {
                Role::Minion | Role::Caller => it.id == *peer.id(),
                Role::Syndic => {
                    tracker.went_through(peer.id(), &it.id)
                        || self.census.may_speak_for(peer.id(), &it.id)
                        || self.census.was_behind(peer.id(), &it.id)
                }
                // For a job that finished as the device's lease ended.
                Role::Proxy => self.pools.of_proxy(peer.id()).is_some_and(|pool| pool.may_hold(peer.id(), &it.id)),
            };
            if is_own && self.census.is_way_to(peer.sender(), &it.id) {
                tracker.reroute(&it.id, peer.sender());
            }
            match if is_own { tracker.handle_return(peer.sender(), &it.id) } else { Verdict::NotSent } {
                Verdict::Awaited => awaited.push(fitted(it, calls)),
                Verdict::Late => late.push(fitted(it, calls)),
                Verdict::Repeat => {}
                Verdict::NotSent => refused = Some(it.id),
            }
        }
        if let Some(id) = refused {
            tracing::warn!("refused a return of {id} from {}, who was not sent job {jid} for that id", peer.id());
        }
        [&awaited, &late].into_iter().for_each(|taken| counts::returns(taken));
        // First, since a crash in between brings the return again, and could not bring this.
        self.let_go(jid, awaited.iter().chain(&late).map(|it| &it.id));
        if !late.is_empty() {
            self.journal.append(Entry::Returns { jid: jid.clone(), returns: late });
        }
        if let Some(open) = self.open.get_mut(jid).filter(|_| !awaited.is_empty()) {
            awaited.iter().for_each(|it| open.teller.end_output(&it.id));
            let count = awaited.len() as u64;
            let upto = self.journal.append(Entry::Returns { jid: jid.clone(), returns: awaited });
            open.teller.returns(upto - count, upto);
            self.review(jid);
        }
    }

    /// A job of `salt-call` or of a schedule. The minion's word is taken for what it ran, but not for where or as whom.
    fn take_call(&mut self, id: &MinionId, job: &Job) {
        if job.jid.suffix() != Some(&Jid::suffix_of(id)) {
            return tracing::warn!("refused job {} from {id}: the jid is not one of its own", job.jid);
        }
        let (target, user) = (Target::Glob(id.to_string()), format!("minion:{id}"));
        let job = Job { target, user, cause: None, via: None, limits: None, hold: None, series: None, ..job.clone() };
        let (job, minions) = (Arc::new(job), vec![id.clone()]);
        self.record(JobEntry { job, origin: Origin::Minion, minions, syndics: Vec::new() });
    }

    /// A job that was made in a region.
    fn take_job(&mut self, syndic: &MinionId, JobEntry { job, origin, mut minions, .. }: JobEntry) {
        if job.jid.suffix().is_none_or(|suffix| suffix == self.jid_suffix()) {
            return tracing::warn!("refused job {} from syndic {syndic}: the jid is not one of its own", job.jid);
        }
        minions.retain(|id| self.census.may_speak_for(syndic, id));
        let origin = if origin == Origin::Minion { origin } else { Origin::Below };
        self.record(JobEntry { job, origin, minions, syndics: vec![syndic.clone()] });
    }

    /// A job from below is held to the same limits as one from here, since it has to go on up.
    fn record(&mut self, entry: JobEntry) {
        if let Err(error) = encode_job(&entry.job) {
            return tracing::warn!("refused job {}: {error}", entry.job.jid);
        }
        if !self.knows_job(&entry.job.jid) && !entry.minions.is_empty() {
            counts::job(entry.origin);
            self.keep_closed(&entry.job, entry.origin, Tracker::replay(&entry, []));
            self.journal.append(Entry::Job(entry));
        }
    }

    fn is_late_word_on_hold(&self, jid: &Jid) -> bool {
        self.closed.get(jid).is_some_and(|closed| closed.was_held && closed.origin != Origin::Below)
    }

    fn held_behind(&self, syndic: &MinionId, jid: &Jid, mut ids: Vec<MinionId>) -> Vec<MinionId> {
        let tracker = self.open.get(jid).map(|it| &it.tracker).or(self.closed.get(jid).map(|it| &it.tracker));
        let is_sent_there =
            |id: &MinionId| self.shelf.progress(jid, id).is_some_and(|it| it.sent == Some(Way::Syndic(syndic.clone())));
        ids.retain(|id| {
            is_sent_there(id)
                || (self.census.is_way_to(Some(syndic), id) && tracker.is_some_and(|it| it.may_return(id)))
        });
        ids
    }

    fn take_missing(&mut self, syndic: &MinionId, jid: &Jid, ids: Vec<MinionId>, why: Silence) {
        let was_held = self.is_late_word_on_hold(jid) || self.open.get(jid).is_some_and(|open| open.job.hold.is_some());
        if was_held && why != Silence::Held {
            return self.end_hold(jid, Some(syndic), self.held_behind(syndic, jid, ids), why);
        }
        if let Some(open) = self.open.get_mut(jid) {
            let ids = open.tracker.handle_missing(Some(syndic), ids, &why);
            open.report_missing(&self.journal, ids, why);
            return self.review(jid);
        }
        self.keep_theirs(syndic, jid, ids, |jid, ids| {
            counts::missing(&why, ids.len());
            Entry::Missing { jid, ids, why }
        });
    }

    /// A region's account of its own job. For a job that was sent from here, this master gives its own.
    fn keep_theirs(
        &self,
        syndic: &MinionId,
        jid: &Jid,
        mut ids: Vec<MinionId>,
        entry: impl FnOnce(Jid, Vec<MinionId>) -> Entry,
    ) {
        let has_told =
            |closed: &Closed| closed.tracker.syndics().any(|it| it == syndic || self.census.are_twins(it, syndic));
        let is_theirs = |closed: &Closed| closed.origin == Origin::Below && has_told(closed);
        ids.retain(|id| self.census.may_speak_for(syndic, id));
        if self.closed.get(jid).is_some_and(is_theirs) && !ids.is_empty() {
            self.journal.append(entry(jid.clone(), ids));
        }
    }

    /// `records` is what the journal has of one job.
    pub fn replay(&mut self, records: &[Record]) {
        let entries = || records.iter().map(|record| &record.entry);
        if let Some(job) = entries().find_map(|entry| if let Entry::Job(job) = entry { Some(job) } else { None })
            && !self.knows_job(&job.job.jid)
        {
            self.keep_closed(&job.job, job.origin, Tracker::replay(job, entries()));
        }
    }

    pub(super) fn keep_closed(&mut self, job: &Job, origin: Origin, tracker: Tracker) {
        let closed = Closed {
            calls: job.calls.len(),
            origin,
            was_held: job.hold.is_some(),
            tracker,
            until: Time::now() + KEEP_CLOSED,
        };
        self.closed.insert(job.jid.clone(), closed);
    }

    pub fn forget_closed(&mut self, now: Time) {
        self.closed.retain(|_, closed| closed.until > now);
    }
}

/// With one outcome for each call, whatever the minion sent.
fn fitted(mut it: Return, calls: usize) -> Return {
    it.outcomes.resize_with(calls, || Outcome::failure(1, "The minion gave no result for this function."));
    it.outcomes.iter_mut().for_each(|outcome| _ = outcome.out.take_if(|name| name.len() > 64));
    it
}

#[cfg(test)]
mod tests {
    use sylvite_common::job::{Call, Via};

    use super::*;
    use crate::limits::Bench;

    #[test]
    fn a_minion_is_not_believed_about_how_its_job_came_in() {
        let (bench, id) = (Bench::start(), "m1".parse().unwrap());
        let jid = Jid::generate(Some(&Jid::suffix_of(&id)));
        let own = Job::new(jid, Target::Glob("m1".into()), vec![Call::new("test.ping")], "minion:m1");
        let via = Some(Box::new(Via { eauth: "pam".into(), from: "local:ann".into(), by_runner: false }));
        bench.master.with(|core| core.take_call(&id, &Job { via, ..own.clone() }));
        let record = bench.runtime.block_on(bench.master.journal.job(&own.jid)).unwrap().unwrap();
        assert!(matches!(record.entry, Entry::Job(entry) if *entry.job == own));
    }
}
