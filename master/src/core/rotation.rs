//! What the core says to a key that is replaced, or that comes with a token.

use std::collections::BTreeSet;

use sylvite_common::MinionId;
use sylvite_transport::keys::PublicKey;
use sylvite_transport::link::Role;

use super::{Bulletin, Core};

impl Core {
    pub fn accepted_key(&self, id: &MinionId) -> Option<&PublicKey> {
        self.keys.get(id)?.as_ref()
    }

    pub fn has_other_key(&self, id: &MinionId, key: &PublicKey) -> bool {
        self.accepted_key(id).is_some_and(|accepted| accepted != key)
    }

    /// The same host has a new key, so its daemons keep their links. `salt-call` dials again by itself.
    pub fn handle_successor(&mut self, id: &MinionId, key: PublicKey) {
        if self.census.holds(None, id) {
            _ = self.census.minion_keyed(id, key.mark());
            self.rekey_holds(id, key.mark());
        }
        self.keys.insert(id.clone(), Some(key));
        self.drop_callers(id);
        [Role::Minion, Role::Syndic].into_iter().for_each(|role| self.detach_broadcast(id, role));
        self.post(Bulletin::KeyGone(id.clone()));
    }

    pub fn is_on_classic(&self, id: &MinionId) -> bool {
        [Role::Minion, Role::Syndic].into_iter().any(|role| self.broadcast_peer(id, role).is_some())
    }

    /// Those that are known to need the master's old key, or that may be Salt's.
    pub fn stragglers(&self) -> BTreeSet<MinionId> {
        let may_be_salts = |id: &&MinionId| !self.linked.contains_key(*id) && self.may_broadcast_to(id, Role::Minion);
        self.keys.keys().filter(may_be_salts).chain(self.sessions.stragglers()).cloned().collect()
    }

    /// An id that has no key here may still be somebody's, or be given more than a minion's rights by the config.
    pub fn check_free(&self, id: &MinionId, is_named: bool) -> Result<(), &'static str> {
        let is_syndic = self.config.syndics.as_ref().is_some_and(|all| all.contains_key(id));
        if self.census.check_holder(None, id).is_err() || self.pools.has_device(id) {
            Err("the id is that of a minion in a region, or of a device")
        } else if !is_named && (is_syndic || self.pools.of_proxy(id).is_some()) {
            Err("the id is that of a syndic or a proxy, which needs a token for that id alone")
        } else {
            Ok(())
        }
    }
}
