//! One rule of a state: `^PATTERN -> LINE.RECORD STATE`.

use super::template::Column;
use crate::Pattern;

#[derive(Debug)]
pub(super) struct Rule {
    pub line: usize,
    pub pattern: Pattern,
    /// Each group that is a value, with that value's column.
    pub assigns: Vec<(usize, usize)>,
    pub record: Record,
    pub next: Next,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Record {
    Keep,
    Save,
    Clear,
    ClearAll,
}

#[derive(Debug)]
pub(super) enum Next {
    Line,
    Rule,
    State(String),
    Error(String),
}

impl Rule {
    pub fn parse(line: usize, text: &str, columns: &[Column]) -> Result<Self, String> {
        if !text.starts_with([' ', '\t']) || !text.trim_start().starts_with('^') {
            return Err("a rule starts with white space and `^`".into());
        }
        let text = text.trim_start();
        let arrow = text.rmatch_indices("->").map(|(at, _)| at).find(|&at| text[..at].ends_with([' ', '\t']));
        let (source, action) = arrow.map_or((text, ""), |at| (&text[..at - 1], &text[at + 2..]));
        let (record, next) = parse_action(action.trim())?;
        let pattern = Pattern::at_start(&substitute(source, columns)?)?;
        let column = |name| columns.iter().position(|it| it.name == name);
        let names = pattern.regex().capture_names().enumerate();
        let assigns = names.filter_map(|(group, name)| Some((group, column(name?)?))).collect();
        Ok(Self { line, pattern, assigns, record, next })
    }
}

pub(super) fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|it| it.is_alphanumeric() || it == '_')
}

fn parse_action(action: &str) -> Result<(Record, Next), String> {
    let wrong = || format!("{action:?} is not an action such as `Record`, `Continue.Clear` or `Next.Record STATE`");
    let record_named = |name| match name {
        "NoRecord" => Some(Record::Keep),
        "Record" => Some(Record::Save),
        "Clear" => Some(Record::Clear),
        "Clearall" => Some(Record::ClearAll),
        _ => None,
    };
    let (first, rest) = action.split_once(char::is_whitespace).unwrap_or((action, ""));
    let (verb, record, state) = match first.split_once('.').unwrap_or((first, "NoRecord")) {
        (verb @ ("Next" | "Continue" | "Error"), record) => (verb, record_named(record).ok_or_else(wrong)?, rest),
        _ => record_named(first).map_or(("Next", Record::Keep, action), |record| ("Next", record, rest)),
    };
    let next = match (verb, state.trim()) {
        ("Error", message) => Next::Error(message.trim_matches('"').into()),
        ("Continue", "") => Next::Rule,
        ("Continue", _) => return Err("`Continue` cannot change the state".into()),
        (_, "") => Next::Line,
        (_, state) if is_word(state) => Next::State(state.into()),
        _ => return Err(wrong()),
    };
    Ok((record, next))
}

/// `${NAME}` and `$NAME` stand for a value's pattern, and `$$` for `$`.
fn substitute(source: &str, columns: &[Column]) -> Result<String, String> {
    let (mut pattern, mut rest) = (String::new(), source);
    while let Some((before, after)) = rest.split_once('$') {
        pattern += before;
        if let Some(after) = after.strip_prefix('$') {
            pattern.push('$');
            rest = after;
            continue;
        }
        let word_end = after.find(|it: char| !it.is_ascii_alphanumeric() && it != '_').unwrap_or(after.len());
        let (name, after) =
            after.strip_prefix('{').and_then(|it| it.split_once('}')).unwrap_or(after.split_at(word_end));
        let unknown = || format!("`${name}` names no value; the end of a line is `$$`");
        pattern += &columns.iter().find(|it| it.name == name).ok_or_else(unknown)?.source;
        rest = after;
    }
    Ok(pattern + rest)
}
