//! The schema, and the one row by which PostgreSQL decides who leads. No clock of the server's has a part in it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use sylvite_common::config::StoreConfig;
use tokio_postgres::types::Type;

use super::session::{Server, Session};
use super::{PATIENCE, name_in};
use crate::error::Result;
use crate::{StoreError, Table};

/// Step N takes a store from format N to N + 1.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE sylvite_meta (
        format integer NOT NULL, epoch bigint NOT NULL, head bigint NOT NULL, term bigint NOT NULL, revision bigint NOT NULL
    );
    INSERT INTO sylvite_meta VALUES (0, RANDOM_EPOCH, 0, 0, 0);
    CREATE TABLE sylvite_leader (term bigint NOT NULL, beat bigint NOT NULL, holder text);
    INSERT INTO sylvite_leader VALUES (0, 0, NULL);
    CREATE TABLE sylvite_journal (
        seq bigint PRIMARY KEY, count bigint NOT NULL, time bigint NOT NULL, kind text NOT NULL, jid text, body bytea NOT NULL
    );
    CREATE INDEX sylvite_journal_by_jid ON sylvite_journal (jid, seq) WHERE jid IS NOT NULL;
    CREATE INDEX sylvite_journal_jobs ON sylvite_journal (seq) WHERE kind = 'job';
    CREATE TABLE sylvite_state (kind text, name bytea, body bytea NOT NULL, revision bigint NOT NULL, PRIMARY KEY (kind, name));
"];

const LOCK: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s';
    SELECT pg_advisory_xact_lock(hashtext('sylvite_meta'))";

/// A store that masters share, as one of them sees it whether it leads or not. Every call blocks.
pub struct Cluster {
    server: Arc<Server>,
    /// For the seat, which must not wait behind anything.
    quick: Session,
    slow: Session,
}

/// Who leads. Its holder adds to `beat` for as long as it does.
#[derive(Clone, Debug, PartialEq)]
pub struct Seat {
    pub term: i64,
    pub beat: i64,
    pub holder: Option<String>,
}

impl Cluster {
    /// It does not connect yet.
    pub fn new(config: &StoreConfig) -> Result<Self> {
        let server = Arc::new(Server::new(config)?);
        let [quick, slow] = [config.lease / 2, PATIENCE].map(|patience| Session::new(server.clone(), patience));
        Ok(Self { server, quick, slow })
    }

    pub(super) fn new_session(&self, patience: Duration) -> Session {
        Session::new(self.server.clone(), patience)
    }

    /// Makes the tables, or brings them to this release's format.
    pub fn prepare(&self) -> Result<()> {
        // Followers ask all the time, and one that froze with the lock would hold up the others.
        if steps_left(&self.slow)?.is_empty() {
            return Ok(());
        }
        let session = self.new_session(PATIENCE);
        session.begin(LOCK)?;
        for step in steps_left(&session)? {
            session.script(&step.replace("RANDOM_EPOCH", &fastrand::i64(..).to_string()))?;
            session.script("UPDATE sylvite_meta SET format = format + 1")?;
        }
        session.end()
    }

    pub fn seat(&self) -> Result<Seat> {
        let rows = self.quick.query("SELECT term, beat, holder FROM sylvite_leader", &[])?;
        let row = rows.first().ok_or_else(|| StoreError::Corrupt("sylvite_leader is empty".into()))?;
        Ok(Seat { term: row.try_get(0)?, beat: row.try_get(1)?, holder: row.try_get(2)? })
    }

    /// Returns the new term, unless the seat has changed since it was seen.
    pub fn take(&self, seen: &Seat, holder: &str) -> Result<Option<i64>> {
        let sql = "UPDATE sylvite_leader SET term = term + 1, holder = $3 WHERE term = $1 AND beat = $2 RETURNING term";
        let params = [(&seen.term as _, Type::INT8), (&seen.beat as _, Type::INT8), (&holder as _, Type::TEXT)];
        self.quick.query_once(sql, &params)?.first().map(|row| Ok(row.try_get(0)?)).transpose()
    }

    pub fn renew(&self, term: i64) -> Result<()> {
        let sql = "UPDATE sylvite_leader SET beat = beat + 1 WHERE term = $1 AND holder IS NOT NULL RETURNING 1";
        self.quick.query(sql, &[(&term, Type::INT8)])?.first().map(drop).ok_or(StoreError::Deposed)
    }

    pub fn resign(&self, term: i64) -> Result<()> {
        self.quick.query("UPDATE sylvite_leader SET holder = NULL WHERE term = $1", &[(&term, Type::INT8)]).map(drop)
    }

    /// Two numbers that change whenever the table does.
    pub fn stamp(&self, table: Table) -> Result<(i64, i64)> {
        let sql = "SELECT count(*), coalesce(max(revision), 0) FROM sylvite_state WHERE kind = $1";
        let rows = self.slow.query(sql, &[(&table.name(), Type::TEXT)])?;
        rows.first().map_or(Ok((0, 0)), |row| Ok((row.try_get(0)?, row.try_get(1)?)))
    }

    /// Each name in the table, with a number that changes with its value.
    pub fn revisions(&self, table: Table) -> Result<BTreeMap<String, i64>> {
        let rows = self
            .slow
            .query("SELECT name, revision FROM sylvite_state WHERE kind = $1", &[(&table.name(), Type::TEXT)])?;
        rows.iter().map(|row| Ok((name_in(row)?, row.try_get(1)?))).collect()
    }

    /// Those of the named values that are there.
    pub fn get<T: DeserializeOwned>(&self, table: Table, names: &[&str]) -> Result<Vec<(String, T)>> {
        let names: Vec<&[u8]> = names.iter().map(|it| it.as_bytes()).collect();
        let sql = "SELECT name, body FROM sylvite_state WHERE kind = $1 AND name = ANY ($2)";
        let rows = self.slow.query(sql, &[(&table.name(), Type::TEXT), (&names, Type::BYTEA_ARRAY)])?;
        rows.iter().map(|row| Ok((name_in(row)?, rmp_serde::from_slice(row.try_get(1)?)?))).collect()
    }
}

fn steps_left(session: &Session) -> Result<&'static [&'static str]> {
    let found = match session.number("SELECT count(to_regclass('sylvite_meta'))", &[])? {
        0 => 0,
        _ => session.number("SELECT format::bigint FROM sylvite_meta", &[])? as u32,
    };
    MIGRATIONS.get(found as usize..).ok_or(StoreError::Newer { found, most: MIGRATIONS.len() })
}
