//! The `grains` functions that only look.

use sylvite_common::capability::{Grains, Pillar};
use sylvite_common::function::{Error, Rest, Result};
use sylvite_common::glob::Glob;
use sylvite_common::value::traverse;
use sylvite_common::{Map, Value};
use sylvite_macros::function;

/// Returns every grain.
#[function("grains.items", example = "salt '*' grains.items", out = "nested", read_only)]
pub fn items(
    grains: &dyn Grains,
    /// Hides the names of the host and the end of its serial number.
    #[default(false)]
    sanitize: bool,
) -> Map {
    let all = (*grains.current()).clone();
    if sanitize { sanitized(all) } else { all }
}

/// Returns a map of the named grains.
#[function("grains.item", example = "salt '*' grains.item os ip4_interfaces:lo", out = "nested", read_only)]
pub fn item(
    grains: &dyn Grains,
    keys: Rest<String>,
    #[default("")] default: Value,
    #[default(":")] delimiter: String,
    #[default(false)] sanitize: bool,
) -> Map {
    let all = grains.current();
    let found = keys.0.iter().map(|key| (key.into(), traverse(&all, key, &delimiter).unwrap_or(&default).clone()));
    if sanitize { sanitized(found.collect()) } else { found.collect() }
}

/// Returns one grain, or `default`. A key such as `a:b:0` looks into maps and lists.
#[function("grains.get", alias = "grains.fetch", example = "salt '*' grains.get locale_info:timezone", read_only)]
pub fn get(
    grains: &dyn Grains,
    key: String,
    #[default("")] default: Value,
    #[default(":")] delimiter: String,
    /// False returns plain JSON data, in which every key is text.
    #[default(true)]
    ordered: bool,
) -> Value {
    let found = traverse(&grains.current(), &key, &delimiter).cloned();
    found.map_or(default, |value| if ordered { value } else { with_text_keys(value) })
}

/// Lists the names of the grains.
#[function("grains.ls", example = "salt '*' grains.ls", read_only)]
pub fn ls(grains: &dyn Grains) -> Vec<Value> {
    let mut names: Vec<Value> = grains.current().keys().cloned().collect();
    names.sort_by_cached_key(Value::py_str);
    names
}

/// Returns whether a grain exists.
#[function("grains.has_value", example = "salt '*' grains.has_value app:port", read_only)]
pub fn has_value(grains: &dyn Grains, key: String) -> bool {
    traverse(&grains.current(), &key, ":").is_some()
}

/// Returns whether a grain and a value are the same as text.
#[function("grains.equals", example = "salt '*' grains.equals osmajorrelease 12", read_only)]
pub fn equals(grains: &dyn Grains, key: String, value: Value) -> bool {
    traverse(&grains.current(), &key, ":").map(Value::py_str).unwrap_or_default() == value.py_str()
}

/// Returns the first entry of a map whose key, which may be a glob, matches a grain.
#[function("grains.filter_by", example = "salt '*' grains.filter_by '{Debian: apache2, RedHat: httpd}'", read_only)]
pub fn filter_by(
    grains: &dyn Grains,
    lookup_dict: Map,
    /// If it holds a list, its items are tried in order.
    #[default("os_family")]
    grain: String,
    /// A map to merge over the result.
    #[default(())]
    merge: Value,
    /// The key to use if none matches.
    #[default("default")]
    default: Value,
    /// The key of a map to merge the result over.
    base: Option<Value>,
) -> Result<Value> {
    choose(&lookup_dict, traverse(&grains.current(), &grain, ":"), merge, &default, base)
}

/// Returns the first entry of a map whose key, which may be a glob, matches a pillar value.
#[function("pillar.filter_by", example = "salt '*' pillar.filter_by '{web: 80, default: 22}' role", read_only)]
pub fn filter_by_pillar(
    held: &dyn Pillar,
    lookup_dict: Map,
    pillar: String,
    /// A map to merge over the result.
    #[default(())]
    merge: Value,
    /// The key to use if none matches.
    #[default("default")]
    default: Value,
    /// The key of a map to merge the result over.
    base: Option<Value>,
) -> Result<Value> {
    choose(&lookup_dict, traverse(&held.current(), &pillar, ":"), merge, &default, base)
}

fn choose(lookup_dict: &Map, by: Option<&Value>, merge: Value, default: &Value, base: Option<Value>) -> Result<Value> {
    let candidates = by.map(|it| it.as_list().unwrap_or(std::slice::from_ref(it)));
    let matched = candidates.into_iter().flatten().find_map(|candidate| entry_for(lookup_dict, &candidate.py_str()));
    let mut result = matched.or(lookup_dict.get(default)).cloned().unwrap_or_default();
    match base.and_then(|base| lookup_dict.get(&base)).cloned() {
        Some(base) if result == Value::Null => result = base,
        Some(base @ Value::Map(_)) => {
            result = merged(base, result).ok_or("filter_by needs a map to merge over the 'base' entry")?;
        }
        _ => {}
    }
    match merge {
        _ if !merge.is_truthy() => Ok(result),
        Value::Map(_) if result == Value::Null => Ok(merge),
        _ => merged(result, merge).ok_or_else(|| Error::new("filter_by can only merge a map over a map")),
    }
}

fn entry_for<'a>(lookup: &'a Map, text: &str) -> Option<&'a Value> {
    let matches = |pattern: String| pattern == text || Glob::new(&pattern).matches(text);
    lookup.iter().find(|(key, _)| matches(key.py_str())).map(|(_, value)| value).filter(|it| **it != Value::Null)
}

fn merged(base: Value, over: Value) -> Option<Value> {
    let (Value::Map(mut base), Value::Map(over)) = (base, over) else { return None };
    sylvite_common::value::merge(&mut base, *over);
    Some(Value::Map(base))
}

fn with_text_keys(value: Value) -> Value {
    let text = |key: Value| match key {
        Value::Null => "null".into(),
        Value::Bool(flag) => flag.to_string(),
        _ => key.py_str(),
    };
    match value {
        Value::Map(map) => {
            map.into_iter().map(|(key, it)| (text(key).into(), with_text_keys(it))).collect::<Map>().into()
        }
        Value::List(items) => items.into_iter().map(with_text_keys).collect(),
        _ => value,
    }
}

fn sanitized(mut grains: Map) -> Map {
    for (name, value) in &mut grains {
        *value = match name.as_str() {
            Some("domain") => "DOMAINNAME".into(),
            Some("fqdn" | "id") => "MINION.DOMAINNAME".into(),
            Some("host" | "localhost" | "nodename") => "MINION".into(),
            Some("serialnumber") => {
                let serial = value.py_str();
                let shown = serial.chars().count() * 3 / 4;
                serial.chars().enumerate().map(|(at, it)| if at < shown { it } else { 'X' }).collect::<String>().into()
            }
            _ => continue,
        };
    }
    grains
}
