//! Beacons: they watch a host, and send an event when it changes.

mod certificates;
mod follower;
mod functions;
mod inotify;
mod journald;
#[cfg(test)]
mod limits;
mod log;
mod logins;
mod netlink;
mod network;
mod quiet;
mod set;
mod sh;
mod software;
mod states;
mod status;
mod tail;
mod task;
mod usage;

use std::os::fd::OwnedFd;

pub(crate) use functions::FUNCTIONS;
pub(crate) use quiet::Quiet;
pub use set::{BeaconSet, Setting};
pub(crate) use states::STATES;
use sylvite_common::beacon::Kind;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Those of a host.
pub const BEACONS: &[Kind] = &[
    Kind { name: "btmp", make: logins::btmp },
    Kind { name: "cert_info", make: certificates::make },
    Kind { name: "diskusage", make: usage::disks },
    Kind { name: "inotify", make: inotify::make },
    Kind { name: "journald", make: journald::make },
    Kind { name: "load", make: usage::load },
    Kind { name: "log", make: log::make },
    Kind { name: "memusage", make: usage::memory },
    Kind { name: "network_info", make: usage::traffic },
    Kind { name: "network_settings", make: network::make },
    Kind { name: "pkg", make: software::packages },
    Kind { name: "ps", make: status::processes },
    Kind { name: "service", make: software::services },
    Kind { name: "sh", make: sh::make },
    Kind { name: "status", make: status::status },
    Kind { name: "swapusage", make: usage::swap },
    Kind { name: "wtmp", make: logins::wtmp },
];

/// Settings by name, in the order of the config.
type Named<T> = indexmap::IndexMap<String, T>;

#[allow(unsafe_code)]
fn awaitable(fd: OwnedFd) -> std::io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: An `OwnedFd` stays open and the same until it is dropped, and nothing here replaces it.
    Ok(unsafe { AsyncFd::register_with_interest(fd, Interest::READABLE) }?)
}
