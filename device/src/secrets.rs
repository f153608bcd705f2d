//! Keeps a device's credentials out of what is said about it.

use sylvite_common::Value;
use sylvite_common::value::MASK;

use crate::DeviceError;

/// Longest first, so that one which holds another is masked whole.
pub(crate) fn secrets_in(value: &Value) -> Vec<String> {
    let mut secrets = match value {
        Value::Secret(secret) => vec![secret.expose().exposed().py_str()],
        Value::List(items) => items.iter().flat_map(secrets_in).collect(),
        Value::Map(map) => map.values().flat_map(secrets_in).collect(),
        _ => Vec::new(),
    };
    secrets.retain(|secret| !secret.is_empty());
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets
}

pub(crate) fn scrub(error: DeviceError, secrets: &[String]) -> DeviceError {
    error.map_text(&|text| scrub_text(text, secrets))
}

pub(crate) fn scrub_text(text: &str, secrets: &[String]) -> String {
    secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
}
