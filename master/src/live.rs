//! A part of the master that a reload replaces.

use std::sync::Arc;

use tokio::sync::watch;

/// Whoever has taken the old one finishes with it.
pub(crate) struct Live<T>(watch::Sender<Arc<T>>);

impl<T> Live<T> {
    pub fn new(first: impl Into<Arc<T>>) -> Self {
        Self(watch::Sender::new(first.into()))
    }

    pub fn get(&self) -> Arc<T> {
        self.0.borrow().clone()
    }

    pub fn set(&self, next: impl Into<Arc<T>>) {
        self.0.send_replace(next.into());
    }

    pub fn watch(&self) -> watch::Receiver<Arc<T>> {
        self.0.subscribe()
    }
}
