//! Forgets old jobs, in memory and on disk.
//!
//! An entry ages only while a master runs, on the clock that nobody can set, so no jump of the wall clock deletes it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sylvite_common::map;
use sylvite_store::{Expiry, Journal, Seq, StoreError, Table};
use sylvite_transport::link::Time;

use crate::cluster::Folder;
use crate::events;
use crate::master::Master;

/// The name of the one row, which is its format.
const ROW: &str = "1";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Ages {
    /// All up to here is old enough to go.
    ripe: Seq,
    /// Places in the journal, each with the age of all before it.
    marks: VecDeque<(Seq, Duration)>,
    /// Up to here, what had not been read has been given up.
    dropped: Seq,
}

impl Ages {
    pub fn restore(journal: &Journal) -> Result<Self, StoreError> {
        let mut ages = Self::default();
        journal.each(Table::Ages, |_, stored| ages = stored).map(|()| ages)
    }

    pub async fn tidy(mut self, master: Arc<Master>) {
        let (mut last, mut config) = (Time::now(), master.config.watch());
        loop {
            let (keep, now) = (master.config().keep_jobs, Time::now());
            master.with(|core| core.forget_closed(now));
            master.share_folder(Folder::NetBox).await;
            if let Some(keep) = keep {
                self.expire(&master, keep, now.since(last)).await;
            }
            last = now;
            let every = keep.map_or(Duration::MAX, |keep| keep / 10);
            let every = every.clamp(Duration::from_millis(250), Duration::from_secs(30));
            _ = tokio::time::timeout(every, config.changed()).await;
        }
    }

    /// Returns whether anything has changed.
    fn handle_time(&mut self, passed: Duration, head: Seq, keep: Duration) -> bool {
        let was_idle = self.marks.is_empty();
        self.marks.iter_mut().for_each(|mark| mark.1 += passed);
        while let Some((seq, _)) = self.marks.pop_front_if(|mark| mark.1 >= keep) {
            self.ripe = seq;
        }
        if self.marks.back().map_or(self.ripe < head, |&(seq, age)| seq < head && age >= keep / 100) {
            self.marks.push_back((head, Duration::ZERO));
        }
        !(was_idle && self.marks.is_empty())
    }

    async fn expire(&mut self, master: &Master, keep: Duration, passed: Duration) {
        let (journal, (above, running)) = (&master.journal, master.with(|core| (core.cursor(), core.open_jids())));
        let has_changed = self.handle_time(passed, journal.head(), keep);
        let read = master
            .sinks
            .cursors()
            .into_values()
            .chain(above)
            .fold(master.access.audit.cursor(), Seq::min)
            .max(self.dropped);
        let overflow = if read < self.ripe {
            journal.overflow(read, self.ripe, master.config().spool_size).await
        } else {
            Ok(None)
        };
        if let Ok(Some(upto)) = overflow.inspect_err(|error| tracing::error!("cannot measure the spool: {error}")) {
            self.dropped = upto;
            tracing::error!(
                "the spool is full, so the oldest of what a master above or a sink has not taken is deleted; see `spool_size`"
            );
            master.fire(events::now("sylvite/spool/full", map! { "spool_size" => master.config().spool_size >> 20 }));
        }
        if has_changed {
            journal.batch().set(Table::Ages, ROW, Some(&*self));
        }
        journal.expire(Expiry { upto: self.ripe.min(read.max(self.dropped)), running });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_kept_for_its_time_and_little_longer() {
        let (mut ages, keep) = (Ages::default(), Duration::from_secs(1000));
        for second in 1..5000 {
            ages.handle_time(Duration::from_secs(1), second, keep);
            assert!(
                (second.saturating_sub(1011)..=second.saturating_sub(1000)).contains(&ages.ripe)
                    && ages.marks.len() <= 101
            );
        }
    }
}
