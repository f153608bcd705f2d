//! The journal, the job cache and the census, in SQLite or in PostgreSQL.
//!
//! The job cache is the journal, looked up by jid. What to store and for how long is the master's business.

mod commits;
mod copy;
mod database;
mod error;
mod journal;
mod memory;
mod postgres;
mod record;
mod sqlite;
mod table;
mod tail;
#[cfg(test)]
mod tests;
mod writer;

pub use copy::{Copying, Place};
pub use error::StoreError;
pub use journal::{Batch, Expiry, Journal};
pub use memory::Memory;
pub use postgres::{Cluster, Seat};
pub use record::{Record, Seq};
pub use sqlite::set_aside;
pub use table::Table;
