//! The thread that commits the journal in groups.

use std::sync::{Arc, PoisonError};
use std::time::Duration;

use sylvite_common::entry::Entry;

use crate::database::Database;
use crate::journal::{Queue, Shared};
use crate::{Record, StoreError};

/// How long a commit that nobody waits for is put off, so that more can join it.
const LINGER: Duration = Duration::from_millis(50);

const RETRY_AFTER: Duration = Duration::from_secs(1);

/// Returns of one job that follow each other share a row of up to about this size.
const ROW_BYTES: usize = 256 << 10;

/// Few enough to delete without holding up a commit for long.
const EXPIRED_ROWS_AT_ONCE: u32 = 500;

pub(crate) fn run(database: &Database, shared: &Shared) {
    loop {
        let closing = wait_for_work(shared);
        let result = commit(database, shared);
        report(shared, &result);
        if closing {
            return;
        }
        expire(database, shared);
        if result.is_err() {
            drop(shared.wake_writer.wait_timeout_while(shared.queue(), RETRY_AFTER, |queue| !queue.closing));
        }
    }
}

/// Returns whether the journal is closing.
fn wait_for_work(shared: &Shared) -> bool {
    let is_idle = |queue: &mut Queue| {
        queue.writer_idle = !(queue.has_writes() || queue.expiry.is_some() || queue.closing);
        queue.writer_idle
    };
    let can_wait = |queue: &mut Queue| !(queue.urgent || queue.expiry.is_some() || queue.closing);
    let queue = shared.wake_writer.wait_while(shared.queue(), is_idle).unwrap_or_else(PoisonError::into_inner);
    shared.wake_writer.wait_timeout_while(queue, LINGER, can_wait).unwrap_or_else(PoisonError::into_inner).0.closing
}

fn commit(database: &Database, shared: &Shared) -> Result<(), StoreError> {
    let mut queue = shared.queue();
    queue.urgent = false;
    if !queue.has_writes() {
        return Ok(());
    }
    let records: Vec<Arc<Record>> = queue.tail.uncommitted().cloned().collect();
    let (head, state) = (queue.tail.head, std::mem::take(&mut queue.state));
    drop(queue);

    let result = database.transaction(|database| {
        database.set_head(head)?;
        rows(&records).try_for_each(|row| database.insert(&row))?;
        state.iter().try_for_each(|((table, name), body)| database.set_state(*table, name, body.as_deref()))
    });
    let mut queue = shared.queue();
    if result.is_ok() {
        queue.tail.handle_commit(head);
    } else {
        state.into_iter().for_each(|(key, body)| _ = queue.state.entry(key).or_insert(body));
    }
    result
}

/// The records as they are stored: masked, and with runs of returns joined.
fn rows(records: &[Arc<Record>]) -> impl Iterator<Item = Record> {
    let mut records = records.iter().peekable();
    std::iter::from_fn(move || {
        let first = records.next()?;
        let (mut seq, mut entry, mut size) = (first.seq, first.entry.masked(), first.entry.size());
        while let Entry::Returns { jid, returns } = &mut entry
            && let Some(next) = records.peek()
            && let Entry::Returns { jid: next_jid, returns: more } = &next.entry
            && next_jid == jid
            && size + next.entry.size() <= ROW_BYTES
        {
            returns.extend(more.iter().map(|it| it.masked()));
            (seq, size) = (next.seq, size + next.entry.size());
            records.next();
        }
        Some(Record { seq, time: first.time, entry })
    })
}

fn report(shared: &Shared, result: &Result<(), StoreError>) {
    let committed = shared.queue().tail.committed;
    shared.disk.send_modify(|disk| {
        match (result, &disk.failure) {
            (Err(error), None) => tracing::error!("the store cannot write, so new jobs are refused: {error}"),
            (Ok(()), Some(_)) => tracing::warn!("the store can write again"),
            _ => {}
        }
        (disk.committed, disk.failure) = (committed, result.as_ref().err().map(ToString::to_string));
    });
}

fn expire(database: &Database, shared: &Shared) {
    let Some(expiry) = shared.queue().expiry.take() else { return };
    match database.expire(&expiry, EXPIRED_ROWS_AT_ONCE) {
        Ok(rows) if rows < EXPIRED_ROWS_AT_ONCE as usize => {}
        Ok(_) => _ = shared.queue().expiry.get_or_insert(expiry),
        Err(error) => tracing::error!("cannot delete old jobs: {error}"),
    }
}
