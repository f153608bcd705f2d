//! What the drivers read alike in a profile and in its points.

use serde::de::DeserializeOwned;
use sylvite_common::Value;
use sylvite_common::value::from_value;

use crate::{DeviceError, Result};

/// A part of a profile, which `place` names in errors.
pub fn section<T: DeserializeOwned>(place: &str, value: &Value) -> Result<T> {
    from_value(value).map_err(|error| {
        let path: String = error.path.iter().map(|key| format!(".{key}")).collect();
        DeviceError::invalid(format!("{place}{path}: {}", error.message))
    })
}

/// A point's value, as a device or a caller writes true and false.
pub fn flag(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "1" | "true" | "on" | "yes" => Some(true),
        "0" | "false" | "off" | "no" => Some(false),
        _ => None,
    }
}
