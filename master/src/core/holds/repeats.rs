//! What the master above says of a held job that this region has met before, or has missed.

use std::sync::Arc;

use sylvite_common::entry::Entry;
use sylvite_common::job::{Job, Silence};
use sylvite_common::{Jid, MinionId};
use sylvite_topology::Selection;
use sylvite_transport::link::Time;

use super::{Kept, Progress};
use crate::core::Core;

impl Core {
    /// The job has come again, and must have been recalled. It may now be for minions that have moved here since.
    pub fn handle_held_again(&mut self, job: Arc<Job>, selection: Selection<'_>, until: Time) {
        let (jid, mut ids) = (job.jid.clone(), self.census.route(selection).ids());
        let Some(tracker) = self.tracker_mut(&jid) else { return };
        ids.retain(|id| tracker.make_place(id));
        if !ids.is_empty() {
            let minions =
                ids.iter().map(|id| (id.clone(), Progress { key: self.key_of(id), ..Progress::default() })).collect();
            let seq = self.journal.append(Entry::Missing { jid, ids, why: Silence::Held });
            self.shelf.add(Kept { job, path: selection.above.to_vec(), until, minions }, seq);
        }
    }

    /// The job must have been recalled. The master above waits for an outcome, even if the job was lost on its way here.
    pub fn handle_withdrawal(&mut self, jid: &Jid, ids: Vec<MinionId>) {
        let (held, mut others): (Vec<_>, Vec<_>) = ids.into_iter().partition(|id| self.is_held_for(jid, id));
        self.withdraw(jid, &held);
        others.retain(|id| self.tracker_mut(jid).is_none_or(|tracker| !tracker.has(id)));
        if !others.is_empty() {
            self.journal.append(Entry::Missing { jid: jid.clone(), ids: others, why: Silence::Withdrawn });
        }
    }
}
