//! `config.*`: a setting, from wherever it is set.

use std::sync::Arc;

use sylvite_common::capability::{Capabilities, opts};
use sylvite_common::function::Result;
use sylvite_common::glob::Glob;
use sylvite_common::job::Call;
use sylvite_common::value::{Strategy, traverse};
use sylvite_common::{Map, Value};
use sylvite_macros::{FromArgs, function};

use super::{grains_of, pillar_of};

#[derive(FromArgs)]
pub struct Omitted {
    #[default(false)]
    omit_opts: bool,
    #[default(false)]
    omit_grains: bool,
    #[default(false)]
    omit_pillar: bool,
    /// Leave out what the pillar has under `master`.
    #[default(false)]
    omit_master: bool,
}

impl Omitted {
    /// The places that are left, the one that counts most first.
    fn sources(&self, place: &dyn Capabilities) -> Vec<Arc<Map>> {
        let pillar = pillar_of(place);
        let master = pillar.get("master").and_then(Value::as_map).cloned().unwrap_or_default();
        let all = [opts(place).into(), grains_of(place), pillar, master.into()];
        let omitted = [self.omit_opts, self.omit_grains, self.omit_pillar, self.omit_master];
        all.into_iter().zip(omitted).filter(|(_, is_omitted)| !is_omitted).map(|(source, _)| source).collect()
    }
}

/// Returns a setting from the minion's options, its grains or its pillar, in that order. A key such as `a:b` looks
/// into maps, and an `sdb://` value is looked up.
#[function("config.get", example = "salt '*' config.get nginx:port 80", read_only)]
pub async fn get(
    place: &dyn Capabilities,
    key: String,
    #[default("")] default: Value,
    #[default(":")] delimiter: String,
    /// `recurse` or `overwrite`: merge all those places first.
    merge: Option<String>,
    #[flatten(omit_opts, omit_pillar, omit_master, omit_grains)] omitted: Omitted,
) -> Result<Value> {
    let mut sources = omitted.sources(place);
    if let Some(name) = merge {
        let strategy = if name == "overwrite" { Strategy::Overwrite } else { Strategy::Recurse };
        let (mut all, lists) = (Map::new(), opts(place).get("pillar_merge_lists").is_some_and(Value::is_truthy));
        sources.iter().rev().for_each(|source| strategy.merge(&mut all, Map::clone(source), lists));
        sources = vec![all.into()];
    }
    match (sources.iter().find_map(|source| traverse(source, &key, &delimiter)), place.functions()) {
        (Some(uri @ Value::Str(text)), Some(functions)) if text.starts_with("sdb://") => {
            Ok(functions.try_call(place, &Call { args: vec![uri.clone()], ..Call::new("sdb.get") }).await?.value)
        }
        (found, _) => Ok(found.cloned().unwrap_or(default)),
    }
}

/// Returns a setting by its whole name, from the minion's options, its grains or its pillar.
#[function("config.option", example = "salt '*' config.option master", read_only)]
pub fn option(
    place: &dyn Capabilities,
    value: String,
    default: Option<Value>,
    #[flatten(omit_opts, omit_grains, omit_pillar, omit_master)] omitted: Omitted,
    #[default(false)] omit_all: bool,
    /// Take the name for a glob, and return a map of all that match.
    #[default(false)]
    wildcard: bool,
) -> Value {
    let sources = if omit_all { Vec::new() } else { omitted.sources(place) };
    if !wildcard {
        return sources.iter().find_map(|source| source.get(value.as_str())).cloned().or(default).unwrap_or("".into());
    }
    let glob = Glob::new(&value);
    let found = named(sources.iter().rev(), |name| glob.matches(name));
    default.filter(|_| found.is_empty()).unwrap_or(found.into())
}

/// Returns the minion's options, with Salt's defaults for the common ones.
#[function("config.items", example = "salt '*' config.items", read_only)]
pub fn items(place: &dyn Capabilities) -> Map {
    opts(place)
}

/// Returns a setting, with the maps or lists that the options and the pillar have for it joined.
#[function("config.merge", example = "salt '*' config.merge schedule", read_only)]
pub fn merge(
    place: &dyn Capabilities,
    value: String,
    #[default("")] default: Value,
    #[default(false)] omit_opts: bool,
    #[default(false)] omit_master: bool,
    #[default(false)] omit_pillar: bool,
) -> Value {
    let without_pillar = Omitted { omit_opts, omit_master, omit_grains: true, omit_pillar: true }.sources(place);
    let sources = without_pillar.into_iter().chain((!omit_pillar).then(|| pillar_of(place)));
    let joined =
        sources.filter_map(|source| source.get(value.as_str()).cloned()).reduce(|first, next| match (first, next) {
            (Value::Map(first), Value::Map(next)) => next.into_iter().chain(*first).collect::<Map>().into(),
            (Value::List(first), Value::List(next)) => [first, next].concat().into(),
            (Value::Null, next) => next,
            (first, _) => first,
        });
    joined.filter(|it| *it != Value::Null).unwrap_or(default)
}

/// Returns the options whose names start with this and a dot.
#[function("config.dot_vals", example = "salt '*' config.dot_vals mysql", read_only)]
pub fn dot_vals(place: &dyn Capabilities, value: String) -> Map {
    let sources = Omitted { omit_grains: true, omit_pillar: true, omit_opts: false, omit_master: false }.sources(place);
    named(sources.iter().rev(), |name| name.strip_prefix(&value).is_some_and(|rest| rest.starts_with('.')))
}

fn named<'a>(sources: impl Iterator<Item = &'a Arc<Map>>, fits: impl Fn(&str) -> bool) -> Map {
    let entries = sources.flat_map(|source| source.iter()).filter(|(name, _)| name.as_str().is_some_and(&fits));
    entries.map(|(name, value)| (name.clone(), value.clone())).collect()
}
