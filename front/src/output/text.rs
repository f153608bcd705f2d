//! Text that is safe to show: whatever a minion wrote, it cannot steer a terminal.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Write;

/// One line, with `?` for every control code but the tab.
pub fn clean(text: &str) -> Cow<'_, str> {
    let steers = |c: char| c.is_control() && c != '\t';
    if text.contains(steers) { text.replace(steers, "?").into() } else { text.into() }
}

/// Like [`clean`], for a text of several lines.
pub fn clean_lines(text: &str) -> String {
    text.replace("\r\n", "\n").split('\n').map(clean).collect::<Vec<_>>().join("\n")
}

/// The lines of a text, as Python's `splitlines` finds them.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    lines_with_ends(text).map(|line| line.trim_end_matches(ends_line))
}

pub fn lines_with_ends(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = match rest.match_indices(ends_line).next() {
            Some((at, _)) if rest[at..].starts_with("\r\n") => at + 2,
            Some((at, end)) => at + end.len(),
            None => rest.len(),
        };
        let line;
        (line, rest) = rest.split_at(end);
        (!line.is_empty()).then_some(line)
    })
}

fn ends_line(c: char) -> bool {
    matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// A line for the user on stderr. If that is closed there is nobody to tell.
pub fn note(message: impl Display) {
    _ = std::io::stderr().write_all(clean_lines(&format!("{message}\n")).as_bytes());
}

/// `1 minion`, `2 minions`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a, b and 7 more`.
pub fn sample(items: &[impl Display], most: usize) -> String {
    let shown: Vec<_> = items.iter().take(most).map(ToString::to_string).collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
