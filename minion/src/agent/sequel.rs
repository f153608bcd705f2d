//! Takes up the jobs whose package manager outlived the last run.

use sylvite_common::job::{Call, Job};
use sylvite_common::target::Target;

use super::Agent;
use crate::home::Notice;
use crate::run::Running;

impl Agent {
    /// `pkg.resume` only waits and looks, so no job runs twice.
    pub(super) fn resume(&self) {
        for jid in self.kept.sequels() {
            let (target, calls) = (Target::list_of([&self.home.config.id]), vec![Call::new("pkg.resume")]);
            let job = Job::new(jid.clone(), target, calls, "");
            let running = Running::new(job, &self.home);
            self.home.running().insert(jid.clone(), running.clone());
            tokio::spawn(
                async move { running.home.tell(Notice::Finished(running.clone(), running.clone().run().await)) },
            );
        }
    }
}
