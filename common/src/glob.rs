//! Shell-style patterns by the rules of Python's `fnmatch`: `*`, `?`, `[a-z]` and `[!a-z]`, with no escape character.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

/// A pattern for a whole string, case included. Every text is a valid one: a `[` that is never closed is itself.
///
/// Matching does not allocate, and never goes back past a `*`, so no pattern takes exponential time.
#[derive(Clone, PartialEq, Eq)]
pub struct Glob {
    source: Box<str>,
    /// What comes before the first `*`.
    head: Run,
    /// What follows each `*`.
    rest: Vec<Run>,
}

type Run = Vec<Piece>;

#[derive(Clone, PartialEq, Eq)]
enum Piece {
    Text(String),
    /// One character. `?` is the negation of no ranges.
    Class {
        negated: bool,
        ranges: Vec<RangeInclusive<char>>,
    },
}

/// The paths that one with wildcards stands for, in order. As in a shell, a wildcard skips names with a dot first. What
/// follows the last wildcard need not exist.
pub fn paths(pattern: &Path) -> Vec<PathBuf> {
    paths_in(Path::new(""), pattern, &mut |_, _| {})
}

/// `on_error` hears of each folder that cannot be listed.
pub fn paths_in(start: &Path, pattern: &Path, on_error: &mut dyn FnMut(&Path, std::io::Error)) -> Vec<PathBuf> {
    let mut found = pattern.iter().fold(vec![start.to_owned()], |found, part| {
        let glob = Glob::new(&part.to_string_lossy());
        if glob.is_literal() {
            return found.iter().map(|folder| folder.join(part)).collect();
        }
        let admits = |name: &str| glob.matches(name) && (!name.starts_with('.') || glob.as_str().starts_with('.'));
        let listed = found.iter().filter_map(|folder| folder.read_dir().map_err(|error| on_error(folder, error)).ok());
        listed.flatten().flatten().filter(|it| admits(&it.file_name().to_string_lossy())).map(|it| it.path()).collect()
    });
    found.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    found
}

impl Glob {
    pub fn new(pattern: &str) -> Self {
        let (mut head, mut rest) = (Run::new(), Vec::new());
        // Known in advance, so that a pattern of unclosed brackets is not searched once for each.
        let after_last_bracket = pattern.rsplit(']').next().map_or(0, str::len);
        let mut chars = pattern.chars();
        while let Some(c) = chars.next() {
            let run = rest.last_mut().unwrap_or(&mut head);
            let may_open = c == '[' && chars.as_str().len() > after_last_bracket;
            if let Some((class, after)) = may_open.then(|| class(chars.as_str())).flatten() {
                run.push(class);
                chars = after.chars();
                continue;
            }
            match (c, run.last_mut()) {
                ('*', _) => rest.push(Run::new()),
                ('?', _) => run.push(Piece::Class { negated: true, ranges: Vec::new() }),
                (_, Some(Piece::Text(text))) => text.push(c),
                _ => run.push(Piece::Text(c.into())),
            }
        }
        Self { source: pattern.into(), head, rest }
    }

    pub fn matches(&self, text: &str) -> bool {
        let Some(text) = strip_start(&self.head, text) else { return false };
        let Some((tail, middle)) = self.rest.split_last() else { return text.is_empty() };
        strip_end(tail, text).and_then(|text| middle.iter().try_fold(text, |text, run| skip_past(run, text))).is_some()
    }

    /// The pattern as it was written.
    pub fn as_str(&self) -> &str {
        &self.source
    }

    /// Whether the pattern has no wildcard, and so matches only itself.
    pub fn is_literal(&self) -> bool {
        self.rest.is_empty() && matches!(self.head[..], [] | [Piece::Text(_)])
    }
}

impl fmt::Debug for Glob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Glob").field(&self.source).finish()
    }
}

impl Piece {
    fn admits(&self, c: char) -> bool {
        matches!(self, Self::Class { negated, ranges } if ranges.iter().any(|range| range.contains(&c)) != *negated)
    }
}

/// Reads what follows a `[`. A `]` in first place is a member, as is a `-` at either end.
fn class(text: &str) -> Option<(Piece, &str)> {
    let body = text.strip_prefix('!').unwrap_or(text);
    let (end, _) = body.char_indices().skip(1).find(|&(_, c)| c == ']')?;
    let mut members = body[..end].chars();
    let mut ranges = Vec::new();
    while let Some(low) = members.next() {
        let mut ahead = members.clone();
        if let (Some('-'), Some(high)) = (ahead.next(), ahead.next()) {
            ranges.push(low..=high);
            members = ahead;
        } else {
            ranges.push(low..=low);
        }
    }
    Some((Piece::Class { negated: body.len() < text.len(), ranges }, &body[end + 1..]))
}

fn strip_start<'a>(run: &[Piece], text: &'a str) -> Option<&'a str> {
    run.iter().try_fold(text, |text, piece| match piece {
        Piece::Text(start) => text.strip_prefix(start.as_str()),
        class => text.strip_prefix(|c| class.admits(c)),
    })
}

fn strip_end<'a>(run: &[Piece], text: &'a str) -> Option<&'a str> {
    run.iter().try_rfold(text, |text, piece| match piece {
        Piece::Text(end) => text.strip_suffix(end.as_str()),
        class => text.strip_suffix(|c| class.admits(c)),
    })
}

/// What follows the first place where the run fits. A later place could only leave less room for the next run.
fn skip_past<'a>(run: &[Piece], text: &'a str) -> Option<&'a str> {
    match run {
        [] => Some(text),
        [Piece::Text(needle)] => text.split_once(needle.as_str()).map(|(_, after)| after),
        _ => text.char_indices().find_map(|(at, _)| strip_start(run, &text[at..])),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(pattern: &str, matching: &[&str], others: &[&str]) {
        let glob = Glob::new(pattern);
        matching.iter().for_each(|text| assert!(glob.matches(text), "{pattern} should match {text}"));
        others.iter().for_each(|text| assert!(!glob.matches(text), "{pattern} should not match {text}"));
    }

    #[test]
    fn follows_fnmatch() {
        check("*", &["", ".a/b\n"], &[]);
        check("web1", &["web1"], &["Web1", "web12", "aweb1"]);
        check("w?b*", &["web", "wéb-1"], &["wb"]);
        check("ab*ba", &["abba", "ab-ba"], &["aba"]);
        check("*a?c**[0-9].x", &["aaabc7.x"], &["abc.x", "ac7.x"]);
        check("[!a-c]", &["d", "-"], &["b", ""]);
        check("[^a]", &["^", "a"], &["b"]);
        check("[]a-]", &["]", "a", "-"], &["b"]);
        check("[a-c-e]", &["b", "-", "e"], &["d"]);
        check("[z-a]", &[], &["a", "m", "z", "-"]);
        check("a[b", &["a[b"], &["ab"]);
        check("[!]", &["[!]"], &["a"]);
        check(r"\*[*]", &[r"\x*"], &["**"]);
    }

    #[test]
    fn many_stars_cost_little() {
        check(&format!("{}b*", "*a".repeat(500)), &[], &[&"a".repeat(5000)]);
    }

    #[test]
    fn knows_when_it_has_no_wildcard() {
        let literal = ["web1", "", "a[b", "a*", "a?", "[a]"].map(|pattern| Glob::new(pattern).is_literal());
        assert_eq!(literal, [true, true, true, false, false, false]);
    }
}
