//! Low data: one call of one state function.

use std::collections::HashSet;

use sylvite_common::{Map, Value, map};

use super::high::{High, modules};
use super::is_private;

/// `order: last`, and what negative orders count back from.
const LAST: i128 = 1_000_000;

#[derive(Clone, Debug)]
pub struct Chunk {
    /// Its arguments, with `state`, `fun`, `name`, `order`, `__id__`, `__sls__` and `__env__`.
    pub low: Map,
}

impl Chunk {
    pub fn text(&self, key: &str) -> &str {
        self.low.get(key).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn module(&self) -> &str {
        self.text("state")
    }

    pub fn id(&self) -> &str {
        self.text("__id__")
    }

    /// A name from `names` need not be text.
    pub fn name(&self) -> String {
        self.low.get("name").map(Value::py_str).unwrap_or_default()
    }

    /// As in `file.managed`.
    pub fn function(&self) -> String {
        format!("{}.{}", self.module(), self.text("fun"))
    }

    /// The key of its result.
    pub fn tag(&self) -> String {
        format!("{}_|-{}_|-{}_|-{}", self.module(), self.id(), self.name(), self.text("fun"))
    }

    pub(crate) fn flag(&self, key: &str) -> Option<bool> {
        self.low.get(key).map(Value::is_truthy)
    }
}

impl High {
    /// In order, and as written: nothing is extended or excluded.
    pub fn chunks(&self) -> Vec<Chunk> {
        let mut chunks = Vec::new();
        for (id, body) in self.states.iter().filter(|(id, _)| !is_private(id)) {
            for (module, arguments) in modules(body) {
                let mut low = map! { "state" => module.clone(), "name" => id.clone() };
                low.extend(
                    ["__sls__", "__env__"].into_iter().filter_map(|key| Some((key.into(), body.get(key)?.clone()))),
                );
                low.insert("__id__".into(), id.clone());
                chunks.extend(expand(low, arguments.as_list().unwrap_or_default()));
            }
        }
        sort(chunks)
    }
}

/// One chunk for each of `names`, with its place among them.
fn expand(mut low: Map, arguments: &[Value]) -> Vec<(Map, Option<usize>)> {
    let Some(fun) = arguments.iter().find(|argument| argument.as_str().is_some()) else { return Vec::new() };
    let (mut names, mut seen) = (Vec::new(), HashSet::new());
    for (key, value) in arguments.iter().filter_map(Value::as_map).flatten() {
        match key.as_str() {
            Some("names") => names.extend(value.as_list().unwrap_or_default().iter().filter(|name| seen.insert(*name))),
            Some("state") => {}
            Some("name") if value.as_bytes().is_none() && !matches!(value, Value::Secret(_)) => {
                low["name"] = low["__id__"].clone();
            }
            _ => _ = low.insert(key.clone(), value.clone()),
        }
    }
    low.insert("fun".into(), fun.clone());
    if names.is_empty() {
        return vec![(low, None)];
    }
    let named = |(index, entry): (usize, &&Value)| {
        let (mut low, (name, more)) =
            (low.clone(), entry.as_map().and_then(Map::first).unwrap_or((entry, &Value::Null)));
        low["name"] = name.clone();
        low.extend(super::one_or_many(more).iter().filter_map(Value::as_map).flat_map(Map::clone));
        (low, Some(index + 1))
    };
    names.iter().enumerate().map(named).collect()
}

fn sort(chunks: Vec<(Map, Option<usize>)>) -> Vec<Chunk> {
    let whole = chunks.iter().filter_map(|(low, _)| low.get("order")?.as_int());
    let cap = whole.fold(1, |cap, order| if order >= cap { order.saturating_add(100) } else { cap });
    let keyed = chunks.into_iter().map(|(mut low, place)| {
        let (order, rank) = order(low.get("order"), place, cap);
        low.insert("order".into(), order);
        let chunk = Chunk { low };
        (rank, format!("{}{}{}", chunk.module(), chunk.name(), chunk.text("fun")), chunk)
    });
    let mut keyed: Vec<_> = keyed.collect();
    keyed.sort_by(|a, b| a.0.total_cmp(&b.0).then_with(|| a.1.cmp(&b.1)));
    keyed.into_iter().map(|(.., chunk)| chunk).collect()
}

/// The order as it is shown, and as it is compared. States with none come at `cap`.
fn order(written: Option<&Value>, place: Option<usize>, cap: i128) -> (Value, f64) {
    let (mut rank, is_whole) = match written {
        Some(Value::Int(order)) => (*order as f64, true),
        Some(Value::Float(order)) => (*order, false),
        Some(word) if word.as_str() == Some("first") => (0.0, true),
        Some(word) if word.as_str() == Some("last") => (cap.saturating_add(LAST) as f64, true),
        _ => (cap as f64, true),
    };
    rank += place.map_or(0.0, |place| place as f64 / 10_000.0);
    if rank < 0.0 {
        rank += cap.saturating_add(LAST) as f64;
    }
    (if is_whole && place.is_none() { Value::Int(rank as i128) } else { rank.into() }, rank)
}
