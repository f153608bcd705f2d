//! A minion that two branches claim with some right: they are twins, or both know it by the same key.
//!
//! One of them holds it at any time, so it is counted once and a job takes one way. The other's claim is a spare.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sylvite_common::MinionId;

use super::changes::Delta;
use super::{Census, Member, Refusal};

/// The start of a public key's hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyMark(pub [u64; 2]);

pub(super) struct Spare {
    pub member: Member,
    /// It was to be proven, and was not.
    pub refusal: Option<Refusal>,
}

impl Census {
    pub fn are_twins(&self, one: &MinionId, other: &MinionId) -> bool {
        let region = |syndic| self.branches.get(syndic)?.scope.as_ref()?.region.as_ref();
        one != other && region(one).is_some() && region(one) == region(other)
    }

    /// Whether the syndic's twin holds the id, and it could itself.
    pub(super) fn is_twin_for(&self, syndic: &MinionId, id: &MinionId) -> bool {
        self.members.get(id).and_then(Member::region).is_some_and(|holder| self.are_twins(syndic, holder))
            && self.branches.get(syndic).is_some_and(|branch| branch.has_in_scope(id))
    }

    /// Whether the minion is now reached through this syndic or its twin, or for `None` is this master's own.
    pub fn is_way_to(&self, syndic: Option<&MinionId>, id: &MinionId) -> bool {
        self.holds(syndic, id) || syndic.is_some_and(|syndic| self.is_twin_for(syndic, id))
    }

    /// Whether the minion has moved from behind this syndic.
    pub fn was_behind(&self, syndic: &MinionId, id: &MinionId) -> bool {
        self.members.get(id).is_some_and(|member| member.former.as_ref() == Some(syndic))
    }

    /// The minion has come to this master itself with this key, and so leaves a syndic that knew it by the same.
    pub fn minion_keyed(&mut self, id: &MinionId, key: KeyMark) -> Result<(), Refusal> {
        match self.members.get(id).cloned() {
            Some(known) if known.region().is_none() => self.put(id, Member { key: Some(key), ..known }),
            Some(known) if known.key != Some(key) => return self.check_holder(None, id),
            Some(known) => self.hand_over(id, Member { path: Vec::new(), connected: false, ..known }),
            None => self.put(id, Member { key: Some(key), ..Member::unseen(Vec::new()) }),
        }
        Ok(())
    }

    pub fn has_key(&self, id: &MinionId, key: KeyMark) -> bool {
        self.members.get(id).is_some_and(|member| member.key == Some(key))
    }

    pub fn has_doubts(&self) -> bool {
        !self.doubts.is_empty()
    }

    /// For each syndic, up to `most` minions that are to prove that they are behind it.
    pub fn poll_doubts(&mut self, most: usize) -> Vec<(MinionId, Vec<MinionId>)> {
        let some = |(syndic, ids): (&MinionId, &mut BTreeSet<_>)| {
            (syndic.clone(), std::iter::from_fn(|| ids.pop_first()).take(most).collect())
        };
        let polled = self.doubts.iter_mut().map(some).collect();
        self.doubts.retain(|_, ids| !ids.is_empty());
        polled
    }

    /// `key` is the one that has answered through the syndic, if any has. Returns a refusal that is news.
    pub fn handle_proof(&mut self, syndic: &MinionId, id: &MinionId, key: Option<KeyMark>) -> Option<Refusal> {
        let (holder, spares) = (self.members.get(id)?, &mut self.branches.get_mut(syndic)?.spares);
        let spare = spares.get_mut(id).filter(|spare| spare.member.connected)?;
        if key.is_none() || key != holder.key {
            let why = Refusal::Held(holder.region().cloned());
            return spare.refusal.replace(why.clone()).is_none().then_some(why);
        } else if holder.region().is_some() || !holder.connected {
            let member = spares.remove(id)?.member;
            self.hand_over(id, member);
        }
        None
    }

    /// Anyone can name a key, so that is only a reason to ask. A key that was just accepted there has yet to be shown.
    pub(super) fn may_be_same(&self, syndic: &MinionId, id: &MinionId, claim: &Member) -> bool {
        let is_unseen = claim.key.is_none() && !claim.connected && !claim.has_grains();
        let known = self.members.get(id).and_then(|it| it.key);
        self.is_twin_for(syndic, id) || (known.is_some() && (is_unseen || known == claim.key))
    }

    pub(super) fn keep_spare(&mut self, syndic: &MinionId, id: &MinionId, member: Member) {
        let Some(spares) = self.branches.get_mut(syndic).map(|branch| &mut branch.spares) else { return };
        let old = spares.remove(id);
        let has_arrived = member.connected && !old.as_ref().is_some_and(|it| it.member.connected);
        spares.insert(id.clone(), Spare { member, refusal: old.and_then(|it| it.refusal) });
        if self.is_twin_for(syndic, id) {
            self.seek_other_way(id);
        } else if has_arrived {
            self.doubts.entry(syndic.clone()).or_default().insert(id.clone());
        }
    }

    /// If the minion's holder has lost it, a twin that has it takes over, and any other is asked for proof.
    pub(super) fn seek_other_way(&mut self, id: &MinionId) {
        if self.members.get(id).is_none_or(|member| member.connected) {
            return;
        }
        let has_it = |spare: &Spare| spare.member.connected;
        let others = self.branches.iter().filter(|(_, branch)| branch.spares.get(id).is_some_and(has_it));
        for syndic in others.map(|(syndic, _)| syndic.clone()).collect::<Vec<_>>() {
            if !self.is_twin_for(&syndic, id) {
                self.doubts.entry(syndic).or_default().insert(id.clone());
            } else if let Some(spare) = self.branches.get_mut(&syndic).and_then(|it| it.spares.remove(id)) {
                return self.hand_over(id, spare.member);
            }
        }
    }

    /// The holder's own claim becomes a spare, which keeps jobs for the minion from going its way too.
    fn hand_over(&mut self, id: &MinionId, member: Member) {
        let Some(old) = self.take_member(id) else { return };
        self.insert_member(id, Member { former: old.region().cloned(), ..member });
        self.note(id, Delta::Whole);
        if let Some(branch) = old.region().and_then(|it| self.branches.get_mut(it)).filter(|it| it.connected) {
            branch.spares.insert(id.clone(), Spare { member: old, refusal: None });
        }
    }
}
