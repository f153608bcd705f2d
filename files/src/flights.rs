//! Work that many ask for at once is done once.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use sylvite_common::lock;

/// The last result for a key, and when the work on it began.
type Slot<V> = tokio::sync::Mutex<Option<(Instant, V)>>;

/// One piece of work runs for a key at a time. A caller shares only a result whose work began after it asked, so
/// nobody is told what was already out of date.
pub(crate) struct Flights<K, V>(Mutex<HashMap<K, Weak<Slot<V>>>>);

impl<K, V> Default for Flights<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Clone> Flights<K, V> {
    pub async fn run(&self, key: K, work: impl Future<Output = V>) -> V {
        let (asked, slot) = (Instant::now(), self.slot(key));
        let mut last = slot.lock().await;
        if let Some((_, result)) = last.as_ref().filter(|(began, _)| *began > asked) {
            return result.clone();
        }
        let began = Instant::now();
        last.insert((began, work.await)).1.clone()
    }

    fn slot(&self, key: K) -> Arc<Slot<V>> {
        let mut slots = lock(&self.0);
        if let Some(slot) = slots.get(&key).and_then(Weak::upgrade) {
            return slot;
        }
        if slots.len() == slots.capacity() {
            slots.retain(|_, slot| slot.strong_count() > 0);
        }
        let slot = Arc::default();
        slots.insert(key, Arc::downgrade(&slot));
        slot
    }
}
