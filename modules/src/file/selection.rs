//! `include_pat` and `exclude_pat`.

use sylvite_common::Value;
use sylvite_common::function::{FromArg, Result};
use sylvite_common::glob::Glob;

use super::pattern::{Flags, Pattern};

/// Globs, or regular expressions after `E@`.
pub struct Patterns(Vec<Test>);

enum Test {
    Glob(Glob),
    Regex(Box<Pattern>),
}

/// With no pattern to include, all is included.
pub fn is_selected(path: &str, include: &Patterns, exclude: &Patterns) -> Result<bool> {
    Ok((include.0.is_empty() || include.matches(path)?) && !exclude.matches(path)?)
}

impl Patterns {
    pub fn matches(&self, path: &str) -> Result<bool> {
        self.0.iter().try_fold(false, |found, test| match test {
            _ if found => Ok(true),
            Test::Glob(glob) => Ok(glob.matches(path)),
            Test::Regex(pattern) => pattern.is_in(path),
        })
    }
}

impl FromArg for Patterns {
    fn from_arg(value: Value) -> Result<Self, String> {
        let test = |text: String| match text.strip_prefix("E@") {
            Some(regex) => Pattern::new(regex, Flags::NONE)
                .map(|it| Test::Regex(it.into()))
                .map_err(|why| format!("is wrong: {why}")),
            None => Ok(Test::Glob(Glob::new(&text))),
        };
        let texts = if value.is_truthy() { Vec::from_arg(value)? } else { Vec::new() };
        texts.into_iter().map(test).collect::<Result<_, _>>().map(Self)
    }
}
