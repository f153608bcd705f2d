//! A value with its place in the file, and the mistakes found at such places.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::PathBuf;

use serde::de::Error;
use sylvite_common::Value;
use sylvite_common::config::Problem;
use sylvite_common::value::FromValueError;
use sylvite_common::yaml::Document;

#[derive(Clone)]
pub(super) struct Item<'a> {
    pub value: &'a Value,
    document: &'a Document,
    path: Vec<String>,
}

/// What is wrong with a file, in the order of its lines. A default that many nodes take is reported once.
#[derive(Debug)]
pub struct Findings {
    file: PathBuf,
    pub errors: BTreeSet<Problem>,
    pub warnings: BTreeSet<Problem>,
}

impl<'a> Item<'a> {
    pub fn root(document: &'a Document) -> Self {
        Self { value: &document.value, document, path: Vec::new() }
    }

    /// The same place, with nothing in it.
    pub fn emptied(self) -> Self {
        Self { value: &Value::Null, ..self }
    }

    pub fn line(&self) -> usize {
        self.document.line_of(&self.path)
    }

    /// What stands under a key, unless that is nothing.
    pub fn get(&self, key: &str) -> Option<Self> {
        self.value.get(key).filter(|value| **value != Value::Null).map(|value| self.child(key.to_owned(), value))
    }

    /// The items of a list, or else this one alone.
    pub fn one_or_many(&self) -> Vec<Self> {
        let Some(items) = self.value.as_list() else { return vec![self.clone()] };
        items.iter().enumerate().map(|(index, value)| self.child(index.to_string(), value)).collect()
    }

    pub fn entries(&self) -> impl Iterator<Item = (&'a Value, Self)> {
        self.value.as_map().into_iter().flatten().map(|(key, value)| (key, self.child(key.py_str(), value)))
    }

    /// Reports anything but a map of the known keys.
    pub fn check_keys(&self, known: &'static [&'static str], findings: &mut Findings) {
        if !matches!(self.value, Value::Map(_) | Value::Null) {
            let what = format!("lines of `key: value`, with keys among {}", known.join(", "));
            self.report(expected(what, self.value), findings);
        }
        for (key, item) in self.entries().map(|(key, item)| (key.py_str(), item)) {
            if !known.contains(&key.as_str()) {
                findings.error(item.line(), FromValueError::unknown_field(&key, known));
            }
        }
    }

    /// The value under a key, or None if it is absent or bad.
    pub fn parse<T>(
        &self,
        key: &str,
        findings: &mut Findings,
        parse: impl FnOnce(&Value) -> Result<T, String>,
    ) -> Option<T> {
        let item = self.get(key)?;
        parse(item.value).map_err(|why| item.report(why, findings)).ok()
    }

    /// Notes an error here, under the name of the key.
    pub fn report(&self, why: impl Display, findings: &mut Findings) {
        match self.path.last() {
            Some(key) => findings.error(self.line(), format_args!("`{key}`: {why}")),
            None => findings.error(self.line(), why),
        }
    }

    fn child(&self, step: String, value: &'a Value) -> Self {
        Self { value, document: self.document, path: [self.path.clone(), vec![step]].concat() }
    }
}

pub(super) fn expected(what: impl Display, found: &Value) -> String {
    let found = match found {
        Value::Null => "nothing".into(),
        Value::List(_) => "a list".into(),
        Value::Map(_) => "a map".into(),
        other => other.py_repr().chars().take(100).collect::<String>(),
    };
    format!("expected {what}, found {found}")
}

impl Findings {
    pub(super) fn new(file: PathBuf) -> Self {
        Self { file, errors: BTreeSet::new(), warnings: BTreeSet::new() }
    }

    pub fn error(&mut self, line: usize, message: impl Display) {
        self.errors.insert(self.problem(line, message));
    }

    pub fn warn(&mut self, line: usize, message: impl Display) {
        self.warnings.insert(self.problem(line, message));
    }

    fn problem(&self, line: usize, message: impl Display) -> Problem {
        Problem { file: self.file.clone(), line: Some(line), message: message.to_string() }
    }
}
