//! `sdb://PROFILE/KEY`: a value that is kept elsewhere. The drivers here need no network.

use std::path::Path;

use crate::value::{merge, traverse};
use crate::{Map, Value, yaml};

pub struct Address<'a> {
    pub profile: &'a str,
    pub key: &'a str,
}

impl<'a> Address<'a> {
    pub fn parse(uri: &'a str) -> Option<Self> {
        let (profile, key) = uri.strip_prefix("sdb://")?.split_once('/').filter(|(_, key)| !key.is_empty())?;
        Some(Self { profile, key })
    }
}

/// The value as a secret, or null. It blocks.
pub fn get(profile: &Value, key: &str) -> Result<Value, String> {
    let found = match profile.get("driver").map(Value::py_str).unwrap_or_default().as_str() {
        "env" => std::env::var(key).ok().into(),
        "yaml" => from_yaml(profile, key)?,
        other => return Err(format!("the sdb driver `{other}` is not one of env, yaml and vault")),
    };
    Ok(secret_leaves(found))
}

/// Lists and maps stay what they are, so that they can be merged and looked into.
pub fn secret_leaves(value: Value) -> Value {
    match value {
        Value::List(items) => items.into_iter().map(secret_leaves).collect(),
        Value::Map(map) => map.into_iter().map(|(key, item)| (key, secret_leaves(item))).collect::<Map>().into(),
        Value::Null | Value::Bool(_) | Value::Secret(_) => value,
        leaf => Value::secret(leaf),
    }
}

fn from_yaml(profile: &Value, key: &str) -> Result<Value, String> {
    if let Some(name) = ["gpg", "merge"].into_iter().find(|name| profile.get(name).is_some_and(Value::is_truthy)) {
        return Err(format!("`{name}` of the sdb driver `yaml` is not supported"));
    }
    let mut all = Map::new();
    for file in profile.get("files").and_then(Value::as_list).unwrap_or_default().iter().map(Value::py_str) {
        match yaml::read_document(Path::new(&file)) {
            Ok(document) => merge(&mut all, document.value.into_map().unwrap_or_default()),
            Err(error) if error.is_not_found() => {}
            // The message could quote a secret.
            Err(error) => match error.position {
                Some((line, _)) => return Err(format!("{file}:{line}: it is not valid YAML")),
                None => return Err(format!("{file}: {}", error.message)),
            },
        }
    }
    Ok(traverse(&all, key, ":").cloned().unwrap_or_default())
}

/// Puts each value of a config in the place of its address. Those in Vault are left for `config.get`.
pub(crate) fn resolve(value: &mut Value, config: &Map) -> Result<(), String> {
    match value {
        Value::List(items) => items.iter_mut().try_for_each(|item| resolve(item, config)),
        Value::Map(map) => map.values_mut().try_for_each(|item| resolve(item, config)),
        Value::Str(uri) => {
            let Some(Address { profile, key }) = Address::parse(uri) else { return Ok(()) };
            let is_local = |it: &&Value| it.get("driver").is_some_and(|driver| driver.as_str() != Some("vault"));
            if let Some(profile) = config.get(profile).filter(is_local) {
                *value = get(profile, key)?;
            }
            Ok(())
        }
        _ => Ok(()),
    }
}
