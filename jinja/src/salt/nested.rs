//! Looks into nested data and merges it, as `sylvite_common` does, but on the objects themselves and not on copies.

use sylvite_common::function::parse_value;

use crate::error::Result;
use crate::limits::deeper;
use crate::object::{Dict, Object};

/// The item at a key such as `a:b:0`, or at a list of steps.
pub fn traverse(data: &Object, key: &Object, delimiter: &str) -> Result<Option<Object>> {
    let steps = match key.as_str() {
        Some(text) if !delimiter.is_empty() => text.split(delimiter).map(Object::from).collect(),
        None if key.as_int().is_none() => key.items()?,
        _ => vec![key.clone()],
    };
    steps.iter().try_fold(Some(data.clone()), |found, step| found.map_or(Ok(None), |it| step_into(&it, step)))
}

fn step_into(parent: &Object, step: &Object) -> Result<Option<Object>> {
    match (parent.defined()?, step.as_str()) {
        (Object::Dict(dict), Some(text)) => {
            // A key that YAML read as a number or a boolean is found by its text.
            let typed = || dict.get(&Object::from_value(&parse_value(text), false)).ok().flatten();
            Ok(dict.named(text).or_else(typed))
        }
        (Object::Dict(dict), None) => dict.get(step),
        _ if parent.as_list().is_some() => {
            let index = step.as_int().or_else(|| step.as_str()?.trim().parse().ok());
            let key = index.map_or_else(|| step.clone(), Object::from);
            let embedded = parent.items()?.iter().find_map(|item| item.as_dict()?.get(&key).ok()?);
            Ok(embedded.or_else(|| parent.at(index?)))
        }
        _ => Ok(step.as_int().and_then(|index| parent.at(index))),
    }
}

/// Merges `over` into `base` at any depth, and returns `base`. What is new in it is shared with `over`.
pub fn update(base: Object, over: &Object, merge_lists: bool) -> Result<Object> {
    update_at(base.dict()?, over.dict()?, merge_lists, 0).map(|()| base)
}

fn update_at(base: &Dict, over: &Dict, merge_lists: bool, depth: usize) -> Result<()> {
    for (key, value) in over.snapshot()? {
        match (base.get(&key)?, &value) {
            (Some(Object::Dict(base)), Object::Dict(over)) => update_at(&base, over, merge_lists, deeper(depth)?)?,
            (Some(old), _) if merge_lists && old.as_list().and(value.as_list()).is_some() => {
                base.insert(key, joined(&old, &value)?)?;
            }
            _ => base.insert(key, value)?,
        }
    }
    Ok(())
}

/// A copy of a list, with the items of another that it lacks.
pub fn joined(old: &Object, new: &Object) -> Result<Object> {
    Ok([old.deep_copy()?.items()?, new.retained(|item| Ok(!old.contains(item)?))?].concat().into())
}
