//! A recorded exchange with a device, against which a profile can be tried with no device at hand.

use indexmap::IndexMap;
use serde::Deserialize;
use sylvite_common::value::from_value;
use sylvite_common::yaml::Document;
use sylvite_common::{Map, Value};

use crate::{DeviceError, Kind, Profile, Result};

/// One call. A file of recordings is a YAML list of them.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recording {
    pub function: String,
    #[serde(default)]
    args: Map,
    /// By the names under the function's `fetch`, what the device sent.
    #[serde(default)]
    replies: IndexMap<String, String>,
    /// The function's `out`. A map in it need have only some of the keys, unless it is empty.
    pub expect: Option<Value>,
}

impl Recording {
    /// `label` names the file in errors.
    pub fn parse_all(label: &str, text: &str) -> Result<Vec<Self>> {
        let at = |line: usize, why: &dyn std::fmt::Display| DeviceError::invalid(format!("{label}:{line}: {why}"));
        let document = Document::parse(text).map_err(|error| at(error.line, &error.message))?;
        // `salt --out=yaml` puts them under the device's id.
        let lists =
            document.value.as_map().map(|by_id| by_id.values().filter_map(Value::as_list).flatten().cloned().collect());
        let all: Vec<Self> = from_value(lists.as_ref().unwrap_or(&document.value))
            .map_err(|error| at(document.line_of(&error.path), &error))?;
        if all.is_empty() { Err(at(1, &"it holds no recording")) } else { Ok(all) }
    }

    /// What the function would give as `out`.
    pub fn play(&self, profile: &Profile, kind: &Kind) -> Result<Value> {
        let lacking =
            || DeviceError::invalid(format!("the profile {} does not define {}", profile.name, self.function));
        let recipe = profile.functions.get(&self.function).ok_or_else(lacking)?;
        if let Some(name) = self.replies.keys().find(|name| recipe.fetch.iter().all(|fetch| fetch.name != **name)) {
            return Err(DeviceError::invalid(format!("{} fetches nothing named `{name}`", self.function)));
        }
        let reply = |fetch: &super::recipe::Fetch| match self.replies.get(&fetch.name) {
            None if !fetch.optional => Err(DeviceError::invalid(format!("there is no reply for `{}`", fetch.name))),
            reply => Ok(reply.cloned()),
        };
        let replies: Vec<Option<String>> = recipe.fetch.iter().map(reply).collect::<Result<_>>()?;
        Ok(recipe.shape.assemble(recipe.rows(profile, kind, &replies, &self.args)?, &self.args))
    }

    /// Where `out` is not as expected, a line each.
    pub fn differences(&self, out: &Value) -> Vec<String> {
        let mut lines = Vec::new();
        self.expect.iter().for_each(|expected| compare("out", expected, Some(out), &mut lines));
        lines
    }
}

fn compare(path: &str, expected: &Value, actual: Option<&Value>, lines: &mut Vec<String>) {
    match (expected, actual) {
        (Value::Map(expected), Some(Value::Map(actual))) if !expected.is_empty() => {
            expected
                .iter()
                .for_each(|(key, it)| compare(&format!("{path}.{}", key.py_str()), it, actual.get(key), lines));
        }
        (Value::List(expected), Some(Value::List(actual))) if expected.len() == actual.len() => {
            let pairs = expected.iter().zip(actual).enumerate();
            pairs.for_each(|(index, (it, actual))| compare(&format!("{path}.{index}"), it, Some(actual), lines));
        }
        (Value::Int(whole), Some(Value::Float(number))) if *whole as f64 == *number => {}
        (expected, Some(actual)) if expected == actual => {}
        _ => {
            let actual = actual.map_or("nothing".into(), Value::py_repr);
            lines.push(format!("{path}: expected {}, got {actual}", expected.py_repr()));
        }
    }
}
