//! The values in a mine, in Salt's form: bare, or wrapped with the target of those who may read them.

use crate::target::Target;
use crate::{Map, Value, map};

/// The most that one minion's mine may take once encoded.
pub const MAX_MINE: usize = 1 << 20;

const MARK: &str = "__saltmine_acl__";
const DATA: &str = "__data__";

pub fn limited(value: Value, allow_tgt: Value, allow_tgt_type: Option<String>) -> Value {
    let mut wrapped = map! { DATA => value, MARK => 1, "allow_tgt" => allow_tgt };
    wrapped.extend(allow_tgt_type.map(|kind| ("allow_tgt_type".into(), kind.into())));
    wrapped.into()
}

/// The value, unless `is_reader` says that whoever asks is not among its readers.
pub fn opened(stored: &Value, is_reader: impl FnOnce(Target) -> bool) -> Option<&Value> {
    if stored.get(MARK).is_none() {
        return Some(stored);
    }
    let kind = stored.get("allow_tgt_type").and_then(Value::as_str).unwrap_or("glob");
    let may_read = stored.get("allow_tgt").is_none_or(|tgt| Target::of_type(kind, tgt).is_some_and(is_reader));
    stored.get(DATA).filter(|_| may_read)
}

/// The names that Salt's `fun` asks for.
pub fn names(fun: &Value) -> Vec<String> {
    match fun.as_list() {
        Some(names) => names.iter().map(Value::py_str).collect(),
        None => fun.py_str().split(',').map(String::from).collect(),
    }
}

/// From `{name: {id: value}}` to what Salt returns for that `fun`: for one name, its map alone.
pub fn shaped(fun: &Value, found: Map) -> Map {
    let names = names(fun);
    if fun.as_list().is_some() || names.iter().any(|name| *name != names[0]) {
        return found;
    }
    found.into_values().next().and_then(Value::into_map).unwrap_or_default()
}
