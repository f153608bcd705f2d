//! The NETCONF driver (RFC 6241 and 6242), its profiles and a simulated switch.
//!
//! Every request is built as a tree and written out by one function, so no argument can leave its place. Every request
//! that could touch a lock or the candidate passes through `guard`, which knows whose edits are whose.

mod config;
mod connection;
mod edit;
mod framing;
mod functions;
mod guard;
mod hello;
mod notifications;
mod profile;
mod reply;
mod rpc;
mod session;
pub mod sim;
#[cfg(test)]
mod tests;
mod xml;

pub use notifications::BEACON;
use sylvite_device::{DeviceError, Kind, Result};

pub static KIND: Kind = Kind {
    name: "netconf",
    proxytypes: &["netconf"],
    files: &[
        ("ietf.yaml", include_str!("../profiles/ietf.yaml")),
        ("openconfig.yaml", include_str!("../profiles/openconfig.yaml")),
        ("junos.yaml", include_str!("../profiles/junos.yaml")),
    ],
    functions: functions::ALL,
    check: profile::check,
    make: connection::make,
    parse: profile::parse,
};

/// Does work on `size` bytes of XML, away from the runtime's threads if it could hold up other devices.
async fn sized<T: Send + 'static>(size: usize, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    if size < 32 << 10 { work() } else { tokio::task::spawn_blocking(work).await.map_err(DeviceError::broken)? }
}
