//! Keys and bytes: the link between nodes, Salt's own wire, and the daemons' local sockets.
//!
//! Nothing here knows what a job does. `docs/link.md` specifies the link.

pub mod classic;
mod decode;
mod egress;
pub mod keys;
#[cfg(test)]
mod limits;
pub mod link;
pub mod local;
pub mod net;
pub mod once;
pub mod relay;
pub mod slots;

pub use decode::decode;

use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// Every connection takes a file. Returns how many the process may now open, which is less than `wanted` if the system
/// allows no more.
pub fn raise_open_files(wanted: u64) -> u64 {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap_or((1024, 1024));
    let allowed = wanted.min(hard);
    if allowed > soft && setrlimit(Resource::RLIMIT_NOFILE, allowed, hard).is_ok() { allowed } else { soft }
}
