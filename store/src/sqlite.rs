//! The SQLite file: its schema, and every statement that touches it.

use std::fs::{self, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, params};
use sylvite_common::files::{FileError, if_found};
use sylvite_common::id::Epoch;

use crate::database::{Change, Database, Filter, PAGE_BYTES, Row, signed};
use crate::error::Result;
use crate::{Expiry, Seq, StoreError};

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
    CREATE INDEX journal_jobs ON journal (seq) WHERE kind = 'job';
    CREATE TABLE state (
        kind TEXT NOT NULL,
        name TEXT NOT NULL,
        body BLOB NOT NULL,
        PRIMARY KEY (kind, name)
    ) STRICT;
"];

/// Beside a file in which damage was found, so that the next start checks all of it.
const SUSPECT: &str = ".suspect";

pub(crate) struct Sqlite {
    connection: Connection,
    path: PathBuf,
}

impl Sqlite {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        match if_found(fs::metadata(path)).map_err(FileError::on("read", path))? {
            // SQLite would take it for a new store.
            Some(file) if file.len() == 0 => return Err(StoreError::Corrupt("the file is empty".into())),
            Some(_) => {}
            None => create(path)?,
        }
        let database = Self::migrated(path)?;
        if beside(path, SUSPECT).exists() {
            database.check()?;
            _ = fs::remove_file(beside(path, SUSPECT));
        }
        Ok(database)
    }

    fn migrated(path: &Path) -> Result<Self> {
        let mut connection = Connection::open(path)?;
        connection.busy_timeout(Duration::from_secs(5))?;
        let found: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        let steps = MIGRATIONS.get(found as usize..).ok_or(StoreError::Newer { found, most: MIGRATIONS.len() })?;
        if found == 0 {
            connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
        }
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
             PRAGMA journal_size_limit = 16777216; PRAGMA cache_size = -1024;",
        )?;
        if !steps.is_empty() {
            let transaction = connection.transaction()?;
            steps.iter().try_for_each(|step| transaction.execute_batch(step))?;
            transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
            transaction.commit()?;
        }
        Ok(Self { connection, path: path.to_owned() })
    }

    fn check(&self) -> Result<()> {
        let verdict: String = self.connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
        if verdict == "ok" { Ok(()) } else { Err(StoreError::Corrupt(verdict.replace('\n', " "))) }
    }

    /// All that is read from now on is as it was at one moment.
    pub(crate) fn freeze(&self) -> Result<()> {
        Ok(self.connection.execute_batch("BEGIN")?)
    }

    pub(crate) fn set_epoch(&self, epoch: Epoch) -> Result<()> {
        Ok(self.connection.execute("UPDATE meta SET epoch = ?", [epoch.0 as i64]).map(drop)?)
    }

    fn run<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(&self.connection).map_err(|error| match error.into() {
            StoreError::Corrupt(why) => {
                _ = fs::write(beside(&self.path, SUSPECT), "");
                StoreError::Corrupt(format!("{why}; the next start of the master sets it aside"))
            }
            other => other,
        })
    }
}

impl Database for Sqlite {
    fn meta(&self) -> Result<(Epoch, Seq)> {
        let both = |row: &rusqlite::Row<'_>| Ok((Epoch(row.get::<_, i64>(0)? as u64), row.get::<_, i64>(1)? as u64));
        self.run(|it| it.query_row("SELECT epoch, head FROM meta", [], both))
    }

    fn commit(&self, head: Seq, rows: &[Row], values: &[Change<'_>]) -> Result<()> {
        self.run(|connection| {
            let transaction = connection.unchecked_transaction()?;
            let run = |sql, params: &[&dyn rusqlite::ToSql]| connection.prepare_cached(sql)?.execute(params);
            run("UPDATE meta SET head = ?", params![signed(head)])?;
            for Row { seq, count, time, kind, jid, body } in rows {
                run(
                    "INSERT OR REPLACE INTO journal VALUES (?, ?, ?, ?, ?, ?)",
                    params![seq, count, time, kind, jid, body],
                )?;
            }
            for (table, name, body) in values {
                match body {
                    Some(body) => run("INSERT OR REPLACE INTO state VALUES (?, ?, ?)", params![table, name, body])?,
                    None => run("DELETE FROM state WHERE kind = ? AND name = ?", params![table, name])?,
                };
            }
            transaction.commit()
        })
    }

    fn rows(&self, filter: Filter<'_>, after: Seq, bytes: usize) -> Result<Vec<Row>> {
        let (condition, jid) = match filter {
            Filter::All => ("?2 IS NULL", None),
            Filter::Jobs | Filter::EarlierJobs => ("?2 IS NULL AND kind = 'job'", None),
            Filter::Of(jid) => ("jid = ?2", Some(jid.as_str())),
        };
        let (beyond, order) = filter.direction();
        let sql = format!(
            "SELECT seq, count, time, kind, jid, body FROM journal WHERE seq {beyond} ?1 AND {condition} ORDER BY {order}"
        );
        let read = |it: &rusqlite::Row<'_>| {
            let (seq, count, time) = (it.get(0)?, it.get(1)?, it.get(2)?);
            Ok(Row { seq, count, time, kind: it.get(3)?, jid: it.get(4)?, body: it.get(5)? })
        };
        self.run(|it| {
            page(it.prepare_cached(&sql)?.query_map(params![signed(after), jid], read)?, bytes, |row| row.body.len())
        })
    }

    fn values(&self, table: &str, after: Option<&str>) -> Result<Vec<(String, Vec<u8>)>> {
        let sql = "SELECT name, body FROM state WHERE kind = ?1 AND name >= coalesce(?2, '') AND name IS NOT ?2 ORDER BY name";
        let read = |row: &rusqlite::Row<'_>| Ok((row.get(0)?, row.get::<_, Vec<u8>>(1)?));
        self.run(|it| {
            page(it.prepare_cached(sql)?.query_map(params![table, after], read)?, PAGE_BYTES / 4, |row| row.1.len())
        })
    }

    fn tables(&self) -> Result<Vec<String>> {
        self.run(|it| it.prepare("SELECT DISTINCT kind FROM state")?.query_map([], |row| row.get(0))?.collect())
    }

    fn expire(&self, expiry: &Expiry, rows: u32) -> Result<usize> {
        // Jids hold only letters, digits and `_`, so this is a JSON list.
        let running = format!("{:?}", expiry.running);
        let sql = "DELETE FROM journal WHERE seq IN (
            SELECT seq FROM journal AS old WHERE seq <= ?1 AND (jid IS NULL OR (
                jid NOT IN (SELECT value FROM json_each(?2))
                AND NOT EXISTS (SELECT 1 FROM journal AS new WHERE new.jid = old.jid AND new.seq > ?1)
            )) LIMIT ?3
        )";
        self.run(|connection| {
            let deleted = connection.execute(sql, params![signed(expiry.upto), running, rows])?;
            if deleted > 0 {
                let mut vacuum = connection.prepare("PRAGMA incremental_vacuum")?;
                let mut pages = vacuum.query([])?;
                while pages.next()?.is_some() {}
            }
            Ok(deleted)
        })
    }

    fn count(&self, after: Seq, upto: Seq) -> Result<u64> {
        let sql = "SELECT coalesce(sum(min(count, seq - ?1)), 0) FROM journal WHERE seq > ?1 AND seq <= ?2";
        self.run(|it| it.query_row(sql, [signed(after), signed(upto)], |row| Ok(row.get::<_, i64>(0)? as u64)))
    }

    fn bytes(&self, after: Seq) -> Result<u64> {
        let sql = "SELECT coalesce(sum(length(body)), 0) FROM journal WHERE seq > ?";
        self.run(|it| it.query_row(sql, [signed(after)], |row| Ok(row.get::<_, i64>(0)? as u64)))
    }

    fn size(&self) -> Result<u64> {
        let sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        self.run(|it| it.query_row(sql, [], |row| Ok(row.get::<_, i64>(0)? as u64)))
    }

    fn overflow(&self, after: Seq, upto: Seq, bytes: u64) -> Result<Option<Seq>> {
        let sql = "SELECT seq FROM (
            SELECT seq, sum(length(body)) OVER (ORDER BY seq DESC) AS size FROM journal WHERE seq > ?1 AND seq <= ?2
        ) WHERE size > ?3 LIMIT 1";
        let params = [after, upto, bytes].map(signed);
        self.run(|it| it.query_row(sql, params, |row| Ok(row.get::<_, i64>(0)? as u64)).optional())
    }

    /// Moves all that is committed from the side files into the main one.
    fn close(&self) -> Result<()> {
        self.run(|it| it.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(())))
    }
}

fn page<T>(
    rows: impl Iterator<Item = rusqlite::Result<T>>,
    bytes: usize,
    size: fn(&T) -> usize,
) -> rusqlite::Result<Vec<T>> {
    let (mut page, mut taken) = (Vec::new(), 0_usize);
    for row in rows {
        let row = row?;
        taken += 64 + size(&row);
        page.push(row);
        if taken >= bytes {
            break;
        }
    }
    Ok(page)
}

/// The file is whole before it gets its name.
fn create(path: &Path) -> Result<()> {
    let draft = beside(path, ".new");
    // Returns can hold anything that root can read. SQLite gives its side files the same mode.
    let file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft);
    drop(file.map_err(FileError::on("make", &draft))?);
    Sqlite::migrated(&draft)?.close()?;
    // A log that outlived its database is not this one's.
    _ = fs::remove_file(beside(path, "-wal"));
    Ok(fs::rename(&draft, path).map_err(FileError::on("make", path))?)
}

/// Renames a store that nobody has open, with its log, to `PATH.WHY` or the first free `PATH.WHY-N`. Returns that.
pub fn set_aside(path: &Path, why: &str) -> std::result::Result<PathBuf, FileError> {
    let names =
        (1..).map(|number| beside(path, &if number == 1 { format!(".{why}") } else { format!(".{why}-{number}") }));
    let aside = names.into_iter().find(|it| !it.exists()).unwrap_or_default();
    for ending in ["", "-wal"] {
        if_found(fs::rename(beside(path, ending), beside(&aside, ending))).map_err(FileError::on("move", path))?;
    }
    ["-shm", SUSPECT].iter().for_each(|ending| _ = fs::remove_file(beside(path, ending)));
    Ok(aside)
}

fn beside(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}
