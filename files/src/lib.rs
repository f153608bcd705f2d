//! The files behind `salt://`: folders, git repositories, and a cache of another node's.
//!
//! [`Roots`], [`Gitfs`] and a region's [`Mirror`] are sources, and a [`Stack`] makes one of several. A master serves
//! them with a [`Reader`], and a job on a minion sees them through a [`Remote`].

mod cache;
mod client;
mod flights;
mod git;
mod hash;
mod mirror;
mod path;
mod reader;
mod remote;
mod roots;
mod stack;
#[cfg(test)]
mod tests;
mod uploads;
mod walk;

pub use cache::Cache;
pub use client::{MAX_REQUESTS, Upstream};
pub use git::{Gitfs, Repository, confined};
pub use hash::digest;
pub use mirror::Mirror;
pub use path::Inside;
pub use reader::{Offer, Reader};
pub use remote::Remote;
pub use roots::Roots;
pub use stack::{Stack, empty_dirs};
pub use uploads::{Upload, Uploads};

/// Keeps slow work off the runtime's threads. A caller with no runtime has a thread of its own, and does it there.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, String> + Send + 'static) -> Result<T, String> {
    match tokio::runtime::Handle::try_current() {
        Ok(runtime) => runtime.spawn_blocking(work).await.unwrap_or_else(|error| Err(error.to_string())),
        Err(_) => work(),
    }
}
