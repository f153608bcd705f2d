//! Keys and bytes: the link between nodes and the daemons' local sockets.
//!
//! Nothing here knows what a job does. `docs/link.md` specifies the link.

pub mod keys;
pub mod link;
pub mod local;
