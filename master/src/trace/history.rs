//! What one master has of a job, with every time counted from when it took the job up.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use sylvite_common::entry::{Entry, JobEntry};
use sylvite_common::job::Silence;
use sylvite_common::{Jid, MinionId};
use sylvite_store::{Record, Seq, StoreError};
use sylvite_transport::local::Arrival;

use crate::core::Moment;
use crate::master::Master;

pub(super) struct History {
    pub entry: JobEntry,
    pub recorded: Duration,
    pub returns: BTreeMap<MinionId, Arrival>,
    /// With the reason, if they were given up on.
    pub missing: BTreeMap<MinionId, Option<Silence>>,
    /// Some of the job's minions are left out.
    pub is_narrowed: bool,
    start: Timestamp,
    moments: Vec<(Moment, Timestamp)>,
    /// Where the journal has the returns that came at each time.
    places: Vec<(Duration, Seq)>,
}

impl History {
    pub async fn read(master: &Master, jid: &Jid) -> Result<Option<Self>, StoreError> {
        let mut records = master.journal.outline(jid).await?.into_iter();
        let Some(Record { entry: Entry::Job(entry), time, .. }) = records.next() else { return Ok(None) };
        let moments = master.with(|core| core.moments.of(jid));
        let start = moments.iter().find(|it| it.0 == Moment::TakenUp).map_or(time, |it| it.1);
        let (recorded, missing) = (between(start, time), entry.minions.iter().map(|id| (id.clone(), None)).collect());
        let (returns, places, is_narrowed) = Default::default();
        let mut history = Self { entry, recorded, returns, missing, is_narrowed, start, moments, places };
        records.for_each(|record| history.add(record));
        history.missing.retain(|id, _| !history.returns.contains_key(id));
        Ok(Some(history))
    }

    fn add(&mut self, Record { seq, time, entry }: Record) {
        let at = between(self.start, time);
        match entry {
            Entry::Returns { returns, .. } => {
                self.places.push((at, seq));
                self.returns
                    .extend(returns.into_iter().map(|it| (it.id.clone(), Arrival { ran: it.ran(), id: it.id, at })));
            }
            Entry::Missing { ids, why, .. } => self.missing.extend(ids.into_iter().map(|id| (id, Some(why.clone())))),
            Entry::Dropped { ids, .. } => ids.iter().for_each(|id| _ = self.missing.remove(id)),
            Entry::Job(_) | Entry::Event { .. } => {}
        }
    }

    pub fn minions(&self) -> Vec<MinionId> {
        self.returns.keys().chain(self.missing.keys()).cloned().collect()
    }

    pub fn narrow(&mut self, is_shown: impl Fn(&MinionId) -> bool) {
        self.returns.retain(|id, _| is_shown(id));
        self.missing.retain(|id, _| is_shown(id));
        self.is_narrowed = true;
    }

    pub fn moment(&self, moment: &Moment) -> Option<Duration> {
        self.moments.iter().find(|it| it.0 == *moment).map(|it| between(self.start, it.1))
    }

    /// How long the last return waited for the disk. One that is waiting still gets this much longer.
    pub async fn last_commit(&self, master: &Master, patience: Duration) -> Option<Duration> {
        let last = self.returns.values().map(|it| it.at).max()?;
        let seq = self.places.iter().rfind(|it| it.0 == last)?.1;
        _ = tokio::time::timeout(patience, master.journal.commit(seq)).await;
        Some(between(self.start, master.journal.committed_at(seq)?).saturating_sub(last))
    }
}

/// Zero if the clock was set back in between.
fn between(start: Timestamp, end: Timestamp) -> Duration {
    end.duration_since(start).try_into().unwrap_or_default()
}
