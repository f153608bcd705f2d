//! Places in a JSON document, written as steps between slashes, since keys such as `@odata.id` hold dots.

use sylvite_common::{Map, Value};
use sylvite_device::{Result, fill};

/// What the steps lead to. In a list, a step is an index, `*` for every item, or `KEY=VALUE` for the first match.
pub fn select<'v>(document: &'v Value, pointer: &str, args: &Map) -> Result<Vec<&'v Value>> {
    let mut found = vec![document];
    for step in pointer.split('/').filter(|step| !step.is_empty()) {
        found = match step {
            "*" => found.into_iter().filter_map(Value::as_list).flatten().collect(),
            _ => {
                let step = fill(step, args, |it| Ok(it.to_owned()))?;
                found.into_iter().filter_map(|it| child(it, &step)).collect()
            }
        };
    }
    Ok(found)
}

/// A list if the pointer has a `*`. Otherwise the one value, or null.
pub fn value(document: &Value, pointer: &str, args: &Map) -> Result<Value> {
    let mut found = select(document, pointer, args)?.into_iter().cloned();
    Ok(if is_plural(pointer) { found.collect() } else { found.next().into() })
}

pub fn is_plural(pointer: &str) -> bool {
    pointer.split('/').any(|step| step == "*")
}

pub fn list_mut<'v>(document: &'v mut Value, pointer: &str) -> Option<&'v mut Vec<Value>> {
    let mut steps = pointer.split('/').filter(|step| !step.is_empty());
    let found = steps.try_fold(document, |at, step| if let Value::Map(map) = at { map.get_mut(step) } else { None });
    if let Value::List(items) = found? { Some(items) } else { None }
}

fn child<'v>(parent: &'v Value, step: &str) -> Option<&'v Value> {
    match (parent.as_list(), step.split_once('=')) {
        (None, _) => parent.get(step),
        (Some(items), None) => items.get(step.parse::<usize>().ok()?),
        (Some(items), Some((key, wanted))) => {
            items.iter().find(|it| it.get(key).is_some_and(|it| it.py_str() == wanted))
        }
    }
}
