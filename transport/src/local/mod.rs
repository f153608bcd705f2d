//! The Unix sockets on which commands reach the daemons of their own host.

mod client;
mod pass;
mod protocol;

pub use client::{Client, LocalError, MASTER_SOCKET, MINION_SOCKET, Socket, listen, listen_to_all};
pub use pass::{Denial, Pass, Proof, Session};
pub use protocol::*;
