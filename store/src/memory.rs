//! A store in memory, for a simulation. Its journal has no thread: whoever runs it says when a commit happens.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use sylvite_common::id::Epoch;
use sylvite_common::lock;

use crate::database::{Change, Database, Filter, Row, signed};
use crate::writer::Writer;
use crate::{Expiry, Record, Seq, StoreError};

type Result<T> = std::result::Result<T, StoreError>;

/// What a disk would hold. It outlasts the journals on it, and a journal that is dropped loses what it had not committed.
#[derive(Clone)]
pub struct Memory(Arc<Mutex<Contents>>);

struct Contents {
    epoch: Epoch,
    head: Seq,
    rows: BTreeMap<i64, Row>,
    tables: BTreeMap<String, BTreeMap<String, Vec<u8>>>,
    is_full: bool,
}

/// Stands in for a journal's thread.
pub(crate) struct Hand {
    pub writer: Writer,
    /// A commit comes when this many more steps have been taken.
    pub countdown: Option<u32>,
}

impl Memory {
    pub fn new(epoch: Epoch) -> Self {
        // Above any time, so that the clock has no part in the journal's numbers.
        let (head, rows, tables) = (1 << 62, BTreeMap::new(), BTreeMap::new());
        Self(Arc::new(Mutex::new(Contents { epoch, head, rows, tables, is_full: false })))
    }

    /// While it is, every commit fails.
    pub fn set_full(&self, is_full: bool) {
        self.lock().is_full = is_full;
    }

    /// All that has been committed.
    pub fn records(&self) -> Result<Vec<Record>> {
        (self as &dyn Database).range(0, Seq::MAX, usize::MAX)
    }

    fn lock(&self) -> MutexGuard<'_, Contents> {
        lock(&self.0)
    }
}

impl Contents {
    fn between(&self, after: Seq, upto: Seq) -> impl DoubleEndedIterator<Item = &Row> {
        self.rows.range(signed(after).saturating_add(1)..).map(|it| it.1).filter(move |row| row.seq <= signed(upto))
    }
}

impl Database for Memory {
    fn meta(&self) -> Result<(Epoch, Seq)> {
        let contents = self.lock();
        Ok((contents.epoch, contents.head))
    }

    fn commit(&self, head: Seq, rows: &[Row], values: &[Change<'_>]) -> Result<()> {
        let mut contents = self.lock();
        if contents.is_full {
            return Err(std::io::Error::from(std::io::ErrorKind::StorageFull).into());
        }
        contents.head = head;
        contents.rows.extend(rows.iter().map(|row| (row.seq, row.clone())));
        for &(table, name, body) in values {
            let table = contents.tables.entry(table.into()).or_default();
            match body {
                Some(body) => table.insert(name.into(), body.into()),
                None => table.remove(name),
            };
        }
        Ok(())
    }

    fn rows(&self, filter: Filter<'_>, after: Seq, bytes: usize) -> Result<Vec<Row>> {
        let is_wanted = |row: &&Row| match filter {
            Filter::All => true,
            Filter::Jobs | Filter::EarlierJobs => row.kind == "job",
            Filter::Of(jid) => row.jid.as_deref() == Some(jid.as_str()),
        };
        let mut taken = 0;
        let has_room = |row: &&Row| (taken < bytes, taken += row.body.len()).0;
        let contents = self.lock();
        let rows: Box<dyn Iterator<Item = &Row>> = match filter {
            Filter::EarlierJobs => Box::new(contents.between(0, after.saturating_sub(1)).rev()),
            _ => Box::new(contents.between(after, Seq::MAX)),
        };
        Ok(rows.filter(is_wanted).take_while(has_room).cloned().collect())
    }

    fn values(&self, table: &str, after: Option<&str>) -> Result<Vec<(String, Vec<u8>)>> {
        let contents = self.lock();
        let later = contents.tables.get(table).into_iter().flatten().filter(|(name, _)| Some(name.as_str()) > after);
        Ok(later.map(|(name, body)| (name.clone(), body.clone())).collect())
    }

    fn tables(&self) -> Result<Vec<String>> {
        Ok(self.lock().tables.keys().cloned().collect())
    }

    fn expire(&self, expiry: &Expiry, rows: u32) -> Result<usize> {
        let mut contents = self.lock();
        let mut kept = Vec::from_iter(expiry.running.iter().map(ToString::to_string));
        kept.extend(contents.between(expiry.upto, Seq::MAX).filter_map(|row| row.jid.clone()));
        let is_over = |_: &i64, row: &mut Row| row.jid.as_ref().is_none_or(|jid| !kept.contains(jid));
        Ok(contents.rows.extract_if(..=signed(expiry.upto), is_over).take(rows as usize).count())
    }

    fn count(&self, after: Seq, upto: Seq) -> Result<u64> {
        Ok(self.lock().between(after, upto).map(|row| row.count.min(row.seq - signed(after)) as u64).sum())
    }

    fn bytes(&self, after: Seq) -> Result<u64> {
        Ok(self.lock().between(after, Seq::MAX).map(|row| row.body.len() as u64).sum())
    }

    fn size(&self) -> Result<u64> {
        self.bytes(0)
    }

    fn overflow(&self, after: Seq, upto: Seq, bytes: u64) -> Result<Option<Seq>> {
        let mut size = 0;
        let is_beyond = |row: &&Row| (size += row.body.len() as u64, size > bytes).1;
        Ok(self.lock().between(after, upto).rev().find(is_beyond).map(|row| row.seq as Seq))
    }

    fn close(&self) -> Result<()> {
        Ok(())
    }
}
