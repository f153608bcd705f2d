//! What a schedule says, and when its jobs are due.
//!
//! `Timetable` is handed the time and decides. [`Scheduler`] sleeps around it, for a minion and a master alike.

mod clock;
mod definition;
#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod limits;
mod moment;
mod rhythm;
mod scheduler;
mod timetable;

pub use definition::{KEYS, SETTINGS, check, with_exception};
pub use moment::TIME_FORMAT;
pub use scheduler::{Keeper, Scheduler};
pub use timetable::{Due, MAX_JOBS, Marks, Source};
