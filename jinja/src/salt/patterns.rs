//! Salt's filters and tests for regular expressions, with the ways of Python's `re`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use fancy_regex::{Captures, Regex, RegexBuilder};
use sylvite_common::glob::Glob;
use sylvite_common::target::regex_from_python;

use crate::builtin::{Builtin, Input, ok};
use crate::error::{Result, fail};
use crate::limits::{fits, spend};
use crate::object::{Object, Seq};

const MAX_CACHED: usize = 200;
const MAX_COMPILED_BYTES: usize = 4 << 20;
const MAX_BACKTRACKS: usize = 10_000_000;

pub const FILTERS: &[Builtin] = &[
    Builtin("regex_search", "rgx ignorecase multiline", |it| groups(it, false)),
    Builtin("regex_match", "rgx ignorecase multiline", |it| groups(it, true)),
    Builtin("regex_replace", "rgx val ignorecase multiline", replace),
    Builtin("regex_escape", "", |it| {
        let escaped = |c| "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c".contains(c).then_some('\\').into_iter().chain([c]);
        ok(it.this.str()?.chars().flat_map(escaped).collect::<String>())
    }),
    Builtin("check_whitelist_blacklist", "whitelist blacklist", |it| {
        ok(is_listed(it, "whitelist")? != Some(false) && is_listed(it, "blacklist")? != Some(true))
    }),
];

pub const TESTS: &[Builtin] = &[Builtin("match", "rgx ignorecase multiline", |it| ok(!groups(it, true)?.is_none()))];

/// Compiled expressions, by their text.
#[derive(Default)]
pub struct Patterns(RefCell<HashMap<String, Rc<Regex>>>);

impl Patterns {
    fn get(&self, pattern: String) -> Result<Rc<Regex>> {
        let mut known = self.0.borrow_mut();
        if let Some(regex) = known.get(&pattern) {
            return Ok(regex.clone());
        }
        spend(2000)?;
        let built =
            RegexBuilder::new(&pattern).backtrack_limit(MAX_BACKTRACKS).delegate_size_limit(MAX_COMPILED_BYTES).build();
        let regex = Rc::new(built.map_err(|why| format!("this is not a valid regular expression: {why}"))?);
        if known.len() >= MAX_CACHED {
            known.clear();
        }
        known.insert(pattern, regex.clone());
        Ok(regex)
    }
}

fn compile(it: &Input, pattern: &str) -> Result<Rc<Regex>> {
    let (ignore_case, multiline) = (it.flag("ignorecase")?, it.flag("multiline")?);
    let mut pattern = regex_from_python(pattern);
    if !multiline && it.this.str()?.ends_with('\n') {
        pattern = with_loose_end(&pattern);
    }
    it.run
        .engine
        .patterns
        .get([if ignore_case { "(?i)" } else { "" }, if multiline { "(?m)" } else { "" }, &pattern].concat())
}

/// Python's `$` also matches before a final line break.
fn with_loose_end(pattern: &str) -> String {
    let (mut out, mut is_escaped, mut in_class) = (String::new(), false, false);
    for c in pattern.chars() {
        match c {
            '$' if !is_escaped && !in_class => out.push_str(r"(?:$|(?=\n\z))"),
            _ => out.push(c),
        }
        in_class = if is_escaped { in_class } else { c == '[' || (in_class && c != ']') };
        is_escaped = c == '\\' && !is_escaped;
    }
    out
}

fn search<'t>(
    regex: &Regex,
    text: &'t str,
    from: usize,
) -> Result<Option<(Captures<'t, str>, std::ops::Range<usize>)>> {
    spend(10)?;
    let found = regex.captures_from_pos(text, from).map_err(|why| format!("the regular expression gave up: {why}"))?;
    Ok(found.and_then(|it| it.get(0).map(|whole| whole.start()..whole.end()).map(|range| (it, range))))
}

fn groups(it: &Input, at_start: bool) -> Result<Object> {
    let found =
        search(&*compile(it, it.str("rgx")?)?, it.this.str()?, 0)?.filter(|(_, range)| !at_start || range.start == 0);
    ok(found.map(|(found, _)| Seq::Tuple.of((1..found.len()).map(|index| found.get(index).map(|it| it.as_str())))))
}

fn replace(it: &Input) -> Result<Object> {
    let (regex, text, replacement) = (compile(it, it.str("rgx")?)?, it.this.str()?, it.str("val")?);
    let (mut out, mut copied, mut from) = (String::new(), 0, 0);
    while from <= text.len()
        && let Some((found, range)) = search(&regex, text, from)?
    {
        out.push_str(text.get(copied..range.start).unwrap_or_default());
        expand(replacement, &found, &mut out)?;
        copied = range.end;
        from = copied + if range.is_empty() { text[copied..].chars().next().map_or(1, char::len_utf8) } else { 0 };
    }
    ok(out + &text[copied..])
}

/// Fills in `\1`, `\g<name>` and escapes such as `\n`.
fn expand(mut rest: &str, found: &Captures<'_, str>, out: &mut String) -> Result<()> {
    while let Some((plain, escape)) = rest.split_once('\\') {
        out.push_str(plain);
        let digits = escape.bytes().take(2).take_while(u8::is_ascii_digit).count();
        let named = escape.strip_prefix("g<").and_then(|it| it.split_once('>'));
        let (name, after) = named.unwrap_or(escape.split_at(digits));
        rest = after;
        let group = match name.parse::<usize>() {
            _ if name.is_empty() => {
                let Some(c) = after.chars().next() else { fail!("the replacement ends in a backslash") };
                rest = &after[c.len_utf8()..];
                match "ntrabfv\\".find(c) {
                    Some(at) => out.push_str(&"\n\t\r\x07\x08\x0c\x0b\\"[at..=at]),
                    None if c.is_ascii_alphabetic() => fail!("the replacement has an unknown escape `\\{c}`"),
                    None => out.extend(['\\', c]),
                }
                None
            }
            Ok(index) if index >= found.len() => fail!("the regular expression has no group {index}"),
            Ok(index) => found.get(index),
            Err(_) => found.name(name),
        };
        out.push_str(group.map_or("", |it| it.as_str()));
        fits(out.len())?;
    }
    out.push_str(rest);
    fits(out.len())
}

/// Whether a glob or an expression in the list matches the whole text. `None` if there is no list.
fn is_listed(it: &Input, name: &str) -> Result<Option<bool>> {
    let (list, text) = (it.or(name, ()), it.this.str()?);
    if !list.is_true()? {
        return Ok(None);
    }
    let matches = |pattern: &str| {
        // A glob need not be a valid expression.
        let by_regex = || match compile(it, &format!(r"\A{pattern}\Z")) {
            Ok(regex) => search(&regex, text, 0).map(|found| found.is_some()),
            Err(_) => Ok(false),
        };
        if Glob::new(pattern).matches(text) { Ok(true) } else { by_regex() }
    };
    let patterns = if list.as_str().is_some() { vec![list].into() } else { list };
    Ok(Some(!patterns.retained(|pattern| pattern.str().and_then(matches))?.is_empty()))
}
