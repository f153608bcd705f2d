//! Regular expressions as Python's `re.match` applies them: tied to the start of the text, but not to its end.

use fancy_regex::{Expr, RegexBuilder, RegexInput};

use super::TargetError;
use super::matcher::{GaveUp, Verdict};

const MAX_PER_TARGET: usize = 256;
const MAX_COMPILED_BYTES: usize = 4 << 20;
const MAX_BACKTRACKS: usize = 100_000;

/// The default one matches nothing.
#[derive(Clone, Debug, Default)]
pub(super) struct Regex(Option<Box<fancy_regex::Regex>>);

/// Compiles the expressions of one target, and counts them.
pub(super) struct Regexes {
    reserved: usize,
    syntax_only: bool,
}

impl Regex {
    pub fn matches(&self, text: &str) -> Verdict {
        let Some(regex) = &self.0 else { return Ok(false) };
        // `is_match_input` would not keep to the anchor.
        let find = |text| regex.find_input(RegexInput::<str>::new(text).anchored(true)).map_err(|_| GaveUp);
        let at_start = |text| Ok(find(text)?.is_some_and(|found| found.start() == 0));
        // Python's `$` also matches before a final newline.
        let trimmed = text.strip_suffix('\n').filter(|_| regex.as_str().contains('$'));
        Ok(at_start(text)? || trimmed.map_or(Ok(false), at_start)?)
    }
}

impl Regexes {
    pub fn new() -> Self {
        Self { reserved: 0, syntax_only: false }
    }

    /// For checking config, which every command does and which must not pay for automata.
    pub fn syntax_only() -> Self {
        Self { reserved: 0, syntax_only: true }
    }

    pub fn count(&self) -> usize {
        self.reserved
    }

    pub fn reserve(&mut self, word: &str, count: usize) -> Result<(), TargetError> {
        self.reserved += count;
        if self.reserved > MAX_PER_TARGET {
            return Err(TargetError::new(word, format!("a target holds at most {MAX_PER_TARGET} regular expressions")));
        }
        Ok(())
    }

    pub fn compile(&self, pattern: &str, ignore_case: bool) -> Result<Regex, TargetError> {
        let translated = from_python(pattern);
        let compiled = if self.syntax_only {
            Expr::parse_tree(&translated).map(|_| None)
        } else {
            let mut builder = RegexBuilder::new(&translated);
            builder.case_insensitive(ignore_case).backtrack_limit(MAX_BACKTRACKS);
            builder.delegate_size_limit(MAX_COMPILED_BYTES).build().map(|regex| Some(regex.into()))
        };
        compiled.map(Regex).map_err(|cause| {
            let cause = match cause {
                fancy_regex::Error::ParseError(_, cause) => cause.to_string(),
                other => other.to_string(),
            };
            TargetError::new(pattern, format!("this is not a valid regular expression: {cause}"))
        })
    }
}

/// Respells what Python takes literally and the `regex` syntax does not, and `\Z`.
pub fn from_python(pattern: &str) -> String {
    let mut out = String::with_capacity(pattern.len());
    let mut chars = pattern.chars().peekable();
    let mut in_class = false;
    while let Some(c) = chars.next() {
        match c {
            '\\' => match chars.next() {
                Some('Z') => out.push_str(r"\z"),
                Some(literal @ ('<' | '>')) => out.push(literal),
                escaped => out.extend([c].into_iter().chain(escaped)),
            },
            '[' | '&' | '~' if in_class => out.extend(['\\', c]),
            '-' if in_class && out.ends_with('-') && !out.ends_with(r"\-") => out.push_str(r"\-"),
            '[' => {
                in_class = true;
                out.extend([c].into_iter().chain(chars.next_if_eq(&'^')));
                out.extend(chars.next_if(|&first| first == ']' || first == '-').into_iter().flat_map(|c| ['\\', c]));
            }
            _ => {
                in_class &= c != ']';
                out.push(c);
            }
        }
    }
    out
}

#[cfg(test)]
mod limits {
    use super::*;
    use crate::testing::up_to;

    #[test]
    fn backtracks() {
        let regex = Regexes::new().compile("(?:(?=x)x)*?y", false).unwrap();
        up_to(100_000, |n| matches!(regex.matches(&("x".repeat(n) + "y")), Ok(true)));
    }
}
