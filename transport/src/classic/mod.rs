//! Salt's own wire, for fleets that are part Salt. `docs/classic.md` describes it.
//!
//! A master opens [`Ports`]. A node below a Salt master is given a bridge, which it takes for a link.

pub(crate) mod bridge;
mod channel;
mod cipher;
mod client;
#[cfg(test)]
mod fuzz;
pub mod handshake;
#[cfg(test)]
mod limits;
pub mod loads;
mod pieces;
mod ports;
pub mod request;
#[cfg_attr(not(feature = "zeromq"), path = "no_zeromq.rs")]
mod zeromq;
#[cfg(feature = "zeromq")]
mod zmtp;

pub use channel::{Channel, Reader};
pub use cipher::AesKey;
pub use client::{Requester, Subscriber};
pub use ports::{Handler, Ports, Publication, Publisher};
use sha1::{Digest, Sha1};
use sylvite_common::value::{PackError, unpack_salt};
use sylvite_common::{MinionId, Value, hex};

/// The most that one message may take. Salt's TCP transport stops at 100 MiB.
pub const MAX_MESSAGE: usize = 96 << 20;

/// The most items in a message's clear part, which anyone can send, and in the part under a key.
const MAX_ENVELOPE_ITEMS: usize = 1024;
const MAX_LOAD_ITEMS: usize = 4 << 20;

/// What all syndics listen to under `zmq_filtering`.
const SYNDICS_TOPIC: &str = "syndic";

#[derive(Debug, thiserror::Error)]
pub enum ClassicError {
    #[error("the other side closed the connection")]
    Closed,
    #[error("the other side did not answer in time")]
    Timeout(#[from] tokio::time::error::Elapsed),
    #[error("the other side broke Salt's protocol: {0}")]
    Protocol(&'static str),
    /// Whether the signature or the padding was wrong is not told, even to the log.
    #[error("a message is not under the key that it should be")]
    Unreadable,
    #[error("a message is malformed: {0}")]
    Malformed(#[from] PackError),
    #[error("a message is larger than the {0} bytes that it may be")]
    TooLarge(usize),
    #[error("too many large messages are arriving at once")]
    Busy,
    #[error("places are short, and its address has the most strangers")]
    GaveWay,
    #[error("the master would not take the request; its log says why")]
    Declined,
    #[error("an RSA operation failed: {0}")]
    Rsa(#[from] rsa::Error),
    #[error("this build has no ZeroMQ: set `transport: tcp` or `link: required`")]
    NoZeroMq,
    #[cfg(feature = "zeromq")]
    #[error(transparent)]
    ZeroMq(#[from] tmq::TmqError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

fn unpack_envelope(bytes: &[u8]) -> Result<Value, ClassicError> {
    Ok(unpack_salt(bytes, MAX_ENVELOPE_ITEMS)?)
}

/// A field that must be there. Salt does not tell text from bytes.
fn bytes_of<'a>(message: &'a Value, name: &str) -> Result<&'a [u8], ClassicError> {
    message.get(name).and_then(Value::as_bytes).ok_or(ClassicError::Protocol("a message lacks a field"))
}

pub fn text_of<'a>(message: &'a Value, name: &str) -> Option<&'a str> {
    message.get(name)?.as_str()
}

fn id_of(message: &Value) -> Result<MinionId, ClassicError> {
    text_of(message, "id").and_then(|id| id.parse().ok()).ok_or(ClassicError::Protocol("a message has no valid id"))
}

fn topic_of(minion: &MinionId) -> String {
    hex(&Sha1::digest(minion.as_str()))
}

fn random<const N: usize>() -> Result<[u8; N], ClassicError> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(bytes)
}

/// 32 characters, which is the length that Salt cuts off a reply.
fn new_nonce() -> Result<String, ClassicError> {
    Ok(hex(&random::<16>()?))
}
