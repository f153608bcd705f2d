//! What `salt-ssh` and the agent that it has started say to each other, in the link's frames.

use serde::{Deserialize, Serialize};
use sylvite_common::job::{Call, Outcome};
use sylvite_common::{MinionId, Packed};
use sylvite_transport::link::{Down, Terms, Up};

/// The agent says this, and then nothing until it is spoken to. The number is the version of these messages.
pub const READY: &str = "[sylvite:ready 1]";

pub const TERMS: Terms =
    Terms { version: 1, heartbeat_ms: 20_000, compress: true, history: false, store: None, metered: false };

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToAgent {
    /// First, and once.
    Order(Box<Order>),
    Answer(Box<Down>),
    /// As Ctrl-C on `salt-call`.
    Interrupt,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromAgent {
    Request(Box<Up>),
    Done(Outcome),
}

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub id: MinionId,
    pub task: Task,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// `options` is a map, in the place of a minion's config files.
    Call {
        call: Call,
        options: Packed,
    },
    Enroll(Enrolment),
}

/// The agent is to become the host's minion.
#[derive(Clone, Serialize, Deserialize)]
pub struct Enrolment {
    pub token: String,
    /// In place of the address in the token.
    pub master: Option<String>,
    /// Where its binary goes.
    pub path: String,
}
