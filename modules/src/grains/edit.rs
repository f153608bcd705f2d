//! Changes to nested grains. A top-level grain is always saved whole. The errors are Salt's refusals, word for word.

use sylvite_common::function::Error;
use sylvite_common::value::{MAX_DEPTH, traverse};
use sylvite_common::{Map, Value, map};

/// The grains file, while it is locked.
pub struct Edit<'a> {
    file: &'a mut Map,
    /// The minion's grains, with what other writers have saved since it last read the file.
    grains: Map,
    configured: &'a Map,
}

impl<'a> Edit<'a> {
    pub fn new(file: &'a mut Map, current: &Map, configured: &'a Map) -> Self {
        let mut grains = current.clone();
        grains.extend(file.clone().into_iter().filter(|(name, _)| !configured.contains_key(name)));
        Self { file, grains, configured }
    }

    pub fn save(&mut self, name: Value, value: Value, destructive: bool) {
        if self.configured.contains_key(&name) {
            tracing::warn!(
                "the grain {} is set in the minion's config, which overrides the grains file",
                name.py_repr()
            );
        }
        if destructive && value == Value::Null {
            self.file.shift_remove(&name);
        } else {
            self.file.insert(name, value);
        }
    }

    fn get(&self, key: &str, delimiter: &str) -> Option<&Value> {
        traverse(&self.grains, key, delimiter)
    }

    /// Puts a value at a key, and returns the top-level grain that holds it.
    fn put(&mut self, key: &Key, mut value: Value, force: bool, destructive: bool) -> Result<Map, String> {
        let mut path = key.path.as_str();
        while let Some((above, step)) = path.rsplit_once(&key.delimiter) {
            let parent = self.get(above, &key.delimiter).cloned().unwrap_or_else(|| Map::new().into());
            value = match parent {
                Value::Map(map) => put_in_map(*map, step, value, destructive).into(),
                Value::List(items) => put_in_list(items, step, value).into(),
                _ if force || parent.as_str() == Some(step) => map! { step => value }.into(),
                _ => {
                    let found = parent.py_str();
                    return Err(format!(
                        "The key '{above}' value is '{found}', which is different from \
                         the provided key '{step}'. {FORCE}"
                    ));
                }
            };
            path = above;
        }
        self.save(path.into(), value.clone(), destructive);
        Ok(map! { path => value })
    }
}

const FORCE: &str = "Use 'force=True' to overwrite.";

/// A key with few enough steps for the value that it builds.
pub struct Key {
    path: String,
    delimiter: String,
}

impl Key {
    pub fn new(path: String, delimiter: String) -> Result<Self, Error> {
        if delimiter.is_empty() {
            Err(Error::Invocation("Argument 'delimiter' must not be empty".into()))
        } else if path.matches(&delimiter).count() >= MAX_DEPTH {
            Err(Error::Invocation(format!("Argument 'key' must have at most {MAX_DEPTH} steps")))
        } else {
            Ok(Self { path, delimiter })
        }
    }
}

/// `None` if the grain has that value already.
pub fn set(edit: &mut Edit, key: &Key, value: Value, force: bool, destructive: bool) -> Result<Option<Map>, String> {
    let is_nested = |value: &Value| matches!(value, Value::Map(_) | Value::List(_));
    let path = &key.path;
    match edit.get(path, &key.delimiter) {
        Some(old) if *old == value && !(destructive && value == Value::Null) => Ok(None),
        Some(old) if !force && is_nested(old) => {
            Err(format!("The key '{path}' exists but is a dict or a list. {FORCE}"))
        }
        Some(old) if !force && *old != Value::Null && is_nested(&value) => {
            Err(format!("The key '{path}' exists and the given value is a dict or a list. {FORCE}"))
        }
        _ => edit.put(key, value, force, destructive).map(Some),
    }
}

pub fn append(edit: &mut Edit, key: &Key, value: Value, convert: bool) -> Result<Map, String> {
    let mut items = list_at(edit, key, convert)?;
    match value {
        _ if items.contains(&value) => {
            return Err(format!("The val {} was already in the list {}", value.py_str(), key.path));
        }
        Value::List(more) => items.extend(more),
        _ => items.push(value),
    }
    edit.put(key, items.into(), false, false)
}

pub fn remove(edit: &mut Edit, key: &Key, value: &Value) -> Result<Map, String> {
    let mut items = list_at(edit, key, false)?;
    let found = items.iter().position(|item| item == value);
    items.remove(found.ok_or_else(|| format!("The val {} was not in the list {}", value.py_str(), key.path))?);
    edit.put(key, items.into(), false, false)
}

fn list_at(edit: &Edit, key: &Key, convert: bool) -> Result<Vec<Value>, String> {
    match edit.get(&key.path, &key.delimiter) {
        None => Ok(Vec::new()),
        Some(Value::List(items)) => Ok(items.clone()),
        Some(Value::Null) if convert => Ok(Vec::new()),
        Some(other) if convert => Ok(vec![other.clone()]),
        Some(_) => Err(format!("The key {} is not a valid list", key.path)),
    }
}

fn put_in_map(mut map: Map, step: &str, value: Value, destructive: bool) -> Map {
    // A key that YAML read as a number is meant by its text, as when it is looked up.
    let key = map.keys().find(|key| key.py_str() == step).cloned().unwrap_or_else(|| step.into());
    if destructive && value == Value::Null {
        map.shift_remove(&key);
    } else {
        map.insert(key, value);
    }
    map
}

/// In a list, a step names the items that are that text or have that key.
fn put_in_list(mut items: Vec<Value>, step: &str, value: Value) -> Vec<Value> {
    let is_named = |item: &Value| item.as_str() == Some(step) || item.get(step).is_some();
    if !items.iter().any(is_named) {
        items.push(step.into());
    }
    for item in items.iter_mut().filter(|item| is_named(item)) {
        *item = put_in_map(item.as_map().cloned().unwrap_or_default(), step, value.clone(), false).into();
    }
    items
}
