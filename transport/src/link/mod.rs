//! The link between a master and one node below it.
//!
//! [`Session`], [`Receipts`], [`Outbox`], [`Backoff`] and the greeting are state machines that are handed bytes and the
//! time. [`Link`], [`Dialer`] and [`Acceptor`] put sockets around them.

mod backoff;
mod choice;
mod clock;
mod dial;
mod digest;
mod forget;
mod frame;
mod greeting;
mod heartbeat;
mod host;
mod io;
#[cfg(test)]
mod limits;
mod message;
mod outbox;
mod petition;
mod postbox;
mod receipts;
mod redial;
mod resumption;
mod session;
mod siblings;
#[cfg(test)]
mod tests;
pub(crate) mod tls;
mod token;
pub mod vitals;
mod wire;

pub use backoff::Backoff;
pub use clock::Time;
pub use dial::{DialError, Dialer};
pub use digest::{Digest, Digests, Omitted};
pub use forget::{Forgotten, forget};
pub use frame::{MAX_BULK_MESSAGE, MAX_MAIN_MESSAGE, encode as encode_message};
pub(crate) use greeting::HEARTBEAT_MS;
pub use greeting::{Greeting, Hello, Refusal, Role, Terms, read_greeting, read_long_greeting, write_greeting};
pub(crate) use heartbeat::MISSED_BEATS;
pub use host::{HostError, follow_masters, rotate_key};
pub use io::{Incoming, Link};
pub use message::*;
pub use outbox::Outbox;
pub use petition::{Petition, Voucher};
pub use postbox::Postbox;
pub use receipts::Receipts;
pub use redial::Redialer;
pub use session::{Session, Side, Unread};
pub use siblings::Sibling;
pub use tls::{Acceptor, Inbound, Outbound, connect as connect_tls};
pub use token::Token;
pub use wire::{Heard, Wire};

/// Why a link ended.
#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error("the other side closed the connection")]
    Closed,
    #[error("nothing was heard for {0:?}")]
    Silent(std::time::Duration),
    #[error("the other side broke the protocol: {0}")]
    Protocol(&'static str),
    #[error("the other side sent a malformed message: {0:?}")]
    Malformed(String),
    #[error("a message is larger than the {0} bytes that a link carries")]
    TooLarge(usize),
    #[error("the other side does not read what it is sent")]
    Congested,
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Io(std::io::Error),
}

impl From<std::io::Error> for LinkError {
    fn from(error: std::io::Error) -> Self {
        use std::io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
        if matches!(error.kind(), BrokenPipe | ConnectionReset | UnexpectedEof) {
            Self::Closed
        } else {
            Self::Io(error)
        }
    }
}
