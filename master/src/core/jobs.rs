//! A job from its record to its last answer.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;
use sylvite_common::entry::{Entry, JobEntry, Origin};
use sylvite_common::job::{Job, Silence};
use sylvite_common::target::Target;
use sylvite_common::{Jid, MinionId};
use sylvite_store::{Journal, Seq};
use sylvite_topology::{Amendment, Route, Selection, Sender, Tracker};
use sylvite_transport::link::{Dispatch, Role, Time, encode_job};
use tokio::sync::oneshot;

use super::audience::Teller;
use super::holds::Kept;
use super::{Audience, Core, Moment, Order};
use crate::metrics::counts;

const MAX_OPEN_JOBS: usize = 100_000;

/// A minion is not sent a list longer than this: that the job reaches it says as much, at no cost for each minion.
const MAX_LIST_FOR_MINIONS: usize = 64;

pub(crate) struct Launch<'a> {
    pub job: Arc<Job>,
    /// The job, encoded.
    pub body: Bytes,
    pub selection: Selection<'a>,
    pub deadline: Time,
    pub origin: Origin,
    pub audience: Audience,
}

pub(crate) struct Launched {
    pub route: Arc<Route>,
    /// Where the journal has the job.
    pub seq: Seq,
    pub waits_for_disk: bool,
}

pub(super) struct Open {
    pub job: Arc<Job>,
    pub origin: Origin,
    pub opened: Time,
    pub tracker: Tracker,
    pub teller: Teller,
    /// The minions for which it is held, whatever becomes of their links.
    pub held: HashSet<MinionId>,
    /// Those that are restarting for it, with until when they may.
    pub away: BTreeMap<MinionId, Time>,
    /// Dropping them stops the job's timers.
    pub alive: Vec<oneshot::Sender<()>>,
}

/// What is sent when the disk has it.
pub(super) enum Unstored {
    New(Unsent),
    ToMinions(Jid, Vec<MinionId>, Arc<(Dispatch, Bytes)>),
    ToSyndic(MinionId, Order),
    /// That these will never get the job, which a crash would make untrue until the disk knows it.
    Withdrawn(Jid, Vec<MinionId>),
}

pub(super) struct Unsent {
    job: Arc<Job>,
    route: Arc<Route>,
    dispatch: Dispatch,
    body: Bytes,
}

impl Launch<'_> {
    /// The master above says a held job only once on each link, so a disk that is full must not turn it away.
    pub fn can_await_disk(&self) -> bool {
        self.job.hold.is_some() && self.origin == Origin::Above
    }
}

impl Open {
    /// Passes on a change to the list of minions, and records those that are no longer on it.
    pub fn amend(&mut self, journal: &Journal, region: Sender<'_>, change: Amendment) {
        if !change.dropped.is_empty() {
            journal.append(Entry::Dropped { jid: self.job.jid.clone(), ids: change.dropped.clone() });
        }
        self.teller.amend(region, change, self.tracker.is_settled());
    }

    /// Records minions that the tracker has given up on.
    pub fn report_missing(&mut self, journal: &Journal, mut ids: Vec<MinionId>, why: Silence) {
        let held = ids.extract_if(.., |id| self.held.contains(id)).collect();
        for (ids, why) in [(ids, why), (held, Silence::Held)].into_iter().filter(|it| !it.0.is_empty()) {
            self.teller.missing(&ids, &why);
            counts::missing(&why, ids.len());
            journal.append(Entry::Missing { jid: self.job.jid.clone(), ids, why });
        }
    }
}

impl Core {
    /// Returns the launch, and a channel that closes when the job is done.
    pub fn open_job(&mut self, launch: Launch<'_>) -> Result<Option<(Launched, oneshot::Receiver<()>)>, String> {
        let Launch { job, body, selection, deadline, origin, audience } = launch;
        if self.open.len() >= MAX_OPEN_JOBS {
            return Err(format!("the master takes no jobs now, because {MAX_OPEN_JOBS} are still running"));
        }
        if self.knows_job(&job.jid) {
            return Err(format!("job {} has been here before", job.jid));
        }
        let (opened, taken_up) = (Time::now(), Timestamp::now());
        let mut route = self.census.route(selection);
        let held = if job.hold.is_some() { self.hold(&job, selection.above, &mut route)? } else { BTreeMap::new() };
        let route = Arc::new(route);
        let (mut tracker, minions) = (Tracker::new(&route), route.ids());
        held.iter().filter(|(_, it)| it.sent.is_none()).for_each(|(id, _)| tracker.keep_place(id));
        let mut teller = Teller::new(job.jid.clone(), audience);
        if teller.is_for_above() {
            teller.expect(minions.clone(), tracker.is_settled(), job.hold.as_ref().and(selection.only));
        }
        if minions.is_empty() && !route.is_open_ended {
            return Ok(None);
        }

        counts::job(origin);
        self.moments.note(&job.jid, Moment::TakenUp, taken_up);
        let syndics = route.reachable_branches().map(|branch| branch.syndic.clone()).collect();
        let seq = self.journal.append(Entry::Job(JobEntry { job: job.clone(), origin, minions, syndics }));
        let (alive, done) = oneshot::channel();
        let mut open = Open {
            job: job.clone(),
            origin,
            opened,
            tracker,
            teller,
            held: held.keys().cloned().collect(),
            away: BTreeMap::new(),
            alive: vec![alive],
        };
        self.shelf.add(Kept { job: job.clone(), path: selection.above.to_vec(), until: deadline, minions: held }, seq);
        route.unreachable().for_each(|(why, ids)| open.report_missing(&self.journal, ids.to_vec(), why));
        self.open.insert(job.jid.clone(), open);

        // After a crash, the master takes a return only for a job that it finds on disk. So a job with effects is sent
        // when the disk has it, and only one that may as well be asked again goes at once.
        let is_read_only = job.calls.iter().all(|call| sylvite_modules::registry().is_read_only(&call.fun));
        let waits_for_disk = !is_read_only || job.hold.is_some();
        let dispatch = Dispatch { deadline, path: selection.above.to_vec(), only: None };
        let unsent = Unsent { job: job.clone(), route: route.clone(), dispatch, body };
        let seq = if job.hold.is_some() { self.announce_hold(&job.jid, &route) } else { seq };
        match waits_for_disk {
            true => self.unstored.push_back((seq, self.sessions.serial, Unstored::New(unsent))),
            false => self.send(unsent),
        }
        self.review(&job.jid);
        Ok(Some((Launched { route, seq, waits_for_disk }, done)))
    }

    /// Sends, in order, what the disk now has. A link that is newer than a word is told afresh.
    pub fn release_jobs(&mut self) {
        let committed = self.journal.committed();
        while let Some((_, serial, word)) = self.unstored.pop_front_if(|it| it.0 <= committed) {
            match word {
                Unstored::New(unsent) => {
                    let jid = unsent.job.jid.clone();
                    self.send(unsent);
                    self.review(&jid);
                }
                Unstored::ToMinions(jid, ids, parcel) => {
                    for id in ids
                        .iter()
                        .filter(|id| self.is_held_for(&jid, id) && self.sessions.is_as_old(id, Role::Minion, serial))
                    {
                        self.sessions.order_minion(id, Order::Job(parcel.clone()));
                    }
                }
                Unstored::ToSyndic(id, order) if self.sessions.is_as_old(&id, Role::Syndic, serial) => {
                    _ = self.sessions.order_syndic(&id, order)
                }
                Unstored::ToSyndic(..) => {}
                Unstored::Withdrawn(jid, mut ids) => {
                    ids.retain(|id| self.is_held_for(&jid, id));
                    self.end_hold(&jid, None, ids, Silence::Withdrawn);
                }
            }
        }
    }

    /// Leaves out whoever was given up on while the job waited for the disk, and the links that get it from the shelf.
    fn send(&mut self, Unsent { job, route, dispatch, body }: Unsent) {
        let Some(Open { tracker, .. }) = self.open.get(&job.jid) else { return };
        self.moments.note(&job.jid, Moment::Sent, Timestamp::now());
        let (mut minions, mut branches, deadline) = (Vec::new(), Vec::new(), dispatch.deadline);
        let is_due = |id, role| job.hold.is_none() || self.broadcast_peer(id, role).is_some();
        let awaited = route.reachable_branches().filter(|branch| tracker.awaits_syndic(&branch.syndic));
        for branch in awaited.filter(|branch| is_due(&branch.syndic, Role::Syndic)) {
            let path = dispatch.path.iter().chain([&branch.syndic]).cloned().collect();
            let dispatch = Dispatch { path, only: branch.confined.then(|| branch.ids.clone()), ..dispatch };
            if !self.sessions.order_syndic(&branch.syndic, Order::Job(Arc::new((dispatch, body.clone())))) {
                branches.push(branch);
            }
        }
        let parcel = Arc::new((dispatch, body_for_minions(&job).unwrap_or(body)));
        for id in route.minions.iter().filter(|id| tracker.awaits(None, id) && is_due(id, Role::Minion)) {
            if !self.sessions.order_minion(id, Order::Job(parcel.clone())) {
                minions.push(id.clone());
            }
        }
        if !minions.is_empty() || !branches.is_empty() {
            self.broadcast_job(&job.jid, deadline, minions, &branches, route.is_confined);
        }
    }

    pub fn handle_timeout(&mut self, jid: &Jid) {
        let Some(open) = self.open.get_mut(jid) else { return };
        for (why, ids) in open.tracker.handle_timeout() {
            open.report_missing(&self.journal, ids, why);
        }
        self.review(jid);
    }

    pub(super) fn handle_minion_lost(&mut self, id: &MinionId) {
        self.handle_holder_lost(id);
        self.give_up(&Silence::Lost, |open| {
            let is_lost = open.tracker.awaits(None, id) && !open.excuse(id, Time::now());
            is_lost.then(|| open.tracker.handle_missing(None, vec![id.clone()], &Silence::Lost))
        });
    }

    pub(super) fn handle_syndic_lost(&mut self, syndic: &MinionId) {
        self.handle_holding_branch_lost(syndic);
        self.give_up(&Silence::SyndicLost(syndic.clone()), |open| Some(open.tracker.close_branch(syndic)));
    }

    /// `on` returns `None` for a job that is not affected.
    fn give_up(&mut self, why: &Silence, on: impl Fn(&mut Open) -> Option<Vec<MinionId>>) {
        let mut affected = Vec::new();
        for (jid, open) in &mut self.open {
            if let Some(ids) = on(open) {
                open.report_missing(&self.journal, ids, why.clone());
                affected.push(jid.clone());
            }
        }
        affected.iter().for_each(|jid| self.review(jid));
    }

    /// Follows every change to a tracker: passes on that its list is final, and closes the job if it is done.
    pub(super) fn review(&mut self, jid: &Jid) {
        let Some(open) = self.open.get_mut(jid) else { return };
        open.amend(&self.journal, None, Amendment::default());
        if !open.tracker.is_done() {
            return;
        }
        let Some(Open { job, origin, opened, tracker, teller, .. }) = self.open.remove(jid) else { return };
        counts::JOB_TIMES.observe(Time::now().since(opened));
        self.moments.note(jid, Moment::Closed, Timestamp::now());
        teller.done();
        self.hurry_uplinks();
        if !tracker.all_returned() {
            self.keep_closed(&job, origin, tracker);
        }
    }

    pub fn knows_job(&self, jid: &Jid) -> bool {
        self.open.contains_key(jid) || self.closed.contains_key(jid)
    }

    pub fn is_running(&self, jid: &Jid) -> bool {
        self.open.contains_key(jid)
    }

    /// A master that was killed gave no outcome for the jobs that it was following.
    pub fn explain_missing(&self, entry: &JobEntry, missing: &mut BTreeMap<MinionId, Option<Silence>>) {
        let jid = &entry.job.jid;
        let is_over = entry.origin != Origin::Below && !self.is_running(jid);
        for (id, why) in missing.iter_mut().filter(|(_, why)| is_over && matches!(why, None | Some(Silence::Held))) {
            let unknown = if why.is_some() { Silence::NoResponse } else { Silence::Lost };
            *why = Some(if self.is_held_for(jid, id) { Silence::Held } else { unknown });
        }
    }

    /// Those that are running or held.
    pub fn open_jids(&self) -> Vec<Jid> {
        self.open.keys().chain(self.shelf.jobs.keys()).cloned().collect()
    }
}

pub(super) fn body_for_minions(job: &Job) -> Option<Bytes> {
    let is_long = matches!(&job.target, Target::List(ids) if ids.len() > MAX_LIST_FOR_MINIONS);
    is_long.then(|| encode_job(&Job { target: Target::Glob("*".into()), ..job.clone() }).ok()).flatten()
}
