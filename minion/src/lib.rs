//! An agent: one identity, its jobs and its outbox.
//!
//! [`Daemon`] runs one for a host, [`Swarm`] runs thousands for a test, and [`Caller`] runs one job for `salt-call`.
//! A proxy runs an [`Agent`] for each device, with a [`Body`] of its own.

mod agent;
mod body;
mod caller;
mod chores;
mod control;
mod daemon;
mod disk;
mod errands;
mod events;
mod files;
mod home;
#[cfg(test)]
mod limits;
mod metrics;
mod own_key;
mod place;
mod requests;
mod run;
mod swarm;
pub mod visit;

use std::path::PathBuf;

pub use agent::{Agent, Identity};
pub use body::Body;
pub use caller::Caller;
pub use daemon::Daemon;
pub use disk::{Kept, Ledger, LedgerWrite, left_behind};
pub use home::Home;
pub use metrics::measure;
pub use swarm::Swarm;
use sylvite_common::files::FileError;
use sylvite_transport::keys::KeyError;
use sylvite_transport::link::{DialError, LinkError, MAX_GRAINS};

#[derive(Debug, thiserror::Error)]
pub enum MinionError {
    #[error("another minion is running with the cachedir {}", .0.display())]
    Running(PathBuf),
    #[error("no link to the master {master}: {cause}")]
    NoLink { master: String, cause: DialError },
    #[error("the master may not have this job in its cache: {0}")]
    NotRecorded(#[from] LinkError),
    #[error("the grains take {0} bytes, and a master takes at most {MAX_GRAINS}")]
    GrainsTooLarge(usize),
    #[error("{} was written by a newer release of Sylvite", .0.display())]
    Newer(PathBuf),
    #[error("{0}")]
    Swarm(String),
    #[error(transparent)]
    Grains(#[from] sylvite_modules::grains::Error),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Key(#[from] KeyError),
}

impl MinionError {
    fn no_link(config: &sylvite_common::config::MinionConfig, cause: DialError) -> Self {
        Self::NoLink { master: config.upstream.to_string(), cause }
    }
}
