//! The health and the figures of the agents in this process.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use sylvite_common::job::Return;
use sylvite_common::metrics::{Counters, Histogram, Report};
use sylvite_transport::link::{Outbox, vitals};

use crate::Home;

static JOBS: Counters<3> = Counters::new("result", ["ok", "failed", "refused"]);
static JOB_TIMES: Histogram = Histogram::new();

/// How an agent's outbox stood when it last looked.
#[derive(Default)]
pub(crate) struct OutboxGauge {
    returns: AtomicU32,
    is_full: AtomicBool,
}

impl OutboxGauge {
    pub fn set(&self, outbox: &Outbox) {
        self.returns.store(outbox.len() as u32, Relaxed);
        self.is_full.store(outbox.is_full(), Relaxed);
    }
}

/// `ran` is `None` for a job that was not started.
pub(crate) fn count_job(it: &Return, ran: Option<Duration>) {
    let Some(ran) = ran else { return JOBS.add("refused", 1) };
    JOBS.add(if it.has_failed() { "failed" } else { "ok" }, 1);
    JOB_TIMES.observe(ran);
}

impl Home {
    /// Whether it can take jobs.
    pub fn check_health(&self, report: &mut Report) {
        if self.config.local {
            report.remark("it works without a master");
        } else if !self.is_linked() {
            report.problem(vitals::trouble());
        } else if self.outbox.is_full.load(Relaxed) {
            report.problem("it takes no jobs, because too many returns wait for the master");
        }
    }

    pub fn is_linked(&self) -> bool {
        *self.is_linked.borrow()
    }
}

/// For all of them together.
pub fn measure(homes: &[Arc<Home>], report: &mut Report) {
    let sum = |part: fn(&Home) -> usize| homes.iter().map(|it| part(it)).sum::<usize>();
    vitals::measure(report);
    report.gauge("sylvite_minion_jobs_running", "Jobs that are running.", sum(Home::running_jobs));
    report.counters("sylvite_minion_jobs_total", "Jobs that have ended.", &JOBS);
    report.histogram("sylvite_minion_job_seconds", "How long a job ran.", &JOB_TIMES);
    let waiting = sum(|it| it.outbox.returns.load(Relaxed) as usize);
    report.gauge("sylvite_minion_outbox_returns", "Returns that the master has yet to acknowledge.", waiting);
}
