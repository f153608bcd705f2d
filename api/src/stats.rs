//! Counts requests, for `/stats`.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use sylvite_common::{Map, map};

use crate::seats::Seats;

pub struct Stats {
    started: Instant,
    total: AtomicU64,
    current: AtomicU64,
    micros: AtomicU64,
}

/// A request counts as current until this is dropped.
pub struct Counted<'a>(&'a Stats, Instant);

impl Stats {
    pub fn new() -> Self {
        let (total, current, micros) = Default::default();
        Self { started: Instant::now(), total, current, micros }
    }

    pub fn count(&self) -> Counted<'_> {
        self.total.fetch_add(1, Relaxed);
        self.current.fetch_add(1, Relaxed);
        Counted(self, Instant::now())
    }

    /// Under CherryPy's names, which monitors read.
    pub fn report(&self, seats: &Seats) -> Map {
        let now = jiff::Timestamp::now().as_duration().as_secs_f64();
        let (uptime, total) = (self.started.elapsed().as_secs_f64(), self.total.load(Relaxed));
        let figures = map! {
            "Enabled" => true,
            "Server Version" => format!("Sylvite {}", sylvite_common::VERSION),
            "Start Time" => now - uptime,
            "Current Time" => now,
            "Uptime" => uptime,
            "Total Requests" => total,
            "Current Requests" => self.current.load(Relaxed),
            "Requests/Second" => total as f64 / uptime,
            "Total Time" => self.micros.load(Relaxed) as f64 / 1e6,
            "Connections" => seats.taken(),
            "Refused Connections" => seats.turned_away(),
        };
        map! { "CherryPy Applications" => figures }
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        crate::metrics::REQUEST_TIMES.observe(self.1.elapsed());
        self.0.current.fetch_sub(1, Relaxed);
        self.0.micros.fetch_add(self.1.elapsed().as_micros() as u64, Relaxed);
    }
}
