//! A job that restarts its minion on purpose is waited for across the end of that link.

use std::time::Duration;

use sylvite_common::job::{Job, Silence};
use sylvite_common::{Jid, MinionId};
use sylvite_transport::link::Time;

use super::Core;
use super::jobs::Open;

/// For the last start, beyond the trial of the new binary.
const TO_START: Duration = Duration::from_secs(60);

/// How long a minion that has started this job may be away.
pub(crate) fn allowance(job: &Job) -> Option<Duration> {
    sylvite_modules::trial_time(&job.calls).map(|trial| trial + TO_START)
}

impl Open {
    /// Returns whether the minion is still waited for.
    pub(super) fn excuse(&mut self, id: &MinionId, now: Time) -> bool {
        let allowed = allowance(&self.job).filter(|_| self.tracker.has_started(id));
        allowed.map(|it| self.away.entry(id.clone()).or_insert(now + it)).is_some()
    }
}

impl Core {
    pub fn give_up_on_absent(&mut self, jid: &Jid, now: Time) {
        let Some(open) = self.open.get_mut(jid) else { return };
        let overdue = open.away.extract_if(.., |_, until| *until <= now).map(|it| it.0).collect();
        let ids = open.tracker.handle_missing(None, overdue, &Silence::Lost);
        open.report_missing(&self.journal, ids, Silence::Lost);
        self.review(jid);
    }
}
