//! The tree: who is where, and who should answer a job.
//!
//! The census and the tracker are plain state machines, with no sockets and no clock.

mod census;
pub mod file;
#[cfg(test)]
mod limits;
mod pool;
mod route;
mod tracker;

pub use census::{Census, Change, KeyMark, Member, Refusal, Saved, Sighting, Tally};
pub use pool::{Assignment, Holding, Moves, Pool, Renewal, Wanted};
pub use route::{BranchRoute, Route, Selection};
pub use tracker::{Amendment, Sender, Tracker, Verdict};

/// How many syndics may stand between a master and a minion.
pub const MAX_TIERS: usize = 16;
