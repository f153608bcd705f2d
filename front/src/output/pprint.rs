//! The `pprint` outputter: Python's `pprint.pformat`, which breaks up whatever does not fit 80 columns.

use sylvite_common::{Map, Value};

use super::text::lines_with_ends;

const WIDTH: usize = 80;

pub fn write(value: &Value, step: usize, out: &mut String) {
    Pretty { step: step.max(1), out }.value(&sorted(value), 0, 0);
}

struct Pretty<'a> {
    step: usize,
    out: &'a mut String,
}

impl Pretty<'_> {
    /// `closers` is how many columns must stay free after the value's last line.
    fn value(&mut self, value: &Value, column: usize, closers: usize) {
        let repr = value.py_repr();
        match value {
            _ if column + width(&repr) + closers <= WIDTH => self.out.push_str(&repr),
            Value::List(items) if !items.is_empty() => {
                self.items(["[", "]"], items.iter().map(|item| (String::new(), item)), column, closers);
            }
            Value::Map(map) if !map.is_empty() => {
                self.items(["{", "}"], map.iter().map(|(key, item)| (key.py_repr() + ": ", item)), column, closers);
            }
            Value::Str(text) if !text.is_empty() => self.text(text, column, closers),
            _ => self.out.push_str(&repr),
        }
    }

    fn items<'v>(
        &mut self,
        ends: [&str; 2],
        items: impl ExactSizeIterator<Item = (String, &'v Value)>,
        column: usize,
        closers: usize,
    ) {
        let (last, column) = (items.len() - 1, column + self.step);
        self.out.push_str(&format!("{:1$}", ends[0], self.step));
        for (index, (label, item)) in items.enumerate() {
            self.out.push_str(&label);
            // A key of any length sets the column, so unchecked the padding could outgrow the data many times over.
            self.value(item, (column + width(&label)).min(4 * WIDTH), if index == last { closers + 1 } else { 1 });
            if index < last {
                self.out.push_str(",\n");
                self.out.push_str(&" ".repeat(column));
            }
        }
        self.out.push_str(ends[1]);
    }

    /// A long string becomes a column of short ones, cut after line ends and spaces.
    fn text(&mut self, text: &str, column: usize, closers: usize) {
        let is_alone = column == 0;
        let (column, closers) = if is_alone { (1, closers + 1) } else { (column, closers) };
        let mut pieces = Vec::new();
        let mut left = text.len();
        for line in lines_with_ends(text) {
            let mut piece = String::new();
            for word in words(line) {
                left -= word.len();
                let needed = width(&repr(&format!("{piece}{word}"))) + if left == 0 { closers } else { 0 };
                if column + needed > WIDTH && !piece.is_empty() {
                    pieces.push(repr(&std::mem::take(&mut piece)));
                }
                piece.push_str(word);
            }
            pieces.push(repr(&piece));
        }
        let joined = pieces.join(&format!("\n{}", " ".repeat(column)));
        self.out.push_str(&if is_alone && pieces.len() > 1 { format!("({joined})") } else { joined });
    }
}

/// Each word with the blanks that follow it.
fn words(mut rest: &str) -> impl Iterator<Item = &str> {
    let is_blank = |c: char| c.is_whitespace() || matches!(c, '\x1c'..='\x1f');
    std::iter::from_fn(move || {
        let after = rest.trim_start_matches(|c| !is_blank(c)).trim_start_matches(is_blank);
        let word = &rest[..rest.len() - after.len()];
        rest = after;
        (!word.is_empty()).then_some(word)
    })
}

fn sorted(value: &Value) -> Value {
    match value {
        Value::List(items) => items.iter().map(sorted).collect(),
        Value::Map(map) => {
            let entries = Value::py_sorted(map).unwrap_or_else(|| {
                let mut entries: Vec<_> = map.iter().collect();
                entries.sort_by_key(|(key, _)| (key.as_str(), key.as_int()));
                entries
            });
            entries.into_iter().map(|(key, item)| (key.clone(), sorted(item))).collect::<Map>().into()
        }
        other => other.clone(),
    }
}

fn repr(text: &str) -> String {
    Value::from(text).py_repr()
}

fn width(text: &str) -> usize {
    text.chars().count()
}
