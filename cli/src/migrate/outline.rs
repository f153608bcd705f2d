//! Reads the states of an SLS file from its indentation, since a template is no YAML until it has run.

use sylvite_common::yaml::{self, Document};

use super::uses::{Kind, Use, is_dotted, is_word};

/// One line, as `key: value`, `- key: value` or `- key`.
struct Entry<'a> {
    indent: usize,
    is_item: bool,
    /// Whether it has no colon.
    is_bare: bool,
    key: &'a str,
    value: &'a str,
}

/// The state functions, and the execution functions that `module.run` is given.
pub fn states(text: &str) -> Vec<Use> {
    let found = by_indentation(text);
    if !found.is_empty() {
        return found;
    }
    // JSON and YAML in brackets have no outline until they are written out again, and then have other lines.
    let again = Document::parse(text).map(|document| by_indentation(&yaml::dump(&document.value)));
    again.unwrap_or_default().into_iter().map(|it| Use { line: 1, ..it }).collect()
}

fn by_indentation(text: &str) -> Vec<Use> {
    let (mut found, mut above) = (Vec::new(), Vec::<Entry>::new());
    for (line, entry) in (1..).zip(text.lines()).filter_map(|(line, text)| Some((line, Entry::parse(text)?))) {
        above.truncate(above.partition_point(|it| it.indent < entry.indent));
        let keys: Vec<_> = above.iter().map(|it| it.key).take(4).collect();
        found.extend(entry.used(&keys, line));
        above.push(entry);
    }
    found
}

impl<'a> Entry<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let text = line.trim_start();
        if text.is_empty() || text.starts_with('#') || text.starts_with("---") {
            return None;
        }
        let (indent, item) = (line.len() - text.len(), text.strip_prefix("- "));
        let text = item.unwrap_or(text).split(" #").next()?.trim();
        let (key, value) = text.split_once(": ").unwrap_or((text.trim_end_matches(':'), ""));
        let [key, value] = [key, value].map(|it| it.trim().trim_matches(['\'', '"']));
        let (is_item, is_bare) = (item.is_some(), !text.contains(':'));
        // An item may stand in the column of the key that it belongs to.
        Some(Self { indent: indent + usize::from(is_item), is_item, is_bare, key, value })
    }

    /// `above` holds the keys that it stands under.
    fn used(&self, above: &[&str], line: usize) -> Option<Use> {
        let Self { is_item, key, value, .. } = *self;
        match (above.strip_prefix(&["extend"]).unwrap_or(above), is_item) {
            (["include" | "exclude", ..], _) => None,
            // A macro may hold a state without its id.
            ([], false) if above.is_empty() && self.indent > 0 && value.is_empty() => state(key, line),
            ([], false) => is_dotted(value).then(|| Kind::State.used(value, line)),
            ([_], false) => state(key, line),
            ([_, "module.run" | "module.wait"], true) => {
                let name = if key == "name" { value } else { key };
                is_dotted(name).then(|| Kind::Function.used(name, line))
            }
            ([_, module], true) if self.is_bare && is_word(module) && is_word(key) => {
                Some(Kind::State.used(format!("{module}.{key}"), line))
            }
            _ => None,
        }
    }
}

/// A function that a template chooses shows as `module.*`.
fn state(key: &str, line: usize) -> Option<Use> {
    match key.split_once(".{{") {
        Some((module, _)) => is_word(module).then(|| Kind::State.used(format!("{module}.*"), line)),
        None => is_dotted(key).then(|| Kind::State.used(key, line)),
    }
}

/// Both branches of a condition stay, and so do expressions.
pub fn without_statements(text: &str) -> String {
    blank(&blank(text, "{#", "#}"), "{%", "%}")
}

/// Takes out all between two marks but the line ends.
pub fn blank(mut text: &str, open: &str, close: &str) -> String {
    let mut kept = String::new();
    while let Some((before, (within, after))) =
        text.split_once(open).and_then(|(before, rest)| Some((before, rest.split_once(close)?)))
    {
        kept.push_str(before);
        kept.extend(within.matches('\n'));
        text = after;
    }
    kept + text
}
