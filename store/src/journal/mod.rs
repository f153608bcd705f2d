//! One ordered journal, which is appended to without waiting and read from any cursor.

mod reading;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard};
use std::thread::JoinHandle;

use jiff::Timestamp;
use serde::Serialize;
use sylvite_common::entry::Entry;
use sylvite_common::id::Epoch;
use sylvite_common::metrics::Report;
use sylvite_common::{Jid, lock};
use tokio::sync::{Notify, watch};

use crate::commits::Commits;
use crate::database::Database;
use crate::memory::{Hand, Memory};
use crate::postgres::Postgres;
use crate::sqlite::Sqlite;
use crate::tail::Tail;
use crate::writer::Writer;
use crate::{Cluster, Record, Seq, StoreError, Table};

/// An entry can be read as soon as it is appended. A thread commits entries in groups, with secrets masked.
pub struct Journal {
    shared: Arc<Shared>,
    /// `None` once it is closed.
    reader: Arc<Mutex<Option<Box<dyn Database>>>>,
    writer: Mutex<Option<JoinHandle<()>>>,
    /// In place of that thread.
    hand: Option<Mutex<Hand>>,
    epoch: Epoch,
    has_lease: Box<dyn Fn() -> bool + Send + Sync>,
}

pub(crate) struct Shared {
    queue: Mutex<Queue>,
    /// The writer takes it to see no step half done.
    pub(crate) steps: RwLock<()>,
    pub(crate) wake_writer: Condvar,
    head: AtomicU64,
    grown: Notify,
    pub(crate) disk: watch::Sender<Disk>,
    pub(crate) commits: Commits,
}

pub(crate) struct Queue {
    pub(crate) tail: Tail,
    pub(crate) state: BTreeMap<(Table, String), Option<Vec<u8>>>,
    /// Counts the values that were set.
    pub(crate) changes: u64,
    pub(crate) expiry: Option<Expiry>,
    /// Someone waits for the next commit.
    pub(crate) urgent: bool,
    pub(crate) closing: bool,
    pub(crate) writer_idle: bool,
}

pub(crate) struct Disk {
    pub(crate) committed: Seq,
    pub(crate) changes: u64,
    /// Why the last commit failed. It is tried again until it succeeds.
    pub(crate) failure: Option<String>,
    /// No commit will succeed any more.
    pub(crate) is_deposed: bool,
}

/// Which entries to delete: all up to a place, but for those of jobs that go on beyond it or are `running`.
#[derive(Debug)]
pub struct Expiry {
    pub upto: Seq,
    pub running: Vec<Jid>,
}

/// Changes that reach the disk together or not at all.
pub struct Batch<'a> {
    shared: &'a Shared,
    queue: MutexGuard<'a, Queue>,
}

impl Shared {
    pub(crate) fn queue(&self) -> MutexGuard<'_, Queue> {
        lock(&self.queue)
    }
}

impl Queue {
    pub(crate) fn has_writes(&self) -> bool {
        self.tail.head > self.tail.committed || !self.state.is_empty()
    }
}

impl Batch<'_> {
    pub fn append(&mut self, entry: Entry) -> Seq {
        let seq = self.queue.tail.head + entry.count();
        self.queue.tail.push(Record { seq, time: Timestamp::now(), entry });
        seq
    }

    /// Stores a value, or for `None` deletes it.
    pub fn set(&mut self, table: Table, name: &str, value: Option<&impl Serialize>) {
        match value.map(rmp_serde::to_vec_named).transpose() {
            Ok(body) => {
                self.queue.changes += 1;
                self.queue.state.insert((table, name.to_owned()), body);
            }
            Err(error) => tracing::error!("cannot store {} {name}: {error}", table.name()),
        }
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        let head = self.queue.tail.head;
        if self.shared.head.swap(head, Ordering::SeqCst) != head {
            self.shared.grown.notify_waiters();
        }
        if self.queue.has_writes() && std::mem::take(&mut self.queue.writer_idle) {
            self.shared.wake_writer.notify_one();
        }
    }
}

impl Journal {
    /// Opens or makes the store. The caller sees to it that no other process has it open.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let open = || Self::on(Box::new(Sqlite::open(path)?), Box::new(Sqlite::open(path)?), Box::new(|| true));
        open().map_err(|cause| StoreError::Open { path: path.to_owned(), cause: Box::new(cause) })
    }

    /// For the master that has taken the seat in this term. It blocks.
    pub fn lead(
        cluster: &Cluster,
        term: i64,
        has_lease: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Result<Self, StoreError> {
        Self::on(Box::new(Postgres::writer(cluster, term)?), Box::new(Postgres::reader(cluster)), Box::new(has_lease))
    }

    /// It commits only when it is told to, and none of its reads waits.
    pub fn in_memory(memory: &Memory) -> Result<Self, StoreError> {
        let (mut journal, mut writer) =
            Self::idle(Box::new(memory.clone()), Box::new(memory.clone()), Box::new(|| true))?;
        writer.is_timed = false;
        journal.hand = Some(Mutex::new(Hand { writer, countdown: None }));
        Ok(journal)
    }

    fn on(
        database: Box<dyn Database>,
        reader: Box<dyn Database>,
        has_lease: Box<dyn Fn() -> bool + Send + Sync>,
    ) -> Result<Self, StoreError> {
        let (mut journal, writer) = Self::idle(database, reader, has_lease)?;
        journal.writer = Some(std::thread::Builder::new().name("journal".into()).spawn(move || writer.run())?).into();
        Ok(journal)
    }

    fn idle(
        database: Box<dyn Database>,
        reader: Box<dyn Database>,
        has_lease: Box<dyn Fn() -> bool + Send + Sync>,
    ) -> Result<(Self, Writer), StoreError> {
        let (epoch, head) = database.start()?;
        let (tail, state) = (Tail::new(head), BTreeMap::new());
        let queue = Queue { tail, state, changes: 0, expiry: None, urgent: false, closing: false, writer_idle: false };
        let shared = Arc::new(Shared {
            queue: Mutex::new(queue),
            steps: RwLock::default(),
            wake_writer: Condvar::new(),
            head: AtomicU64::new(head),
            grown: Notify::new(),
            commits: Commits::new(head),
            disk: watch::Sender::new(Disk { committed: head, changes: 0, failure: None, is_deposed: false }),
        });
        let (writer, reader) = (Writer::new(database, shared.clone()), Arc::new(Mutex::new(Some(reader))));
        Ok((Self { shared, reader, writer: Mutex::default(), hand: None, epoch, has_lease }, writer))
    }

    /// For a journal in memory: commits now.
    pub fn commit_by_hand(&self) {
        self.hand().map(|mut hand| hand.writer.commit());
    }

    /// For a journal in memory: commits after this many more steps, as the thread may between any two.
    /// Returns whether an earlier call was still counting.
    pub fn commit_after(&self, steps: Option<u32>) -> bool {
        self.hand().is_some_and(|mut hand| std::mem::replace(&mut hand.countdown, steps).is_some())
    }

    /// Whether anything waits for the disk.
    pub fn has_writes(&self) -> bool {
        self.shared.queue().has_writes()
    }

    fn hand(&self) -> Option<MutexGuard<'_, Hand>> {
        self.hand.as_ref().map(|hand| lock(hand))
    }

    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    /// All that is written while this is held reaches the disk together. Its holder must not wait, or take another.
    pub fn step(&self) -> RwLockReadGuard<'_, ()> {
        if let Some(mut hand) = self.hand()
            && let Some(left) = hand.countdown
        {
            hand.countdown = left.checked_sub(1);
            (left == 0).then(|| hand.writer.commit());
        }
        self.shared.steps.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn batch(&self) -> Batch<'_> {
        Batch { shared: &self.shared, queue: self.shared.queue() }
    }

    pub fn append(&self, entry: Entry) -> Seq {
        self.batch().append(entry)
    }

    pub fn head(&self) -> Seq {
        self.shared.head.load(Ordering::SeqCst)
    }

    pub fn committed(&self) -> Seq {
        self.shared.disk.borrow().committed
    }

    /// When the disk got this entry, if that was lately.
    pub fn committed_at(&self, seq: Seq) -> Option<Timestamp> {
        self.shared.commits.time_of(seq)
    }

    /// The figures that take no query.
    pub fn measure(&self, report: &mut Report) {
        let waiting = self.shared.queue().tail.uncommitted_bytes;
        report.gauge("sylvite_store_uncommitted_bytes", "What waits in memory for the disk.", waiting);
        self.shared.commits.measure(report);
    }

    /// False once another master may have taken this one's place.
    pub fn has_lease(&self) -> bool {
        (self.has_lease)()
    }

    /// Ends when a commit has found that another has.
    pub async fn deposed(&self) {
        _ = self.shared.disk.subscribe().wait_for(|disk| disk.is_deposed).await;
    }

    /// Fails while the disk takes no writes.
    pub fn check(&self) -> Result<(), StoreError> {
        self.has_lease().then_some(()).ok_or(StoreError::Deposed)?;
        self.shared.disk.borrow().failure.clone().map_or(Ok(()), |why| Err(StoreError::Failing(why)))
    }

    /// Ends when there is an entry above `cursor`.
    pub async fn grown_past(&self, cursor: Seq) {
        loop {
            let grown = self.shared.grown.notified();
            if self.head() > cursor {
                return;
            }
            grown.await;
        }
    }

    /// Hurries the disk, and ends when it has everything up to `seq`, however many tries that takes.
    pub async fn durable(&self, seq: Seq) {
        self.wait_for_disk(seq, |disk| disk.committed >= seq).await;
    }

    /// Like [`Self::durable`], but fails with the first try that does.
    pub async fn commit(&self, seq: Seq) -> Result<(), StoreError> {
        loop {
            self.wait_for_disk(seq, |disk| disk.committed >= seq || disk.failure.is_some()).await;
            if self.committed() >= seq {
                return Ok(());
            }
            // The failure may have ended just now, with a commit of earlier entries.
            self.check()?;
        }
    }

    /// Like [`Self::durable`], for every entry and every value up to now.
    pub async fn flush(&self) {
        let (head, changes) = {
            let mut queue = self.shared.queue();
            queue.urgent |= queue.has_writes();
            (queue.tail.head, queue.changes)
        };
        self.shared.wake_writer.notify_one();
        _ = self.shared.disk.subscribe().wait_for(|disk| disk.committed >= head && disk.changes >= changes).await;
    }

    /// Whether little enough is waiting for the disk to take an entry of this size.
    pub fn has_room(&self, size: usize) -> bool {
        self.shared.queue().tail.has_room(size)
    }

    async fn wait_for_disk(&self, seq: Seq, ready: impl FnMut(&Disk) -> bool) {
        if self.committed() < seq && !std::mem::replace(&mut self.shared.queue().urgent, true) {
            self.shared.wake_writer.notify_one();
        }
        _ = self.shared.disk.subscribe().wait_for(ready).await;
    }

    /// Starts deleting, between commits.
    pub fn expire(&self, expiry: Expiry) {
        self.shared.queue().expiry = Some(expiry);
        self.shared.wake_writer.notify_one();
    }

    /// Commits nothing more, and does not wait for a commit that is under way.
    pub fn abandon(&self) {
        self.shared.disk.send_modify(|disk| disk.is_deposed = true);
        drop(lock(&self.writer).take());
        self.shared.queue().closing = true;
        self.shared.wake_writer.notify_one();
    }

    /// Commits what is left, and blocks until that is done. The main file then holds it all, whoever still has the journal.
    pub fn close(&self) -> Result<(), StoreError> {
        self.shared.queue().closing = true;
        self.shared.wake_writer.notify_one();
        let writer = lock(&self.writer).take();
        if writer.is_some_and(|writer| writer.join().is_err()) {
            return Err(StoreError::Failing("its thread has panicked".into()));
        }
        let reader = lock(&self.reader).take();
        self.check()?;
        reader.map_or(Ok(()), |it| it.close())
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        // The writer has logged any failure.
        _ = self.close();
    }
}
