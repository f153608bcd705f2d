//! Regular expressions as users write them for Python, with a bound on their work.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use fancy_regex::{Error, ParseError, Regex, RegexBuilder};
use serde::{Deserialize, Deserializer};
use sylvite_common::lock;
use sylvite_common::target::regex_from_python;

const MAX_BACKTRACKS: usize = 1_000_000;
const MAX_COMPILED_BYTES: usize = 8 << 20;

/// Equal patterns share one automaton, so a thousand devices with one profile cost no more than one.
#[derive(Clone, Debug)]
pub struct Pattern(Arc<Regex>);

impl Pattern {
    pub fn new(source: &str) -> Result<Self, String> {
        static IN_USE: Mutex<BTreeMap<String, Weak<Regex>>> = Mutex::new(BTreeMap::new());
        let in_use = || lock(&IN_USE);
        if let Some(regex) = in_use().get(source).and_then(Weak::upgrade) {
            return Ok(Self(regex));
        }
        let built = compile(regex_from_python(source));
        let regex = Arc::new(built.map_err(|why| format!("`{source}` is not a valid regular expression: {why}"))?);
        let mut in_use = in_use();
        in_use.retain(|_, regex| regex.strong_count() > 0);
        in_use.insert(source.to_owned(), Arc::downgrade(&regex));
        Ok(Self(regex))
    }

    /// As Python's `re.match`: tied to the start of the text, but not to its end.
    pub fn at_start(source: &str) -> Result<Self, String> {
        Self::new(&format!("^(?:{source})"))
    }

    /// For a caller who must tell "no match" from "gave up". The other methods take both for no match.
    pub fn regex(&self) -> &Regex {
        &self.0
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.0.is_match(text).unwrap_or(false)
    }

    pub fn find(&self, text: &str) -> Option<std::ops::Range<usize>> {
        Some(self.0.find(text).ok()??.range())
    }

    /// The first group of the first match, or the whole match if the pattern has no group.
    pub fn extract<'t>(&self, text: &'t str) -> Option<&'t str> {
        let groups = self.0.captures(text).ok()??;
        Some(groups.get(usize::from(groups.len() > 1))?.as_str())
    }
}

fn compile(mut source: String) -> Result<Regex, Error> {
    loop {
        match RegexBuilder::new(&source).backtrack_limit(MAX_BACKTRACKS).delegate_size_limit(MAX_COMPILED_BYTES).build()
        {
            // Python lets a look-around be repeated, which changes nothing, and a published template does so.
            Err(Error::ParseError(at, ParseError::TargetNotRepeatable))
                if source.get(at.saturating_sub(1)..=at) == Some(")+") =>
            {
                source.remove(at);
            }
            built => return built,
        }
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::up_to;

    use super::*;

    #[test]
    fn a_regular_expression() {
        let pattern = Pattern::new("^(?:(?=x)x)*?y").unwrap();
        up_to(1_000_000, |n| pattern.regex().is_match(&("x".repeat(n) + "y")).is_ok());
        // A letter takes 32 bytes when compiled, and the whole a few hundred more.
        let fits = |bytes: usize| Pattern::new(&format!("x{{{}}}", bytes / 32)).is_ok();
        assert_eq!([(8 << 20) - 1024, (8 << 20) + 1024].map(fits), [true, false]);
    }
}
