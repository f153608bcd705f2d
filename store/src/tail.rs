//! The end of the journal, in memory: all that is not on disk yet, and a little that is.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::{Record, Seq};

/// How much that is already on disk stays in memory for readers that are nearly up to date.
const KEPT_BYTES: usize = 4 << 20;

/// With this much waiting for the disk, links are not read until it has caught up.
const MAX_UNCOMMITTED: usize = 64 << 20;

/// Entries larger than this do not count against the others, so that one large return holds up no ping.
const LARGE: usize = 1 << 20;

pub(crate) struct Tail {
    records: VecDeque<(Arc<Record>, usize)>,
    bytes: usize,
    /// Everything above this is in `records`.
    pub(crate) floor: Seq,
    pub(crate) committed: Seq,
    pub(crate) head: Seq,
    pub(crate) uncommitted_bytes: usize,
    /// The part of those that is in large entries.
    uncommitted_large: usize,
}

impl Tail {
    pub(crate) fn new(head: Seq) -> Self {
        let (records, bytes, uncommitted_bytes, uncommitted_large) = Default::default();
        Self { records, bytes, floor: head, committed: head, head, uncommitted_bytes, uncommitted_large }
    }

    pub(crate) fn has_room(&self, size: usize) -> bool {
        self.uncommitted_bytes - if size > LARGE { 0 } else { self.uncommitted_large } <= MAX_UNCOMMITTED
    }

    pub(crate) fn push(&mut self, record: Record) {
        let size = record.entry.size();
        self.head = record.seq;
        self.bytes += size;
        self.uncommitted_bytes += size;
        self.uncommitted_large += if size > LARGE { size } else { 0 };
        self.records.push_back((Arc::new(record), size));
    }

    /// The records above `after`, each with its size.
    pub(crate) fn after(&self, after: Seq) -> impl Iterator<Item = &(Arc<Record>, usize)> {
        self.records.range(self.records.partition_point(|(record, _)| record.seq <= after)..)
    }

    pub(crate) fn uncommitted(&self) -> impl Iterator<Item = &Arc<Record>> {
        self.after(self.committed).map(|(record, _)| record)
    }

    pub(crate) fn handle_commit(&mut self, upto: Seq) {
        self.committed = upto;
        self.uncommitted_bytes = self.after(upto).map(|(_, size)| size).sum();
        self.uncommitted_large = self.after(upto).map(|(_, size)| size).filter(|size| **size > LARGE).sum();
        while self.bytes - self.uncommitted_bytes > KEPT_BYTES
            && let Some((record, size)) = self.records.pop_front()
        {
            self.floor = record.seq;
            self.bytes -= size;
        }
    }
}

#[cfg(test)]
mod tests {
    use sylvite_common::entry::Entry;
    use sylvite_common::event::Event;

    use super::*;

    /// Adds entries of 64 MiB in all.
    fn fill(tail: &mut Tail, size: usize) {
        let entry = |tag: String| Entry::Event {
            event: Event::new(tag, Default::default(), Default::default()),
            minion: None,
            serial: 0,
        };
        let entry = entry("x".repeat(size - entry(String::new()).size()));
        for _ in 0..(64_usize << 20).div_ceil(size).min(64) {
            tail.push(Record { seq: tail.head + 1, time: Default::default(), entry: entry.clone() });
        }
    }

    #[test]
    fn large_entries_that_wait_for_the_disk_hold_up_only_their_like() {
        let (mut tail, room) = (Tail::new(0), |tail: &Tail| [1 << 20, (1 << 20) + 1].map(|size| tail.has_room(size)));
        fill(&mut tail, 2 << 20);
        assert_eq!(room(&tail), [true, true]);
        fill(&mut tail, 1 << 20);
        assert_eq!(room(&tail), [true, false]);
        fill(&mut tail, 200);
        assert_eq!(room(&tail), [false, false]);
        tail.handle_commit(tail.head);
        assert_eq!(room(&tail), [true, true]);
    }
}
