//! The two kinds of pattern in rules.

use std::sync::OnceLock;

use crate::glob::Glob;
use crate::target::{Matcher, Target};

/// A regular expression that has to match at the start. It is compiled when first used, since every command reads
/// the config and only a daemon applies it.
#[derive(Clone, Debug)]
pub struct Prefix {
    text: String,
    compiled: OnceLock<Option<Matcher>>,
}

/// A name, a glob or a regular expression, which has to match the whole.
#[derive(Clone, Debug)]
pub struct Whole {
    glob: Glob,
    regex: Option<Prefix>,
}

impl Prefix {
    pub fn new(text: &str) -> Result<Self, String> {
        let text = if text.is_empty() { "^" } else { text };
        Target::Pcre(text.into()).check().map_err(|error| error.to_string())?;
        Ok(Self { text: text.into(), compiled: OnceLock::new() })
    }

    pub fn matches(&self, text: &str) -> bool {
        let compiled = self.compiled.get_or_init(|| Target::Pcre(self.text.clone()).compile().ok());
        compiled.as_ref().is_some_and(|it| it.matches_id(text))
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether its author has said what may follow the match.
    pub fn has_ending(&self) -> bool {
        ["$", r"\Z", ".*", ".+"].iter().any(|end| self.text.trim_end_matches(')').ends_with(end))
    }
}

impl Whole {
    /// For what is granted: `j.doe` is that name alone, and `ops*` does not match `op`.
    pub fn narrow(text: &str) -> Self {
        let is_regex = text.contains(['\\', '^', '$', '|', '(', '{']) || text.contains(".*") || text.contains(".+");
        Self { regex: Self::wide(text).regex.filter(|_| is_regex || text.contains("]+")), glob: Glob::new(text) }
    }

    /// For what is forbidden: it counts in every way that it can be read.
    pub fn wide(text: &str) -> Self {
        Self { glob: Glob::new(text), regex: Prefix::new(&format!(r"(?:{text})\Z")).ok() }
    }

    pub fn matches(&self, text: &str) -> bool {
        self.as_str() == text || self.glob.matches(text) || self.regex.as_ref().is_some_and(|it| it.matches(text))
    }

    pub fn as_str(&self) -> &str {
        self.glob.as_str()
    }
}
