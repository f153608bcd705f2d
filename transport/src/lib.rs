//! Keys and bytes: the link between nodes and the master's local socket.

pub mod local;
