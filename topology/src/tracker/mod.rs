//! Accounts for every minion that one job was meant for.

#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::collections::BTreeMap;

use indexmap::IndexMap;
use indexmap::map::Entry as Slot;
use sylvite_common::MinionId;
use sylvite_common::entry::{Entry, JobEntry};
use sylvite_common::job::Silence;

use crate::Route;

/// Who speaks for a minion on one of this master's links: a syndic, or for `None` the minion itself.
///
/// The caller checks against the census that the sender holds the id. The tracker knows only who was sent the job.
pub type Sender<'a> = Option<&'a MinionId>;

/// How many places after the last that was found are tried before an id is hashed.
const NEARBY: usize = 4;

#[derive(Default)]
pub struct Tracker {
    /// In the order in which they were sent the job. They answer in much the same, so the next is in the CPU's cache.
    minions: IndexMap<MinionId, Expected>,
    last_found: Cell<usize>,
    branches: BTreeMap<MinionId, Asked>,
    /// How many of `minions` are still awaited.
    open: usize,
    returned: usize,
    /// It was rebuilt from the journal, which does not say who was behind which syndic.
    is_replayed: bool,
}

struct Expected {
    region: Option<MinionId>,
    state: State,
    /// Its syndic has said that it expects it.
    is_named: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Sent,
    Started,
    /// Reported as missing, though it may have the job. Its return is still welcome.
    GivenUp,
    /// It never got the job, so no return can be its own.
    Unreached,
    Returned,
}

/// How far a syndic has answered.
#[derive(Clone, Copy, PartialEq)]
enum Asked {
    Waiting,
    /// It has said whom it expects, and may amend that when the syndics below it answer.
    Confirmed,
    Settled,
    /// It will say no more that counts.
    Closed,
}

/// What to do with a return.
#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Awaited,
    /// Store it. Whoever waited has been told that the minion was missing.
    Late,
    Repeat,
    NotSent,
}

/// A change to the list of who should answer.
#[derive(Debug, Default, PartialEq)]
pub struct Amendment {
    pub added: Vec<MinionId>,
    pub dropped: Vec<MinionId>,
}

impl State {
    fn is_open(self) -> bool {
        matches!(self, Self::Sent | Self::Started)
    }

    fn after(silence: &Silence) -> Self {
        if silence.never_reached() { Self::Unreached } else { Self::GivenUp }
    }
}

impl Tracker {
    /// Awaits everyone that the route can reach.
    pub fn new(route: &Route) -> Self {
        let mut tracker = Self::default();
        tracker.minions.reserve(route.by_region().map(|(_, ids)| ids.len()).sum());
        route.minions.iter().for_each(|id| _ = tracker.add(id, None, State::Sent));
        for branch in route.reachable_branches() {
            tracker.branches.insert(branch.syndic.clone(), Asked::Waiting);
            branch.ids.iter().for_each(|id| _ = tracker.add(id, Some(&branch.syndic), State::Sent));
        }
        for id in route.unreachable().flat_map(|(_, ids)| ids) {
            tracker.add(id, None, State::Unreached);
        }
        tracker
    }

    /// Awaits nobody, and knows from the journal which returns are still welcome.
    pub fn replay<'a>(job: &JobEntry, results: impl IntoIterator<Item = &'a Entry>) -> Self {
        let branches = job.syndics.iter().map(|syndic| (syndic.clone(), Asked::Closed)).collect();
        let mut tracker = Self { branches, is_replayed: true, ..Self::default() };
        job.minions.iter().for_each(|id| _ = tracker.add(id, None, State::GivenUp));
        for entry in results {
            match entry {
                Entry::Returns { returns, .. } => returns.iter().for_each(|it| tracker.force(&it.id, State::Returned)),
                Entry::Missing { ids, why, .. } => ids.iter().for_each(|id| tracker.force(id, State::after(why))),
                Entry::Dropped { ids, .. } => ids.iter().for_each(|id| tracker.force(id, State::Unreached)),
                Entry::Job(_) | Entry::Event { .. } => {}
            }
        }
        tracker
    }

    /// Whether everyone is accounted for and the list can grow no more.
    pub fn is_done(&self) -> bool {
        self.open == 0 && self.is_settled()
    }

    pub fn is_settled(&self) -> bool {
        self.branches.values().all(|asked| matches!(asked, Asked::Settled | Asked::Closed))
    }

    pub fn all_returned(&self) -> bool {
        self.returned == self.minions.len()
    }

    pub fn awaits(&self, from: Sender<'_>, id: &MinionId) -> bool {
        self.get(id).is_some_and(|it| it.state.is_open() && it.region.as_ref() == from)
    }

    pub fn has_started(&self, id: &MinionId) -> bool {
        self.get(id).is_some_and(|it| it.state == State::Started)
    }

    pub fn awaited(&self, from: Sender<'_>) -> Vec<MinionId> {
        self.ids(|_, it| it.state.is_open() && it.region.as_ref() == from)
    }

    /// Whether the job went to `id` through this syndic, wherever the id has moved since.
    pub fn went_through(&self, syndic: &MinionId, id: &MinionId) -> bool {
        self.get(id).is_some_and(|it| it.region.as_ref() == Some(syndic))
    }

    /// Those that it was sent to.
    pub fn syndics(&self) -> impl Iterator<Item = &MinionId> {
        self.branches.keys()
    }

    pub fn may_return(&self, id: &MinionId) -> bool {
        self.get(id).is_some_and(|it| !matches!(it.state, State::Unreached | State::Returned))
    }

    pub fn awaits_syndic(&self, syndic: &MinionId) -> bool {
        self.branches.get(syndic) == Some(&Asked::Waiting)
    }

    /// The minion is running the job, so the timeout no longer applies to it.
    pub fn handle_started(&mut self, id: &MinionId) {
        if self.awaits(None, id) {
            self.set(id, State::Started);
        }
    }

    /// The minion does not match after all. Returns whether it was awaited.
    pub fn handle_declined(&mut self, from: Sender<'_>, id: &MinionId) -> bool {
        let awaited = self.awaits(from, id);
        if awaited {
            self.minions.swap_remove(id);
            self.open -= 1;
        }
        awaited
    }

    /// The job waits for a minion that it could not reach, whose return is then welcome.
    pub fn keep_place(&mut self, id: &MinionId) {
        self.set(id, State::GivenUp);
    }

    /// Like [`Self::keep_place`], for a minion that it was not for at first. Returns whether that is so.
    pub fn make_place(&mut self, id: &MinionId) -> bool {
        self.add(id, None, State::GivenUp)
    }

    pub fn has(&self, id: &MinionId) -> bool {
        self.minions.contains_key(id)
    }

    /// Whether the minion has returned, or still may.
    pub fn has_reached(&self, id: &MinionId) -> bool {
        self.get(id).is_some_and(|it| it.state != State::Unreached)
    }

    /// The minion is now reached by another way, by which its return may come too.
    pub fn reroute(&mut self, id: &MinionId, to: Sender<'_>) {
        if let Some(expected) = self.get_mut(id).filter(|it| it.state != State::Unreached) {
            expected.region = to.cloned();
            if let Some(syndic) = to.filter(|_| self.is_replayed) {
                self.branches.entry(syndic.clone()).or_insert(Asked::Closed);
            }
        }
    }

    /// The usual case of [`Self::handle_return`], in one look. Returns false, and changes nothing, in any other.
    pub fn take_awaited(&mut self, from: Sender<'_>, id: &MinionId) -> bool {
        let awaited = self.get_mut(id).filter(|it| it.state.is_open() && it.region.as_ref() == from);
        let Some(expected) = awaited else { return false };
        expected.state = State::Returned;
        (self.open, self.returned) = (self.open - 1, self.returned + 1);
        true
    }

    pub fn handle_return(&mut self, from: Sender<'_>, id: &MinionId) -> Verdict {
        // A syndic may have found a match that the census here did not have yet.
        let branch_has_job = from.is_some_and(|syndic| self.branches.contains_key(syndic));
        let is_by_its_way = |it: &Expected| {
            if self.is_replayed { from.is_none() || branch_has_job } else { it.region.as_ref() == from }
        };
        let verdict = match self.get(id).map(|it| if is_by_its_way(it) { it.state } else { State::Unreached }) {
            Some(State::Sent | State::Started) => Verdict::Awaited,
            Some(State::GivenUp) => Verdict::Late,
            None if branch_has_job => Verdict::Late,
            Some(State::Returned) => return Verdict::Repeat,
            Some(State::Unreached) | None => return Verdict::NotSent,
        };
        if !self.add(id, from, State::Returned) {
            self.set(id, State::Returned);
        }
        verdict
    }

    /// A syndic says whom it expects. Its first word replaces what the census suggested.
    pub fn handle_expect(&mut self, syndic: &MinionId, mut change: Amendment, settled: bool) -> Amendment {
        let mut dropped = match self.branches.get(syndic) {
            Some(Asked::Waiting) => self.open_but_for(syndic, &mut change.added),
            Some(Asked::Confirmed | Asked::Settled) => change.dropped,
            Some(Asked::Closed) | None => return Amendment::default(),
        };
        let was_settled = self.branches.get(syndic) == Some(&Asked::Settled);
        self.branches.insert(syndic.clone(), if settled || was_settled { Asked::Settled } else { Asked::Confirmed });
        dropped.retain(|id| self.handle_declined(Some(syndic), id));
        let mut added = change.added;
        added.retain(|id| !was_settled && self.add(id, Some(syndic), State::Sent));
        Amendment { added, dropped }
    }

    /// These minions will not answer. Returns those that were awaited from this sender.
    pub fn handle_missing(&mut self, from: Sender<'_>, mut ids: Vec<MinionId>, why: &Silence) -> Vec<MinionId> {
        ids.retain(|id| {
            let awaited = self.awaits(from, id);
            if awaited {
                self.set(id, State::after(why));
            }
            awaited
        });
        ids
    }

    /// Gives up on a syndic. Returns the minions that were awaited from it.
    pub fn close_branch(&mut self, syndic: &MinionId) -> Vec<MinionId> {
        let Some(asked) = self.branches.get_mut(syndic) else { return Vec::new() };
        *asked = Asked::Closed;
        self.give_up(|it| it.state.is_open() && it.region.as_ref() == Some(syndic))
    }

    /// Gives up on this master's own minions that have not started, and on syndics that have said nothing.
    /// A syndic that has answered keeps the time for its own minions.
    pub fn handle_timeout(&mut self) -> Vec<(Silence, Vec<MinionId>)> {
        let own = self.give_up(|it| it.state == State::Sent && it.region.is_none());
        let mut silent = vec![(Silence::NoResponse, own)];
        let waiting: Vec<MinionId> = self.branches.keys().filter(|it| self.awaits_syndic(it)).cloned().collect();
        for syndic in waiting {
            let ids = self.close_branch(&syndic);
            silent.push((Silence::SyndicSilent(syndic), ids));
        }
        silent.retain(|(_, ids)| !ids.is_empty());
        silent
    }

    /// Leaves in `named` only those that are new.
    fn open_but_for(&mut self, syndic: &MinionId, named: &mut Vec<MinionId>) -> Vec<MinionId> {
        let is_behind = |it: &Expected| it.region.as_ref() == Some(syndic);
        named.retain(|id| self.get_mut(id).map(|it| it.is_named |= is_behind(it)).is_none());
        self.ids(|_, it| it.state.is_open() && !it.is_named && is_behind(it))
    }

    fn get(&self, id: &MinionId) -> Option<&Expected> {
        self.place_of(id).map(|at| &self.minions[at])
    }

    fn get_mut(&mut self, id: &MinionId) -> Option<&mut Expected> {
        self.place_of(id).map(|at| &mut self.minions[at])
    }

    fn place_of(&self, id: &MinionId) -> Option<usize> {
        let is_there = |at: &usize| self.minions.get_index(*at).is_some_and(|(there, _)| there == id);
        let last = self.last_found.get();
        (last..=last + NEARBY)
            .find(is_there)
            .or_else(|| self.minions.get_index_of(id))
            .inspect(|at| self.last_found.set(*at))
    }

    fn give_up(&mut self, on: impl Fn(&Expected) -> bool) -> Vec<MinionId> {
        let ids = self.ids(|_, it| on(it));
        ids.iter().for_each(|id| self.set(id, State::GivenUp));
        ids
    }

    fn ids(&self, wanted: impl Fn(&MinionId, &Expected) -> bool) -> Vec<MinionId> {
        let mut ids: Vec<_> = self.minions.iter().filter(|(id, it)| wanted(id, it)).map(|(id, _)| id.clone()).collect();
        ids.sort_unstable();
        ids
    }

    /// Returns whether the id is new.
    fn add(&mut self, id: &MinionId, region: Sender<'_>, state: State) -> bool {
        let Slot::Vacant(slot) = self.minions.entry(id.clone()) else { return false };
        slot.insert(Expected { region: region.cloned(), state, is_named: false });
        self.open += usize::from(state.is_open());
        self.returned += usize::from(state == State::Returned);
        true
    }

    fn force(&mut self, id: &MinionId, state: State) {
        if !self.add(id, None, state) {
            self.set(id, state);
        }
    }

    /// A return is final.
    fn set(&mut self, id: &MinionId, state: State) {
        if let Some(expected) =
            self.place_of(id).map(|at| &mut self.minions[at]).filter(|it| it.state != State::Returned)
        {
            self.open = self.open + usize::from(state.is_open()) - usize::from(expected.state.is_open());
            self.returned += usize::from(state == State::Returned);
            expected.state = state;
        }
    }
}
