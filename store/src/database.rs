//! The SQLite file: its schema, and every statement that touches it.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Params, Row, params};
use sylvite_common::Jid;
use sylvite_common::entry::Entry;
use sylvite_common::files::FileError;
use sylvite_common::id::Epoch;

use crate::record::filed_under;
use crate::{Expiry, Record, Seq, Table};

/// Step N takes a store from format N to N + 1. The format is SQLite's `user_version`.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE meta (epoch INTEGER NOT NULL, head INTEGER NOT NULL) STRICT;
    INSERT INTO meta VALUES (random(), 0);
    CREATE TABLE journal (
        seq INTEGER PRIMARY KEY,
        count INTEGER NOT NULL,
        time INTEGER NOT NULL,
        kind TEXT NOT NULL,
        jid TEXT,
        body BLOB NOT NULL
    ) STRICT;
    CREATE INDEX journal_by_jid ON journal (jid) WHERE jid IS NOT NULL;
    CREATE INDEX journal_by_time ON journal (time);
    CREATE INDEX journal_jobs ON journal (seq) WHERE kind = 'job';
    CREATE TABLE state (
        kind TEXT NOT NULL,
        name TEXT NOT NULL,
        body BLOB NOT NULL,
        PRIMARY KEY (kind, name)
    ) STRICT;
"];

/// Each start numbers its entries from this far above the last commit, because entries that a crash lost may already
/// have been read.
const GAP: u64 = 1 << 32;

pub(crate) struct Database {
    connection: Connection,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot open the store {}: {cause}", path.display())]
    Open { path: PathBuf, cause: Box<StoreError> },
    #[error("it has format {0}, from a newer release of Sylvite; this one reads up to {max}", max = MIGRATIONS.len())]
    Newer(u32),
    #[error("the store cannot write: {0}")]
    Failing(String),
    #[error("the store holds a damaged entry: {0}")]
    Damaged(#[from] rmp_serde::decode::Error),
    #[error(transparent)]
    Encode(#[from] rmp_serde::encode::Error),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

type Result<T> = std::result::Result<T, StoreError>;

impl Database {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        // Returns can hold anything that root can read. SQLite gives its side files the same mode.
        if !path.exists() {
            OpenOptions::new().append(true).create(true).mode(0o600).open(path).map_err(FileError::on("make", path))?;
        }
        let mut connection = Connection::open(path)?;
        connection.busy_timeout(Duration::from_secs(5))?;
        let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        let steps = MIGRATIONS.get(format as usize..).ok_or(StoreError::Newer(format))?;
        connection.execute_batch(
            "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
             PRAGMA journal_size_limit = 16777216; PRAGMA cache_size = -1024;",
        )?;
        if !steps.is_empty() {
            let transaction = connection.transaction()?;
            steps.iter().try_for_each(|step| transaction.execute_batch(step))?;
            transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
            transaction.commit()?;
        }
        Ok(Self { connection })
    }

    /// Moves all that is committed from the side files into the main one.
    pub(crate) fn checkpoint(&self) -> Result<()> {
        Ok(self.connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?)
    }

    /// Returns the store's epoch and a number above every one that was ever given out.
    ///
    /// The number also keeps up with the clock, so that a store which was put back from a copy does not reuse the numbers
    /// of the entries that came after the copy.
    pub(crate) fn start(&self) -> Result<(Epoch, Seq)> {
        let both = |row: &Row<'_>| Ok((row.get::<_, i64>(0)?, row.get::<_, i64>(1)?));
        let (epoch, committed) = self.connection.query_row("SELECT epoch, head FROM meta", [], both)?;
        let by_clock = Timestamp::now().as_nanosecond().clamp(0, 1 << 62) as u64;
        let head = by_clock.max(committed as u64 + GAP);
        self.set_head(head)?;
        Ok((Epoch(epoch as u64), head))
    }

    pub(crate) fn set_head(&self, head: Seq) -> Result<()> {
        self.connection.prepare_cached("UPDATE meta SET head = ?")?.execute([signed(head)])?;
        Ok(())
    }

    pub(crate) fn transaction(&self, work: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let transaction = self.connection.unchecked_transaction()?;
        work(self)?;
        Ok(transaction.commit()?)
    }

    pub(crate) fn insert(&self, record: &Record) -> Result<()> {
        let Record { seq, time, entry } = record;
        let kind = match entry {
            Entry::Job(_) => "job",
            Entry::Returns { .. } | Entry::Missing { .. } | Entry::Dropped { .. } => "result",
            Entry::Event { .. } => "event",
        };
        let (jid, body) = (filed_under(entry), rmp_serde::to_vec_named(entry)?);
        // A commit that reported failure may have happened, and is tried again.
        let mut insert = self.connection.prepare_cached("INSERT OR REPLACE INTO journal VALUES (?, ?, ?, ?, ?, ?)")?;
        insert.execute(params![*seq as i64, entry.count() as i64, time.as_microsecond(), kind, jid, body])?;
        Ok(())
    }

    pub(crate) fn set_state(&self, table: Table, name: &str, body: Option<&[u8]>) -> Result<()> {
        let run = |sql, params: &[&dyn rusqlite::ToSql]| self.connection.prepare_cached(sql)?.execute(params);
        match body {
            Some(body) => run("INSERT OR REPLACE INTO state VALUES (?, ?, ?)", params![table.name(), name, body])?,
            None => run("DELETE FROM state WHERE kind = ? AND name = ?", params![table.name(), name])?,
        };
        Ok(())
    }

    pub(crate) fn each_state(&self, table: Table, mut take: impl FnMut(&str, &[u8]) -> Result<()>) -> Result<()> {
        let mut select = self.connection.prepare("SELECT name, body FROM state WHERE kind = ?")?;
        let mut rows = select.query([table.name()])?;
        while let Some(row) = rows.next()? {
            take(&row.get::<_, String>(0)?, &row.get::<_, Vec<u8>>(1)?)?;
        }
        Ok(())
    }

    /// Deletes some of what has expired, and returns how many rows that was. A job goes with its last result.
    pub(crate) fn expire(&self, expiry: &Expiry, rows: u32) -> Result<usize> {
        // Jids hold only letters, digits and `_`, so this is a JSON list.
        let running = format!("{:?}", expiry.running);
        let deleted = self.connection.execute(
            "DELETE FROM journal WHERE seq IN (
                SELECT seq FROM journal AS old INDEXED BY journal_by_time
                WHERE time < ?1 AND (seq <= ?2 OR time < ?3) AND (jid IS NULL OR (
                    jid NOT IN (SELECT value FROM json_each(?4))
                    AND (
                        SELECT new.time < ?1 AND (new.seq <= ?2 OR new.time < ?3) FROM journal AS new
                        WHERE new.jid = old.jid ORDER BY new.seq DESC LIMIT 1
                    )
                )) LIMIT ?5
            )",
            params![
                expiry.before.as_microsecond(),
                signed(expiry.read_upto),
                expiry.unread_before.as_microsecond(),
                running,
                rows
            ],
        )?;
        if deleted > 0 {
            let mut vacuum = self.connection.prepare("PRAGMA incremental_vacuum")?;
            let mut pages = vacuum.query([])?;
            while pages.next()?.is_some() {}
        }
        Ok(deleted)
    }

    /// Records above `after` and up to `upto`, until they pass `bytes`.
    pub(crate) fn range(&self, after: Seq, upto: Seq, bytes: usize) -> Result<Vec<Record>> {
        let (mut records, mut size) = (Vec::new(), 0);
        self.each("seq > ? ORDER BY seq", [signed(after)], |record| {
            if record.before() >= upto {
                return false;
            }
            size += record.entry.size();
            records.push(record.trimmed(after, upto));
            size < bytes
        })?;
        Ok(records)
    }

    pub(crate) fn of_job(&self, jid: &Jid, upto: Seq, whole: bool) -> Result<Vec<Record>> {
        self.all("jid = ? AND seq <= ? ORDER BY seq", params![jid.as_str(), signed(upto)], |entry| {
            if let (Entry::Returns { returns, .. }, false) = (entry, whole) {
                returns.iter_mut().for_each(|it| it.outcomes = Vec::new());
            }
        })
    }

    pub(crate) fn job(&self, jid: &Jid) -> Result<Option<Record>> {
        Ok(self.all("jid = ? AND kind = 'job' LIMIT 1", [jid.as_str()], |_| {})?.pop())
    }

    /// Every job without its list of minions, which can be far larger than the job.
    pub(crate) fn jobs(&self, upto: Seq) -> Result<Vec<Record>> {
        self.all("kind = 'job' AND seq <= ? ORDER BY seq", [signed(upto)], |entry| {
            if let Entry::Job(job) = entry {
                job.minions = Vec::new();
            }
        })
    }

    pub(crate) fn count(&self, after: Seq, upto: Seq) -> Result<u64> {
        let sql = "SELECT sum(min(count, seq - ?1)) FROM journal WHERE seq > ?1 AND seq <= ?2";
        let sum = self.connection.query_row(sql, [signed(after), signed(upto)], |row| row.get::<_, Option<i64>>(0));
        Ok(sum.optional()?.flatten().unwrap_or(0) as u64)
    }

    /// `trim` takes out of each entry what need not be held in memory.
    fn all(&self, condition: &str, params: impl Params, trim: impl Fn(&mut Entry)) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        self.each(condition, params, |mut record| {
            trim(&mut record.entry);
            records.push(record);
            true
        })?;
        Ok(records)
    }

    /// Stops when `take` returns false.
    fn each(&self, condition: &str, params: impl Params, mut take: impl FnMut(Record) -> bool) -> Result<()> {
        let sql = format!("SELECT seq, time, body FROM journal WHERE {condition}");
        let mut select = self.connection.prepare_cached(&sql)?;
        let mut rows = select.query(params)?;
        while let Some(row) = rows.next()? {
            let entry = rmp_serde::from_slice(row.get_ref(2)?.as_blob().map_err(rusqlite::Error::from)?)?;
            let time = Timestamp::from_microsecond(row.get(1)?).unwrap_or_default();
            if !take(Record { seq: row.get::<_, i64>(0)? as u64, time, entry }) {
                break;
            }
        }
        Ok(())
    }
}

fn signed(seq: Seq) -> i64 {
    seq.try_into().unwrap_or(i64::MAX)
}
