//! Bodies, both ways.

use sylvite_common::value::MAX_DEPTH;
use sylvite_common::{Map, Value};
use sylvite_device::{DeviceError, Result, fill};

/// Leaves room for the envelopes that a return travels in.
const DEPTH: usize = MAX_DEPTH - 20;

/// An empty body is null.
pub fn parse(bytes: &[u8]) -> Result<Value, String> {
    let text = str::from_utf8(bytes).map_err(|why| format!("the reply is not UTF-8: {why}"))?;
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() {
        return Ok(Value::Null);
    }
    let value = serde_json::from_str(text).map_err(|why| format!("the reply is not JSON: {why}"))?;
    if depth(&value) > DEPTH { Err(format!("the reply nests more than {DEPTH} deep")) } else { Ok(value) }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::List(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Map(map) => 1 + map.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

pub fn write(value: &Value) -> Result<String> {
    serde_json::to_string(&value.exposed()).map_err(|why| DeviceError::invalid(format!("that is not JSON: {why}")))
}

/// A text that is one placeholder and nothing else takes the argument with its type.
pub fn fill_body(body: &Value, args: &Map) -> Result<Value> {
    Ok(match body {
        Value::Str(text) => match text.strip_prefix('{').and_then(|it| args.get(it.strip_suffix('}')?)) {
            Some(whole) => whole.clone(),
            None => fill(text, args, |it| Ok(it.to_owned()))?.into(),
        },
        Value::List(items) => Value::List(items.iter().map(|it| fill_body(it, args)).collect::<Result<_>>()?),
        Value::Map(map) => {
            map.iter().map(|(key, it)| Ok((key.clone(), fill_body(it, args)?))).collect::<Result<Map>>()?.into()
        }
        other => other.clone(),
    })
}

/// YANG's JSON writes `module:name` wherever the module changes, which depends on where a request starts. A prefix
/// stays only where its loss would make two keys one.
pub fn strip_modules(value: Value) -> Value {
    match value {
        Value::List(items) => items.into_iter().map(strip_modules).collect(),
        Value::Map(map) => {
            let bare = |key: &Value| key.as_str()?.split_once(':').map(|(_, name)| Value::from(name));
            let (mut stripped, prefixed): (Map, Map) =
                map.into_iter().map(|(key, it)| (key, strip_modules(it))).partition(|(key, _)| bare(key).is_none());
            for (key, item) in prefixed {
                stripped.insert(bare(&key).filter(|it| !stripped.contains_key(it)).unwrap_or(key), item);
            }
            stripped.into()
        }
        other => other,
    }
}
