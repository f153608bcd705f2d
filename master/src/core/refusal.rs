//! A job from above that this region will not run.

use std::sync::Arc;

use sylvite_common::entry::{Entry, JobEntry, Origin};
use sylvite_common::job::{Job, Outcome, Return};
use sylvite_topology::Selection;

use super::audience::Teller;
use super::{Audience, Core};

impl Core {
    /// Answers for every minion that it was for, so that its sender learns why.
    pub fn refuse_job(&mut self, job: Arc<Job>, selection: Selection<'_>, audience: Audience, why: &str) {
        let (jid, minions) = (job.jid.clone(), self.census.route(selection).ids());
        Teller::new(jid.clone(), audience).expect(minions.clone(), true, job.hold.as_ref().and(selection.only));
        if minions.is_empty() || self.knows_job(&jid) {
            return;
        }
        let outcome = Outcome::failure(1, format!("ERROR: The job was not run: its region refuses it: {why}"));
        let outcomes = vec![outcome; job.calls.len()];
        let mut batch = self.journal.batch();
        batch.append(Entry::Job(JobEntry {
            job,
            origin: Origin::Above,
            minions: minions.clone(),
            syndics: Vec::new(),
        }));
        for ids in minions.chunks(256) {
            let returns = ids.iter().map(|id| Return::new(id.clone(), outcomes.clone())).collect();
            batch.append(Entry::Returns { jid: jid.clone(), returns });
        }
        drop(batch);
        self.hurry_uplinks();
    }
}
