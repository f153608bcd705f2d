//! A master: it authenticates the nodes below it, routes jobs to them and collects their returns.
//!
//! Every job, from a local command or from the master above, enters at [`master::Master::launch`].

mod above;
mod access;
mod asker;
mod audit;
mod backup;
mod below;
mod classic;
mod cluster;
mod core;
mod doctor;
mod entrances;
mod errands;
mod events;
mod files;
mod keys;
#[cfg(test)]
mod limits;
mod live;
mod local;
mod master;
mod metrics;
mod moves;
mod pillar;
mod pools;
mod publish;
mod reactor;
mod reload;
mod retention;
mod rollouts;
mod runners;
mod schedule;
mod server;
pub mod simulation;
mod sinks;
mod standalone;
mod survey;
mod term;
mod trace;
mod transactions;
mod views;

pub use access::check_rules;
pub use audit::{Head, Verified, read_trail, verify_trail};
pub use backup::{BackupError, Restore, back_up, leader, migrate_store};
pub use keys::{KeyAdmin, KeyAdminError, KeyNames};
pub use metrics::Vitals;
pub use pools::check_inventories;
pub use reload::Settings;
pub use runners::runner_functions;
pub use server::{Server, ServerError};
pub use standalone::{Counter, Standalone};
