//! What is wrong with a config, and where.

use std::fmt::{self, Write};
use std::path::PathBuf;

use super::Loaded;

/// Shows as `FILE:LINE: message`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    pub file: PathBuf,
    /// None if the fault is in no one line.
    pub line: Option<usize>,
    pub message: String,
}

/// Everything that keeps a config from being used. Shows each of `problems` on a line.
#[derive(Clone, Debug, thiserror::Error)]
pub struct ConfigError {
    pub problems: Vec<Problem>,
    /// What would have been said had it loaded.
    pub warnings: Vec<Problem>,
}

/// The problems found so far.
#[derive(Default)]
pub(super) struct Findings {
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

impl Findings {
    pub fn and(mut self, other: Self) -> Self {
        self.errors.extend(other.errors);
        self.warnings.extend(other.warnings);
        self
    }

    /// `config` may be absent only if an error says why.
    pub fn conclude<T>(mut self, config: Option<T>) -> Result<Loaded<T>, ConfigError> {
        for list in [&mut self.errors, &mut self.warnings] {
            list.sort();
            list.dedup();
        }
        match config {
            Some(config) if self.errors.is_empty() => Ok(Loaded { config, warnings: self.warnings }),
            _ => Err(ConfigError { problems: self.errors, warnings: self.warnings }),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let text = format!("{}{line}: {}", self.file.display(), self.message);
        text.chars().try_for_each(|c| if c.is_control() { write!(f, "{}", c.escape_debug()) } else { f.write_char(c) })
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.problems.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))
    }
}
