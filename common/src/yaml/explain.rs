//! Rewords the parser's complaints about the mistakes that people make most.

use super::YamlError;

/// A part of the parser's message, and what to say in its place.
const WORDINGS: [(&str, &str); 7] = [
    (
        "mapping values are not allowed",
        "a key cannot start here; check the indentation, or quote a value that holds `: `",
    ),
    ("simple key expect", "expected `key: value` on this line or the one before, with a space after the colon"),
    ("tabs disallowed", "a tab cannot indent; use spaces"),
    ("unknown anchor", "this alias names no anchor; quote text that starts with `*`"),
    ("anchor or alias, did not find", "expected the name of an anchor; quote text that starts with `*` or `&`"),
    ("quoted scalar, found unexpected end", "this quote is never closed"),
    // Indentation inside a quote that does close has been put right by now.
    ("indentation in quoted scalar", "this quote is never closed"),
];

pub(super) fn in_plain_words(mut error: YamlError, text: &str) -> YamlError {
    if let Some((_, wording)) = WORDINGS.iter().find(|(part, _)| error.message.contains(part)) {
        error.message = (*wording).into();
    }
    // It comes with text pasted from a web page, cannot be seen, and often trips the parser only a line later.
    let mut nearby = text.lines().zip(1..=error.line).skip(error.line.saturating_sub(2));
    if let Some((_, line)) = nearby.find(|(line, _)| line.contains('\u{a0}')) {
        error.message += &format!("; line {line} holds a no-break space, which does not count as a space");
    }
    error
}
