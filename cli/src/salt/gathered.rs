//! The views that wait for every answer: `--static`, `--group` and documentation.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use sylvite_common::{Map, MinionId, Value, map};

use crate::output::highstate::{Ran, states_of};
use crate::output::text::{count, sample};
use crate::output::{Format, Printer, note};

/// How many ids name a group in the view for people.
const SAMPLE: usize = 5;

/// A minion's return, or the line that stands in for it.
pub struct Answer {
    pub id: MinionId,
    pub value: Value,
    pub retcode: i32,
    pub is_missing: bool,
}

pub fn show_static(mut answers: Vec<Answer>, printer: &mut Printer) {
    answers.sort_by(|a, b| a.id.cmp(&b.id));
    let all: Map = answers.into_iter().map(|answer| ((&answer.id).into(), answer.value)).collect();
    let is_run = |value: &Value| states_of(value).is_some_and(|states| !states.is_empty());
    let suggested = all.values().any(is_run).then_some("highstate");
    printer.data(&all.into(), suggested, false);
}

#[derive(PartialEq, Eq, Hash)]
struct Alike {
    is_missing: bool,
    retcode: i32,
    value: Value,
}

pub fn show_groups(answers: Vec<Answer>, printer: &mut Printer) {
    let groups = groups(answers);
    if printer.chosen().is_some_and(Format::is_data) {
        let describe = |(alike, ids): (Alike, Vec<MinionId>)| {
            let Alike { is_missing, retcode, value } = alike;
            let (count, ids) = (ids.len(), ids.iter().collect::<Value>());
            map! { "count" => count, "minions" => ids, "return" => value, "retcode" => retcode, "missing" => is_missing }
        };
        return printer.data(&groups.into_iter().map(describe).collect(), None, false);
    }
    for (alike, ids) in groups {
        let failed = alike.retcode != 0 && !alike.is_missing;
        let exit = if failed { format!(", exit code {}", alike.retcode) } else { String::new() };
        let heading = format!("{} ({}){exit}", count(ids.len(), "minion"), sample(&ids, SAMPLE));
        printer.data(&map! { heading => alike.value }.into(), None, failed);
    }
}

/// The largest first and the missing last, so that what needs a look stays on the screen.
fn groups(answers: Vec<Answer>) -> Vec<(Alike, Vec<MinionId>)> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    for Answer { id, value, retcode, is_missing } in answers {
        let value = changes_of(&value).unwrap_or(value);
        groups.entry(Alike { is_missing, retcode, value }).or_default().push(id);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.iter_mut().for_each(|(_, ids)| ids.sort());
    groups.sort_by_key(|(alike, ids)| (alike.is_missing, Reverse(ids.len()), alike.retcode != 0, ids.first().cloned()));
    groups
}

/// No two state runs are the same, with their times and diffs. What tells them apart is which states were not right.
fn changes_of(value: &Value) -> Option<Value> {
    let states = states_of(value).filter(|states| !states.is_empty())?;
    let mut changes = Map::new();
    for verdict in ["Changed", "Differs", "Failed"] {
        let line = |state: &Ran| format!("{}.{}: {}", state.module, state.function, state.id);
        let mut lines: Vec<_> = states.iter().filter(|state| state.verdict() == verdict).map(line).collect();
        lines.dedup();
        changes.extend((!lines.is_empty()).then(|| (verdict.into(), lines.into())));
    }
    Some(if changes.is_empty() { "No changes".into() } else { changes.into() })
}

/// Each function once, from whichever minion documents it first.
pub fn show_docs(answers: Vec<Answer>, printer: &mut Printer) {
    let mut docs = BTreeMap::new();
    for answer in answers {
        let Value::Map(found) = answer.value else {
            note(format_args!("{}: {}", answer.id, answer.value.py_str()));
            continue;
        };
        for (fun, doc) in found.into_iter().filter(|(_, doc)| doc.is_truthy()) {
            docs.entry(fun.py_str()).or_insert(doc);
        }
    }
    docs.into_iter().for_each(|(fun, doc)| printer.doc(&fun, doc));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_odd_ones_come_last() {
        let answer = |(id, value, retcode, is_missing): (&str, Value, _, _)| Answer {
            id: id.parse().unwrap(),
            value,
            retcode,
            is_missing,
        };
        let (one_way, another) = (Value::from(map! { 1 => 1, 2 => 2 }), Value::from(map! { 2 => 2, 1 => 1 }));
        let answers = [
            ("a", "gone".into(), 1, true),
            ("b", "gone".into(), 1, true),
            ("c", one_way.clone(), 3, false),
            ("f", one_way, 0, false),
            ("e", another, 0, false),
            ("d", "odd".into(), 0, false),
        ];
        let ids: Vec<_> = groups(answers.map(answer).into()).iter().map(|(_, ids)| sample(ids, 1)).collect();
        assert_eq!(ids, ["e and 1 more", "d", "c", "a and 1 more"]);
    }
}
