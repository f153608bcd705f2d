//! The figures that take a query of the store. They are read apart, so that a slow store delays no reading.

use std::sync::Arc;
use std::time::Duration;

use sylvite_common::metrics::Report;
use sylvite_store::StoreError;
use sylvite_transport::link::Time;
use tokio::sync::{Mutex, watch};

use crate::master::Master;

/// After a query, the store is left alone for this many times as long as that took.
const REST: u32 = 50;

#[derive(Default)]
pub(crate) struct Volumes {
    /// When the next query may start. It is held while one runs.
    due: Arc<Mutex<Time>>,
    latest: watch::Sender<Option<Sizes>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    store: u64,
    spool: u64,
    /// `None` at the top.
    pub backlog: Option<u64>,
}

impl Master {
    /// The latest that are known. `None` while the store cannot be read.
    pub async fn sizes(self: &Arc<Self>, within: Duration) -> Option<Sizes> {
        if let Some(mut due) = self.volumes.due.clone().try_lock_owned().ok().filter(|due| **due <= Time::now()) {
            let master = self.clone();
            tokio::spawn(async move {
                let started = Time::now();
                let sizes = master.query_sizes().await.inspect_err(|why| tracing::debug!("no sizes: {why}"));
                master.volumes.latest.send_replace(sizes.ok());
                *due = Time::now() + (Time::now().since(started) * REST).min(Duration::from_secs(300));
            });
        }
        _ = tokio::time::timeout(within, self.volumes.due.lock()).await;
        *self.volumes.latest.borrow()
    }

    async fn query_sizes(&self) -> Result<Sizes, StoreError> {
        let (journal, above) = (&self.journal, self.with(|core| core.cursor()));
        let mut sizes = Sizes { store: journal.size().await?, spool: 0, backlog: None };
        if let Some(read) = self.sinks.cursors().into_values().chain(above).min() {
            sizes.spool = journal.bytes_after(read).await?;
        }
        if let Some(cursor) = above {
            sizes.backlog = Some(journal.count_after(cursor).await?);
        }
        Ok(sizes)
    }
}

impl Sizes {
    pub(super) fn measure(&self, report: &mut Report, spool_limit: u64) {
        report.gauge("sylvite_store_bytes", "The size of the journal and the tables beside it.", self.store);
        report.gauge("sylvite_spool_bytes", "What a master above or a sink has yet to take.", self.spool);
        report.gauge("sylvite_spool_limit_bytes", "The option spool_size.", spool_limit);
        if let Some(entries) = self.backlog {
            report.gauge("sylvite_region_backlog_entries", "Entries that the master above has yet to take.", entries);
        }
    }
}
