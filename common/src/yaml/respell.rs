//! Respells what Salt's parser reads and the standard does not: `*alias: value`, `"text"#comment` and `[-]`.

use std::borrow::Cow;
use std::collections::BTreeSet;

use saphyr_parser::{Event, Parser};

use super::{Budget, Document, YamlError, indent};

pub(super) fn parse(text: &str, budget: &mut Budget) -> Result<Document, YamlError> {
    let mut text = colons_apart(text);
    loop {
        let parsed = indent::parse_loosely(&text, budget);
        match parsed.as_ref().err().filter(|_| budget.may_reread(text.len())).and_then(|error| mended(&text, error)) {
            Some(next) => text = next.into(),
            None => return parsed,
        }
    }
}

fn mended(text: &str, error: &YamlError) -> Option<String> {
    let (wrong, right) = match error.message.as_str() {
        message if message.starts_with("comments must be separated") => ('#', " #"),
        message if message.starts_with("plain scalar cannot start with '-'") => ('-', "'-'"),
        _ => return None,
    };
    let start: usize = text.split_inclusive('\n').take(error.line.checked_sub(1)?).map(str::len).sum();
    let at = start + text[start..].char_indices().nth(error.column.checked_sub(1)?)?.0;
    Some([&text[..at], right, text[at..].strip_prefix(wrong)?].concat())
}

/// With a space between an anchor or alias and the colon that makes it a key. Lines within scalars stay as they are.
fn colons_apart(text: &str) -> Cow<'_, str> {
    let lines = || text.split_inclusive('\n').zip(1..);
    if lines().all(|(line, _)| colon_after_name(line).is_none()) {
        return text.into();
    }
    let spaced = |is_chosen: &dyn Fn(usize) -> bool| -> String {
        let pieces = lines().map(|(line, number)| (line, colon_after_name(line).filter(|_| is_chosen(number))));
        pieces.flat_map(|(line, colon)| colon.map_or([line, "", ""], |at| [&line[..at], " ", &line[at..]])).collect()
    };
    let all = spaced(&|_| true);
    let mut keys = BTreeSet::new();
    for (event, span) in Parser::new_from_str(&all).map_while(Result::ok) {
        if matches!(event, Event::Alias(_))
            || matches!(event, Event::Scalar(text, _, 1.., _) if text.is_empty() || text == "~")
        {
            keys.insert(span.start.line());
        }
    }
    spaced(&|number| keys.contains(&number)).into()
}

fn colon_after_name(line: &str) -> Option<usize> {
    let name = line.trim_start_matches([' ', '-']).strip_prefix(['&', '*'])?;
    let rest = name.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
    let ends_key = rest.strip_prefix(':')?.chars().next().is_none_or(char::is_whitespace);
    (ends_key && rest.len() < name.len()).then(|| line.len() - rest.len())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_colon_ends_a_name_except_within_a_scalar() {
        let value = crate::yaml::load("a: &k b\n*k: 1\nc:\n  &x: 2\nd: |\n  *k: 3\n").unwrap();
        assert_eq!(value.py_repr(), r"{'a': 'b', 'b': 1, 'c': {None: 2}, 'd': '*k: 3\n'}");
    }

    #[test]
    fn a_comment_needs_no_space_and_a_dash_no_quotes() {
        let value = crate::yaml::load("é: 'a'#b\nc: [-, é, -]#d").unwrap();
        assert_eq!(value.py_repr(), "{'é': 'a', 'c': ['-', 'é', '-']}");
    }
}
