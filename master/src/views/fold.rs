//! A job's minions, sorted into groups of equal outcome. It holds no returns, only where the journal has them, and each
//! look reads just what has come since the last.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, Mutex};

use sylvite_common::entry::{Entry, JobEntry, Origin};
use sylvite_common::job::{Job, Outcome, Return, Silence};
use sylvite_common::{Jid, MinionId, Packed, Value, lock};
use sylvite_store::{Record, Seq, StoreError};

use super::states::Run;
use crate::master::Master;

/// Beyond either, the job that was looked at longest ago has to be read anew.
const MAX_JOBS: usize = 64;
const MAX_MINIONS: usize = 300_000;

/// Names a group. The hash has a secret key, so a minion cannot make its return pass for another's.
pub(super) type Key = u64;

pub(super) struct Folded {
    pub job: Arc<Job>,
    pub origin: Origin,
    size: usize,
    pub fold: tokio::sync::Mutex<Fold>,
}

#[derive(Default)]
pub(super) struct Folds {
    /// The latest last.
    kept: Mutex<VecDeque<Arc<Folded>>>,
    hasher: RandomState,
}

#[derive(Default)]
pub(super) struct Fold {
    pub cursor: Seq,
    /// Each with its group, and the place of its return.
    pub minions: BTreeMap<MinionId, (Key, Option<Seq>)>,
    pub groups: HashMap<Key, Group>,
    /// What some of the groups have returned, as it is shown.
    pub shown: HashMap<Key, Value>,
    hasher: RandomState,
}

#[derive(Clone, PartialEq)]
pub(super) enum Group {
    Failed(i32),
    Missing(Silence),
    /// In a dry run.
    Differs,
    Changed,
    Succeeded,
    Waiting,
}

impl Folds {
    pub async fn of(&self, master: &Master, jid: &Jid) -> Result<Option<Arc<Folded>>, StoreError> {
        if let Some(known) = self.keep(jid, None) {
            return Ok(Some(known));
        }
        let Some(Record { seq, entry: Entry::Job(entry), .. }) = master.journal.job(jid).await? else {
            return Ok(None);
        };
        let JobEntry { job, origin, minions, .. } = entry;
        let mut fold = Fold { cursor: seq, hasher: self.hasher.clone(), ..Fold::default() };
        let waiting = fold.group("waiting", Group::Waiting);
        fold.minions = minions.into_iter().map(|id| (id, (waiting, None))).collect();
        Ok(self.keep(jid, Some(Folded { job, origin, size: fold.minions.len(), fold: fold.into() }.into())))
    }

    fn keep(&self, jid: &Jid, new: Option<Arc<Folded>>) -> Option<Arc<Folded>> {
        let mut kept = lock(&self.kept);
        let folded = kept.iter().position(|it| it.job.jid == *jid).and_then(|at| kept.remove(at)).or(new)?;
        let minions = |kept: &VecDeque<Arc<Folded>>| kept.iter().map(|it| it.size).sum::<usize>() + folded.size;
        while (kept.len() >= MAX_JOBS || minions(&kept) > MAX_MINIONS) && kept.pop_front().is_some() {}
        kept.push_back(folded.clone());
        Some(folded)
    }
}

impl Fold {
    /// Returns whether more is to be expected.
    pub async fn catch_up(&mut self, master: &Master, jid: &Jid, origin: Origin) -> Result<bool, StoreError> {
        // Before the reading, so that a job which is over has all its results read.
        let (is_running, is_open) = master.with(|core| (core.is_running(jid), core.open_jids().contains(jid)));
        let head = master.journal.head();
        while self.cursor < head {
            let records = master.journal.part_of_job(jid, self.cursor).await?;
            let Some(last) = records.last().map(|it| it.seq) else { break };
            records.into_iter().for_each(|record| self.take(record));
            self.cursor = last;
        }
        if origin == Origin::Below {
            return Ok(self.minions.values().any(|(key, _)| self.groups[key] == Group::Waiting));
        }
        if !is_open {
            // A master that was killed gave no outcome for the jobs that it was following.
            self.give_up(self.hasher.hash_one("waiting"), Silence::Lost);
            self.give_up(self.hasher.hash_one(Silence::Held.message()), Silence::NoResponse);
        }
        Ok(is_running)
    }

    fn take(&mut self, record: Record) {
        let first = record.before() + 1;
        match record.entry {
            Entry::Returns { returns, .. } => {
                for (Return { id, outcomes, .. }, seq) in returns.into_iter().zip(first..) {
                    let key = self.group_of(&outcomes);
                    self.minions.insert(id, (key, Some(seq)));
                }
            }
            Entry::Missing { ids, why, .. } => {
                let key = self.group(why.message(), Group::Missing(why));
                for id in ids {
                    let standing = self.minions.entry(id).or_default();
                    standing.0 = if standing.1.is_some() { standing.0 } else { key };
                }
            }
            Entry::Dropped { ids, .. } => {
                for id in ids {
                    if self.minions.get(&id).is_some_and(|it| it.1.is_none()) {
                        self.minions.remove(&id);
                    }
                }
            }
            Entry::Job(_) | Entry::Event { .. } => {}
        }
    }

    fn group_of(&mut self, outcomes: &[Outcome]) -> Key {
        let run = Run::of(outcomes).map(Run::timeless);
        let group = match outcomes.iter().find(|it| it.failed || it.retcode != 0) {
            Some(failure) => Group::Failed(failure.retcode),
            None if run.as_ref().is_some_and(|it| it.has("differs")) => Group::Differs,
            None if run.as_ref().is_some_and(|it| it.has("changed")) => Group::Changed,
            None => Group::Succeeded,
        };
        let run = run.map(|it| Packed::new(&it.into_value()));
        let parts = outcomes.iter().map(|it| (run.as_ref().unwrap_or(&it.value), it.retcode, it.failed));
        self.group(parts.collect::<Vec<_>>(), group)
    }

    fn group(&mut self, content: impl Hash, group: Group) -> Key {
        let key = self.hasher.hash_one(content);
        self.groups.entry(key).or_insert(group);
        key
    }

    fn give_up(&mut self, on: Key, why: Silence) {
        let key = self.group(why.message(), Group::Missing(why));
        self.minions.values_mut().filter(|it| it.0 == on).for_each(|it| it.0 = key);
    }
}

impl Group {
    pub const NAMES: [&str; 6] = ["failed", "missing", "differs", "changed", "succeeded", "waiting"];

    /// A place in [`Self::NAMES`].
    pub fn rank(&self) -> usize {
        match self {
            Self::Failed(_) => 0,
            Self::Missing(_) => 1,
            Self::Differs => 2,
            Self::Changed => 3,
            Self::Succeeded => 4,
            Self::Waiting => 5,
        }
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::up_to;

    use super::*;

    /// Whether the first of jobs with so many minions is still remembered after the others.
    fn remembers(sizes: Vec<usize>) -> bool {
        let (folds, mut jids) = (Folds::default(), Vec::new());
        for (number, size) in sizes.into_iter().enumerate() {
            let jid: Jid = format!("{number:020}").parse().unwrap();
            let job = Job { jid: jid.clone(), ..crate::limits::job() }.into();
            folds.keep(&jid, Some(Folded { job, origin: Origin::Here, size, fold: Default::default() }.into()));
            jids.push(jid);
        }
        folds.keep(&jids[0], None).is_some()
    }

    #[test]
    fn jobs_whose_groups_are_remembered() {
        up_to(64, |n| remembers(vec![1; n]));
        up_to(300_000, |n| remembers(vec![1, n - 1]));
    }
}
