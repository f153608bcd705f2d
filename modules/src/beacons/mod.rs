//! Beacons: they watch a host, and send an event when it changes.

mod functions;
mod inotify;
mod quiet;
mod set;
mod states;
mod task;

use std::os::fd::OwnedFd;

pub(crate) use functions::FUNCTIONS;
pub(crate) use quiet::Quiet;
pub use set::{BeaconSet, Setting};
pub(crate) use states::STATES;
use sylvite_common::beacon::Kind;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Those of a host.
pub const BEACONS: &[Kind] = &[Kind { name: "inotify", make: inotify::make }];

/// Settings by name, in the order of the config.
type Named<T> = indexmap::IndexMap<String, T>;

#[allow(unsafe_code)]
fn awaitable(fd: OwnedFd) -> std::io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: An `OwnedFd` stays open and the same until it is dropped, and nothing here replaces it.
    Ok(unsafe { AsyncFd::register_with_interest(fd, Interest::READABLE) }?)
}
