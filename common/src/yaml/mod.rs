//! YAML as Salt reads it, which is close to YAML 1.1: `yes` is true, `16:10` is 970 and `0644` is 644.

mod budget;
mod build;
mod dump;
mod explain;
mod file;
mod indent;
mod respell;
mod scalar;

use budget::Budget;
pub use dump::{Dumper, Layout, dump, dump_as};
pub use file::{FileError, MAX_FILE_BYTES, read_document, read_file};
pub use scalar::resolve_plain;
pub(crate) use scalar::resolve_typed;

use crate::Value;

/// Reads one document. An empty text is null.
pub fn load(text: &str) -> Result<Value, YamlError> {
    Document::parse(text).map(|document| document.value)
}

/// Reads an argument, at a cost in proportion to its length.
pub(crate) fn load_word(word: &str) -> Option<Value> {
    Document::within(word, Budget::of_word(word)).ok().map(|document| document.value)
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
pub struct YamlError {
    /// Counted from 1, as is the column.
    pub line: usize,
    pub column: usize,
    pub message: String,
}

/// A value that remembers where each of its parts was written.
#[derive(Clone, Debug)]
pub struct Document {
    pub value: Value,
    lines: Lines,
}

/// The line of a key or list item, and those of the entries below it, in their order.
#[derive(Clone, Debug, Default)]
struct Lines {
    line: usize,
    below: Vec<Lines>,
}

impl Document {
    pub fn parse(text: &str) -> Result<Self, YamlError> {
        Self::within(text, Budget::DOCUMENT)
    }

    fn within(text: &str, mut budget: Budget) -> Result<Self, YamlError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        respell::parse(text, &mut budget).map_err(|error| explain::in_plain_words(error, text))
    }

    /// The line of the item at a path of keys and list indexes, or of its nearest ancestor that exists.
    pub fn line_of(&self, path: &[impl AsRef<str>]) -> usize {
        let (mut value, mut lines) = (&self.value, &self.lines);
        for step in path {
            let Some((index, item)) = child(value, step.as_ref()) else { break };
            let Some(below) = lines.below.get(index) else { break };
            (value, lines) = (item, below);
        }
        lines.line
    }
}

fn child<'a>(parent: &'a Value, step: &str) -> Option<(usize, &'a Value)> {
    match parent {
        Value::Map(map) => {
            let (index, _, item) = map.get_full(step).or_else(|| map.get_full(&resolve_plain(step)))?;
            Some((index, item))
        }
        Value::List(items) => step.parse().ok().and_then(|index| Some((index, items.get(index)?))),
        _ => None,
    }
}

#[cfg(test)]
mod tests;
