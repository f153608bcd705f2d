//! Joins nodes to a master that listens nowhere.
//!
//! The master keeps a [`Line`] open to a [`Relay`]. For each node that comes, the relay rings on that line, the master
//! dials once more, and the relay passes bytes between the two connections. The link's TLS runs through it untouched.

mod line;
mod places;
mod server;
mod splice;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

pub use line::{Caller, Line};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use server::{Relay, RelayError};
pub use splice::splice;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::keys::Succession;
use crate::link::{LinkError, MISSED_BEATS, Refusal, read_greeting, write_greeting};

const VERSION: u16 = 1;

/// How a master's connections start. A node's starts as TLS does.
const OPENS_LINE: &[u8; 8] = b"sylviteL";
const ANSWERS_CALL: &[u8; 8] = b"sylviteA";
const TLS_HANDSHAKE: u8 = 22;

/// TLS's fatal alert `unrecognized_name`, which is the one thing that a relay can say to a node.
const NO_MASTER: [u8; 7] = [21, 3, 3, 0, 2, 2, 112];

/// For a connection to say what it is, and for the master to answer a call.
const PATIENCE: Duration = Duration::from_secs(15);

/// Calls that the master has yet to answer.
const MAX_CALLS: usize = 512;

/// Random, and good once.
type Ticket = [u8; 16];

/// A node is waiting at the relay.
#[derive(Debug, Serialize, Deserialize)]
pub struct Call {
    ticket: Ticket,
    /// By the relay's word.
    pub from: SocketAddr,
}

/// The master's first message on its line.
#[derive(Serialize, Deserialize)]
struct Claim {
    version: u16,
    heartbeat_ms: u32,
    succession: Succession,
}

type Verdict = Result<(), Refusal>;

pub(crate) fn says_no_master(error: &LinkError) -> bool {
    let LinkError::Io(error) = error else { return false };
    let alert = rustls::Error::AlertReceived(rustls::AlertDescription::UnrecognisedName);
    error.get_ref().and_then(|cause| cause.downcast_ref()) == Some(&alert)
}

/// Carries a line until it fails. A side with nothing to say for a heartbeat says nil.
async fn converse<Said: Serialize, Heard: DeserializeOwned>(
    stream: impl AsyncRead + AsyncWrite,
    heartbeat: Duration,
    mut to_say: mpsc::Receiver<Said>,
    mut hear: impl FnMut(Heard),
) -> Result<Infallible, LinkError> {
    let ((mut reader, mut writer), silence) = (tokio::io::split(stream), heartbeat * MISSED_BEATS);
    let speak = async {
        loop {
            let message = timeout(heartbeat, to_say.recv()).await.ok();
            let message = message.map(|it| it.ok_or(LinkError::Refused("a newer line took its place".into())));
            let message = message.transpose()?;
            timeout(silence, write_greeting(&mut writer, &message)).await.map_err(|_| LinkError::Congested)??;
        }
    };
    let listen = async {
        loop {
            let message = timeout(silence, read_greeting(&mut reader)).await.map_err(|_| LinkError::Silent(silence))?;
            if let Some(message) = message? {
                hear(message);
            }
        }
    };
    tokio::select! {
        end = speak => end,
        end = listen => end,
    }
}
