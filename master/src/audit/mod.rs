//! The audit trail: who did what, in a chain of hashes.
//!
//! Jobs, their results and key changes are read from the journal, so they cost a job no time and outlast a crash.
//! All else is told to the trail as it happens.

mod chain;
mod export;
#[cfg(test)]
mod limits;
mod masking;
mod records;
mod search;
mod trail;
mod verify;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

pub use chain::Head;
use jiff::Timestamp;
pub(crate) use records::asked;
pub(crate) use search::Search;
use sylvite_common::{Map, hex, lock};
use sylvite_store::Seq;
use tokio::sync::{mpsc, oneshot};
pub(crate) use trail::Trail;
pub use verify::{Verified, read_trail, verify_trail};

pub(crate) const REFUSAL: &str = "refusal";

/// Of what anyone can cause at will, so many are recorded for each source in a minute. The rest are counted.
const PER_SOURCE: u32 = 120;
const MAX_SOURCES: usize = 256;

/// How many bytes of long arguments are recorded for one user in a minute.
const SHARE: usize = 256 << 10;
const MAX_SPENDERS: usize = 32;

const MAX_SEEN: usize = 10_000;

/// The way to the trail. Without one, it does nothing.
pub(crate) struct Audit {
    notes: Option<mpsc::Sender<Note>>,
    shared: Arc<Shared>,
    seen: Mutex<HashSet<String>>,
}

struct Shared {
    /// How far the trail has the journal.
    cursor: AtomicU64,
    failure: Mutex<Option<String>>,
    /// By source, how many have come since the counts were last recorded.
    counts: Mutex<HashMap<String, u32>>,
    /// By user, the bytes of long arguments since then.
    spent: Mutex<HashMap<String, usize>>,
    /// Notes for which the queue had no room.
    lost: AtomicU64,
}

enum Note {
    Fact(Fact),
    Flush(oneshot::Sender<Result<Head, String>>),
}

/// A record before it has its place in the chain.
struct Fact {
    time: Timestamp,
    kind: &'static str,
    fields: Map,
    /// For one from the journal, its place there.
    seq: Option<Seq>,
}

impl Audit {
    pub fn record(&self, kind: &'static str, fields: Map) {
        if self.notes.as_ref().is_some_and(|notes| notes.try_send(Note::Fact(Fact::now(kind, fields))).is_err()) {
            self.shared.lost.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// For what a stranger can cause, who must not be able to push older records out. Returns whether it is recorded.
    pub fn record_some(&self, source: String, kind: &'static str, fields: Map) -> bool {
        let has_room = self.notes.is_none() || self.shared.count(source);
        has_room.then(|| self.record(kind, fields)).is_some()
    }

    /// For a proof that comes with every request.
    pub fn record_first(&self, proof: &str, kind: &'static str, fields: Map) {
        let mut seen = lock(&self.seen);
        if seen.len() >= MAX_SEEN {
            seen.clear();
        }
        if seen.insert(sha256(proof.as_bytes())) {
            self.record(kind, fields);
        }
    }

    /// Ends when the disk has everything up to now.
    pub async fn flush(&self) -> Result<Head, String> {
        let (notes, (sender, answer)) = (self.notes.as_ref().ok_or("`audit` is off")?, oneshot::channel());
        self.failure().map_or(Ok(()), Err)?;
        _ = notes.send(Note::Flush(sender)).await;
        answer.await.map_err(|_| "the master is stopping")?
    }

    pub fn failure(&self) -> Option<String> {
        lock(&self.shared.failure).clone()
    }

    pub fn cursor(&self) -> Seq {
        self.shared.cursor.load(Ordering::Relaxed)
    }
}

impl Shared {
    /// Returns whether the source is still within its share.
    fn count(&self, source: String) -> bool {
        let mut counts = lock(&self.counts);
        let is_known = counts.len() < MAX_SOURCES || counts.contains_key(&source);
        let count = counts.entry(if is_known { source } else { "other sources".into() }).or_default();
        *count = count.saturating_add(1);
        *count <= PER_SOURCE
    }

    /// Returns whether the user is still within their share.
    fn spend(&self, user: &str, bytes: usize) -> bool {
        let mut spent = lock(&self.spent);
        let is_known = (spent.len() < MAX_SPENDERS && user.len() <= 512) || spent.contains_key(user);
        let spent = spent.entry(if is_known { user.into() } else { String::new() }).or_default();
        *spent = spent.saturating_add(bytes);
        *spent <= SHARE
    }
}

impl Fact {
    fn now(kind: &'static str, fields: Map) -> Self {
        Self { time: Timestamp::now(), kind, fields, seq: None }
    }
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    hex(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes).as_ref())
}
