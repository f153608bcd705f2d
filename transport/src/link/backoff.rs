//! How long to wait before dialling again.

use std::time::Duration;

use sylvite_common::config::Upstream;

/// A link that lasted this long was a good one, and the next wait is short again.
const STABLE: Duration = Duration::from_secs(10);

/// No setting makes a node dial faster than this.
const SHORTEST: Duration = Duration::from_millis(20);

/// Doubles from an eighth of `recon_default` to `recon_max`. With `recon_randomize`, each wait is between half of that
/// and all of it, so that a fleet that lost its master together does not come back together.
pub struct Backoff {
    first: Duration,
    longest: Duration,
    next: Duration,
    jitter: Option<fastrand::Rng>,
}

impl Backoff {
    pub fn new(upstream: &Upstream, seed: u64) -> Self {
        Self::between(upstream.recon_default / 8, upstream.recon_max, upstream.recon_randomize.then_some(seed))
    }

    pub(super) fn between(first: Duration, longest: Duration, seed: Option<u64>) -> Self {
        let longest = longest.max(SHORTEST);
        let first = first.clamp(SHORTEST, longest);
        Self { first, longest, next: first, jitter: seed.map(fastrand::Rng::with_seed) }
    }

    /// A link has ended after being up for `lasted`.
    pub fn handle_lost(&mut self, lasted: Duration) {
        if lasted >= STABLE {
            self.next = self.first;
        }
    }

    pub fn next_wait(&mut self) -> Duration {
        let wait = self.next;
        self.next = wait.saturating_mul(2).min(self.longest);
        self.jitter.as_mut().map_or(wait, |rng| wait.mul_f64(0.5 + rng.f64() / 2.0))
    }
}
