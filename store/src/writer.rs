//! The thread that commits the journal in groups.

use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use sylvite_common::entry::Entry;

use crate::database::{Database, Row};
use crate::error::Result;
use crate::journal::{Queue, Shared};
use crate::{Record, Seq, StoreError};

/// How long a commit that nobody waits for is put off, so that more can join it.
const LINGER: Duration = Duration::from_millis(50);

/// After a commit of this many entries, the next is put off four times as long, since more are likely on their way.
const MANY: Seq = 100;

const RETRY_AFTER: Duration = Duration::from_millis(250);

/// Returns of one job that follow each other share a row of up to about this size.
const ROW_BYTES: usize = 256 << 10;

/// A row has one time, which a trace takes for that of each of its returns.
const ROW_SPAN: jiff::SignedDuration = jiff::SignedDuration::from_millis(1);

/// Few enough to delete without holding up a commit for long.
const EXPIRED_ROWS_AT_ONCE: u32 = 500;

pub(crate) struct Writer {
    database: Box<dyn Database>,
    shared: Arc<Shared>,
    /// Those of commits that reported failure. They may have happened, so the same rows are written again.
    rows: Vec<Row>,
    /// False in a simulation, whose rows must not depend on the clock.
    pub is_timed: bool,
    linger: Duration,
}

impl Writer {
    pub fn new(database: Box<dyn Database>, shared: Arc<Shared>) -> Self {
        Self { database, shared, rows: Vec::new(), is_timed: true, linger: LINGER }
    }

    pub fn run(mut self) {
        loop {
            let closing = self.wait_for_work();
            if self.shared.disk.borrow().is_deposed {
                return;
            }
            let is_done = self.commit();
            if closing {
                return;
            }
            self.expire();
            if !is_done {
                drop(
                    self.shared
                        .wake_writer
                        .wait_timeout_while(self.shared.queue(), RETRY_AFTER, |queue| !queue.closing),
                );
            }
        }
    }

    /// Returns whether the journal is closing.
    fn wait_for_work(&self) -> bool {
        let is_idle = |queue: &mut Queue| {
            queue.writer_idle = !(queue.has_writes() || queue.expiry.is_some() || queue.closing);
            queue.writer_idle
        };
        let can_wait = |queue: &mut Queue| !(queue.urgent || queue.expiry.is_some() || queue.closing);
        let wake = &self.shared.wake_writer;
        let queue = wake.wait_while(self.shared.queue(), is_idle).unwrap_or_else(PoisonError::into_inner);
        wake.wait_timeout_while(queue, self.linger, can_wait).unwrap_or_else(PoisonError::into_inner).0.closing
    }

    /// Returns whether the disk now has all that was waiting.
    pub fn commit(&mut self) -> bool {
        let between_steps = self.shared.steps.write().unwrap_or_else(PoisonError::into_inner);
        let mut queue = self.shared.queue();
        drop(between_steps);
        queue.urgent = false;
        if !queue.has_writes() {
            return true;
        }
        let after = self.rows.last().map_or(queue.tail.committed, |row| row.seq as Seq);
        let records: Vec<Arc<Record>> = queue.tail.after(after).map(|(record, _)| record.clone()).collect();
        let (head, changes, state) = (queue.tail.head, queue.changes, std::mem::take(&mut queue.state));
        drop(queue);
        self.linger = if head - after < MANY { LINGER } else { 4 * LINGER };

        let started = Instant::now();
        let result = joined(&records, self.is_timed)
            .try_for_each(|it| Row::new(&it).map(|row| self.rows.push(row)))
            .and_then(|()| {
                let values = state.iter().map(|((table, name), body)| (table.name(), &**name, body.as_deref()));
                self.database.commit(head, &self.rows, &Vec::from_iter(values))
            });
        if result.is_ok() {
            self.rows = Vec::new();
        }
        let mut queue = self.shared.queue();
        if result.is_ok() {
            queue.tail.handle_commit(head);
            self.shared.commits.handle_success(head, started.elapsed());
        } else {
            self.shared.commits.handle_failure();
            state.into_iter().for_each(|(key, body)| _ = queue.state.entry(key).or_insert(body));
        }
        drop(queue);
        self.report(&result, head, changes);
        result.is_ok()
    }

    fn report(&self, result: &Result<()>, head: Seq, changes: u64) {
        self.shared.disk.send_modify(|disk| {
            match (result, &disk.failure) {
                (Err(error), None) => tracing::error!("the store cannot write, so new jobs are refused: {error}"),
                (Ok(()), Some(_)) => tracing::warn!("the store can write again"),
                _ => {}
            }
            disk.failure = result.as_ref().err().map(ToString::to_string);
            disk.is_deposed |= matches!(result, Err(StoreError::Deposed));
            if result.is_ok() {
                (disk.committed, disk.changes) = (head, changes);
            }
        });
    }

    fn expire(&self) {
        let Some(expiry) = self.shared.queue().expiry.take() else { return };
        match self.database.expire(&expiry, EXPIRED_ROWS_AT_ONCE) {
            Ok(rows) if rows < EXPIRED_ROWS_AT_ONCE as usize => {}
            Ok(_) => _ = self.shared.queue().expiry.get_or_insert(expiry),
            Err(error) => tracing::error!("cannot delete old jobs: {error}"),
        }
    }
}

/// The records as they are stored: masked, and with runs of returns joined.
fn joined(records: &[Arc<Record>], is_timed: bool) -> impl Iterator<Item = Record> {
    let mut records = records.iter().peekable();
    std::iter::from_fn(move || {
        let first = records.next()?;
        let (mut seq, mut entry, mut size) = (first.seq, first.entry.masked(), first.entry.size());
        while let Entry::Returns { jid, returns } = &mut entry
            && let Some(next) = records.peek()
            && let Entry::Returns { jid: next_jid, returns: more } = &next.entry
            && next_jid == jid
            && (!is_timed || next.time.duration_since(first.time) < ROW_SPAN)
            && size + next.entry.size() <= ROW_BYTES
        {
            returns.extend(more.iter().map(|it| it.masked()));
            (seq, size) = (next.seq, size + next.entry.size());
            records.next();
        }
        Some(Record { seq, time: first.time, entry })
    })
}
