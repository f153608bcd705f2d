//! What a master counts as it happens. The counts are the process's, and outlast a term.

use sylvite_common::entry::Origin;
use sylvite_common::job::{Return, Silence};
use sylvite_common::metrics::{Counters, Histogram, Report};

const REASONS: [&str; 10] = [
    "unknown",
    "not_connected",
    "syndic_down",
    "lost",
    "syndic_lost",
    "no_response",
    "syndic_silent",
    "held",
    "expired",
    "withdrawn",
];

static JOBS: Counters<4> = Counters::new("origin", ["here", "above", "below", "minion"]);
static RETURNS: Counters<2> = Counters::new("result", ["ok", "failed"]);
static MISSING: Counters<10> = Counters::new("reason", REASONS);
pub(crate) static JOB_TIMES: Histogram = Histogram::new();
pub(crate) static HANDSHAKES: Counters<4> = Counters::new("result", ["accepted", "waiting", "refused", "failed"]);

pub(crate) fn job(origin: Origin) {
    let origin = match origin {
        Origin::Here => "here",
        Origin::Above => "above",
        Origin::Below => "below",
        Origin::Minion => "minion",
    };
    JOBS.add(origin, 1);
}

pub(crate) fn returns(returns: &[Return]) {
    let failed = returns.iter().filter(|it| it.has_failed()).count();
    for (result, count) in [("ok", returns.len() - failed), ("failed", failed)].into_iter().filter(|it| it.1 > 0) {
        RETURNS.add(result, count);
    }
}

pub(crate) fn missing(why: &Silence, count: usize) {
    MISSING.add(why.name(), count);
}

pub(super) fn measure(report: &mut Report) {
    report.counters("sylvite_master_jobs_total", "Jobs, by where they were made.", &JOBS);
    report.counters("sylvite_master_returns_total", "Returns that were taken.", &RETURNS);
    report.counters("sylvite_master_missing_returns_total", "Minions that a job gave up on.", &MISSING);
    report.histogram("sylvite_master_job_seconds", "From a job's start until all are accounted for.", &JOB_TIMES);
    report.counters("sylvite_master_handshakes_total", "Attempts of nodes to connect, on either wire.", &HANDSHAKES);
}
