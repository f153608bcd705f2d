//! The Unix sockets on which commands reach the daemons of their own host.

mod client;
mod diagnosis;
mod pass;
mod protocol;
mod trace;

pub use client::{Client, LocalError, MASTER_SOCKET, MINION_SOCKET, Socket, listen, listen_to_all};
pub use diagnosis::{Diagnosis, Finding, Grade, Standing, Told, WallClock};
pub use pass::{Denial, Pass, Proof, Session};
pub use protocol::*;
pub use trace::{Arrival, Arrivals, Gap, Leg, MAX_SLOWEST, Stage, Trace};
