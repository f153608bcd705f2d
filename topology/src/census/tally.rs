//! How many minions there are, kept up with each change so that nobody has to walk them.

use std::collections::BTreeMap;

use sylvite_common::MinionId;

use super::{Census, Member};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub known: usize,
    pub connected: usize,
}

#[derive(Default)]
pub(super) struct Tallies {
    all: Tally,
    by_region: BTreeMap<MinionId, Tally>,
}

impl Tallies {
    pub fn add(&mut self, member: &Member) {
        self.shift(member, 1);
    }

    pub fn remove(&mut self, member: &Member) {
        self.shift(member, -1);
        if let Some(syndic) = member.region().filter(|it| self.by_region.get(*it) == Some(&Tally::default())) {
            self.by_region.remove(syndic);
        }
    }

    fn shift(&mut self, member: &Member, by: isize) {
        let regional = member.region().map(|syndic| self.by_region.entry(syndic.clone()).or_default());
        for tally in regional.into_iter().chain([&mut self.all]) {
            tally.known = tally.known.saturating_add_signed(by);
            tally.connected = tally.connected.saturating_add_signed(if member.connected { by } else { 0 });
        }
    }
}

impl Census {
    /// Of every minion below this master.
    pub fn tally(&self) -> Tally {
        self.tallies.all
    }

    pub fn tally_behind(&self, syndic: &MinionId) -> Tally {
        self.tallies.by_region.get(syndic).copied().unwrap_or_default()
    }

    /// The only way into `members`, as [`Self::take_member`] is the only way out.
    pub(super) fn insert_member(&mut self, id: &MinionId, member: Member) {
        self.take_member(id);
        self.tallies.add(&member);
        self.index.get_mut().add(id, &member);
        self.members.insert(id.clone(), member);
    }

    pub(super) fn take_member(&mut self, id: &MinionId) -> Option<Member> {
        let old = self.members.remove(id)?;
        self.tallies.remove(&old);
        self.index.get_mut().remove(id, &old);
        Some(old)
    }
}
