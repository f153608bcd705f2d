//! Waiting on conditions.

use std::fmt::Debug;
use std::time::{Duration, Instant};

/// Only a failure waits this long, so it is set for the slowest machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Tries until `attempt` succeeds, and fails with its last error if it does not in time.
#[track_caller]
pub fn retry<T>(patience: Duration, mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let (start, mut pause) = (Instant::now(), Duration::from_millis(4));
    loop {
        match attempt() {
            Ok(found) => return found,
            Err(what) => assert!(start.elapsed() < patience, "waited {patience:?} for {what}"),
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(100));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    retry(PATIENCE, || holds().then_some(()).ok_or_else(|| what.to_owned()));
}

/// An `assert_eq!` for what takes a moment to become true.
#[track_caller]
pub fn wait_eq<T: PartialEq<U> + Debug, U: Debug>(mut read: impl FnMut() -> T, expected: U) {
    retry(PATIENCE, || {
        let found = read();
        if found == expected { Ok(()) } else { Err(format!("{expected:?}\nand last saw {found:?}")) }
    });
}
