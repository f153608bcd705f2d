//! The shared words: ids, values, jobs, events, targets, config and functions.
//!
//! Nothing here opens a socket or starts a process.

pub mod beacon;
pub mod capability;
pub mod config;
pub mod config_text;
pub mod entry;
pub mod event;
mod few;
pub mod files;
pub mod function;
#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod fuzzer_tests;
pub mod glob;
pub mod history;
pub mod id;
pub mod job;
pub mod json;
#[cfg(test)]
mod limits;
pub mod metrics;
pub mod mine;
pub mod rules;
pub mod sdb;
pub mod served;
pub mod target;
pub mod testing;
pub mod value;
pub mod yaml;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use id::{Jid, MinionId};
pub use value::{Map, Packed, Value};

/// The release of Sylvite.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Two lower-case digits for each byte.
pub fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

/// A panic of one holder does not take the others with it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
