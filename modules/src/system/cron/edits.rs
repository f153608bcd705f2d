//! The changes that can be asked of a crontab.

use std::ops::RangeInclusive;

use sylvite_common::Value;
use sylvite_common::function::{Error, FromArg, Result};
use sylvite_macros::FromArgs;

use super::table::{IDENTIFIER, Job, Table, plain};
use crate::system::words::{Line, Word};

/// What `random` picks from. Every month has these days.
const RANGES: [RangeInclusive<u32>; 5] = [0..=59, 0..=23, 1..=28, 1..=12, 0..=6];

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Present,
    New,
    Updated,
}

#[derive(FromArgs)]
pub struct Times {
    /// Each of the five may be `random`, and is then picked once.
    #[default("*")]
    pub minute: Time,
    #[default("*")]
    pub hour: Time,
    #[default("*")]
    pub daymonth: Time,
    #[default("*")]
    pub month: Time,
    #[default("*")]
    pub dayweek: Time,
}

pub struct Time(String);

/// Such as `@daily`.
pub struct Special(pub String);

/// One line, without the blanks around it.
#[derive(Clone)]
pub struct Trimmed(pub String);

#[derive(FromArgs)]
pub struct Notes {
    /// Keeps the job, as a comment.
    #[default(false)]
    pub commented: bool,
    pub comment: Option<String>,
}

pub enum When {
    Times(Times),
    Special(Special),
}

impl Outcome {
    pub fn word(self) -> &'static str {
        ["present", "new", "updated"][self as usize]
    }
}

impl Table {
    pub fn set_job(&mut self, when: When, command: &str, identifier: Option<&str>, notes: Notes) -> Result<Outcome> {
        let comment = notes.comment.as_ref().map(|it| plain(it.lines()));
        if command.is_empty() {
            return Err(Error::Invocation("The command must not be empty".into()));
        } else if comment.as_ref().is_some_and(|it| it.contains(IDENTIFIER) || it.contains(['\r', '\0'])) {
            return Err(Error::Invocation(format!(
                "Argument 'comment' must not hold {IDENTIFIER} or control characters"
            )));
        }
        let identifier = identifier.filter(|it| !it.is_empty());
        let at = self.find(command, identifier);
        let old = at.map(|at| &self.jobs[at]);
        let job = Job {
            when: when.fields(old.filter(|it| !it.is_special()).map_or(&[], |it| &it.when)),
            command: command.into(),
            identifier: identifier.map(String::from),
            comment: comment.or_else(|| old?.comment.clone()),
            is_disabled: notes.commented,
        };
        if old.is_some_and(|old| old.to_string() == job.to_string()) {
            return Ok(Outcome::Present);
        }
        let outcome = at.map(|at| self.jobs.remove(at)).map_or(Outcome::New, |_| Outcome::Updated);
        self.jobs.push(job);
        Ok(outcome)
    }

    /// Returns whether there was such a job.
    pub fn remove_job(&mut self, command: &str, identifier: Option<&str>, is_meant: impl Fn(&Job) -> bool) -> bool {
        self.find(command, identifier).filter(|at| is_meant(&self.jobs[*at])).map(|at| self.jobs.remove(at)).is_some()
    }

    pub fn set_variable(&mut self, name: &Word, value: Option<&Trimmed>) -> Result<Outcome> {
        if name.contains('=') || name.starts_with(|it: char| !it.is_alphabetic() && it != '_') {
            return Err(Error::Invocation(format!("'{name}' cannot be the name of a variable")));
        }
        let pair = (name.to_string(), value.map(|it| &*it.0).filter(|it| !it.is_empty()).unwrap_or("\"\"").to_owned());
        if self.variables.iter().rfind(|it| it.0 == pair.0) == Some(&pair) {
            return Ok(Outcome::Present);
        }
        let outcome = if self.remove_variable(name) { Outcome::Updated } else { Outcome::New };
        self.variables.push(pair);
        Ok(outcome)
    }

    pub fn remove_variable(&mut self, name: &str) -> bool {
        self.variables.extract_if(.., |it| it.0 == name).count() > 0
    }
}

impl When {
    /// What was picked at random before stays.
    fn fields(self, old: &[String]) -> Vec<String> {
        match self {
            Self::Special(special) => vec![special.0],
            Self::Times(Times { minute, hour, daymonth, month, dayweek }) => {
                let fields = [minute, hour, daymonth, month, dayweek].into_iter().zip(RANGES).enumerate();
                fields.map(|(at, (time, all))| time.field(all, old.get(at).filter(|it| *it != "*"))).collect()
            }
        }
    }
}

impl Time {
    fn field(self, all: RangeInclusive<u32>, old: Option<&String>) -> String {
        let bounds = self.0.split_once(':').and_then(|(a, b)| Some([a.parse::<u32>().ok()?, b.parse().ok()?]));
        let (range, kept) = match bounds.map(|[a, b]| a.min(b)..=a.max(b)) {
            Some(range) => (range.clone(), old.filter(|it| it.parse().is_ok_and(|it| range.contains(&it)))),
            None if self.0 == "random" => (all, old),
            None => return self.0,
        };
        kept.cloned().unwrap_or_else(|| fastrand::u32(range).to_string())
    }

    pub fn admits(&self, field: &str) -> bool {
        self.0 == field || (self.0 == "random" && field != "*")
    }
}

impl FromArg for Time {
    fn from_arg(value: Value) -> Result<Self, String> {
        let text = Option::<String>::from_arg(value)?.unwrap_or("*".into()).trim().to_lowercase();
        let is_field = !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || "*,-/:~".contains(it));
        if is_field { Ok(Self(text)) } else { Err(format!("is not a field of a crontab: '{}'", text.escape_debug())) }
    }
}

impl FromArg for Special {
    fn from_arg(value: Value) -> Result<Self, String> {
        Some(Word::from_arg(value)?.0).filter(|it| it.starts_with('@')).map(Self).ok_or("must be such as @daily".into())
    }
}

impl FromArg for Trimmed {
    fn from_arg(value: Value) -> Result<Self, String> {
        Line::from_arg(String::from_arg(value)?.trim().into()).map(|it| Self(it.0))
    }
}
