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

/// Returns that the master has not acknowledged yet, oldest first. One for a job that the master did not send has the
/// job before it, in the same delivery.
#[derive(Default)]
pub struct Outbox {
    unacked: VecDeque<Unacked>,
    next: u64,
    bytes: usize,
    urgent: bool,
}

struct Unacked {
    seq: u64,
    entries: Vec<Entry>,
    sent: bool,
    /// When it should go to disk; `None` once it is there.
    spool_at: Option<Time>,
}

impl Outbox {
    /// A full outbox still takes the returns of jobs that are running, but no new job may start.
    pub fn is_full(&self) -> bool {
        self.unacked.len() >= MAX_ENTRIES || self.bytes >= MAX_BYTES
    }

    /// What nobody waits for is kept only until then.
    pub fn is_half_full(&self) -> bool {
        self.unacked.len() >= MAX_ENTRIES / 2 || self.bytes >= MAX_BYTES / 2
    }

    pub fn is_empty(&self) -> bool {
        self.unacked.is_empty()
    }

    pub fn push(&mut self, entries: Vec<Entry>, now: Time) {
        self.insert(entries, Some(now + LATE));
    }

    /// Takes back an entry that an earlier run left on disk.
    pub fn push_spooled(&mut self, entries: Vec<Entry>) {
        self.insert(entries, None);
    }

    /// For a delivery that is not kept here.
    pub fn spare_number(&mut self) -> u64 {
        self.next += 1;
        self.next
    }

    fn insert(&mut self, entries: Vec<Entry>, spool_at: Option<Time>) {
        self.next += 1;
        self.bytes += entries.iter().map(Entry::size).sum::<usize>();
        self.unacked.push_back(Unacked { seq: self.next, entries, sent: false, spool_at });
    }

    /// Returns the job that is now done with, and whether its entry has to be taken off the disk.
    pub fn handle_ack(&mut self, seq: u64) -> Option<(Jid, bool)> {
        let acked = self.unacked.remove(self.unacked.binary_search_by_key(&seq, |it| it.seq).ok()?)?;
        self.bytes -= acked.entries.iter().map(Entry::size).sum::<usize>();
        Some((acked.entries.first()?.jid()?.clone(), acked.spool_at.is_none()))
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
        Some(Up::Deliver(Delivery { seq: next.seq, entries: next.entries.clone(), urgent: self.urgent }))
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.unacked.iter().find_map(|it| it.spool_at)
    }

    /// The entries that should go to disk now.
    pub fn poll_spool(&mut self, now: Time) -> Vec<Vec<Entry>> {
        let late = self.unacked.iter_mut().filter_map(|it| it.spool_at.take_if(|at| *at <= now).map(|_| &it.entries));
        late.cloned().collect()
    }
}
