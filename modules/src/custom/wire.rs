//! Values as the Python worker reads and writes them: JSON, with a tag on whatever JSON has no form for.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sylvite_common::{Map, Value, map};

/// One line, with every secret in the clear.
pub fn encode(message: Map) -> Vec<u8> {
    let mut line = serde_json::to_vec(&tagged(message.into())).unwrap_or_default();
    line.push(b'\n');
    line
}

pub fn decode(line: &[u8]) -> Result<Map, String> {
    let value = serde_json::from_slice(line).map_err(|why| why.to_string())?;
    untagged(value).into_map().ok_or_else(|| "it is not a map".into())
}

fn tagged(value: Value) -> Value {
    let is_plain = |key: &Value| key.as_str().is_some_and(|key| !key.starts_with('$'));
    match value {
        Value::Secret(secret) => tagged(secret.expose().clone()),
        Value::Float(number) if !number.is_finite() => map! { "$float" => number.to_string() }.into(),
        Value::Bytes(bytes) => map! { "$bytes" => STANDARD.encode(bytes) }.into(),
        Value::List(items) => items.into_iter().map(tagged).collect(),
        Value::Map(map) if map.keys().all(is_plain) => {
            map.into_iter().map(|(key, item)| (key, tagged(item))).collect::<Map>().into()
        }
        Value::Map(map) => {
            map! { "$map" => map.into_iter().map(|(key, item)| vec![tagged(key), tagged(item)]).collect::<Value>() }
                .into()
        }
        plain => plain,
    }
}

fn untagged(value: Value) -> Value {
    let pair =
        |pair: &Value| Some((untagged(pair.as_list()?.first()?.clone()), untagged(pair.as_list()?.get(1)?.clone())));
    match value {
        Value::List(items) => items.into_iter().map(untagged).collect(),
        Value::Map(map) => match map.first().and_then(|(tag, content)| Some((tag.as_str()?, content))) {
            Some(("$float", Value::Str(text))) => text.parse::<f64>().ok().into(),
            Some(("$bytes", Value::Str(text))) => Value::Bytes(STANDARD.decode(text).unwrap_or_default()),
            Some(("$map", Value::List(pairs))) => pairs.iter().filter_map(pair).collect::<Map>().into(),
            _ => map.into_iter().map(|(key, item)| (key, untagged(item))).collect::<Map>().into(),
        },
        plain => plain,
    }
}

#[cfg(test)]
mod fuzz {
    use sylvite_fuzz::Fuzz;

    use super::*;

    #[test]
    fn lines_of_a_worker() {
        let seed =
            r#"{"a": [1, {"$float": "inf"}, {"$bytes": "/w=="}], "b": {"$map": [[1, null], ["$c", {"d": 0.5}]]}}"#;
        Fuzz::new([seed]).bytes(|line| decode(line).map(encode).is_ok());
    }
}
