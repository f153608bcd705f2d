//! Every minion below one master: its path, presence and grains.

mod branch;
mod changes;
mod facts;
mod index;
mod moves;
mod sighting;
mod tally;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use branch::Branch;
pub use branch::Refusal;
use changes::Delta;
pub use changes::{Change, Saved};
pub(crate) use facts::Excerpt;
use facts::{Facts, Sharing};
pub use moves::KeyMark;
pub use sighting::Sighting;
use sylvite_common::Packed;
use sylvite_common::{Map, MinionId};
pub use tally::Tally;

/// An id belongs to whoever claimed it first, this master or one branch, until that holder lets it go or its minion moves.
#[derive(Default)]
pub struct Census {
    pub(crate) members: BTreeMap<MinionId, Member>,
    pub(crate) branches: BTreeMap<MinionId, Branch>,
    /// What each master above has yet to be told, by the number of its link.
    readers: BTreeMap<u64, changes::Reader>,
    /// Syndics, with the ids whose minions are to prove that they are behind them.
    doubts: BTreeMap<MinionId, BTreeSet<MinionId>>,
    unsaved: BTreeSet<MinionId>,
    sharing: Sharing,
    tallies: tally::Tallies,
    index: RefCell<index::Index>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// The syndics between this master and the minion, nearest first.
    pub path: Vec<MinionId>,
    /// Whether every link between this master and the minion is up.
    pub connected: bool,
    /// `None` for an accepted key whose minion has never connected.
    pub(crate) grains: Option<Facts>,
    /// What it was last given, with secrets masked. Only a minion's own master has it.
    pub(crate) pillar: Option<Facts>,
    pub mine: Option<Packed>,
    /// That with which it last came by link, by its holder's word.
    pub key: Option<KeyMark>,
    /// The syndic that it has moved from, which may still have returns of its.
    former: Option<MinionId>,
}

impl Member {
    fn unseen(path: Vec<MinionId>) -> Self {
        Self { path, connected: false, grains: None, pillar: None, mine: None, key: None, former: None }
    }

    /// The syndic directly below this master that the minion is behind.
    pub fn region(&self) -> Option<&MinionId> {
        self.path.first()
    }

    pub fn grains(&self) -> Option<Map> {
        self.grains.as_ref().map(Facts::to_map)
    }

    pub fn pillar(&self) -> Option<Map> {
        self.pillar.as_ref().map(Facts::to_map)
    }

    pub fn has_pillar(&self) -> bool {
        self.pillar.is_some()
    }

    pub fn has_grains(&self) -> bool {
        self.grains.is_some()
    }
}

impl Census {
    pub fn member(&self, id: &str) -> Option<&Member> {
        self.members.get(id)
    }

    pub fn members(&self) -> impl Iterator<Item = (&MinionId, &Member)> {
        self.members.iter()
    }

    /// Whether `id` is behind `syndic`, or for `None`, is a minion of this master's own.
    pub fn holds(&self, syndic: Option<&MinionId>, id: &MinionId) -> bool {
        self.members.get(id).is_some_and(|member| member.region() == syndic)
    }

    /// An accepted key is expected to answer even before it first connects, unless it is known as a syndic's.
    pub fn key_accepted(&mut self, id: &MinionId) {
        if !self.branches.contains_key(id) {
            self.minion_seen(id);
        }
    }

    /// Takes the id for a minion of this master's own, if it is free.
    pub fn minion_seen(&mut self, id: &MinionId) {
        if !self.members.contains_key(id) {
            self.put(id, Member::unseen(Vec::new()));
        }
    }

    /// Forgets the minion and the syndic that had this key, with everything behind that syndic.
    pub fn key_removed(&mut self, id: &MinionId) {
        self.remove_branch(id);
        if self.holds(None, id) {
            self.release(id);
        }
    }

    /// The minion has connected, or has new grains.
    pub fn minion_up(&mut self, id: &MinionId, grains: Map) -> Result<(), Refusal> {
        self.check_holder(None, id)?;
        let known = self.members.get(id).cloned().unwrap_or_else(|| Member::unseen(Vec::new()));
        let grains = Some(self.sharing.share(grains));
        self.put(id, Member { connected: true, grains, ..known });
        Ok(())
    }

    /// One of this master's own minions now holds this pillar.
    pub fn set_pillar(&mut self, id: &MinionId, masked: Map) {
        let pillar = (!masked.is_empty()).then(|| self.sharing.share(masked));
        if let Some(member) = self.members.get_mut(id).filter(|it| it.path.is_empty() && it.pillar != pillar) {
            member.pillar = pillar;
            self.unsaved.insert(id.clone());
        }
    }

    /// Of one of this master's own that is not connected. It tells them again when it is.
    pub fn forget_grains(&mut self, id: &MinionId) {
        if let Some(member) = self.members.get(id).filter(|it| it.path.is_empty() && !it.connected).cloned() {
            self.put(id, Member { grains: None, ..member });
        }
    }

    /// Likewise.
    pub fn forget_pillar(&mut self, id: &MinionId) {
        if self.members.get(id).is_some_and(|it| !it.connected) {
            self.set_pillar(id, Map::new());
        }
    }

    pub fn set_mine(&mut self, id: &MinionId, mine: Option<Packed>) {
        if let Some(member) = self.members.get(id).cloned() {
            self.put(id, Member { mine, ..member });
        }
    }

    pub fn minion_down(&mut self, id: &MinionId) {
        if self.holds(None, id) {
            self.set_connected(id, false);
        }
    }

    /// Refuses an id that is held by anyone but `claimant`, which is a syndic or this master itself.
    pub fn check_holder(&self, claimant: Option<&MinionId>, id: &MinionId) -> Result<(), Refusal> {
        match self.members.get(id).map(Member::region) {
            Some(holder) if holder != claimant => Err(Refusal::Held(holder.cloned())),
            _ => Ok(()),
        }
    }

    fn put(&mut self, id: &MinionId, mut member: Member) {
        let old = self.members.get(id);
        member.former = member.former.or_else(|| old?.former.clone());
        let is_same = |old: &Member| {
            (&old.path, &old.grains, &old.mine, old.key) == (&member.path, &member.grains, &member.mine, member.key)
        };
        if old.is_some_and(is_same) {
            self.set_connected(id, member.connected);
        } else {
            self.insert_member(id, member);
            self.note(id, Delta::Whole);
            self.seek_other_way(id);
        }
    }

    fn set_connected(&mut self, id: &MinionId, connected: bool) {
        if let Some(member) = self.members.get_mut(id).filter(|member| member.connected != connected) {
            self.tallies.remove(member);
            member.connected = connected;
            self.tallies.add(member);
            self.note(id, Delta::Presence);
            self.seek_other_way(id);
        }
    }

    /// Frees an id, which passes to a branch that was refused it, if there is one.
    fn release(&mut self, id: &MinionId) {
        self.take_member(id);
        self.note(id, Delta::Whole);
        let spare = self.branches.values_mut().find_map(|branch| branch.spares.remove(id)).map(|it| it.member);
        if let Some(heir) = spare.or_else(|| self.branches.values_mut().find_map(|branch| branch.take_contested(id))) {
            self.put(id, heir);
        }
    }
}
