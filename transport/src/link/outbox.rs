//! The sending side of a minion's deliveries: keep each until it is acknowledged.

use std::collections::VecDeque;
use std::time::Duration;

use sylvite_common::Jid;
use sylvite_common::entry::Entry;

use super::{Delivery, Time, Up};

/// An acknowledgement that takes longer than this is late, and the entry goes to disk.
const LATE: Duration = Duration::from_secs(5);

const MAX_ENTRIES: usize = 4096;
const MAX_BYTES: usize = 512 << 20;

/// Entries that the master has not acknowledged yet, oldest first.
#[derive(Default)]
pub struct Outbox {
    unacked: VecDeque<Unacked>,
    next: u64,
    bytes: usize,
    urgent: bool,
}

struct Unacked {
    seq: u64,
    entry: Entry,
    sent: bool,
    /// When it should go to disk; `None` once it is there.
    spool_at: Option<Time>,
}

impl Outbox {
    /// A full outbox still takes the returns of jobs that are running, but no new job may start.
    pub fn is_full(&self) -> bool {
        self.unacked.len() >= MAX_ENTRIES || self.bytes >= MAX_BYTES
    }

    pub fn is_empty(&self) -> bool {
        self.unacked.is_empty()
    }

    pub fn push(&mut self, entry: Entry, now: Time) {
        self.insert(entry, Some(now + LATE));
    }

    /// Takes back an entry that an earlier run left on disk.
    pub fn push_spooled(&mut self, entry: Entry) {
        self.insert(entry, None);
    }

    /// For a delivery that is not kept here.
    pub fn spare_number(&mut self) -> u64 {
        self.next += 1;
        self.next
    }

    fn insert(&mut self, entry: Entry, spool_at: Option<Time>) {
        self.next += 1;
        self.bytes += entry.size();
        self.unacked.push_back(Unacked { seq: self.next, entry, sent: false, spool_at });
    }

    /// Returns the job that is now done with, and whether its entry has to be taken off the disk.
    pub fn handle_ack(&mut self, seq: u64) -> Option<(Jid, bool)> {
        let acked = self.unacked.remove(self.unacked.binary_search_by_key(&seq, |it| it.seq).ok()?)?;
        self.bytes -= acked.entry.size();
        Some((acked.entry.jid()?.clone(), acked.spool_at.is_none()))
    }

    /// The link is gone: everything goes out again on the next one, and to disk now.
    pub fn handle_disconnect(&mut self, now: Time) {
        for it in &mut self.unacked {
            (it.sent, it.spool_at) = (false, it.spool_at.map(|_| now));
        }
    }

    /// The sender is about to stop, and asks for every acknowledgement at once.
    pub fn hurry(&mut self) {
        self.urgent = true;
    }

    pub fn poll_transmit(&mut self) -> Option<Up> {
        let unsent = self.unacked.iter().rev().take_while(|it| !it.sent).count();
        let first_unsent = self.unacked.len() - unsent;
        let Some(next) = self.unacked.get_mut(first_unsent) else {
            // An empty delivery hurries those before it.
            let nudge = std::mem::take(&mut self.urgent);
            return nudge.then(|| Up::Deliver(Delivery { seq: 0, entries: Vec::new(), urgent: true }));
        };
        next.sent = true;
        Some(Up::Deliver(Delivery { seq: next.seq, entries: vec![next.entry.clone()], urgent: self.urgent }))
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.unacked.iter().find_map(|it| it.spool_at)
    }

    /// The entries that should go to disk now.
    pub fn poll_spool(&mut self, now: Time) -> Vec<Entry> {
        let late = self.unacked.iter_mut().filter_map(|it| it.spool_at.take_if(|at| *at <= now).map(|_| &it.entry));
        late.cloned().collect()
    }
}
