//! Who has met this master by link, and so may no longer speak Salt's wire with it.

use serde::{Deserialize, Serialize};
use sylvite_common::MinionId;
use sylvite_store::Table;
use sylvite_transport::link::Role;

use super::Core;

/// A host's minion and syndic share a key, and are swapped one at a time.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Linked {
    minion: bool,
    syndic: bool,
}

impl Core {
    /// `salt-call` does not count, since it may stand beside a minion that is still Salt's.
    pub(super) fn remember_link(&mut self, id: &MinionId, role: Role) {
        let before = self.linked.get(id).copied().unwrap_or_default();
        let now = match role {
            Role::Minion | Role::Proxy => Linked { minion: true, ..before },
            Role::Syndic => Linked { syndic: true, ..before },
            Role::Caller => before,
        };
        if now != before {
            self.journal.batch().set(Table::Linked, id.as_str(), Some(&now));
            self.linked.insert(id.clone(), now);
        }
    }

    pub fn forget_link(&mut self, id: &MinionId) {
        if self.linked.remove(id).is_some() {
            self.journal.batch().set(Table::Linked, id.as_str(), None::<&Linked>);
        }
    }

    pub fn linked_ids(&self) -> impl Iterator<Item = &MinionId> {
        self.linked.keys()
    }

    pub fn may_broadcast_to(&self, id: &MinionId, role: Role) -> bool {
        let linked = self.linked.get(id).copied().unwrap_or_default();
        let has_met = if role == Role::Syndic { linked.syndic } else { linked.minion };
        !has_met && self.config.classic.as_ref().is_some_and(|classic| classic.allows(id))
    }

    /// Why the id may not speak Salt's wire in any role. Its first request does not say which it has.
    pub fn why_not_classic(&self, id: &MinionId) -> Option<String> {
        let is_syndic = self.census.has_branch(id) && self.may_broadcast_to(id, Role::Syndic);
        if !self.config.classic.as_ref().is_some_and(|classic| classic.allows(id)) {
            Some(format!("{id} is not among its `classic_minions`"))
        } else if is_syndic || self.may_broadcast_to(id, Role::Minion) {
            None
        } else {
            Some(format!("{id} has met it by link; to allow Salt's wire again, run `sylvite link forget {id}` there"))
        }
    }
}
