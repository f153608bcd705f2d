//! The clock that deadlines are stated on.

use std::ops::Add;
use std::time::Duration;

use nix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

/// Timers stand still while the host is suspended, so a long wait looks at the clock this often.
pub(super) const GLANCE: Duration = Duration::from_secs(5);

/// Microseconds since the host started. It counts time spent suspended, nobody can set it, and every process of a
/// host reads the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(pub(super) u64);

impl Time {
    pub fn now() -> Self {
        // Linux has had this clock since 2.6.39.
        Self::default() + clock_gettime(ClockId::CLOCK_BOOTTIME).map(Duration::from).unwrap_or_default()
    }

    /// Zero if `earlier` is not.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0))
    }

    pub fn uptime(self) -> Duration {
        Duration::from_micros(self.0)
    }

    pub fn remaining(self) -> Duration {
        self.since(Self::now())
    }
}

/// Time spent suspended counts.
pub(super) async fn sleep(span: Duration) {
    let end = Time::now() + span;
    while !end.remaining().is_zero() {
        tokio::time::sleep(end.remaining().min(GLANCE)).await;
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span.as_micros().try_into().unwrap_or(u64::MAX)))
    }
}
