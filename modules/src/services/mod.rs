//! Services, under any init system.

mod functions;
mod goal;
mod init;
mod masks;
pub mod own;
mod scripts;
mod systemd;
mod watch;

use sylvite_state::{StateFunction, states};

pub use functions::FUNCTIONS;
pub use systemd::is_booted as has_systemd;

pub const STATES: &[StateFunction] = joined![goal::STATES, masks::STATES, states![watch::ModWatch]];
