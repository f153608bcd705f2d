//! `file.accumulated`: gathers text for a later state of the same run.

use sylvite_common::function::{FromArg, Result};
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Stage};

use super::{Plan, Whole};
use crate::file::path::FilePath;

#[derive(FromArgs)]
pub struct Accumulated {
    name: String,
    filename: FilePath,
    text: Value,
}

impl Whole for Accumulated {
    const NAMES: &[&str] = &["file.accumulated"];
    const SUMMARY: &str = "Gathers text for the template of a file that a later state manages.";
    const OTHERS: Others = Others::Warned;

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self { name, filename, text } = self;
        let requisites =
            ["require_in", "watch_in"].into_iter().filter_map(|key| stage.low.get(key)?.as_list()).flatten();
        let readers: Vec<Value> =
            requisites.filter_map(|it| it.get("file").or(it.as_str().map(|_| it))).cloned().collect();
        if text == Value::Null {
            return Err("No text supplied for accumulator".into());
        } else if readers.is_empty() {
            let [sls, id] = ["__sls__", "__id__"].map(|key| stage.low.get(key).map(Value::py_str).unwrap_or_default());
            return Err(format!("Orphaned accumulator {name} in {sls}:{id}").into());
        }
        let mut notes = stage.notes();
        add(&mut notes, key("readers", &filename), &name, readers);
        let has_grown = add(&mut notes, key("texts", &filename), &name, Vec::from_arg(text.exposed())?);
        Ok(Planned::right(if has_grown {
            format!("Accumulator {name} for file {filename} was charged by text")
        } else {
            "".into()
        }))
    }
}

fn key(kind: &str, file: &FilePath) -> Value {
    format!("file.accumulated {kind} {file}").into()
}

/// Returns whether any item was new.
fn add(notes: &mut Map, key: Value, name: &str, items: Vec<Value>) -> bool {
    let Value::Map(lists) = notes.entry(key).or_insert_with(|| map! {}.into()) else { return false };
    let Value::List(held) = lists.entry(name.into()).or_insert(Value::List(Vec::new())) else { return false };
    let before = held.len();
    for item in items {
        if !held.contains(&item) {
            held.push(item);
        }
    }
    held.len() > before
}

/// Each accumulator of the file, with its texts.
pub fn texts(stage: &Stage, file: &FilePath) -> Option<Map> {
    stage.notes().get(&key("texts", file))?.as_map().cloned()
}

/// The texts of those that name this state, or of all if none does.
pub fn for_block(stage: &Stage, file: &FilePath) -> Vec<String> {
    let (all, readers) = (texts(stage, file).unwrap_or_default(), stage.notes().get(&key("readers", file)).cloned());
    let names_us = |name: &Value| {
        let readers = readers.as_ref().and_then(|it| it.as_map()?.get(name)?.as_list());
        readers.zip(stage.low.get("__id__")).is_some_and(|(readers, id)| readers.contains(id))
    };
    let is_named = all.keys().any(names_us);
    let chosen = all.iter().filter(|(name, _)| !is_named || names_us(name));
    chosen.filter_map(|(_, texts)| texts.as_list()).flatten().map(Value::py_str).collect()
}
