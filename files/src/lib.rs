//! The files behind `salt://`: folders, git repositories, and a cache of another node's.

mod path;
mod roots;
mod walk;

pub use path::Inside;
pub use roots::Roots;

/// Keeps slow work off the runtime's threads. A caller with no runtime has a thread of its own, and does it there.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, String> + Send + 'static) -> Result<T, String> {
    match tokio::runtime::Handle::try_current() {
        Ok(runtime) => runtime.spawn_blocking(work).await.unwrap_or_else(|error| Err(error.to_string())),
        Err(_) => work(),
    }
}
