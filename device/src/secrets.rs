//! Keeps a device's credentials out of what is said about it.

use sylvite_common::Value;
use sylvite_common::value::MASK;

use crate::DeviceError;

/// Longest first, so that one which holds another is masked whole.
pub(crate) fn secrets_in(value: &Value) -> Vec<String> {
    let mut secrets = match value {
        Value::Secret(secret) => spellings(secret.expose().exposed().py_str()),
        Value::List(items) => items.iter().flat_map(secrets_in).collect(),
        Value::Map(map) => map.values().flat_map(secrets_in).collect(),
        _ => Vec::new(),
    };
    secrets.retain(|secret| !secret.is_empty());
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets.dedup();
    secrets
}

pub(crate) fn scrub(error: DeviceError, secrets: &[String]) -> DeviceError {
    error.map_text(&|text| scrub_text(text, secrets))
}

pub(crate) fn scrub_text(text: &str, secrets: &[String]) -> String {
    secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
}

/// As it is, and as XML and JSON write it.
fn spellings(secret: String) -> Vec<String> {
    let xml = secret.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let quoted = xml.replace('"', "&quot;").replace('\'', "&apos;");
    vec![secret.replace('\\', "\\\\").replace('"', "\\\""), xml, quoted, secret]
}

pub(crate) fn mark(value: Value, secrets: &[String]) -> Value {
    match value {
        Value::Str(ref text) if secrets.iter().any(|secret| text.contains(secret)) => Value::secret(value),
        Value::List(items) => items.into_iter().map(|item| mark(item, secrets)).collect(),
        Value::Map(map) => Value::Map(Box::new(map.into_iter().map(|(key, it)| (key, mark(it, secrets))).collect())),
        plain => plain,
    }
}
