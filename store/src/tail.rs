//! The end of the journal, in memory: all that is not on disk yet, and a little that is.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::{Record, Seq};

/// How much that is already on disk stays in memory for readers that are nearly up to date.
const KEPT_BYTES: usize = 4 << 20;

pub(crate) struct Tail {
    records: VecDeque<(Arc<Record>, usize)>,
    bytes: usize,
    /// Everything above this is in `records`.
    pub(crate) floor: Seq,
    pub(crate) committed: Seq,
    pub(crate) head: Seq,
    pub(crate) uncommitted_bytes: usize,
}

impl Tail {
    pub(crate) fn new(head: Seq) -> Self {
        Self { records: VecDeque::new(), bytes: 0, floor: head, committed: head, head, uncommitted_bytes: 0 }
    }

    pub(crate) fn push(&mut self, record: Record) {
        let size = record.entry.size();
        self.head = record.seq;
        self.bytes += size;
        self.uncommitted_bytes += size;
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
        while self.bytes - self.uncommitted_bytes > KEPT_BYTES
            && let Some((record, size)) = self.records.pop_front()
        {
            self.floor = record.seq;
            self.bytes -= size;
        }
    }
}
