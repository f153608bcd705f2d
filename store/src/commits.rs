//! When the latest commits ended, and how long all have taken.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use jiff::Timestamp;
use sylvite_common::lock;
use sylvite_common::metrics::{Counters, Histogram, Report};

use crate::Seq;

/// About a quarter of an hour of a master that never rests.
const REMEMBERED: usize = 16_384;

pub(crate) struct Commits {
    /// The journal's head at each. The first only marks where the second begins.
    ends: Mutex<VecDeque<(Seq, Timestamp)>>,
    times: Histogram,
    results: Counters<2>,
}

impl Commits {
    pub fn new(head: Seq) -> Self {
        let ends = Mutex::new([(head, Timestamp::now())].into());
        Self { ends, times: Histogram::new(), results: Counters::new("result", ["ok", "failed"]) }
    }

    pub fn handle_success(&self, head: Seq, took: Duration) {
        self.results.add("ok", 1);
        self.times.observe(took);
        let mut ends = self.ends();
        if ends.back().is_none_or(|last| last.0 < head) {
            (ends.len() == REMEMBERED).then(|| ends.pop_front());
            ends.push_back((head, Timestamp::now()));
        }
    }

    pub fn handle_failure(&self) {
        self.results.add("failed", 1);
    }

    pub fn time_of(&self, seq: Seq) -> Option<Timestamp> {
        let ends = self.ends();
        let place = ends.partition_point(|end| end.0 < seq);
        ends.get(place).filter(|_| place > 0).map(|end| end.1)
    }

    pub fn measure(&self, report: &mut Report) {
        report.counters("sylvite_store_commits_total", "Commits of the journal.", &self.results);
        report.histogram("sylvite_store_commit_seconds", "How long a commit took.", &self.times);
    }

    fn ends(&self) -> MutexGuard<'_, VecDeque<(Seq, Timestamp)>> {
        lock(&self.ends)
    }
}
