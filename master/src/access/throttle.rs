//! Slows down whoever keeps giving wrong passwords, and nobody else.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::{Duration, Instant};

use sylvite_common::lock;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// How many failures cost nothing: of one name from one source, and of all names from it.
const FREE: [u32; 2] = [5, 30];

/// The wait doubles up to this, and one failure is forgiven in as long.
const LONGEST: Duration = Duration::from_secs(60);

/// So that guesses sent together cannot all start before the first has failed.
const AT_ONCE: usize = 8;

const MAX_REMEMBERED: usize = 100_000;

#[derive(Default)]
pub(super) struct Throttle(Mutex<State>);

#[derive(Default)]
struct State {
    failures: HashMap<Key, Failures>,
    /// Each name with a source from which it has logged in. Others who fail there do not hold it up.
    proven: HashSet<Key>,
    queues: HashMap<String, Weak<Semaphore>>,
}

type Key = (String, Option<String>);

#[derive(Clone, Copy)]
struct Failures {
    count: u32,
    last: Instant,
    /// Up to when forgiveness has been counted.
    since: Instant,
}

/// One try at a password.
pub(super) struct Try([Key; 2]);

impl Try {
    pub fn new(from: &str, name: &str) -> Self {
        // One host has a whole /64 to choose from.
        let source = match from.parse() {
            Ok(IpAddr::V6(address)) => format!("{:x}", address.to_bits() >> 64),
            _ => from.to_owned(),
        };
        Self([(source.clone(), Some(name.trim().to_lowercase())), (source, None)])
    }
}

impl Throttle {
    pub async fn turn(&self, Try([_, (source, _)]): &Try) -> Option<OwnedSemaphorePermit> {
        let queue = {
            let queues = &mut self.lock().queues;
            queues.retain(|_, it| it.strong_count() > 0);
            let queue = queues.get(source).and_then(Weak::upgrade).unwrap_or_else(|| Semaphore::new(AT_ONCE).into());
            queues.insert(source.clone(), Arc::downgrade(&queue));
            queue
        };
        queue.acquire_owned().await.ok()
    }

    /// How long it is until the next try is allowed.
    pub fn wait(&self, Try(keys): &Try, now: Instant) -> Duration {
        let state = self.lock();
        let wait = |(key, free): (&Key, u32)| {
            let Failures { count, last, .. } = state.failures.get(key)?;
            let wait = Duration::from_secs(1 << count.checked_sub(free)?.min(6)).min(LONGEST);
            Some((*last + wait).saturating_duration_since(now))
        };
        keys.iter()
            .zip(FREE)
            .take(if state.proven.contains(&keys[0]) { 1 } else { 2 })
            .filter_map(wait)
            .max()
            .unwrap_or_default()
    }

    pub fn failed(&self, Try(keys): Try, now: Instant) {
        let failures = &mut self.lock().failures;
        if failures.len() >= MAX_REMEMBERED {
            let mut counts: Vec<u32> = failures.values().map(|it| it.left_at(now)).collect();
            let middle = *counts.select_nth_unstable(MAX_REMEMBERED / 2).1;
            failures.retain(|_, it| it.left_at(now) > middle);
        }
        for key in keys {
            let before = failures.get(&key).map(|it| (it.left_at(now), it)).filter(|it| it.0 > 0);
            let since = before.map_or(now, |(left, it)| it.since + LONGEST * (it.count - left));
            failures.insert(key, Failures { count: before.map_or(0, |it| it.0) + 1, last: now, since });
        }
    }

    /// The source keeps its count, or one good account would let it try all the others.
    pub fn succeeded(&self, Try([named, _]): &Try) {
        let mut state = self.lock();
        state.failures.remove(named);
        if state.proven.len() < MAX_REMEMBERED {
            state.proven.insert(named.clone());
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }
}

impl Failures {
    fn left_at(&self, now: Instant) -> u32 {
        let forgiven = now.saturating_duration_since(self.since).as_secs() / LONGEST.as_secs();
        self.count.saturating_sub(forgiven.try_into().unwrap_or(u32::MAX))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_doubles_for_one_name_and_source_and_spares_others() {
        let (throttle, mut now, mut waits) = (Throttle::default(), Instant::now(), Vec::new());
        for _ in 0..13 {
            throttle.failed(Try::new("2001:db8::1", "Alice "), now);
            let wait = throttle.wait(&Try::new("2001:db8::2", "alice"), now);
            assert!(throttle.wait(&Try::new("2001:db8::1", "bob"), now).is_zero());
            assert!(throttle.wait(&Try::new("192.0.2.1", "alice"), now).is_zero());
            now += wait;
            waits.push(wait.as_secs());
        }
        assert_eq!(waits, [0, 0, 0, 0, 1, 2, 4, 8, 16, 32, 32, 60, 60]);
    }

    #[test]
    fn a_source_that_tries_many_names_is_slowed_for_new_ones_until_it_is_forgiven() {
        let (throttle, now, next) = (Throttle::default(), Instant::now(), || Try::new("192.0.2.1", "next"));
        (0..30).for_each(|n| throttle.failed(Try::new("192.0.2.1", &n.to_string()), now));
        throttle.succeeded(&Try::new("192.0.2.1", "known"));
        assert!(throttle.wait(&Try::new("192.0.2.1", "known"), now).is_zero());
        assert_eq!(throttle.wait(&next(), now).as_secs(), 1);
        let later = now + LONGEST * 5;
        throttle.failed(next(), later);
        assert!(throttle.wait(&next(), later).is_zero());
    }
}
