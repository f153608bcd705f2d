//! An SSH client: logins, host keys and jump hosts.
//!
//! A [`Target`] says whom to reach and how. Connecting gives a [`Session`], which becomes one [`Stream`]. Nothing here
//! has a timeout: dropping a future, a session or a stream closes the socket at once.

mod algorithms;
mod known_hosts;
mod login;
mod session;
mod socket;
mod stream;
mod target;
#[cfg(test)]
mod tests;

pub use session::Session;
pub use stream::Stream;
pub use target::Target;

use sylvite_device::{DeviceError, Result};

/// Files and key derivation stay off the runtime's threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(DeviceError::broken)?
}

/// A peer's text, cut short and with no control codes, for an error.
fn tame(text: &str) -> String {
    text.chars().take(400).map(|it| if it.is_control() { ' ' } else { it }).collect()
}
