//! What a region takes from the master above.

use sylvite_common::job::Job;
use sylvite_common::rules::{Kind, Rule};
use sylvite_common::{MinionId, map};
use sylvite_topology::Selection;

use super::Rights;
use crate::audit;
use crate::master::{Asker, Master};

impl Master {
    /// Gives the only minions that the job may run on, if rules were held against them; or why it runs on none.
    pub fn admit_from_above(&self, job: &Job, selection: Selection<'_>) -> Result<Option<Vec<MinionId>>, String> {
        self.narrow(job, selection).inspect_err(|why| {
            let mut what = audit::asked("job", &job.calls, Some(&job.target));
            what.extend(map! { "jid" => &job.jid, "origin" => "above" });
            self.deny(&Asker { via: job.via.clone(), ..Asker::user(&job.user) }, what, why.clone());
        })
    }

    fn narrow(&self, job: &Job, selection: Selection<'_>) -> Result<Option<Vec<MinionId>>, String> {
        self.barred(&job.user, &job.calls).map_or(Ok(()), Err)?;
        let mut sets = Vec::new();
        if let Some(book) = &self.config().access.accepted {
            sets.push(("`accept_jobs`", Rights::of_pages(&book.pages_of(&job.user, &[], false))));
        }
        if let Some(written) = &job.limits {
            let rules = Rule::read_all(written, &self.config().nodegroups, &mut Vec::new())?;
            sets.push(("the rules from the master above", Rights::of_rules(&rules)));
        }
        if sets.is_empty() {
            return Ok(None);
        }
        self.with(|core| {
            let (ids, mut is_confined) = (core.census.route(selection).ids(), false);
            for (source, rights) in &sets {
                let verdict = rights.judge(Kind::Minion, &job.calls, |at| rights.0[at].outside(&core.census, &ids));
                verdict.refusal(&job.user).map_or(Ok(()), |why| Err(format!("by {source}, {why}")))?;
                is_confined |= !rights.hold_everywhere(&job.calls);
            }
            Ok(is_confined.then_some(ids))
        })
    }
}
