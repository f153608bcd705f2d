//! Takes up the jobs that the last run left for this one: those of a package manager, and an upgrade.

use sylvite_common::job::{Call, Job};
use sylvite_common::target::Target;

use super::Agent;
use crate::home::Notice;
use crate::run::Running;

impl Agent {
    /// Both functions only wait and look, so no job runs twice.
    pub(super) fn resume(&self) {
        for jid in self.kept.sequels() {
            let fun = if self.kept.is_upgrade(jid) { "agent.resume" } else { "pkg.resume" };
            let (target, calls) = (Target::list_of([&self.home.config.id]), vec![Call::new(fun)]);
            let job = Job::new(jid.clone(), target, calls, "");
            let running = Running::new(job, &self.home);
            self.home.running().insert(jid.clone(), running.clone());
            tokio::spawn(
                async move { running.home.tell(Notice::Finished(running.clone(), running.clone().run().await)) },
            );
        }
    }
}
