//! A whole store, copied to another place while its master may be running.

use std::path::Path;

use serde::Serialize;
use sylvite_common::id::Epoch;

use crate::database::{Database, Filter, PAGE_BYTES};
use crate::error::Result;
use crate::postgres::Postgres;
use crate::sqlite::Sqlite;
use crate::{Cluster, Seq, StoreError, Table};

#[derive(Clone, Copy)]
pub enum Place<'a> {
    /// To be copied to, it must be a new one.
    File(&'a Path),
    /// To be copied to, it must be empty, unless it is to be overwritten.
    Cluster { cluster: &'a Cluster, may_overwrite: bool },
}

/// A copy in PostgreSQL takes effect when it is finished, all at once.
pub struct Copying {
    to: Box<dyn Database>,
    head: Seq,
    /// How many jobs, returns and events it has.
    pub entries: u64,
}

impl Copying {
    /// Copies all but the tables that are `left_out`, as it was at one moment. It blocks.
    pub fn start(from: Place<'_>, to: Place<'_>, keeps_epoch: bool, left_out: &[Table]) -> Result<Self> {
        let from = from.frozen()?;
        let (epoch, head) = from.meta()?;
        let to = to.emptied(if keeps_epoch { epoch } else { Epoch(fastrand::u64(..)) })?;
        to.commit(head, &[], &[])?;

        let (mut after, mut entries) = (0, 0);
        while let rows @ [.., last] = &from.rows(Filter::All, after, PAGE_BYTES)?[..] {
            to.commit(head, rows, &[])?;
            (after, entries) = (last.seq as Seq, entries + rows.iter().map(|it| it.count as u64).sum::<u64>());
        }
        for table in from.tables()?.iter().filter(|name| left_out.iter().all(|it| it.name() != *name)) {
            let mut page = from.values(table, None)?;
            while let Some((last, _)) = page.last() {
                to.commit(
                    head,
                    &[],
                    &Vec::from_iter(page.iter().map(|(name, body)| (&**table, &**name, Some(&body[..])))),
                )?;
                page = from.values(table, Some(last))?;
            }
        }
        Ok(Self { to, head, entries })
    }

    /// Adds values to the copy.
    pub fn set(&self, table: Table, values: &[(String, impl Serialize)]) -> Result<()> {
        let bodies =
            values.iter().map(|it| rmp_serde::to_vec_named(&it.1)).collect::<std::result::Result<Vec<_>, _>>()?;
        let changes = values.iter().zip(&bodies).map(|((name, _), body)| (table.name(), &**name, Some(&body[..])));
        self.to.commit(self.head, &[], &Vec::from_iter(changes))
    }

    pub fn finish(self) -> Result<()> {
        self.to.close()
    }
}

impl Place<'_> {
    fn frozen(self) -> Result<Box<dyn Database>> {
        match self {
            Self::File(path) => {
                let open = || std::fs::metadata(path).map_err(StoreError::from).and_then(|_| Sqlite::open(path));
                let file = open().map_err(|cause| StoreError::Open { path: path.to_owned(), cause: cause.into() })?;
                file.freeze().map(|()| Box::new(file) as _)
            }
            Self::Cluster { cluster, .. } => {
                cluster.prepare()?;
                let reader = Postgres::reader(cluster);
                reader.freeze().map(|()| Box::new(reader) as _)
            }
        }
    }

    fn emptied(self, epoch: Epoch) -> Result<Box<dyn Database>> {
        match self {
            Self::File(path) => Sqlite::open(path).and_then(|file| file.set_epoch(epoch).map(|()| Box::new(file) as _)),
            Self::Cluster { cluster, may_overwrite } => {
                cluster.prepare()?;
                Ok(Box::new(Postgres::replacing(cluster, epoch, may_overwrite)?))
            }
        }
    }
}
