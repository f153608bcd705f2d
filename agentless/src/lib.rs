//! `salt-ssh`: runs the agent on hosts that have none, through the system's `ssh`.
//!
//! A [`Roster`] gives the hosts, and a [`Tour`] visits them. On each, a shell script starts the agent, and asks for it
//! first if it is not there. The agent then gets its files and its pillar from this process.

mod agents;
mod askpass;
mod connection;
mod enroll;
mod key;
mod launch;
mod report;
mod roster;
mod serve;
mod ssh;
mod tour;

pub use agents::Agents;
pub use askpass::answer_prompt;
pub use enroll::{Enroller, Tokens};
pub use key::{NO_KEY, provide_key};
pub use launch::Keeping;
pub use report::Report;
pub use roster::{Host, Roster};
pub use ssh::{HostKeys, Ssh};
pub use tour::{Purpose, Tour};

/// What stops the whole command. The trouble of one host is its [`Report`].
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl From<sylvite_common::files::FileError> for Error {
    fn from(error: sylvite_common::files::FileError) -> Self {
        Self(error.to_string())
    }
}
