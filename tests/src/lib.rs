//! Starts fleets of real processes on loopback, and drives them by Salt's command line.
//!
//! It knows only what an operator knows (command names, flags and config files), so it runs Salt as it does Sylvite.
//! Whatever goes wrong is a panic, which shows the daemons' logs and removes the fleet.

mod api;
mod commands;
pub mod faults;
mod fleet;
mod keeper;
mod machine;
mod node;
pub mod peers;
mod ports;
mod process;
mod relay;
mod run;
mod stock;
mod tuning;
mod wait;

pub use api::{Answer, Api, Connection};
pub use commands::Commands;
pub use fleet::{Above, Fleet, user};
pub use machine::{Init, Machine};
pub use nix::sys::signal::Signal;
pub use node::Node;
pub use ports::{Ports, loopback};
pub use process::{Process, is_running};
pub use relay::{Relay, Traffic};
pub use run::Run;
pub use wait::{PATIENCE, retry, wait_eq, wait_until};
