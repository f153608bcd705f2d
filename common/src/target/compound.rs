//! The compound grammar: words joined by `or`, `and` and `not`, which bind ever tighter, and parentheses.

use std::iter::Peekable;
use std::str::SplitWhitespace;

use super::matcher::Test;
use super::regex::Regexes;
use super::{MAX_COMPOUND_BYTES, MAX_NESTING, MAX_WORDS, Target, TargetError};

/// Stands for a space inside a word, which the list form of a nodegroup can hold.
pub(super) const SPACE: &str = "␣";

struct Parser<'a> {
    words: Peekable<SplitWhitespace<'a>>,
    /// The word taken last, which an error at the end points to.
    last: &'a str,
    regexes: &'a mut Regexes,
}

pub(super) fn parse(expr: &str, regexes: &mut Regexes) -> Result<Test, TargetError> {
    check_size(expr, expr.len(), expr.split_whitespace().count())?;
    let mut parser = Parser { words: expr.split_whitespace().peekable(), last: "", regexes };
    let test = parser.any(0)?;
    parser.words.next().map_or(Ok(test), |word| Err(misplaced(word)))
}

pub(super) fn check_size(word: &str, bytes: usize, words: usize) -> Result<(), TargetError> {
    if bytes > MAX_COMPOUND_BYTES || words > MAX_WORDS {
        let why = format!("an expression holds at most {MAX_WORDS} words and {} MiB", MAX_COMPOUND_BYTES >> 20);
        return Err(TargetError::new(word, why));
    }
    Ok(())
}

pub(super) fn is_operator(word: &str) -> bool {
    matches!(word, "and" | "or" | "not" | "(" | ")")
}

impl Parser<'_> {
    fn any(&mut self, depth: usize) -> Result<Test, TargetError> {
        let mut tests = vec![self.all(depth)?];
        while self.take("or") {
            tests.push(self.all(depth)?);
        }
        Ok(join(tests, Test::Any))
    }

    fn all(&mut self, depth: usize) -> Result<Test, TargetError> {
        let mut tests = vec![self.operand(depth)?];
        // `a not b` is short for `a and not b`.
        while self.take("and") || self.words.peek() == Some(&"not") {
            tests.push(self.operand(depth)?);
        }
        Ok(join(tests, Test::All))
    }

    fn operand(&mut self, depth: usize) -> Result<Test, TargetError> {
        let word = self.words.next().ok_or_else(|| match self.last {
            "" => TargetError::new("", "the expression is empty"),
            last => TargetError::new(last, "something to match must follow"),
        })?;
        self.last = word;
        match word {
            "not" | "(" if depth >= MAX_NESTING => {
                Err(TargetError::new(word, format!("the expression nests more than {MAX_NESTING} deep")))
            }
            "not" => Ok(Test::Not(self.operand(depth + 1)?.into())),
            "(" => {
                let inner = self.any(depth + 1)?;
                match self.words.next() {
                    Some(")") => Ok(inner),
                    Some(other) => Err(misplaced(other)),
                    None => Err(TargetError::new("(", "it is never closed; a `)` needs a space before it")),
                }
            }
            "and" | "or" | ")" => Err(TargetError::new(word, "something to match must come before it")),
            _ => term(&word.replace(SPACE, " "), self.regexes),
        }
    }

    fn take(&mut self, operator: &str) -> bool {
        self.words.next_if_eq(&operator).inspect(|word| self.last = word).is_some()
    }
}

fn join(tests: Vec<Test>, several: fn(Vec<Test>) -> Test) -> Test {
    <[Test; 1]>::try_from(tests).map_or_else(several, |[only]| only)
}

fn misplaced(word: &str) -> TargetError {
    match word {
        ")" => TargetError::new(word, "it closes no `(`"),
        _ => TargetError::new(word, "expected `and` or `or` here; write a space inside a value as `?`"),
    }
}

fn term(word: &str, regexes: &mut Regexes) -> Result<Test, TargetError> {
    let target = match split_prefix(word) {
        Some(('R', ..)) => return Err(TargetError::unsupported(word, "range")),
        Some(('T' | 'M', ..)) => return Err(TargetError::unsupported(word, "resource")),
        Some(('B' | 'E' | 'G' | 'I' | 'J' | 'L' | 'N' | 'P' | 'S', _, "")) => {
            return Err(TargetError::new(word, "a pattern must follow the `@`, with no space"));
        }
        Some(('L', _, ids)) => return Test::ids(ids.split(',')),
        Some(('G', delimiter, expr)) => Target::Grain { expr: expr.into(), delimiter: delimiter.into() },
        Some(('P', delimiter, expr)) => Target::GrainPcre { expr: expr.into(), delimiter: delimiter.into() },
        Some(('I', delimiter, expr)) => Target::Pillar { expr: expr.into(), delimiter: delimiter.into() },
        Some(('J', delimiter, expr)) => Target::PillarPcre { expr: expr.into(), delimiter: delimiter.into() },
        Some(('E', _, pattern)) => Target::Pcre(pattern.into()),
        Some(('S', _, range)) => Target::Ipcidr(range.into()),
        Some(('N', _, name)) => Target::Nodegroup(name.into()),
        Some(('B', _, pattern)) => Target::Behind(pattern.into()),
        // As a glob it would match nothing, and under `not` everything.
        _ if word.starts_with('(') => return Err(TargetError::new(word, "put spaces around parentheses")),
        _ => Target::Glob(word.into()),
    };
    Test::new(&target, regexes)
}

/// Splits `G@a:b` or `G|@a|b` into the letter, the delimiter and the pattern.
fn split_prefix(word: &str) -> Option<(char, &str, &str)> {
    let mut chars = word.chars();
    let letter = chars.next()?;
    let rest = chars.as_str();
    let delimiter = &rest[..chars.next()?.len_utf8()];
    match chars.as_str().strip_prefix('@') {
        Some(pattern) if matches!(letter, 'G' | 'P' | 'I' | 'J') => Some((letter, delimiter, pattern)),
        _ => Some((letter, ":", rest.strip_prefix('@')?)),
    }
}
