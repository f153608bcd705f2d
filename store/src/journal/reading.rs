//! What can be asked of a journal: from memory where that has it, and otherwise from the database.

use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;
use sylvite_common::entry::Entry;
use sylvite_common::{Jid, lock};

use super::Journal;
use crate::database::Database;
use crate::record::filed_under;
use crate::{Record, Seq, StoreError, Table};

impl Journal {
    /// The records above `after` and up to `upto`, until they pass `bytes`, and the cursor to go on from.
    pub async fn read(&self, after: Seq, upto: Seq, bytes: usize) -> Result<(Vec<Arc<Record>>, Seq), StoreError> {
        let floor = self.shared.queue().tail.floor;
        let mut after = after;
        if after < floor {
            let upto = upto.min(floor);
            let records = self.with_reader(move |database| database.range(after, upto, bytes)).await?;
            let cursor = records.last().map_or(upto, |record| record.seq);
            return Ok((records.into_iter().map(Arc::new).collect(), cursor));
        }
        let (queue, mut records, mut size) = (self.shared.queue(), Vec::new(), 0);
        if after >= queue.tail.floor {
            for (record, record_size) in queue.tail.after(after).take_while(|(record, _)| record.before() < upto) {
                let is_whole = record.before() >= after && record.seq <= upto;
                let record =
                    if is_whole { record.clone() } else { Arc::new(Record::clone(record).trimmed(after, upto)) };
                (after, size) = (record.seq, size + record_size);
                records.push(record);
                if size >= bytes {
                    break;
                }
            }
        }
        Ok((records, after))
    }

    /// The job with its results, in order and with secrets masked; empty for an unknown jid. For the jid of a
    /// runner, its last event.
    pub async fn of_job(&self, jid: &Jid) -> Result<Vec<Record>, StoreError> {
        self.results(jid, true).await
    }

    /// Like [`Self::of_job`], but a return may hold only its minion's id.
    pub async fn outline(&self, jid: &Jid) -> Result<Vec<Record>, StoreError> {
        self.results(jid, false).await
    }

    async fn results(&self, jid: &Jid, whole: bool) -> Result<Vec<Record>, StoreError> {
        let wanted = jid.clone();
        self.gather(
            |entry| filed_under(entry) == Some(jid.as_str()),
            move |database, upto| database.of_job(&wanted, upto, whole),
        )
        .await
    }

    /// The job alone.
    pub async fn job(&self, jid: &Jid) -> Result<Option<Record>, StoreError> {
        let (wanted, is_it) = (jid.clone(), |entry: &Entry| matches!(entry, Entry::Job(it) if it.job.jid == *jid));
        Ok(self.gather(is_it, move |database, _| Ok(Vec::from_iter(database.job(&wanted)?))).await?.pop())
    }

    /// Every job. Their lists of minions may be left out.
    pub async fn jobs(&self) -> Result<Vec<Record>, StoreError> {
        self.gather(|entry| matches!(entry, Entry::Job(_)), |database, upto| database.jobs(upto)).await
    }

    /// Some of the jobs below `before`, newest first and with secrets masked. There are none only at the start.
    pub async fn jobs_before(&self, before: Seq) -> Result<Vec<Record>, StoreError> {
        let (committed, mut recent) = self.uncommitted(|it| it.seq < before && matches!(it.entry, Entry::Job(_)));
        if recent.is_empty() {
            return self.with_reader(move |database| database.jobs_before(before.min(committed + 1))).await;
        }
        recent.reverse();
        Ok(recent)
    }

    /// The next part of what [`Self::of_job`] gives, from the record that ends above `after`. It is empty only at the end.
    pub async fn part_of_job(&self, jid: &Jid, after: Seq) -> Result<Vec<Record>, StoreError> {
        let (committed, recent) = self.uncommitted(|it| it.seq > after && it.entry.jid() == Some(jid));
        let jid = jid.clone();
        let stored = self.with_reader(move |database| database.part_of_job(&jid, after, committed)).await?;
        Ok(if stored.is_empty() { recent } else { stored })
    }

    /// How many jobs, returns and events lie above `cursor`.
    pub async fn count_after(&self, cursor: Seq) -> Result<u64, StoreError> {
        let (floor, head) = {
            let queue = self.shared.queue();
            (queue.tail.floor, queue.tail.head)
        };
        let stored = self.with_reader(move |database| database.count(cursor, floor)).await?;
        Ok(stored + head.saturating_sub(cursor.max(floor)))
    }

    /// How far the entries in the range have to go for the rest to take no more than `bytes`; `None` if all fit.
    pub async fn overflow(&self, after: Seq, upto: Seq, bytes: u64) -> Result<Option<Seq>, StoreError> {
        self.with_reader(move |database| database.overflow(after, upto, bytes)).await
    }

    /// Reads a whole table. It blocks, and is meant for the start, before anything is set.
    pub fn each<T: DeserializeOwned>(&self, table: Table, mut take: impl FnMut(&str, T)) -> Result<(), StoreError> {
        let take = |name: &str, body: &[u8]| Ok(rmp_serde::from_slice(body).map(|value| take(name, value))?);
        reading(&self.reader, |database| database.each_value(table.name(), take))
    }

    /// One of [`Table::Notes`]. It blocks.
    pub fn note(&self, name: &str) -> Result<Option<String>, StoreError> {
        let mut found = None;
        self.each(Table::Notes, |it, text: String| found = found.take().or((it == name).then_some(text)))?;
        Ok(found)
    }

    /// The bytes that the store takes.
    pub async fn size(&self) -> Result<u64, StoreError> {
        self.with_reader(|database| database.size()).await
    }

    /// The bytes of the stored entries above `cursor`.
    pub async fn bytes_after(&self, cursor: Seq) -> Result<u64, StoreError> {
        self.with_reader(move |database| database.bytes(cursor)).await
    }

    /// What the disk has up to the last commit, then what it does not have yet.
    async fn gather(
        &self,
        wanted: impl Fn(&Entry) -> bool,
        stored: impl FnOnce(&dyn Database, Seq) -> Result<Vec<Record>, StoreError> + Send + 'static,
    ) -> Result<Vec<Record>, StoreError> {
        let (committed, recent) = self.uncommitted(|record| wanted(&record.entry));
        let mut records = self.with_reader(move |database| stored(database, committed)).await?;
        records.extend(recent);
        Ok(records)
    }

    /// Where the disk's records end, and those after it, with secrets masked.
    fn uncommitted(&self, wanted: impl Fn(&Record) -> bool) -> (Seq, Vec<Record>) {
        let (committed, recent): (Seq, Vec<Arc<Record>>) = {
            let queue = self.shared.queue();
            (queue.tail.committed, queue.tail.uncommitted().filter(|record| wanted(record)).cloned().collect())
        };
        (committed, recent.iter().map(|it| Record { seq: it.seq, time: it.time, entry: it.entry.masked() }).collect())
    }

    async fn with_reader<T: Send + 'static>(
        &self,
        read: impl FnOnce(&dyn Database) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        if self.hand.is_some() {
            return reading(&self.reader, read);
        }
        let reader = self.reader.clone();
        let task = tokio::task::spawn_blocking(move || reading(&reader, read));
        task.await.map_err(std::io::Error::other)?
    }
}

fn reading<T>(
    reader: &Mutex<Option<Box<dyn Database>>>,
    read: impl FnOnce(&dyn Database) -> Result<T, StoreError>,
) -> Result<T, StoreError> {
    read(lock(reader).as_deref().ok_or_else(|| std::io::Error::other("the store is closed"))?)
}
