//! A whole schedule: which of its jobs are due, and what a restart has to know.

mod slot;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use slot::{Mark, Slot};
use sylvite_common::job::Call;
use sylvite_common::{Map, Value, map};

use crate::clock::Now;
use crate::definition::{Definition, SETTINGS};

pub const MAX_JOBS: usize = 1000;

/// A time on the clock that is found later than this is missed.
pub(crate) const GRACE: SignedDuration = SignedDuration::from_mins(5);

pub(crate) struct Timetable {
    /// It sets one node's splay apart from another's.
    seed: String,
    jobs: BTreeMap<String, Listed>,
    marks: Marks,
    is_unsaved: bool,
}

/// A schedule as it is written.
#[derive(Default)]
pub struct Source {
    pub entries: Map,
    /// Names for times.
    pub whens: Map,
    /// The pillar has not come yet, so a job that is missing may not be gone.
    pub is_partial: bool,
}

/// How far each job has got.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Marks(BTreeMap<String, Mark>);

/// A job to start now.
#[derive(Debug)]
pub struct Due {
    pub name: String,
    pub call: Call,
    pub metadata: Option<Value>,
    /// Whether its return goes to the master.
    pub is_reported: bool,
}

struct Listed {
    written: Value,
    slot: Result<Slot, String>,
}

impl Marks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Timetable {
    pub fn new(seed: &str, marks: Marks) -> Self {
        Self { seed: seed.to_owned(), jobs: BTreeMap::new(), marks, is_unsaved: false }
    }

    /// A job whose rhythm stays the same goes on as it was. Each fault is logged once.
    pub fn set(&mut self, Source { entries, whens, is_partial }: Source, now: &Now) {
        let is_setting = |key: &Value| key.as_str().is_some_and(|key| SETTINGS.contains(&key));
        let (settings, entries): (Map, Map) = entries.into_iter().partition(|it| is_setting(&it.0));
        let mut before = std::mem::take(&mut self.jobs);
        for (index, (name, written)) in entries.into_iter().enumerate() {
            let name = name.py_str();
            let parsed = match index {
                ..MAX_JOBS => Definition::parse(&name, &written, &settings, &whens),
                _ => Err(format!("a schedule has at most {MAX_JOBS} jobs")),
            };
            let old = before.remove(&name);
            if old.as_ref().is_none_or(|old| old.written != written || old.slot.as_ref().err() != parsed.as_ref().err())
            {
                self.report(&name, &written, &parsed);
            }
            let slot = parsed.map(|definition| match old.and_then(|old| old.slot.ok()) {
                Some(old) => old.redefine(definition, now),
                None => Slot::new(format!("{name} of {}", self.seed), definition, self.marks.0.get(&name), now),
            });
            self.jobs.insert(name, Listed { written, slot });
        }
        let count = self.marks.0.len();
        self.marks.0.retain(|name, _| is_partial || self.jobs.contains_key(name));
        self.is_unsaved |= self.marks.0.len() != count;
    }

    fn report(&self, name: &str, written: &Value, parsed: &Result<Definition, String>) {
        let job = format!("the scheduled job {} of {}", Value::from(name).py_repr(), self.seed);
        match parsed {
            Ok(definition) => definition.warnings(written).iter().for_each(|why| tracing::warn!("{job}: {why}")),
            Err(why) => tracing::error!("{job} will not run: {why}"),
        }
    }

    /// `running` counts the runs of a job that have not ended.
    pub fn poll_due(&mut self, now: &Now, running: impl Fn(&str) -> usize) -> Vec<Due> {
        let slots = self.jobs.iter_mut().filter_map(|(name, it)| Some((name, it.slot.as_mut().ok()?)));
        let due =
            slots.filter_map(|(name, slot)| slot.poll(now, || running(name)).map(|call| due(name, slot, call, now)));
        due.collect()
    }

    /// What has to be on disk before the jobs that are due may start.
    pub fn poll_save(&mut self) -> Option<Marks> {
        for (name, job) in &self.jobs {
            if let Some(slot) = job.slot.as_ref().ok().filter(|slot| self.marks.0.get(name) != Some(&slot.mark)) {
                self.marks.0.insert(name.clone(), slot.mark.clone());
                self.is_unsaved = true;
            }
        }
        std::mem::take(&mut self.is_unsaved).then(|| self.marks.clone())
    }

    /// How long until a job may be due, if the clock is left alone.
    pub fn poll_timeout(&self, now: &Now) -> Option<Duration> {
        let next = self.jobs.values().filter_map(|it| it.slot.as_ref().ok()?.next_run(now)).min()?;
        Some(next.duration_since(now.wall).try_into().unwrap_or_default())
    }

    /// A run out of turn, which only `maxrunning` can stop.
    pub fn run_now(&mut self, name: &str, now: &Now, running: usize) -> Result<Due, String> {
        let job = self.jobs.get_mut(name).ok_or("there is no such job")?;
        let slot = job.slot.as_mut().map_err(|why| why.clone())?;
        let call = slot.admit(slot.definition.call.clone(), now, || running);
        call.map(|call| due(name, slot, call, now)).ok_or_else(|| "`maxrunning` or `dry_run` holds it back".into())
    }

    /// The keys that `schedule.job_status` adds to the entry.
    pub fn status(&self, name: &str, now: &Now, format: &str) -> Result<Map, String> {
        match self.jobs.get(name).map(|it| &it.slot) {
            Some(Ok(slot)) => slot.status(now, format),
            Some(Err(why)) => Ok(map! { "_error" => why }),
            None => Ok(Map::new()),
        }
    }
}

fn due(name: &str, slot: &Slot, call: Call, now: &Now) -> Due {
    let stamped = |mut metadata: Map| {
        let local = now.wall.to_zoned_datetime(now.zone.clone());
        metadata.extend(map! {
            "_TOS" => local.strftime("%z").to_string(),
            "_TS" => local.strftime("%a %b %e %H:%M:%S %Y").to_string(),
            "_TT" => now.wall.strftime("%Y %B %d %a %H %m").to_string(),
        });
        metadata.into()
    };
    let Definition { metadata, is_reported, .. } = &slot.definition;
    Due { name: name.to_owned(), call, metadata: metadata.clone().map(stamped), is_reported: *is_reported }
}
