//! A branch whose syndic cannot list its minions, so that they are learnt one by one.

use sylvite_common::{Map, MinionId};

use super::{Census, Member, Refusal};

/// A sign of a minion behind such a syndic.
pub enum Sighting {
    /// The master at the end of this path, which starts below the syndic, has its key.
    Listed(Vec<MinionId>),
    Answered,
    Grains(Map),
    /// Its grains may have changed, so it counts as connected only when it answers.
    Started,
}

impl Census {
    /// The syndic has been heard from. Its minions stay as they were.
    pub fn branch_heard(&mut self, syndic: &MinionId) {
        if let Some(branch) = self.branches.get_mut(syndic) {
            (branch.connected, branch.inexact) = (true, true);
        }
    }

    /// Returns a refusal that has not been returned before.
    pub fn sight(&mut self, syndic: &MinionId, id: &MinionId, sighting: Sighting) -> Option<Refusal> {
        let unknown = || Member::unseen(vec![syndic.clone()]);
        let mut member = self.members.get(id).filter(|it| it.region() == Some(syndic)).cloned().unwrap_or_else(unknown);
        match sighting {
            // Each master on the way repeats a list as if it were its own.
            Sighting::Listed(below) if below.len() < member.path.len() => {}
            Sighting::Listed(below) => member.path = std::iter::once(syndic.clone()).chain(below).collect(),
            Sighting::Answered => member.connected = true,
            Sighting::Grains(grains) => member.grains = Some(self.sharing.share(grains)),
            Sighting::Started => member.connected = false,
        }
        self.claim(id, member)
    }

    pub fn set_presence(&mut self, syndic: &MinionId, id: &MinionId, connected: bool) {
        if self.holds(Some(syndic), id) {
            self.set_connected(id, connected);
        }
    }

    /// Whether there may be minions behind the syndic that are not in the census.
    pub fn is_inexact(&self, syndic: &MinionId) -> bool {
        self.branches.get(syndic).is_some_and(|branch| branch.inexact)
    }

    pub(super) fn has_inexact(&self) -> bool {
        self.branches.values().any(|branch| branch.inexact)
    }
}
