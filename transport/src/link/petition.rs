//! What a peer may ask about its key, in place of a session.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// It is answered by [`super::Greeting::Granted`] or a refusal, and never leaves a key waiting.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Petition {
    /// Is this key accepted, now that the master has seen any succession that leads to it?
    Confirm,
    /// The same, and would the master take a key that this one hands over to?
    Rotate,
    Enrol(Voucher),
}

/// The part of an enrolment token that the master checks.
#[derive(Clone, Serialize, Deserialize)]
pub struct Voucher {
    pub id: u64,
    pub secret: Bytes,
}

impl std::fmt::Debug for Voucher {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "token {:016x}", self.id)
    }
}
