//! The task that keeps the trail.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sylvite_common::config::MasterConfig;
use sylvite_common::{Map, lock, map};
use sylvite_store::{Journal, Seq, Table};
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;

use super::chain::{Chain, Head};
use super::{Audit, Fact, Note, PER_SOURCE, Shared, export, records};
use crate::ServerError;
use crate::master::Master;

/// How long records wait for the disk, so that they share a write and stay out of a job's way.
const LINGER: Duration = Duration::from_millis(250);
const COUNTED_FOR: Duration = Duration::from_secs(60);
const MAX_WAITING: usize = 16_384;

/// The row that has the trail's head. The others have those of its sinks.
const HEAD: &str = "head";

/// The note of how far the trails of a cluster have the journal.
const CURSOR: &str = "audit cursor";

pub(crate) struct Trail(Option<(Keeper, mpsc::Receiver<Note>, BTreeMap<String, Head>)>);

struct Keeper {
    chain: Arc<Mutex<Chain>>,
    shared: Arc<Shared>,
    /// Not yet written, and the place in the journal that they reach.
    facts: Vec<Fact>,
    read: Seq,
    counting_since: Instant,
    /// What the disk has.
    synced: watch::Sender<Head>,
    own: String,
}

/// What the names of this master's rows start with. In a cluster, each keeps a trail of the terms in which it led.
pub(super) fn own_rows(config: &MasterConfig) -> String {
    config.store.as_ref().map(|_| format!("{} ", crate::cluster::Member::of(config))).unwrap_or_default()
}

impl Trail {
    pub fn open(config: &MasterConfig, journal: &Journal) -> Result<(Audit, Self), ServerError> {
        let (failure, counts, spent, lost) = Default::default();
        let shared = Arc::new(Shared { cursor: Seq::MAX.into(), failure, counts, spent, lost });
        let mut audit = Audit { notes: None, shared: shared.clone(), seen: Mutex::default() };
        let own = own_rows(config);
        let Some(config) = &config.access.audit else { return Ok((audit, Self(None))) };
        let mut rows = BTreeMap::new();
        journal.each(Table::Audit, |name, head: Head| {
            rows.extend(name.strip_prefix(&own).map(|name| (name.to_owned(), head)))
        })?;
        let chain = Chain::open(config, rows.remove(HEAD).unwrap_or_default());
        let chain = chain.map_err(|why| ServerError::Audit(format!("{}: {why}", config.dir.display())))?;

        let others = journal.note(CURSOR)?.and_then(|it| it.parse().ok());
        let read = chain.cursor.max(others).unwrap_or(Seq::MAX).min(journal.head());
        shared.cursor.store(read, Ordering::Relaxed);
        let start = Fact { seq: Some(read), ..Fact::now("start", map! { "version" => sylvite_common::VERSION }) };
        let (synced, (sender, notes)) = (watch::Sender::new(chain.head.clone()), mpsc::channel(MAX_WAITING));
        let chain = Arc::new(chain.into());
        let keeper = Keeper { chain, shared, facts: vec![start], read, counting_since: Instant::now(), synced, own };
        audit.notes = Some(sender);
        Ok((audit, Self(Some((keeper, notes, rows)))))
    }

    pub async fn keep(self, master: Arc<Master>, stop: impl Future<Output = ()>) {
        let Some((mut keeper, mut notes, sinks)) = self.0 else { return };
        let _exports = export::start(&master, sinks, &keeper.synced);
        let (journal, mut stop, mut due) = (&*master.journal, std::pin::pin!(stop), Some(Instant::now()));
        loop {
            tokio::select! {
                biased;
                () = &mut stop => break,
                () = tokio::time::sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                    let is_done = keeper.settle(journal, false).await.is_ok() && lock(&keeper.shared.counts).is_empty();
                    due = (!is_done).then(|| Instant::now() + LINGER * 4);
                    continue;
                }
                Some(note) = notes.recv(), if keeper.room() > 0 => keeper.take(note, &mut notes, journal).await,
                () = journal.grown_past(keeper.read), if due.is_none() => {}
            }
            due = due.into_iter().chain([Instant::now() + LINGER]).min();
        }
        while let Ok(Note::Fact(fact)) = notes.try_recv() {
            keeper.facts.push(fact);
        }
        _ = keeper.settle(journal, true).await;
        keeper.facts.push(Fact { seq: Some(keeper.read), ..Fact::now("stop", Map::new()) });
        _ = keeper.settle(journal, false).await;
    }
}

impl Keeper {
    fn room(&self) -> usize {
        MAX_WAITING.saturating_sub(self.facts.len())
    }

    /// What is told is in the file at once, where the end of this process cannot lose it.
    async fn take(&mut self, first: Note, notes: &mut mpsc::Receiver<Note>, journal: &Journal) {
        let waiting: Vec<_> =
            std::iter::from_fn(|| notes.try_recv().ok()).take(1024.min(self.room().saturating_sub(1))).collect();
        for note in [first].into_iter().chain(waiting) {
            match note {
                Note::Fact(fact) => self.facts.push(fact),
                Note::Flush(answer) => _ = answer.send(self.settle(journal, true).await),
            }
        }
        _ = self.write(false).await;
    }

    /// Catches up with what the journal has on disk, or if `is_urgent` with all of it.
    async fn settle(&mut self, journal: &Journal, is_urgent: bool) -> Result<Head, String> {
        if is_urgent {
            _ = journal.commit(journal.head()).await;
        }
        let upto = journal.committed();
        while self.read < upto {
            self.write(false).await?;
            let read = journal.read(self.read, upto, 1 << 20).await.map_err(|why| why.to_string());
            let (records, cursor) = read.inspect_err(|why| self.report(Some(why)))?;
            records::of_journal(&records, &self.shared, &mut self.facts);
            self.read = cursor;
        }
        if is_urgent || self.counting_since.elapsed() >= COUNTED_FOR {
            self.note_counts();
        }
        let head = self.write(true).await?;
        if *self.synced.borrow() != head {
            let mut batch = journal.batch();
            batch.set(Table::Audit, &format!("{}{HEAD}", self.own), Some(&head));
            if !self.own.is_empty() {
                batch.set(Table::Notes, CURSOR, Some(&self.read.to_string()));
            }
            self.synced.send_replace(head.clone());
        }
        self.shared.cursor.store(self.read, Ordering::Relaxed);
        Ok(head)
    }

    fn note_counts(&mut self) {
        if self.counting_since.elapsed() >= COUNTED_FOR {
            self.counting_since = Instant::now();
            lock(&self.shared.spent).clear();
        }
        let counts = std::mem::take(&mut *lock(&self.shared.counts));
        let skipped = counts.into_iter().map(|(source, count)| (source, u64::from(count.saturating_sub(PER_SOURCE))));
        let lost = ("a full queue".to_owned(), self.shared.lost.swap(0, Ordering::Relaxed));
        for (source, count) in skipped.chain([lost]).filter(|it| it.1 > 0) {
            self.facts.push(Fact::now("skipped", map! { "source" => source, "count" => count }));
        }
    }

    async fn write(&mut self, then_sync: bool) -> Result<Head, String> {
        let head = lock(&self.chain).head.clone();
        if self.facts.is_empty() && (!then_sync || head == *self.synced.borrow()) {
            return Ok(head);
        }
        let (chain, mut facts) = (self.chain.clone(), std::mem::take(&mut self.facts));
        let write = move || {
            let mut chain = lock(&chain);
            let appended = if facts.is_empty() { Ok(()) } else { chain.append(&facts).map(|()| facts.clear()) };
            let synced = appended.and_then(|()| if then_sync { chain.sync() } else { Ok(()) });
            (facts, synced.map(|()| chain.head.clone()).map_err(|why| why.to_string()))
        };
        let written;
        (self.facts, written) = tokio::task::spawn_blocking(write).await.map_err(|why| why.to_string())?;
        self.report(written.as_ref().err());
        written
    }

    fn report(&self, failure: Option<&String>) {
        match (std::mem::replace(&mut *lock(&self.shared.failure), failure.cloned()), failure) {
            (None, Some(why)) => {
                tracing::error!("cannot write the audit trail, so only root may use the master: {why}")
            }
            (Some(_), None) => tracing::warn!("the audit trail is written again"),
            _ => {}
        }
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::id::Epoch;
    use sylvite_common::testing::{nth, up_to};
    use sylvite_store::Memory;

    use super::*;

    #[tokio::test]
    async fn records_that_wait_for_a_failing_disk() {
        let ((config, _dir), journal) =
            (crate::limits::config(""), Journal::in_memory(&Memory::new(Epoch(1))).unwrap());
        let (audit, trail) = Trail::open(&config, &journal).unwrap();
        let (mut keeper, mut notes, _) = trail.0.unwrap();
        std::fs::remove_dir_all(&config.access.audit.as_ref().unwrap().dir).unwrap();
        // The record `start` is the first.
        let mut record = nth(|| {
            audit.record("a", Map::new());
            audit.shared.lost.load(Ordering::Relaxed) == 0
        });
        assert!(record(16_384));
        while keeper.room() > 0 {
            keeper.take(notes.try_recv().unwrap(), &mut notes, &journal).await;
        }
        up_to(32_768, |n| record(n - 1));
    }
}
