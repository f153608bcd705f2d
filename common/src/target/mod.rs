//! Which minions a job is for.

mod compound;
mod error;
mod grain;
mod matcher;
mod nodegroups;
mod regex;
mod salt;
mod subnet;

use serde::{Deserialize, Serialize};

pub use self::regex::from_python as regex_from_python;
pub use error::TargetError;
pub use grain::Clue;
pub use matcher::{Matcher, Subject};
pub use nodegroups::Nodegroups;

use crate::{MinionId, Value};

/// For a glob or a regular expression on ids.
const MAX_PATTERN_BYTES: usize = 65_536;
const MAX_IDS: usize = 1_000_000;
const MAX_COMPOUND_BYTES: usize = 8 << 20;
const MAX_WORDS: usize = 10_000;
/// For parentheses, `not` and nodegroups.
const MAX_NESTING: usize = 64;

/// A target as the user wrote it. This is the form that is sent and stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Glob(String),
    Pcre(String),
    List(Vec<String>),
    Grain {
        expr: String,
        delimiter: String,
    },
    GrainPcre {
        expr: String,
        delimiter: String,
    },
    Pillar {
        expr: String,
        delimiter: String,
    },
    PillarPcre {
        expr: String,
        delimiter: String,
    },
    Ipcidr(String),
    Nodegroup(String),
    Compound(String),
    /// Every minion behind a syndic whose id matches this glob, at any depth.
    Behind(String),
}

impl Target {
    pub fn list_of<'a>(ids: impl IntoIterator<Item = &'a MinionId>) -> Self {
        Self::List(ids.into_iter().map(|id| id.as_str().to_owned()).collect())
    }

    /// From a `tgt_type` and a `tgt`; `None` for an unknown type.
    pub fn of_type(kind: &str, tgt: &Value) -> Option<Self> {
        let (expr, delimiter) = (tgt.py_str(), ":".to_owned());
        Some(match (kind, tgt.as_list()) {
            ("list", Some(ids)) => Self::List(ids.iter().map(Value::py_str).collect()),
            ("list", None) => Self::List(expr.split(',').map(|id| id.trim().to_owned()).collect()),
            ("glob", _) => Self::Glob(expr),
            ("pcre", _) => Self::Pcre(expr),
            ("grain", _) => Self::Grain { expr, delimiter },
            ("grain_pcre", _) => Self::GrainPcre { expr, delimiter },
            ("pillar", _) => Self::Pillar { expr, delimiter },
            ("pillar_pcre", _) => Self::PillarPcre { expr, delimiter },
            ("ipcidr", _) => Self::Ipcidr(expr),
            ("nodegroup", _) => Self::Nodegroup(expr),
            ("compound", Some(words)) => Self::of_words(words.iter().map(Value::py_str)),
            ("compound", None) => Self::Compound(expr),
            ("behind", _) => Self::Behind(expr),
            _ => return None,
        })
    }

    /// The `tgt` of Salt's events.
    pub fn tgt(&self) -> Value {
        match self {
            Self::List(ids) => ids.iter().collect(),
            Self::Glob(text)
            | Self::Pcre(text)
            | Self::Grain { expr: text, .. }
            | Self::GrainPcre { expr: text, .. }
            | Self::Pillar { expr: text, .. }
            | Self::PillarPcre { expr: text, .. }
            | Self::Ipcidr(text)
            | Self::Nodegroup(text)
            | Self::Compound(text)
            | Self::Behind(text) => text.into(),
        }
    }

    /// The `tgt_type` of Salt's events.
    pub fn tgt_type(&self) -> &'static str {
        match self {
            Self::Glob(_) => "glob",
            Self::Pcre(_) => "pcre",
            Self::List(_) => "list",
            Self::Grain { .. } => "grain",
            Self::GrainPcre { .. } => "grain_pcre",
            Self::Pillar { .. } => "pillar",
            Self::PillarPcre { .. } => "pillar_pcre",
            Self::Ipcidr(_) => "ipcidr",
            Self::Nodegroup(_) => "nodegroup",
            Self::Compound(_) => "compound",
            Self::Behind(_) => "behind",
        }
    }

    /// The same target without nodegroups, which mean nothing below the master that defines them.
    pub fn expand(&self, nodegroups: &Nodegroups) -> Result<Self, TargetError> {
        match self {
            Self::Nodegroup(name) => nodegroups.expand_group(name).map(Self::Compound),
            Self::Compound(expr) if expr.contains("N@") => nodegroups.expand_expr(expr).map(Self::Compound),
            _ => Ok(self.clone()),
        }
    }

    /// Finds what [`Self::compile`] would, but for a size, at a fraction of its cost.
    pub fn check(&self) -> Result<(), TargetError> {
        Matcher::new(self, &mut regex::Regexes::syntax_only()).map(drop)
    }

    /// What it would cost and look at: how many regular expressions it has, and whether it reads the pillar.
    pub fn weigh(&self) -> Result<(usize, bool), TargetError> {
        let mut regexes = regex::Regexes::syntax_only();
        Matcher::new(self, &mut regexes).map(|it| (regexes.count(), it.needs_pillar()))
    }

    /// Checks the target and prepares it for matching. Nodegroups must have been expanded.
    pub fn compile(&self) -> Result<Matcher, TargetError> {
        Matcher::new(self, &mut regex::Regexes::new())
    }
}

#[cfg(test)]
mod tests;
