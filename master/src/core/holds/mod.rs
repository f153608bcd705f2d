//! Jobs that wait for minions which cannot be reached.
//!
//! Every master on a job's way keeps it until it has the minion's outcome, and says it again on each new link. A region
//! knows a repeat by its journal, and a minion by its ledger. A minion gets the next job when the last has returned.

mod keys;
mod repeats;
mod shelf;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(super) use shelf::Shelf;
pub(crate) use shelf::{Kept, Progress, Way};
use sylvite_common::entry::Entry;
use sylvite_common::job::{Job, Silence};
use sylvite_common::{Jid, MinionId, Value, map};
use sylvite_store::Seq;
use sylvite_topology::{Route, Sender};
use sylvite_transport::link::{Dispatch, Down, Role, Time, encode_job};

use super::jobs::Unstored;
use super::{Core, Order};
use crate::events;

impl Way {
    fn of(region: Sender<'_>) -> Self {
        region.cloned().map_or(Self::Own, Self::Syndic)
    }

    fn region(&self) -> Sender<'_> {
        if let Self::Syndic(syndic) = self { Some(syndic) } else { None }
    }

    fn lost(&self) -> Silence {
        self.region().cloned().map_or(Silence::Lost, Silence::SyndicLost)
    }
}

impl Core {
    pub fn held_jobs(&self) -> impl Iterator<Item = &Kept> {
        self.shelf.jobs.values()
    }

    pub fn is_held_for(&self, jid: &Jid, id: &MinionId) -> bool {
        self.shelf.progress(jid, id).is_some()
    }

    /// Says for whom a new job is held. Those who must not get it yet become unreachable in its route.
    pub(super) fn hold(
        &mut self,
        job: &Job,
        path: &[MinionId],
        route: &mut Route,
    ) -> Result<BTreeMap<MinionId, Progress>, String> {
        let ids = route.ids();
        let is_alike = |old: &Job| old.user == job.user && name_of(old).is_some() && name_of(old) == name_of(job);
        // One from higher up may have waited there, and be older than one from nearer by.
        let replaced = self.held_jobs().filter(|it| is_alike(&it.job) && it.path.len() >= path.len());
        let replaced: Vec<Jid> = replaced.map(|it| it.job.jid.clone()).collect();
        let gets_room = |id: &MinionId| replaced.iter().any(|jid| self.is_held_for(jid, id));
        self.shelf.check_room(job, &Vec::from_iter(ids.iter().filter(|id| !gets_room(id)).cloned()))?;
        replaced.iter().for_each(|jid| _ = self.withdraw(jid, &ids));

        let (mut held, sent) =
            (BTreeMap::new(), |way| Progress { sent: Some(way), is_told: true, ..Progress::default() });
        // Salt's wire acknowledges nothing, so nothing can be sent again there.
        let is_classic = |id, role| self.broadcast_peer(id, role).is_some();
        route.absent.extend(route.minions.extract_if(.., |id| self.shelf.queue(id).next().is_some()));
        held.extend(
            route.minions.iter().filter(|id| !is_classic(id, Role::Minion)).map(|id| (id.clone(), sent(Way::Own))),
        );
        held.extend(route.absent.iter().map(|id| (id.clone(), Progress::default())));
        for branch in route.branches.iter_mut().filter(|it| self.broadcast_peer(&it.syndic, Role::Syndic).is_none()) {
            let way = Some(Way::Syndic(branch.syndic.clone()));
            let is_behind = |id| self.shelf.queue(id).any(|(_, it)| !it.is_told || it.sent != way);
            branch.connected = self.census.is_listed(&branch.syndic) && !branch.ids.iter().any(is_behind);
            branch.confined = true;
            let progress =
                if branch.connected { sent(Way::Syndic(branch.syndic.clone())) } else { Progress::default() };
            held.extend(branch.ids.iter().map(|id| (id.clone(), progress.clone())));
        }
        held.iter_mut().for_each(|(id, progress)| progress.key = self.key_of(id));
        Ok(held)
    }

    /// Queues a new job for the links that can take it now. They get it even if its caller has stopped waiting by the
    /// time that the disk has it.
    pub(super) fn announce_hold(&mut self, jid: &Jid, route: &Route) -> Seq {
        self.holds_changed.notify_one();
        let seq =
            self.journal.append(events::own(events::now(format!("sylvite/held/{jid}/new"), map! { "jid" => jid })));
        let own = route.minions.iter().filter(|id| self.is_held_for(jid, id)).cloned().collect();
        self.queue_word(seq, jid, Way::Own, own, false);
        for branch in route.reachable_branches() {
            if self.broadcast_peer(&branch.syndic, Role::Syndic).is_none() {
                self.queue_word(seq, jid, Way::Syndic(branch.syndic.clone()), branch.ids.clone(), false);
            }
        }
        seq
    }

    /// Returns those of the minions that it was held for, each with whether it may have the job all the same.
    pub fn withdraw(&mut self, jid: &Jid, ids: &[MinionId]) -> Vec<(MinionId, bool)> {
        let held: Vec<_> =
            ids.iter().filter_map(|id| Some((id.clone(), self.shelf.progress(jid, id)?.clone()))).collect();
        let (mut unsent, mut lost) = (Vec::new(), Vec::new());
        for (id, Progress { sent, is_told, .. }) in &held {
            match sent {
                None => {
                    self.shelf.change(jid, id, |it| (it.is_withdrawn, it.is_told) = (true, true));
                    unsent.push(id.clone());
                }
                Some(Way::Own) if !is_told => lost.push(id.clone()),
                // One that runs it keeps its place in the queue, and a region has to be told.
                Some(way) => self.shelf.change(jid, id, |it| (it.is_withdrawn, it.is_told) = (true, *way == Way::Own)),
            }
            self.shelf.stir(id);
        }
        if !unsent.is_empty() {
            let seq = self.note_word(jid, None, &unsent, true);
            self.unstored.push_back((seq, self.sessions.serial, Unstored::Withdrawn(jid.clone(), unsent)));
        }
        self.end_hold(jid, None, lost, Silence::Lost);
        held.into_iter().map(|(id, it)| (id, it.sent.is_some())).collect()
    }

    /// After a start: ends what the last run had withdrawn, and had yet to say so.
    pub(super) fn end_withdrawn(&mut self) {
        let unsent = |kept: &Kept| {
            let ids = kept.minions.iter().filter(|(_, it)| it.is_withdrawn && it.sent.is_none()).map(|it| it.0.clone());
            (kept.job.jid.clone(), ids.collect())
        };
        for (jid, ids) in Vec::from_iter(self.held_jobs().map(unsent)) {
            self.end_hold(&jid, None, ids, Silence::Withdrawn);
        }
    }

    /// After a restore, which has forgotten what was cancelled and what has run since the backup.
    pub fn end_all_holds(&mut self) {
        let each = |kept: &Kept| (kept.job.jid.clone(), kept.minions.keys().cloned().collect());
        for (jid, ids) in Vec::from_iter(self.held_jobs().map(each)) {
            self.end_hold(&jid, None, ids, Silence::Lost);
        }
    }

    /// These minions have an outcome, or are about to.
    pub(super) fn let_go<'a>(&mut self, jid: &Jid, ids: impl IntoIterator<Item = &'a MinionId>) {
        if self.shelf.jobs.contains_key(jid) {
            for id in ids.into_iter().filter(|id| self.shelf.remove(jid, id)) {
                self.open.get_mut(jid).map(|open| open.held.remove(id));
            }
        }
    }

    /// Gives minions of a held job their outcome, whether or not its caller still waits.
    pub(super) fn end_hold(&mut self, jid: &Jid, from: Sender<'_>, ids: Vec<MinionId>, why: Silence) {
        self.let_go(jid, &ids);
        if let Some(open) = self.open.get_mut(jid) {
            let awaited = open.tracker.handle_missing(from, ids.clone(), &why);
            open.teller.missing(&awaited, &why);
        }
        if !ids.is_empty() {
            crate::metrics::counts::missing(&why, ids.len());
            self.journal.append(Entry::Missing { jid: jid.clone(), ids, why });
        }
        self.review(jid);
    }

    /// Another proxy would not know that a device has had the job.
    pub(super) fn handle_holder_lost(&mut self, id: &MinionId) {
        let Some((kept, it)) = self.shelf.queue(id).find(|(_, it)| it.is_told && it.sent == Some(Way::Own)) else {
            return;
        };
        let jid = kept.job.jid.clone();
        if it.is_withdrawn || self.pools.has_device(id) {
            self.end_hold(&jid, None, vec![id.clone()], Silence::Lost);
        }
        self.shelf.change(&jid, id, |it| it.is_told = false);
    }

    pub(super) fn handle_holding_branch_lost(&mut self, syndic: &MinionId) {
        let all = self.shelf.jobs.values_mut().flat_map(|kept| kept.minions.values_mut());
        all.filter(|it| it.sent.as_ref().is_some_and(|way| way.region() == Some(syndic)))
            .for_each(|it| it.is_told = false);
    }

    /// A region's first word on a job names those that it was sent for, and does not match there.
    pub(super) fn handle_held_misses(&mut self, syndic: &MinionId, jid: &Jid, mut ids: Vec<MinionId>) {
        let way = Some(Way::Syndic(syndic.clone()));
        ids.retain(|id| self.shelf.progress(jid, id).is_some_and(|it| it.sent == way));
        self.let_go(jid, &ids);
        if !ids.is_empty() && !self.open.get(jid).is_some_and(|open| open.tracker.awaits_syndic(syndic)) {
            self.journal.append(Entry::Dropped { jid: jid.clone(), ids });
        }
    }

    /// Ends the jobs whose time is up, and queues what has become due. Returns how far the disk has to get for that to
    /// be sent, and when to call again at the latest.
    pub fn poll_holds(&mut self, now: Time) -> (Option<Seq>, Option<Time>) {
        let expired: Vec<Jid> = self.held_jobs().filter(|it| it.until <= now).map(|it| it.job.jid.clone()).collect();
        expired.iter().for_each(|jid| self.expire(jid));

        self.shelf.stirred.clone().iter().for_each(|id| self.withdraw_if_replaced(id));
        let mut due = BTreeMap::<_, Vec<MinionId>>::new();
        for id in std::mem::take(&mut self.shelf.stirred) {
            for (place, (kept, progress)) in self.shelf.queue(&id).enumerate().filter(|(_, (_, it))| !it.is_told) {
                let way = progress.sent.clone().or_else(|| Some(Way::of(self.census.member(id.as_str())?.region())));
                // A region keeps the order of its own queue, and knows nothing of another's.
                let is_next = |way: &Way| {
                    self.shelf
                        .queue(&id)
                        .take(place)
                        .all(|(_, it)| *way != Way::Own && it.sent.iter().all(|it| it == way))
                };
                let Some(way) = way.filter(|way| self.is_open(way, &id) && is_next(way)) else {
                    break;
                };
                due.entry((progress.place, kept.job.jid.clone(), progress.is_withdrawn, way))
                    .or_default()
                    .push(id.clone());
            }
        }
        for ((_, jid, is_withdrawn, way), ids) in due {
            ids.iter()
                .for_each(|id| self.shelf.change(&jid, id, |it| (it.sent, it.is_told) = (Some(way.clone()), true)));
            let seq = self.note_word(&jid, way.region(), &ids, is_withdrawn);
            self.queue_word(seq, &jid, way, ids, is_withdrawn);
        }
        (self.unstored.back().map(|it| it.0), self.held_jobs().map(|it| it.until).min())
    }

    fn is_open(&self, way: &Way, id: &MinionId) -> bool {
        match way {
            Way::Own => {
                self.census.member(id.as_str()).is_some_and(|it| it.connected && it.region().is_none())
                    && self.broadcast_peer(id, Role::Minion).is_none()
            }
            Way::Syndic(syndic) => self.census.is_listed(syndic) && self.broadcast_peer(syndic, Role::Syndic).is_none(),
        }
    }

    /// Once the disk has this event, it has the shelf too.
    fn note_word(&self, jid: &Jid, region: Sender<'_>, ids: &[MinionId], is_withdrawn: bool) -> Seq {
        let data = map! { "jid" => jid, "minions" => ids.iter().take(1000).collect::<Value>(), "syndic" => region };
        let tag = format!("sylvite/held/{jid}/{}", if is_withdrawn { "withdrawn" } else { "sent" });
        self.journal.append(events::own(events::now(tag, data)))
    }

    /// It leaves when the disk, at `seq`, knows that it may have.
    fn queue_word(&mut self, seq: Seq, jid: &Jid, way: Way, ids: Vec<MinionId>, is_withdrawn: bool) {
        let Some(Kept { job, path, until, .. }) = self.shelf.jobs.get(jid) else { return };
        let Ok(body) = encode_job(job) else { return };
        let mut dispatch = Dispatch { deadline: *until, path: path.clone(), only: None };
        let word = match way {
            Way::Own => Unstored::ToMinions(
                jid.clone(),
                ids,
                Arc::new((dispatch, super::jobs::body_for_minions(job).unwrap_or(body))),
            ),
            Way::Syndic(syndic) if is_withdrawn => {
                Unstored::ToSyndic(syndic, Order::Say(Down::Withdraw { jid: jid.clone(), ids }.into()))
            }
            Way::Syndic(syndic) => {
                dispatch.path.push(syndic.clone());
                dispatch.only = Some(ids);
                Unstored::ToSyndic(syndic, Order::Job(Arc::new((dispatch, body))))
            }
        };
        self.unstored.push_back((seq, self.sessions.serial, word));
    }

    /// Those who have it on a link that is up will say themselves what became of it.
    fn expire(&mut self, jid: &Jid) {
        let (mut ended, mut told) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (id, progress) in self.shelf.jobs.get(jid).into_iter().flat_map(|kept| &kept.minions) {
            let why = progress.sent.as_ref().map_or(Silence::Expired, Way::lost);
            if progress.is_told && progress.sent.is_some() { &mut told } else { ended.entry(why).or_default() }
                .push(id.clone());
        }
        self.let_go(jid, &told);
        ended.into_iter().for_each(|(why, ids)| self.end_hold(jid, None, ids, why));
    }
}

fn name_of(job: &Job) -> Option<&str> {
    job.hold.as_ref()?.name.as_deref()
}
