//! Lets brackets and quotes go on over lines that are not indented.
//!
//! Salt's parser allows this and real files rely on it, while ours follows the standard. Leading spaces mean nothing
//! in those places, so the lines that it objects to are indented and the text is read again.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::{Budget, Document, YamlError, build};

pub(super) fn parse_loosely(text: &str, budget: &mut Budget) -> Result<Document, YamlError> {
    match build::document(text, budget) {
        Err(error) if error.message.starts_with("invalid indentation") => {
            reread(&text.replace("\r\n", "\n").replace('\r', "\n"), error, budget)
        }
        settled => settled,
    }
}

fn reread(text: &str, mut error: YamlError, budget: &mut Budget) -> Result<Document, YamlError> {
    let indent_of = |line: &str| line.len() - line.trim_start_matches([' ', '-', '?', ':']).len();
    let padding = " ".repeat(text.lines().map(indent_of).max().unwrap_or(0) + 2);
    let mut padded = BTreeSet::new();
    while let Some(lines) = faulty_lines(text, &error) {
        let before = padded.len();
        padded.extend(lines);
        let length = padded.len().saturating_mul(padding.len()).saturating_add(text.len());
        if padded.len() == before || !budget.may_reread(length) {
            break;
        }
        let pad = |(line, number)| [if padded.contains(&number) { padding.as_str() } else { "" }, line];
        error = match build::document(&text.split_inclusive('\n').zip(1..).flat_map(pad).collect::<String>(), budget) {
            Ok(document) => return Ok(document),
            Err(error) if !padded.contains(&error.line) => error,
            Err(error) => YamlError { column: error.column.saturating_sub(padding.len()).max(1), ..error },
        };
    }
    Err(error)
}

fn faulty_lines(text: &str, error: &YamlError) -> Option<RangeInclusive<usize>> {
    match error.message.strip_prefix("invalid indentation")? {
        "" | " in flow construct" => Some(error.line..=error.line),
        // This error points at the opening quote.
        " in quoted scalar" => {
            let from_line = text.split_inclusive('\n').skip(error.line.checked_sub(1)?).flat_map(str::chars);
            Some(error.line + 1..=error.line + breaks_in_quotes(from_line.skip(error.column - 1))?)
        }
        _ => None,
    }
}

fn breaks_in_quotes(chars: impl Iterator<Item = char>) -> Option<usize> {
    let mut chars = chars.peekable();
    let quote = chars.next()?;
    let mut breaks = 0;
    loop {
        match (quote, chars.next()?) {
            (_, '\n') => breaks += 1,
            ('"', '\\') if chars.next_if(|&escaped| escaped != '\n').is_some() => {}
            ('\'', '\'') if chars.next_if_eq(&'\'').is_some() => {}
            (_, c) if c == quote => return Some(breaks),
            _ => {}
        }
    }
}
