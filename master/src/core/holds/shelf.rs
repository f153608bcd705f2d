//! The jobs that wait for minions, and each minion's queue of them. Every change is handed to the store at once.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sylvite_common::job::Job;
use sylvite_common::{Jid, MinionId};
use sylvite_store::{Journal, Seq, Table};
use sylvite_topology::KeyMark;
use sylvite_transport::link::Time;

use crate::ServerError;

const FORMAT: u32 = 1;

const MAX_JOBS: usize = 10_000;
const MAX_BYTES: usize = 256 << 20;
const MAX_FOR_ONE: usize = 100;

/// Of a job and a minion.
const MAX_PAIRS: usize = 1_000_000;

/// Names the clock that [`Time`] reads.
static BOOT: LazyLock<Option<String>> =
    LazyLock::new(|| std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok());

pub(in crate::core) struct Shelf {
    journal: Arc<Journal>,
    pub jobs: BTreeMap<Jid, Kept>,
    queues: BTreeMap<MinionId, VecDeque<Jid>>,
    pairs: usize,
    bytes: usize,
    /// The minions for which something may have become due.
    pub stirred: BTreeSet<MinionId>,
}

pub(crate) struct Kept {
    pub job: Arc<Job>,
    /// The syndics that it has come through.
    pub path: Vec<MinionId>,
    pub until: Time,
    pub minions: BTreeMap<MinionId, Progress>,
}

/// How far a job is with one minion.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// Once it has been sent by one way, it only ever goes by that.
    pub sent: Option<Way>,
    pub is_withdrawn: bool,
    /// In the minion's queue. A job that came for others first may join it late.
    #[serde(default)]
    pub place: Seq,
    /// That of the minion which it is meant for. Whoever gets the id next is another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<KeyMark>,
    /// The link that is up has carried the latest word.
    #[serde(skip)]
    pub is_told: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Way {
    Own,
    Syndic(MinionId),
}

/// Under `JID`, and under `JID/ID` for each minion.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Row {
    format: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    job: Option<(Arc<Job>, Vec<MinionId>, Deadline)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    progress: Option<Progress>,
}

#[derive(Deserialize)]
struct Heading {
    format: u32,
}

/// On the clock that nobody can set, and for another boot or host on the wall clock.
#[derive(Serialize, Deserialize)]
struct Deadline {
    boot: Option<String>,
    until: Time,
    /// In seconds since 1970.
    stored_at: i64,
    left: Duration,
}

impl Deadline {
    fn new(until: Time) -> Self {
        Self { boot: BOOT.clone(), until, stored_at: Timestamp::now().as_second(), left: until.remaining() }
    }

    /// Once the wall clock has gone back, nobody can tell that the time has not run out.
    fn here(&self, boot: Option<&str>, wall: i64, now: Time) -> Time {
        if boot.is_some() && boot == self.boot.as_deref() {
            return self.until;
        }
        let passed = u64::try_from(wall.saturating_sub(self.stored_at).saturating_add(1));
        now + passed.map_or(Duration::ZERO, |passed| self.left.saturating_sub(Duration::from_secs(passed)))
    }
}

impl Shelf {
    pub fn restore(journal: Arc<Journal>) -> Result<Self, ServerError> {
        let (mut newest, mut jobs, mut all) = (FORMAT, Vec::new(), Vec::new());
        journal.each(Table::Held, |_, Heading { format }| newest = newest.max(format))?;
        if newest > FORMAT {
            return Err(ServerError::Newer("held jobs"));
        }
        journal.each(Table::Held, |name, Row { job, progress, .. }| {
            jobs.extend(job);
            let names = name
                .split_once('/')
                .and_then(|(jid, id)| Some((jid.parse::<Jid>().ok()?, id.parse::<MinionId>().ok()?)));
            all.extend(names.zip(progress));
        })?;
        let mut shelf = Self {
            journal,
            jobs: BTreeMap::new(),
            queues: BTreeMap::new(),
            pairs: 0,
            bytes: 0,
            stirred: BTreeSet::new(),
        };
        for (job, path, deadline) in jobs {
            let until = deadline.here(BOOT.as_deref(), Timestamp::now().as_second(), Time::now());
            shelf.bytes += job.size();
            shelf.jobs.insert(job.jid.clone(), Kept { job, path, until, minions: BTreeMap::new() });
        }
        all.sort_by_key(|(_, progress)| progress.place);
        all.into_iter().for_each(|((jid, id), progress)| shelf.enqueue(&jid, id, progress));
        Ok(shelf)
    }

    pub fn check_room(&self, job: &Job, ids: &[MinionId]) -> Result<(), String> {
        let is_full = |id: &&MinionId| self.queue(id).count() >= MAX_FOR_ONE;
        if self.jobs.len() >= MAX_JOBS || self.pairs + ids.len() > MAX_PAIRS || self.bytes + job.size() > MAX_BYTES {
            let size = MAX_BYTES >> 20;
            Err(format!("a master holds at most {MAX_JOBS} jobs, of {size} MiB and for {MAX_PAIRS} minions in all"))
        } else {
            ids.iter()
                .find(is_full)
                .map_or(Ok(()), |id| Err(format!("{MAX_FOR_ONE} jobs are held for {id}, which is the limit")))
        }
    }

    /// A job that is here already gains the minions. `place` is where the journal has them join it.
    pub fn add(&mut self, mut kept: Kept, place: Seq) {
        let (jid, minions, journal) = (kept.job.jid.clone(), std::mem::take(&mut kept.minions), self.journal.clone());
        if minions.is_empty() {
            return;
        }
        let mut batch = journal.batch();
        if !self.jobs.contains_key(&jid) {
            let job = Some((kept.job.clone(), kept.path.clone(), Deadline::new(kept.until)));
            batch.set(Table::Held, jid.as_str(), Some(&Row { format: FORMAT, job, progress: None }));
            self.bytes += kept.job.size();
            self.jobs.insert(jid.clone(), kept);
        }
        for (id, progress) in minions {
            let progress = Progress { place, ..progress };
            batch.set(Table::Held, &format!("{jid}/{id}"), Some(&progress.row()));
            self.stirred.extend(progress.sent.is_none().then(|| id.clone()));
            self.enqueue(&jid, id, progress);
        }
    }

    fn enqueue(&mut self, jid: &Jid, id: MinionId, progress: Progress) {
        if let Some(kept) = self.jobs.get_mut(jid) {
            kept.minions.insert(id.clone(), progress);
            self.queues.entry(id).or_default().push_back(jid.clone());
            self.pairs += 1;
        }
    }

    /// The jobs of one minion, oldest first.
    pub fn queue(&self, id: &MinionId) -> impl Iterator<Item = (&Kept, &Progress)> {
        let each = move |jid| self.jobs.get(jid).and_then(|kept| Some((kept, kept.minions.get(id)?)));
        self.queues.get(id).into_iter().flatten().filter_map(each)
    }

    pub fn jids_for(&self, id: &MinionId) -> Vec<Jid> {
        self.queues.get(id).into_iter().flatten().cloned().collect()
    }

    pub fn progress(&self, jid: &Jid, id: &MinionId) -> Option<&Progress> {
        self.jobs.get(jid)?.minions.get(id)
    }

    pub fn change(&mut self, jid: &Jid, id: &MinionId, change: impl FnOnce(&mut Progress)) {
        let Some(progress) = self.jobs.get_mut(jid).and_then(|kept| kept.minions.get_mut(id)) else { return };
        let before = (progress.sent.clone(), progress.is_withdrawn, progress.key);
        change(progress);
        if before != (progress.sent.clone(), progress.is_withdrawn, progress.key) {
            self.journal.batch().set(Table::Held, &format!("{jid}/{id}"), Some(&progress.row()));
        }
    }

    /// Returns whether it was there.
    pub fn remove(&mut self, jid: &Jid, id: &MinionId) -> bool {
        let Some(kept) = self.jobs.get_mut(jid).filter(|kept| kept.minions.contains_key(id)) else { return false };
        let mut batch = self.journal.batch();
        kept.minions.remove(id);
        batch.set(Table::Held, &format!("{jid}/{id}"), None::<&Row>);
        if kept.minions.is_empty() {
            self.bytes -= kept.job.size();
            self.jobs.remove(jid);
            batch.set(Table::Held, jid.as_str(), None::<&Row>);
        }
        self.pairs -= 1;
        let mut queue = self.queues.remove(id).unwrap_or_default();
        queue.retain(|it| it != jid);
        if !queue.is_empty() {
            self.queues.insert(id.clone(), queue);
            self.stirred.insert(id.clone());
        }
        true
    }

    pub fn stir(&mut self, id: &MinionId) {
        self.stirred.extend(self.queues.contains_key(id).then(|| id.clone()));
    }

    pub fn stir_all(&mut self) {
        self.stirred.extend(self.queues.keys().cloned());
    }
}

impl Progress {
    fn row(&self) -> Row {
        Row { format: FORMAT, job: None, progress: Some(self.clone()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_jump_of_the_wall_clock_gives_a_job_more_time() {
        const YEAR: i64 = 365 * 86_400;
        let (now, hour) = (Time::default() + Duration::from_secs(50), Duration::from_secs(3600));
        let deadline = Deadline { boot: Some("a".into()), until: now + hour, stored_at: 2 * YEAR, left: hour };
        let left = |boot, wall| deadline.here(Some(boot), wall, now).since(now).as_secs();
        assert_eq!([YEAR, 3 * YEAR].map(|wall| left("a", wall)), [3600, 3600]);
        assert_eq!([YEAR, 2 * YEAR + 599, 3 * YEAR].map(|wall| left("b", wall)), [0, 3000, 0]);
    }
}
