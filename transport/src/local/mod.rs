//! The Unix sockets on which commands reach the daemons of their own host.

mod client;
mod protocol;

pub use client::{Client, LocalError, MASTER_SOCKET, MINION_SOCKET, Socket, listen};
pub use protocol::*;
