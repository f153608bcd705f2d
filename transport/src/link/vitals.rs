//! How this process stands with its masters, for its health check and its metrics.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};

use sylvite_common::lock;
use sylvite_common::metrics::{Counters, Report};

use super::DialError;

static UP: AtomicUsize = AtomicUsize::new(0);
static ATTEMPTS: Counters<4> = Counters::new("result", ["linked", "waiting", "refused", "failed"]);
static TROUBLE: Mutex<String> = Mutex::new(String::new());

/// A link counts as up until this is dropped.
pub(super) struct Counted(());

impl Counted {
    pub fn new() -> Self {
        ATTEMPTS.add("linked", 1);
        UP.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        UP.fetch_sub(1, Relaxed);
    }
}

pub(super) fn count_failure(error: &DialError) {
    let result = match error {
        DialError::Waiting(_) => "waiting",
        DialError::Refused(_) => "refused",
        _ => "failed",
    };
    ATTEMPTS.add(result, 1);
}

pub fn links_up() -> usize {
    UP.load(Relaxed)
}

/// The latest reason for being without a link.
pub fn trouble() -> String {
    Some(last_trouble().clone()).filter(|it| !it.is_empty()).unwrap_or_else(|| "it has yet to reach its master".into())
}

pub fn set_trouble(why: String) {
    *last_trouble() = why;
}

pub fn measure(report: &mut Report) {
    report.gauge("sylvite_links_up", "Links to masters that are up.", links_up());
    report.counters("sylvite_link_attempts_total", "Attempts to link to a master.", &ATTEMPTS);
}

fn last_trouble() -> MutexGuard<'static, String> {
    lock(&TROUBLE)
}
