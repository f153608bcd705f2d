//! A store in PostgreSQL, which several masters share. One of them leads, and only that one can write.

mod cluster;
mod session;

use std::cell::Cell;
use std::time::Duration;

use sylvite_common::id::Epoch;
use tokio_postgres::types::Type;

pub use cluster::{Cluster, Seat};
use session::Session;

use crate::database::{Change, Database, Filter, PAGE_BYTES, Row, signed};
use crate::error::Result;
use crate::{Expiry, Seq, StoreError};

/// For one statement. A master that cannot reach the server has stepped down long before.
const PATIENCE: Duration = Duration::from_secs(120);

/// One statement, so that a master which freezes holds no lock. It changes nothing once another master leads, when a
/// later try has passed it, or when the server has lost what it had acknowledged.
const COMMIT: &str = "
    WITH fence AS (
        UPDATE sylvite_meta SET head = $1, revision = $2 WHERE term = $3 AND revision >= $4 AND revision < $2 RETURNING 1
    ), entries AS (
        INSERT INTO sylvite_journal SELECT * FROM unnest($5, $6, $7, $8, $9, $10) WHERE EXISTS (SELECT FROM fence)
        ON CONFLICT DO NOTHING
    ), changes AS (
        SELECT * FROM unnest($11, $12, $13) AS it (kind, name, body) WHERE EXISTS (SELECT FROM fence)
    ), kept AS (
        INSERT INTO sylvite_state SELECT kind, name, body, $2 FROM changes WHERE body IS NOT NULL
        ON CONFLICT (kind, name) DO UPDATE SET body = excluded.body, revision = excluded.revision
    ), gone AS (
        DELETE FROM sylvite_state AS old USING changes
        WHERE changes.body IS NULL AND (old.kind, old.name) = (changes.kind, changes.name)
    )
    SELECT FROM fence";

pub(crate) struct Postgres {
    session: Session,
    /// In which it may write.
    term: i64,
    /// Those of the last commit that is known to have happened, and of the last try.
    revisions: Cell<(i64, i64)>,
}

impl Postgres {
    pub(crate) fn reader(cluster: &Cluster) -> Self {
        Self { session: cluster.new_session(PATIENCE), term: -1, revisions: Cell::default() }
    }

    /// From now on, no master of an earlier term can commit.
    pub(crate) fn writer(cluster: &Cluster, term: i64) -> Result<Self> {
        Self::reader(cluster).fenced(term)
    }

    fn fenced(self, term: i64) -> Result<Self> {
        let sql = "UPDATE sylvite_meta SET term = $1 WHERE term <= $1 RETURNING revision";
        let rows = self.session.query(sql, &[(&term, Type::INT8)])?;
        let revision = rows.first().ok_or(StoreError::Deposed)?.try_get(0)?;
        Ok(Self { term, revisions: Cell::new((revision, revision)), ..self })
    }

    /// All that is read from now on is as it was at one moment.
    pub(crate) fn freeze(&self) -> Result<()> {
        self.session.begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    }

    /// An empty store, which takes the place of the one that is there when it is closed. Whoever leads is deposed.
    pub(crate) fn replacing(cluster: &Cluster, epoch: Epoch, may_overwrite: bool) -> Result<Self> {
        let new = Self::reader(cluster);
        new.session.begin("BEGIN")?;
        let term =
            new.session.number("UPDATE sylvite_leader SET term = term + 1, holder = NULL RETURNING term", &[])?;
        let new = new.fenced(term)?;
        if !may_overwrite && !new.tables()?.is_empty() {
            return Err(StoreError::InUse);
        }
        new.session.query("UPDATE sylvite_meta SET epoch = $1", &[(&(epoch.0 as i64), Type::INT8)])?;
        new.session.query("TRUNCATE sylvite_journal, sylvite_state", &[])?;
        Ok(new)
    }
}

impl Database for Postgres {
    fn meta(&self) -> Result<(Epoch, Seq)> {
        let number = |column| self.session.number(&format!("SELECT {column} FROM sylvite_meta"), &[]);
        Ok((Epoch(number("epoch")? as u64), number("head")? as u64))
    }

    fn commit(&self, head: Seq, rows: &[Row], values: &[Change<'_>]) -> Result<()> {
        fn column<'a, R, T>(all: &'a [R], field: impl Fn(&'a R) -> T) -> Vec<T> {
            all.iter().map(field).collect()
        }
        let (known, tried) = self.revisions.get();
        let revision = tried + 1;
        self.revisions.set((known, revision));
        let fenced = self.session.query_once(
            COMMIT,
            &[
                (&signed(head), Type::INT8),
                (&revision, Type::INT8),
                (&self.term, Type::INT8),
                (&known, Type::INT8),
                (&column(rows, |it| it.seq), Type::INT8_ARRAY),
                (&column(rows, |it| it.count), Type::INT8_ARRAY),
                (&column(rows, |it| it.time), Type::INT8_ARRAY),
                (&column(rows, |it| it.kind.as_str()), Type::TEXT_ARRAY),
                (&column(rows, |it| it.jid.as_deref()), Type::TEXT_ARRAY),
                (&column(rows, |it| &it.body[..]), Type::BYTEA_ARRAY),
                (&column(values, |it| it.0), Type::TEXT_ARRAY),
                (&column(values, |it| it.1.as_bytes()), Type::BYTEA_ARRAY),
                (&column(values, |it| it.2), Type::BYTEA_ARRAY),
            ],
        )?;
        fenced.first().ok_or(StoreError::Deposed)?;
        self.revisions.set((revision, revision));
        Ok(())
    }

    fn rows(&self, filter: Filter<'_>, after: Seq, bytes: usize) -> Result<Vec<Row>> {
        let (condition, jid) = match filter {
            Filter::All => ("$3 IS NULL", None),
            Filter::Jobs | Filter::EarlierJobs => ("$3 IS NULL AND kind = 'job'", None),
            Filter::Of(jid) => ("jid = $3", Some(jid.as_str())),
        };
        let (beyond, order) = filter.direction();
        let source = format!("sylvite_journal WHERE seq {beyond} $2 AND {condition}");
        let sql = paged("seq, count, time, kind, jid", &source, order);
        let params =
            [(&signed(bytes as u64) as _, Type::INT8), (&signed(after) as _, Type::INT8), (&jid as _, Type::TEXT)];
        let read = |it: &tokio_postgres::Row| {
            let (seq, count, time) = (it.try_get(0)?, it.try_get(1)?, it.try_get(2)?);
            Ok(Row { seq, count, time, kind: it.try_get(3)?, jid: it.try_get(4)?, body: it.try_get(5)? })
        };
        self.session.query(&sql, &params)?.iter().map(read).collect()
    }

    fn values(&self, table: &str, after: Option<&str>) -> Result<Vec<(String, Vec<u8>)>> {
        let sql = paged("name", "sylvite_state WHERE kind = $2 AND ($3 IS NULL OR name > $3)", "name");
        let (bytes, after) = (signed(PAGE_BYTES as u64), after.map(str::as_bytes));
        let rows = self.session.query(&sql, &[(&bytes, Type::INT8), (&table, Type::TEXT), (&after, Type::BYTEA)])?;
        rows.iter().map(|row| Ok((name_in(row)?, row.try_get(1)?))).collect()
    }

    fn tables(&self) -> Result<Vec<String>> {
        self.session
            .query("SELECT DISTINCT kind FROM sylvite_state", &[])?
            .iter()
            .map(|it| Ok(it.try_get(0)?))
            .collect()
    }

    fn expire(&self, expiry: &Expiry, rows: u32) -> Result<usize> {
        let sql = "DELETE FROM sylvite_journal WHERE (SELECT term FROM sylvite_meta) = $4 AND seq IN (
            SELECT seq FROM sylvite_journal AS old WHERE seq <= $1 AND (jid IS NULL OR jid <> ALL ($2))
            AND NOT EXISTS (SELECT FROM sylvite_journal AS new WHERE new.jid = old.jid AND new.seq > $1)
            ORDER BY seq LIMIT $3
        ) RETURNING 1";
        let running: Vec<&str> = expiry.running.iter().map(|it| it.as_str()).collect();
        let (upto, rows) = (signed(expiry.upto), i64::from(rows));
        let params = [
            (&upto as _, Type::INT8),
            (&running as _, Type::TEXT_ARRAY),
            (&rows as _, Type::INT8),
            (&self.term as _, Type::INT8),
        ];
        Ok(self.session.query(sql, &params)?.len())
    }

    fn count(&self, after: Seq, upto: Seq) -> Result<u64> {
        let sql =
            "SELECT coalesce(sum(least(count, seq - $1)), 0)::bigint FROM sylvite_journal WHERE seq > $1 AND seq <= $2";
        Ok(self.session.number(sql, &[(&signed(after), Type::INT8), (&signed(upto), Type::INT8)])? as u64)
    }

    fn bytes(&self, after: Seq) -> Result<u64> {
        let sql = "SELECT coalesce(sum(length(body)), 0)::bigint FROM sylvite_journal WHERE seq > $1";
        Ok(self.session.number(sql, &[(&signed(after), Type::INT8)])? as u64)
    }

    fn size(&self) -> Result<u64> {
        let sql = "SELECT pg_total_relation_size('sylvite_journal') + pg_total_relation_size('sylvite_state')";
        Ok(self.session.number(sql, &[])? as u64)
    }

    fn overflow(&self, after: Seq, upto: Seq, bytes: u64) -> Result<Option<Seq>> {
        let sql = "SELECT seq FROM (
            SELECT seq, sum(length(body)) OVER (ORDER BY seq DESC) AS size FROM sylvite_journal WHERE seq > $1 AND seq <= $2
        ) AS sizes WHERE size > $3 ORDER BY seq DESC LIMIT 1";
        let [after, upto, bytes] = [after, upto, bytes].map(signed);
        let rows = self.session.query(sql, &[(&after, Type::INT8), (&upto, Type::INT8), (&bytes, Type::INT8)])?;
        rows.first().map(|row| Ok(row.try_get::<_, i64>(0)? as u64)).transpose()
    }

    fn close(&self) -> Result<()> {
        self.session.end()
    }
}

/// Selects the columns and the body, until the bodies pass `$1` bytes.
fn paged(columns: &str, source: &str, order: &str) -> String {
    format!(
        "SELECT {columns}, body FROM (
            SELECT *, sum(length(body)) OVER (ORDER BY {order}) - length(body) AS before
            FROM (SELECT * FROM {source} ORDER BY {order} LIMIT least($1, 2000)) AS page
        ) AS sized WHERE before < $1 ORDER BY {order}"
    )
}

/// Names are stored as bytes, which no encoding or collation of the database can change.
fn name_in(row: &tokio_postgres::Row) -> Result<String> {
    Ok(String::from_utf8_lossy(row.try_get(0)?).into_owned())
}
