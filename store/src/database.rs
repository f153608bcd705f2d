//! What SQLite and PostgreSQL each have to do, and the reading that is built on it.

use jiff::Timestamp;
use sylvite_common::Jid;
use sylvite_common::entry::Entry;
use sylvite_common::id::Epoch;

use crate::error::Result;
use crate::record::filed_under;
use crate::{Expiry, Record, Seq};

/// Each start numbers its entries from this far above the last commit, because entries that a crash lost may already
/// have been read.
const GAP: u64 = 1 << 32;

/// About how much a long read holds at once.
pub(crate) const PAGE_BYTES: usize = 4 << 20;

/// One connection. Every call blocks.
pub(crate) trait Database: Send {
    /// The store's epoch, and the last number that was committed.
    fn meta(&self) -> Result<(Epoch, Seq)>;

    /// Stores all of it or none. One that reported failure may have happened, and is made again with the same rows.
    fn commit(&self, head: Seq, rows: &[Row], values: &[Change<'_>]) -> Result<()>;

    /// The next rows above `after`, in order, until they pass `bytes`. There are none only at the end.
    fn rows(&self, filter: Filter<'_>, after: Seq, bytes: usize) -> Result<Vec<Row>>;

    /// The same for the values of one table, by name.
    fn values(&self, table: &str, after: Option<&str>) -> Result<Vec<(String, Vec<u8>)>>;

    fn tables(&self) -> Result<Vec<String>>;

    /// Deletes some of what has expired, and returns how many rows that was. A job goes with its last result.
    fn expire(&self, expiry: &Expiry, rows: u32) -> Result<usize>;

    fn count(&self, after: Seq, upto: Seq) -> Result<u64>;

    /// The bytes of the rows above `after`.
    fn bytes(&self, after: Seq) -> Result<u64>;

    /// The bytes that all of it takes.
    fn size(&self) -> Result<u64>;

    /// How far the rows in the range have to go for the rest to fit in `bytes`; `None` if all do.
    fn overflow(&self, after: Seq, upto: Seq, bytes: u64) -> Result<Option<Seq>>;

    /// The last call.
    fn close(&self) -> Result<()>;
}

/// A table, a name in it, and its new value or none.
pub(crate) type Change<'a> = (&'a str, &'a str, Option<&'a [u8]>);

/// A record as it is stored.
#[derive(Clone)]
pub(crate) struct Row {
    pub seq: i64,
    pub count: i64,
    pub time: i64,
    pub kind: String,
    pub jid: Option<String>,
    pub body: Vec<u8>,
}

#[derive(Clone, Copy)]
pub(crate) enum Filter<'a> {
    All,
    Jobs,
    /// Read the other way: those below the given place, newest first.
    EarlierJobs,
    /// A job with its results.
    Of(&'a Jid),
}

impl Filter<'_> {
    /// In SQL: how a row's number compares with the given place, and the order of the rows.
    pub fn direction(self) -> (&'static str, &'static str) {
        if matches!(self, Self::EarlierJobs) { ("<", "seq DESC") } else { (">", "seq") }
    }
}

impl Row {
    pub fn new(Record { seq, time, entry }: &Record) -> Result<Self> {
        let kind = match entry {
            Entry::Job(_) => "job",
            Entry::Returns { .. } | Entry::Missing { .. } | Entry::Dropped { .. } => "result",
            Entry::Event { .. } => "event",
        };
        Ok(Self {
            seq: signed(*seq),
            count: signed(entry.count()),
            time: time.as_microsecond(),
            kind: kind.into(),
            jid: filed_under(entry).map(String::from),
            body: rmp_serde::to_vec_named(entry)?,
        })
    }

    fn record(&self) -> Result<Record> {
        let time = Timestamp::from_microsecond(self.time).unwrap_or_default();
        Ok(Record { seq: self.seq as u64, time, entry: rmp_serde::from_slice(&self.body)? })
    }
}

impl dyn Database + '_ {
    /// Returns the store's epoch and a number above every one that was ever given out.
    ///
    /// The number also keeps up with the clock, so that a store which was put back from a copy does not reuse the numbers
    /// of the entries that came after the copy.
    pub fn start(&self) -> Result<(Epoch, Seq)> {
        let (epoch, committed) = self.meta()?;
        let by_clock = Timestamp::now().as_nanosecond().clamp(0, 1 << 62) as u64;
        let head = by_clock.max(committed + GAP);
        self.commit(head, &[], &[]).map(|()| (epoch, head))
    }

    /// Records above `after` and up to `upto`, until they pass `bytes`.
    pub fn range(&self, after: Seq, upto: Seq, bytes: usize) -> Result<Vec<Record>> {
        let (mut records, mut size) = (Vec::new(), 0);
        for row in self.rows(Filter::All, after, bytes)? {
            let record = row.record()?;
            if record.before() >= upto || size >= bytes {
                break;
            }
            size += record.entry.size();
            records.push(record.trimmed(after, upto));
        }
        Ok(records)
    }

    pub fn of_job(&self, jid: &Jid, upto: Seq, whole: bool) -> Result<Vec<Record>> {
        self.all(Filter::Of(jid), upto, |entry| {
            if let (Entry::Returns { returns, .. }, false) = (entry, whole) {
                returns.iter_mut().for_each(|it| it.outcomes = Default::default());
            }
        })
    }

    /// A job comes before its results.
    pub fn job(&self, jid: &Jid) -> Result<Option<Record>> {
        self.rows(Filter::Of(jid), 0, 1)?.iter().find(|row| row.kind == "job").map(Row::record).transpose()
    }

    /// Every job without its list of minions, which can be far larger than the job.
    pub fn jobs(&self, upto: Seq) -> Result<Vec<Record>> {
        self.all(Filter::Jobs, upto, |entry| {
            if let Entry::Job(job) = entry {
                job.minions = Vec::new();
            }
        })
    }

    /// Some of the jobs below `before`, newest first.
    pub fn jobs_before(&self, before: Seq) -> Result<Vec<Record>> {
        self.rows(Filter::EarlierJobs, before, PAGE_BYTES / 64)?.iter().map(Row::record).collect()
    }

    /// Some of a job's records above `after` and up to `upto`.
    pub fn part_of_job(&self, jid: &Jid, after: Seq, upto: Seq) -> Result<Vec<Record>> {
        let rows = self.rows(Filter::Of(jid), after, PAGE_BYTES / 4)?;
        rows.iter().take_while(|row| row.seq <= signed(upto)).map(Row::record).collect()
    }

    pub fn each_value(&self, table: &str, mut take: impl FnMut(&str, &[u8]) -> Result<()>) -> Result<()> {
        let mut page = self.values(table, None)?;
        while let Some((last, _)) = page.last() {
            page.iter().try_for_each(|(name, body)| take(name, body))?;
            page = self.values(table, Some(last))?;
        }
        Ok(())
    }

    /// `trim` takes out of each entry what need not be held in memory.
    fn all(&self, filter: Filter<'_>, upto: Seq, trim: impl Fn(&mut Entry)) -> Result<Vec<Record>> {
        let mut records: Vec<Record> = Vec::new();
        loop {
            let known = records.len();
            for row in self.rows(filter, records.last().map_or(0, |it| it.seq), PAGE_BYTES)? {
                if row.seq > signed(upto) {
                    return Ok(records);
                }
                let mut record = row.record()?;
                trim(&mut record.entry);
                records.push(record);
            }
            if records.len() == known {
                return Ok(records);
            }
        }
    }
}

pub(crate) fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
