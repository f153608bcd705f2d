//! `defaults.*`: a formula's default values. In a template, `in_place` changes the argument itself.

use sylvite_common::capability::Files;
use sylvite_common::function::{Error, Result};
use sylvite_common::value::{Strategy, traverse};
use sylvite_common::{Map, Value, yaml};
use sylvite_macros::function;

/// Returns a value from a formula's `defaults.yaml` or `defaults.json`, by a key such as `formula:a:b`.
#[function("defaults.get", example = "salt '*' defaults.get nginx:port", read_only)]
pub async fn get(files: &dyn Files, key: String, #[default("")] default: Value) -> Result<Value> {
    let (formula, key) = key.split_once(':').unwrap_or((&key, ""));
    for ending in ["yaml", "json"] {
        if let Some(file) = files.fetch("base", &format!("{formula}/defaults.{ending}")).await? {
            let all = yaml::read_file(&file.path).map_err(|why| why.to_string())?.into_map().unwrap_or_default();
            return Ok(if key.is_empty() { all.into() } else { traverse(&all, key, ":").cloned().unwrap_or(default) });
        }
    }
    Ok(if key.is_empty() { Value::Null } else { default })
}

/// Returns `dest` with `src` merged into it, at any depth.
#[function("defaults.merge", example = "salt '*' defaults.merge '{a: {b: 1}}' '{a: {c: 2}}'", read_only)]
pub fn merge(
    dest: Option<Map>,
    src: Option<Map>,
    #[default(false)] merge_lists: bool,
    #[default(true)] in_place: bool,
    /// Take None for an empty map.
    #[default(true)]
    convert_none: bool,
) -> Result<Map> {
    let mut dest = or_empty(dest, convert_none && !in_place)?;
    Strategy::Recurse.merge(&mut dest, or_empty(src, convert_none)?, merge_lists);
    Ok(dest)
}

/// Returns `dest` with each of its values merged over a copy of `defaults`.
#[function("defaults.update", example = "salt '*' defaults.update '{web1: {port: 81}}' '{port: 80}'", read_only)]
pub fn update(
    dest: Option<Map>,
    defaults: Option<Map>,
    #[default(true)] merge_lists: bool,
    #[default(true)] in_place: bool,
    /// Take None for an empty map.
    #[default(true)]
    convert_none: bool,
) -> Result<Map> {
    let (nodes, defaults) = (or_empty(dest, convert_none && !in_place)?, or_empty(defaults, convert_none)?);
    let merged = |(name, own): (Value, Value)| {
        let own = if own == Value::Null {
            or_empty(None, convert_none)?
        } else {
            own.into_map().ok_or("Each value must be a map")?
        };
        let mut node = defaults.clone();
        Strategy::Recurse.merge(&mut node, own, merge_lists);
        Ok((name, node.into()))
    };
    nodes.into_iter().map(merged).collect()
}

/// Returns a copy that a template can change without changing the original.
#[function("defaults.deepcopy", example = "salt '*' defaults.deepcopy '{a: [1]}'", read_only)]
pub fn deepcopy(source: Value) -> Value {
    source
}

fn or_empty(map: Option<Map>, may_be_none: bool) -> Result<Map> {
    map.or_else(|| may_be_none.then(Map::new))
        .ok_or_else(|| Error::Invocation("Only maps can be merged, not None".into()))
}
