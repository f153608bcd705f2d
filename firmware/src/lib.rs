//! Firmware: an [`Image`] that has passed its checks, the course of an update, a host's own updaters, and the
//! upgrade of the agent itself.
//!
//! A driver gets an image's bytes only from an [`Image`], and only the checks can make one.

pub mod agent;
mod host;
mod image;
mod order;
mod signature;
mod source;
mod state;
mod update;

pub use host::FUNCTIONS;
pub use image::Image;
pub use order::Order;
pub use state::STATES;
use sylvite_common::function::{Error, Result};
pub use update::{Delivery, Target, update};

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Exception(error.to_string()))?
}
