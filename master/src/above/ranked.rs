//! The ends of the links above that take requests. The first master that is there gets them.

use std::collections::BTreeMap;

use tokio::sync::mpsc;

pub(crate) struct Ranked<T>(BTreeMap<usize, mpsc::UnboundedSender<T>>);

impl<T> Default for Ranked<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Ranked<T> {
    /// `place` is that of the link's master in the syndic's list.
    pub fn attach(&mut self, place: usize) -> mpsc::UnboundedReceiver<T> {
        let (sender, receiver) = mpsc::unbounded_channel();
        self.0.insert(place, sender);
        receiver
    }

    pub fn first(&self) -> Option<&mpsc::UnboundedSender<T>> {
        self.0.values().find(|it| !it.is_closed())
    }
}
