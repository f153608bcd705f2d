//! Rollouts in the journal's tables. The plan and each wave have rows of their own, so a step writes little.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use sylvite_common::Jid;
use sylvite_store::{Batch, Journal, Table};

use super::course::{Course, Plan, Rollout, Tally};
use super::{Handle, Rollouts};
use crate::ServerError;
use crate::master::Asker;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Row {
    format: u32,
    part: Part,
}

/// What every format starts with.
#[derive(Deserialize)]
struct Heading {
    format: u32,
}

/// Under `ID/plan`, `ID/course` and `ID/N`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Part {
    Plan(Asker, Box<Plan>),
    /// With the number of tallies.
    Course(Course, usize),
    Tally(usize, Tally),
}

#[derive(Default)]
struct Parts {
    plan: Option<(Asker, Box<Plan>)>,
    course: Option<(Course, usize)>,
    tallies: BTreeMap<usize, Tally>,
}

impl Rollouts {
    pub fn restore(journal: &Journal) -> Result<Self, ServerError> {
        let mut newest = FORMAT;
        journal.each(Table::Rollouts, |_, Heading { format }| newest = newest.max(format))?;
        if newest > FORMAT {
            let why =
                format!("they have format {newest}, from a newer release of Sylvite; this one reads up to {FORMAT}");
            return Err(ServerError::Rollouts(why));
        }
        let mut found = BTreeMap::<String, Parts>::new();
        journal.each(Table::Rollouts, |name, Row { part, .. }| {
            let parts = found.entry(name.split('/').next().unwrap_or_default().to_owned()).or_default();
            match part {
                Part::Plan(who, plan) => parts.plan = Some((who, plan)),
                Part::Course(course, tallies) => parts.course = Some((course, tallies)),
                Part::Tally(index, tally) => _ = parts.tallies.insert(index, tally),
            }
        })?;
        let whole = |(id, Parts { plan, course, tallies }): (String, Parts)| {
            let join = || {
                let (id, (who, plan), (course, count)): (Jid, _, _) = (id.parse().ok()?, plan?, course?);
                let tallies = tallies.keys().copied().eq(0..count).then(|| tallies.into_values().collect())?;
                Some((id.clone(), Handle::new(id, who, Rollout::restore(*plan, course, tallies)?)))
            };
            join().or_else(|| (tracing::error!("rollout {id} is damaged in the store, and goes no further"), None).1)
        };
        Ok(Self { all: Mutex::new(found.into_iter().filter_map(whole).collect()), ..Self::default() })
    }
}

pub fn add(journal: &Journal, handle: &Handle) {
    let (rollout, id) = (handle.lock(), &handle.id);
    let mut batch = journal.batch();
    set(&mut batch, id, "plan", Some(Part::Plan(handle.who.clone(), rollout.plan.clone().into())));
    set(&mut batch, id, "course", Some(Part::Course(rollout.course.clone(), 0)));
}

pub fn update(journal: &Journal, id: &Jid, rollout: &Rollout) {
    let (mut batch, count) = (journal.batch(), rollout.tallies.len());
    set(&mut batch, id, "course", Some(Part::Course(rollout.course.clone(), count)));
    if let Some(last) = rollout.tallies.last() {
        set(&mut batch, id, count - 1, Some(Part::Tally(count - 1, last.clone())));
    }
    // That of a wave which was refused.
    set(&mut batch, id, count, None);
}

pub fn delete(journal: &Journal, handle: &Handle) {
    let count = handle.lock().tallies.len();
    let mut batch = journal.batch();
    ["plan", "course"].into_iter().for_each(|name| set(&mut batch, &handle.id, name, None));
    (0..count).for_each(|index| set(&mut batch, &handle.id, index, None));
}

fn set(batch: &mut Batch<'_>, id: &Jid, name: impl std::fmt::Display, part: Option<Part>) {
    batch.set(Table::Rollouts, &format!("{id}/{name}"), part.map(|part| Row { format: FORMAT, part }).as_ref());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_format_stops_the_master_whatever_it_holds() {
        let dir = tempfile::tempdir().unwrap();
        let open = || Journal::open(&dir.path().join("master.db")).unwrap();
        open().batch().set(Table::Rollouts, "1/plan", Some(&BTreeMap::from([("format", 2), ("part", 7)])));
        let refusal = Rollouts::restore(&open()).err().unwrap().to_string();
        assert!(refusal.ends_with("format 2, from a newer release of Sylvite; this one reads up to 1"), "{refusal}");
    }
}
