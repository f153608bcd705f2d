//! The `proxy:` map of one device.

mod napalm;

use std::time::Duration;

use serde::de::DeserializeOwned;
use sylvite_common::value::{MASK, from_value};
use sylvite_common::{Map, Value};

use crate::{DeviceError, Result};

/// Each option is taken out by whoever honours it, so that what is left over can be reported.
pub struct Settings {
    options: Map,
    /// Salt's `os` grain for the device, if its pillar was written for NAPALM.
    pub(crate) napalm_driver: Option<String>,
    pub proxytype: String,
}

/// A credential. It does not print.
#[derive(Clone, PartialEq, Eq)]
pub struct Password(String);

impl Password {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Debug for Password {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(MASK)
    }
}

impl Settings {
    /// Rewrites a `napalm` or `junos` map into our own options.
    pub fn new(proxy: &Map) -> Result<Self> {
        let mut settings = Self { options: proxy.clone(), napalm_driver: None, proxytype: String::new() };
        settings.proxytype = settings.require::<String>("proxytype")?.to_lowercase();
        napalm::translate(&mut settings)?;
        Ok(settings)
    }

    /// A nested map of options, such as a jump host's.
    pub fn nested(&self, options: Map) -> Self {
        Self { options, napalm_driver: None, proxytype: self.proxytype.clone() }
    }

    /// Null and the empty string count as not set. Text is read as YAML if it has to be, since CSV has only text,
    /// in which a spreadsheet may write 22 as `22.0`.
    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
        let Some(value) = self.take_value(name) else { return Ok(None) };
        let as_yaml = |error| match value
            .as_str()
            .and_then(|text| sylvite_common::yaml::load(text.strip_suffix(".0").unwrap_or(text)).ok())
        {
            Some(parsed) => from_value(&parsed).map_err(|_| error),
            None => Err(error),
        };
        from_value(&value).or_else(as_yaml).map(Some).map_err(|error| wrong(name, error))
    }

    pub fn require<T: DeserializeOwned>(&mut self, name: &str) -> Result<T> {
        self.take(name)?.ok_or_else(|| wrong(name, "it is required"))
    }

    /// An error never shows the value.
    pub fn take_password(&mut self, name: &str) -> Result<Option<Password>> {
        match self.take_value(name).map(|value| value.exposed()) {
            None => Ok(None),
            Some(Value::Str(text)) => Ok(Some(Password(text))),
            Some(_) => Err(wrong(name, "it must be text, so put it in quotes")),
        }
    }

    /// A number of seconds, from 0.001 to a day.
    pub fn take_seconds(&mut self, name: &str) -> Result<Option<Duration>> {
        match self.take::<f64>(name)? {
            Some(seconds) if !(0.001..=86_400.0).contains(&seconds) => {
                Err(wrong(name, "expected 0.001 to 86400 seconds"))
            }
            seconds => Ok(seconds.map(Duration::from_secs_f64)),
        }
    }

    /// The option as it was written, secrets still marked.
    pub fn take_value(&mut self, name: &str) -> Option<Value> {
        self.options.shift_remove(name).filter(|value| *value != Value::Null && value.as_str() != Some(""))
    }

    /// The names of the options that nobody took.
    pub fn leftovers(&self) -> impl Iterator<Item = String> {
        self.options.iter().filter(|(_, value)| value.is_truthy()).map(|(name, _)| name.py_str())
    }
}

fn wrong(name: &str, why: impl std::fmt::Display) -> DeviceError {
    DeviceError::invalid(format!("the proxy option `{name}` is wrong: {why}"))
}
