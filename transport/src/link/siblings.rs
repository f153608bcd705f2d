//! The links of a daemon that dials all its masters at once. Two addresses may lead to one master, as in a cluster, and
//! its links must not take each other's place for ever.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};

use serde::{Deserialize, Serialize};
use sylvite_common::id::Epoch;
use sylvite_common::lock;
use tokio::sync::watch;

/// One attempt at a link, as its hello names it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sibling {
    process: Epoch,
    number: u64,
    /// The daemon's other attempts that have not ended.
    others: BTreeSet<u64>,
}

pub(super) struct Siblings {
    process: Epoch,
    /// The last number, and those that have not ended.
    numbers: Mutex<(u64, BTreeSet<u64>)>,
    pub losses: watch::Sender<()>,
}

/// An attempt, and then its link, which lasts until this is dropped.
pub(super) struct Ticket {
    siblings: Arc<Siblings>,
    pub sibling: Sibling,
}

impl Sibling {
    /// Whether the link that the master has is one that the same daemon still counts on.
    pub fn would_double(&self, known: &Self) -> bool {
        self.process == known.process && (known.number > self.number || self.others.contains(&known.number))
    }
}

impl Siblings {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { process: Epoch::random(), numbers: Mutex::default(), losses: watch::Sender::new(()) })
    }

    pub fn ticket(self: &Arc<Self>) -> Ticket {
        let (last, live) = &mut *self.numbers();
        *last += 1;
        let sibling = Sibling { process: self.process, number: *last, others: live.clone() };
        live.insert(*last);
        Ticket { siblings: self.clone(), sibling }
    }

    fn numbers(&self) -> MutexGuard<'_, (u64, BTreeSet<u64>)> {
        lock(&self.numbers)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.siblings.numbers().1.remove(&self.sibling.number);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_whichever_order_two_arrive_the_second_gives_way_until_the_first_has_ended() {
        let siblings = Siblings::new();
        let (first, second) = (siblings.ticket(), siblings.ticket());
        assert!(first.sibling.would_double(&second.sibling) && second.sibling.would_double(&first.sibling));
        let known = first.sibling.clone();
        drop(first);
        assert!(!siblings.ticket().sibling.would_double(&known));
        assert!(!Siblings::new().ticket().sibling.would_double(&second.sibling));
    }
}
