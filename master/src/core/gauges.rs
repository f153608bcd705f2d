//! What the core has at hand when its metrics are read. Nothing here walks the minions.

use sylvite_common::metrics::Report;

use super::Core;

/// How many branches get figures of their own, in the order of their names.
pub(crate) const MAX_BRANCHES: usize = 1024;

impl Core {
    pub fn measure(&self, report: &mut Report) {
        let is_region = self.config.is_region;
        if is_region && self.uplinks.count() == 0 {
            report.remark("it has no link to a master above, and works on its own");
        }
        if !report.wants_figures {
            return;
        }
        let all = self.census.tally();
        report.gauge("sylvite_master_minions_known", "Minions and devices at any depth below.", all.known);
        report.gauge("sylvite_master_minions_connected", "Those that a job would reach.", all.connected);
        report.gauge("sylvite_master_jobs_running", "Jobs that still await a minion.", self.open.len());
        report.gauge("sylvite_master_jobs_held", "Jobs that wait for a minion to connect.", self.shelf.jobs.len());
        if is_region {
            report.gauge("sylvite_region_uplinks", "Links to masters above that are up.", self.uplinks.count());
        }
        self.measure_branches(report);
        self.pools.measure(report, |proxy| self.has_session(proxy, sylvite_transport::link::Role::Proxy));
    }

    fn measure_branches(&self, report: &mut Report) {
        let branches = || self.census.syndics().take(MAX_BRANCHES);
        let tallies = || branches().map(|(id, _)| (id.as_str(), self.census.tally_behind(id)));
        let up = branches().map(|(id, is_up)| (id.as_str(), u8::from(is_up)));
        report.gauges("sylvite_branch_up", "Whether the syndic is connected.", "branch", up);
        let known = tallies().map(|(id, it)| (id, it.known));
        report.gauges("sylvite_branch_minions_known", "Minions and devices behind the syndic.", "branch", known);
        let connected = tallies().map(|(id, it)| (id, it.connected));
        report.gauges("sylvite_branch_minions_connected", "Those that a job would reach.", "branch", connected);
    }
}
