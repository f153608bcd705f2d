//! Matches `key:subkey:pattern` against nested data.
//!
//! Any delimiter may be the one that ends the keys, since a value can hold delimiters too (`ipv6:fe80::1`). So each
//! tail of the expression is compiled once as a pattern, and is known by the offset at which it starts.

use std::cell::Cell;
use std::io::Write;

use super::TargetError;
use super::matcher::{GaveUp, Verdict, any};
use super::regex::{Regex, Regexes};
use crate::glob::Glob;
use crate::value::{in_map, step_into};
use crate::{Map, Value};

const MAX_BYTES: usize = 4096;
const MAX_DELIMITERS: usize = 32;
/// Each `*:` multiplies the ways through nested maps, and a minion chooses how its grains nest.
const MAX_STEPS: u32 = 100_000;

#[derive(Clone, Debug)]
pub(super) struct GrainTest {
    expr: String,
    delimiter: String,
    tails: Vec<(usize, Pattern)>,
}

#[derive(Clone, Debug)]
enum Pattern {
    Glob(Glob),
    Regex(Regex),
}

/// No minion matches unless one of `words` is among those that [`Clue::each_word`] finds in this grain of its.
pub struct Clue {
    pub grain: String,
    pub words: Vec<String>,
}

impl Clue {
    /// Whether a top key of this name may be the grain. One that is not text may be what the grain's name reads as.
    pub fn may_be(grain: &str, name: &Value) -> bool {
        name.as_str().is_none_or(|name| name == grain)
    }

    /// The keys and the plain values at any depth, as a target sees them.
    pub fn each_word(value: &Value, take: &mut impl FnMut(&str)) {
        match value {
            Value::Map(map) => {
                map.iter().flat_map(|(key, value)| [key, value]).for_each(|it| Self::each_word(it, take))
            }
            Value::List(items) => items.iter().for_each(|it| Self::each_word(it, take)),
            plain => {
                _ = with_lowercase(plain, |word| {
                    take(word);
                    Ok(false)
                })
            }
        }
    }
}

impl GrainTest {
    pub fn glob(expr: &str, delimiter: &str) -> Result<Self, TargetError> {
        let compile = |at: usize| (at, Pattern::Glob(Glob::new(&expr[at..].to_lowercase())));
        let tails = tail_offsets(expr, delimiter)?.into_iter().map(compile).collect();
        Ok(Self { expr: expr.into(), delimiter: delimiter.into(), tails })
    }

    pub fn regex(expr: &str, delimiter: &str, regexes: &mut Regexes) -> Result<Self, TargetError> {
        let offsets = tail_offsets(expr, delimiter)?;
        regexes.reserve(expr, offsets.len())?;
        let compiled: Vec<_> = offsets.iter().map(|&at| regexes.compile(&expr[at..], true)).collect();
        // A cut through `(?:a|b)` leaves a broken tail, so one good tail is enough. A lone `*` asks for any key.
        let usable = compiled.iter().any(Result::is_ok) || offsets.last().is_some_and(|&at| &expr[at..] == "*");
        if !usable && let Some(Err(error)) = compiled.last() {
            return Err(error.clone());
        }
        let patterns = compiled.into_iter().map(|regex| Pattern::Regex(regex.unwrap_or_default()));
        Ok(Self { expr: expr.into(), delimiter: delimiter.into(), tails: offsets.into_iter().zip(patterns).collect() })
    }

    /// Whether the top key of this name can make a difference. One that is not text may be what the first step reads as.
    pub fn reads(&self, name: &Value) -> bool {
        self.expr.split(&self.delimiter).next().is_some_and(|first| first == "*" || Clue::may_be(first, name))
    }

    /// `None` for a pattern, and for a text that a whole list or map might print as.
    pub fn clue(&self) -> Option<Clue> {
        let is_plain = |(at, tail): &(usize, Pattern)| {
            matches!(tail, Pattern::Glob(glob) if glob.is_literal()) && !self.expr[*at..].starts_with(['{', '[', '('])
        };
        let grain =
            self.expr.split(&self.delimiter).next().filter(|it| *it != "*" && self.tails.iter().all(is_plain))?;
        Some(Clue {
            grain: grain.into(),
            words: self.tails.iter().map(|it| self.expr[it.0..].to_lowercase()).collect(),
        })
    }

    pub fn matches(&self, grains: &Map) -> Verdict {
        Search { test: self, steps_left: Cell::new(MAX_STEPS) }.along_keys(grains, 0, &self.delimiter)
    }
}

fn tail_offsets(expr: &str, delimiter: &str) -> Result<Vec<usize>, TargetError> {
    let refuse = |why: String| Err(TargetError::new(expr, why));
    if delimiter.is_empty() {
        return refuse("the delimiter is empty".into());
    } else if expr.len() > MAX_BYTES {
        return refuse(format!("a grain expression is at most {MAX_BYTES} bytes long"));
    } else if !expr.contains(delimiter) {
        return refuse(format!("expected a grain and a value, as in os{delimiter}Debian"));
    }
    let cuts = expr.match_indices(delimiter).chain(expr.match_indices(":"));
    let mut offsets: Vec<_> = cuts.map(|(at, cut)| at + cut.len()).chain(expr.starts_with('*').then_some(0)).collect();
    offsets.sort_unstable();
    offsets.dedup();
    if offsets.len() > MAX_DELIMITERS {
        return refuse(format!("a grain expression holds at most {MAX_DELIMITERS} delimiters"));
    }
    Ok(offsets)
}

/// One run of a test. Every `at` is the offset of the part of the expression that is still to be matched.
struct Search<'a> {
    test: &'a GrainTest,
    steps_left: Cell<u32>,
}

impl Search<'_> {
    /// Follows the keys down from `map`, and at each level tries the rest as the pattern.
    fn along_keys(&self, map: &Map, start: usize, delimiter: &str) -> Verdict {
        let (mut at, mut reached) = (start, None);
        while let Some((key, _)) = split_once(&self.test.expr[at..], delimiter) {
            let is_wildcard = at == start && key == "*";
            if is_wildcard && !map.is_empty() && self.within_map(map, start)? {
                return Ok(true);
            }
            reached = reached.map_or_else(|| in_map(map, key), |parent| step_into(parent, key));
            at += key.len() + delimiter.len();
            let Some(value) = reached else { break };
            if !is_wildcard && self.within(value, at)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn within(&self, value: &Value, at: usize) -> Verdict {
        match value {
            Value::Map(map) => Ok(!map.is_empty() && self.within_map(map, at)?),
            Value::List(items) => any(items, |item| {
                Ok(item.as_map().map_or(Ok(false), |map| self.within_map(map, at))? || self.fits(item, at)?)
            }),
            _ => self.fits(value, at),
        }
    }

    /// A map matches by a key, by a path below it, or after `*:` by any of its values. As in Salt, what is left of
    /// the expression here is cut at colons, whatever its delimiter.
    fn within_map(&self, map: &Map, at: usize) -> Verdict {
        self.step()?;
        let is_wildcard = self.test.expr[at..].starts_with("*:");
        let at = if is_wildcard { at + 2 } else { at };
        let rest = &self.test.expr[at..];
        let by_value = |value: &Value| match value {
            Value::Map(inner) => self.within_map(inner, at),
            Value::List(items) => any(items, |item| self.fits(item, at)),
            _ => self.fits(value, at),
        };
        Ok(rest == "*"
            || map.contains_key(rest)
            || any(map.keys(), |key| self.fits(key, at))?
            || self.along_keys(map, at, ":")?
            || (is_wildcard && any(map.values(), by_value)?))
    }

    fn fits(&self, value: &Value, at: usize) -> Verdict {
        self.step()?;
        match self.test.tails.iter().find(|(start, _)| *start == at) {
            Some((_, Pattern::Glob(glob))) => with_lowercase(value, |text| Ok(glob.matches(text))),
            Some((_, Pattern::Regex(regex))) => with_lowercase(value, |text| regex.matches(text)),
            None => Ok(false),
        }
    }

    fn step(&self) -> Result<(), GaveUp> {
        self.steps_left.get().checked_sub(1).map(|left| self.steps_left.set(left)).ok_or(GaveUp)
    }
}

/// Setting up a search for a string costs more than searching a short text for one character.
fn split_once<'a>(text: &'a str, delimiter: &str) -> Option<(&'a str, &'a str)> {
    if delimiter == ":" { text.split_once(':') } else { text.split_once(delimiter) }
}

/// Lends the value as Python prints it, in lower case. Nearly all grains fit on the stack.
fn with_lowercase(value: &Value, test: impl FnOnce(&str) -> Verdict) -> Verdict {
    let mut buffer = [0; 128];
    let mut cursor = std::io::Cursor::new(&mut buffer[..]);
    let written = match value {
        Value::Str(text) if text.is_ascii() => cursor.write_all(text.as_bytes()).is_ok(),
        Value::Int(number) => write!(cursor, "{number}").is_ok(),
        Value::Bool(flag) => write!(cursor, "{flag}").is_ok(),
        Value::Null => cursor.write_all(b"none").is_ok(),
        _ => false,
    };
    let length = cursor.position() as usize;
    buffer[..length].make_ascii_lowercase();
    match str::from_utf8(&buffer[..length]) {
        Ok(text) if written => test(text),
        _ => test(&value.py_str().to_lowercase()),
    }
}
