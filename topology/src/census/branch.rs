//! What a syndic says lies behind it, and how much of that is believed.

use std::collections::{BTreeMap, HashSet};

use sylvite_common::MinionId;
use sylvite_common::config::Scope;

use super::{Census, Change, Member};
use crate::MAX_TIERS;

/// The most minions that one census takes from syndics.
const MAX_MEMBERS: usize = 2_000_000;

/// The most refused claims that are remembered for one branch.
const MAX_REFUSED: usize = 10_000;

#[derive(Default)]
pub(crate) struct Branch {
    pub(crate) connected: bool,
    /// A hop at or below its syndic cannot list its minions.
    pub(crate) inexact: bool,
    pub(super) scope: Option<Scope>,
    /// Its claims to minions that are held elsewhere, and that may well be behind it too.
    pub(super) spares: BTreeMap<MinionId, super::moves::Spare>,
    /// The ids named so far, while the syndic is still listing its minions after connecting.
    listed: Option<HashSet<MinionId>>,
    /// A claim that lost only to another holder is kept whole, since it wins when the id is freed.
    refused: BTreeMap<MinionId, (Refusal, Option<Member>)>,
    /// More was refused than could be remembered.
    overflowed: bool,
}

/// Why a claim to an id was not believed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the id is held by {}", .0.as_ref().map_or("a minion of this master".into(), |it| format!("syndic {it}")))]
    Held(Option<MinionId>),
    #[error("the id is outside the syndic's scope")]
    OutOfScope,
    #[error("the minion is behind more than {MAX_TIERS} syndics")]
    TooDeep,
    #[error("the census is full at {MAX_MEMBERS} minions")]
    Full,
}

impl Branch {
    /// Whether the branch may hold minions that must not get jobs from here, so that each job has to name its ids.
    pub(crate) fn is_confined(&self) -> bool {
        self.scope.is_some()
            || self.listed.is_some()
            || !self.refused.is_empty()
            || self.overflowed
            || !self.spares.is_empty()
    }

    pub(super) fn has_in_scope(&self, id: &MinionId) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope.allows(id))
    }

    pub(super) fn take_contested(&mut self, id: &MinionId) -> Option<Member> {
        let member = self.refused.get_mut(id)?.1.take()?;
        self.refused.remove(id);
        Some(Member { connected: member.connected && self.connected, ..member })
    }

    /// Returns whether this is news.
    fn refuse(&mut self, id: &MinionId, why: Refusal, member: Member) -> bool {
        if self.refused.len() >= MAX_REFUSED && !self.refused.contains_key(id) {
            self.overflowed = true;
            return false;
        }
        let contested = matches!(why, Refusal::Held(_)).then_some(member);
        self.refused.insert(id.clone(), (why, contested)).is_none()
    }
}

impl Census {
    /// Each known syndic, and whether it is connected.
    pub fn syndics(&self) -> impl Iterator<Item = (&MinionId, bool)> {
        self.branches.iter().map(|(id, branch)| (id, branch.connected))
    }

    /// Whether the syndic is connected, and has listed its minions.
    pub fn is_listed(&self, syndic: &MinionId) -> bool {
        self.branches.get(syndic).is_some_and(|branch| branch.connected && branch.listed.is_none())
    }

    pub fn has_branch(&self, syndic: &MinionId) -> bool {
        self.branches.contains_key(syndic)
    }

    pub fn refused(&self, syndic: &MinionId) -> impl Iterator<Item = (&MinionId, &Refusal)> {
        self.branches.get(syndic).into_iter().flat_map(|branch| {
            let unproven = branch.spares.iter().filter_map(|(id, spare)| Some((id, spare.refusal.as_ref()?)));
            branch.refused.iter().map(|(id, (why, _))| (id, why)).chain(unproven)
        })
    }

    /// Whether a syndic's word about a minion counts. The minion may have left its branch since it returned.
    pub fn may_speak_for(&self, syndic: &MinionId, id: &MinionId) -> bool {
        match self.members.get(id) {
            Some(member) => member.region() == Some(syndic) || self.is_twin_for(syndic, id),
            None => self.branches.get(syndic).is_some_and(|branch| branch.has_in_scope(id)),
        }
    }

    /// The key is a syndic's, so it is not expected to answer unless a minion has used it too.
    pub fn add_branch(&mut self, syndic: &MinionId, scope: Option<Scope>) {
        self.branches.entry(syndic.clone()).or_default().scope = scope;
        if self.members.get(syndic).is_some_and(|member| member.path.is_empty() && member.grains.is_none()) {
            self.release(syndic);
        }
    }

    /// The syndic has connected, and will now list all its minions.
    pub fn branch_up(&mut self, syndic: &MinionId) {
        if let Some(branch) = self.branches.get_mut(syndic) {
            let scope = branch.scope.take();
            *branch = Branch { connected: true, scope, listed: Some(HashSet::new()), ..Branch::default() };
        }
    }

    /// Its minions stay in the census, which is how a job can name those that it could not reach.
    pub fn branch_down(&mut self, syndic: &MinionId) {
        if let Some(branch) = self.branches.get_mut(syndic) {
            (branch.connected, branch.listed) = (false, None);
            branch.spares.clear();
        }
        self.behind(syndic).iter().for_each(|id| self.set_connected(id, false));
    }

    /// Frees an id that is held by a syndic which is down, and so cannot let it go itself.
    pub fn forget_if_cut_off(&mut self, id: &MinionId) {
        let branch = self.members.get(id).and_then(|member| self.branches.get(member.region()?));
        if branch.is_some_and(|branch| !branch.connected) {
            self.release(id);
        }
    }

    /// The syndic has listed all its minions, so any other has left.
    pub fn branch_listed(&mut self, syndic: &MinionId) {
        if let Some(listed) = self.branches.get_mut(syndic).and_then(|branch| branch.listed.take()) {
            self.behind(syndic).iter().filter(|id| !listed.contains(*id)).for_each(|id| self.release(id));
        }
    }

    /// Takes one change from a syndic. Returns a refusal that has not been returned before on this connection.
    pub fn apply(&mut self, syndic: &MinionId, change: Change) -> Option<(MinionId, Refusal)> {
        match change {
            Change::Member { id, path, connected, grains, mine, key } => {
                let path = std::iter::once(syndic.clone()).chain(path).collect();
                let grains = self.unpack(grains);
                return self
                    .claim(&id, Member { path, connected, grains, pillar: None, mine, key, former: None })
                    .map(|why| (id, why));
            }
            Change::Presence { id, connected } if self.holds(Some(syndic), &id) => self.set_connected(&id, connected),
            Change::Presence { id, connected } if self.branches.get(syndic)?.spares.contains_key(&id) => {
                let member = self.branches.get(syndic)?.spares.get(&id)?.member.clone();
                self.keep_spare(syndic, &id, Member { connected, ..member });
            }
            Change::Presence { id, connected } => {
                self.branches.get_mut(syndic)?.refused.get_mut(&id)?.1.as_mut()?.connected = connected;
            }
            Change::Inexact(inexact) => self.branches.get_mut(syndic)?.inexact = inexact,
            Change::Gone(id) if self.holds(Some(syndic), &id) => self.release(&id),
            Change::Gone(id) => {
                let branch = self.branches.get_mut(syndic)?;
                _ = (branch.refused.remove(&id), branch.spares.remove(&id));
            }
        }
        None
    }

    pub(super) fn claim(&mut self, id: &MinionId, member: Member) -> Option<Refusal> {
        let syndic = member.region()?.clone();
        let verdict = self.judge(self.branches.get(&syndic)?, id, &member);
        let held = self.holds(Some(&syndic), id);
        let is_spare = matches!(verdict, Err(Refusal::Held(_))) && self.may_be_same(&syndic, id, &member);
        let branch = self.branches.get_mut(&syndic)?;
        if let Some(listed) = branch.listed.as_mut().filter(|listed| listed.len() < MAX_MEMBERS + MAX_REFUSED) {
            listed.insert(id.clone());
        }
        if is_spare {
            branch.refused.remove(id);
            self.keep_spare(&syndic, id, member);
            return None;
        }
        branch.spares.remove(id);
        let Err(why) = verdict else {
            branch.refused.remove(id);
            self.put(id, member);
            return None;
        };
        let is_news = branch.refuse(id, why.clone(), member);
        if held {
            self.release(id);
        }
        is_news.then_some(why)
    }

    fn judge(&self, branch: &Branch, id: &MinionId, member: &Member) -> Result<(), Refusal> {
        if !branch.has_in_scope(id) {
            return Err(Refusal::OutOfScope);
        }
        if member.path.len() > MAX_TIERS {
            return Err(Refusal::TooDeep);
        }
        check_room(self.members.len(), || self.members.contains_key(id))?;
        self.check_holder(member.region(), id)
    }

    /// Whether the syndic holds an id that this scope would not allow.
    pub fn exceeds(&self, syndic: &MinionId, scope: &Scope) -> bool {
        self.behind(syndic).iter().any(|id| !scope.allows(id))
    }

    /// Takes from the syndic what is outside its new scope. What is newly inside, it has to name again.
    pub fn rescope(&mut self, syndic: &MinionId, scope: Option<Scope>) {
        let Some(branch) = self.branches.get_mut(syndic) else { return };
        let allows = |id: &MinionId| scope.as_ref().is_none_or(|it| it.allows(id));
        branch.scope.clone_from(&scope);
        branch.spares.retain(|id, _| allows(id));
        branch.refused.retain(|id, (_, claim)| claim.is_none() || allows(id));
        self.behind(syndic).iter().filter(|id| !allows(id)).for_each(|id| self.release(id));
    }

    /// Has every master above told of every member again.
    pub fn retell(&mut self) {
        self.members
            .keys()
            .cloned()
            .collect::<Vec<_>>()
            .iter()
            .for_each(|id| self.note(id, super::changes::Delta::Whole));
    }

    pub fn remove_branch(&mut self, syndic: &MinionId) {
        if self.branches.remove(syndic).is_some() {
            self.behind(syndic).iter().for_each(|id| self.release(id));
        }
    }

    fn behind(&self, syndic: &MinionId) -> Vec<MinionId> {
        self.members.iter().filter(|(_, member)| member.region() == Some(syndic)).map(|(id, _)| id.clone()).collect()
    }
}

fn check_room(members: usize, is_member: impl FnOnce() -> bool) -> Result<(), Refusal> {
    if members >= MAX_MEMBERS && !is_member() { Err(Refusal::Full) } else { Ok(()) }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit;

    use super::check_room;

    #[test]
    fn minions_behind_syndics() {
        at_limit(2_000_000, "full at 2000000 minions", |n| check_room(n - 1, || false));
        assert!(check_room(2_000_000, || true).is_ok());
    }
}
