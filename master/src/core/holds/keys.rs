//! A held job is for the minion that had the id when it was sent, and not for whoever gets the id next.

use sylvite_common::MinionId;
use sylvite_topology::KeyMark;

use crate::core::Core;

impl Core {
    pub(super) fn key_of(&self, id: &MinionId) -> Option<KeyMark> {
        self.census.member(id.as_str())?.key
    }

    /// Its key has gone.
    pub(in crate::core) fn withdraw_all(&mut self, id: &MinionId) {
        self.shelf.jids_for(id).iter().for_each(|jid| _ = self.withdraw(jid, std::slice::from_ref(id)));
    }

    /// After a start, for keys that were deleted while the master was stopped.
    pub(in crate::core) fn withdraw_from_unknown(&mut self) {
        let is_unknown = |id: &&MinionId| self.census.member(id.as_str()).is_none() && !self.pools.has_device(id);
        let ids: Vec<_> = self.held_jobs().flat_map(|kept| kept.minions.keys()).filter(is_unknown).cloned().collect();
        ids.iter().for_each(|id| self.withdraw_all(id));
    }

    /// A region that has the job, and a link, sees to that itself, and can tell a rotation.
    pub(super) fn withdraw_if_replaced(&mut self, id: &MinionId) {
        let Some(key) = self.census.member(id.as_str()).map(|it| it.key) else { return };
        let stale = self.shelf.queue(id).filter(|(_, it)| !it.is_withdrawn && it.key.is_some() && it.key != key);
        for (jid, is_told) in Vec::from_iter(stale.map(|(kept, it)| (kept.job.jid.clone(), it.is_told))) {
            match is_told {
                true => self.shelf.change(&jid, id, |it| it.key = key),
                false => _ = self.withdraw(&jid, std::slice::from_ref(id)),
            }
        }
    }

    /// One of this master's own minions has rotated its key, and is still the same.
    pub(in crate::core) fn rekey_holds(&mut self, id: &MinionId, key: KeyMark) {
        self.shelf.jids_for(id).iter().for_each(|jid| self.shelf.change(jid, id, |it| it.key = Some(key)));
    }
}
