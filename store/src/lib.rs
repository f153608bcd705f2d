//! The journal, the job cache and the census on disk.
//!
//! The job cache is the journal, looked up by jid. What to store and for how long is the master's business.

mod database;
mod journal;
mod record;
mod tail;
#[cfg(test)]
mod tests;
mod writer;

pub use database::StoreError;
pub use journal::{Batch, Expiry, Journal, Table};
pub use record::{Record, Seq};
