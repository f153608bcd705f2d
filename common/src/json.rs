//! JSON, laid out as Python's `json.dumps` does it.

use std::fmt::Write;

use crate::Value;

#[derive(Clone, Copy, Default)]
pub struct Json<'a> {
    /// `None` keeps it all on one line.
    pub indent: Option<usize>,
    pub sort_keys: bool,
    pub escape: Escape,
    /// What follows an item and what follows a key, if not the usual.
    pub separators: Option<[&'a str; 2]>,
}

/// The characters that are written as `\u` escapes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Escape {
    #[default]
    Required,
    /// Also those that a terminal might act on.
    Controls,
    NonAscii,
}

impl Json<'_> {
    pub fn dump(self, value: &Value) -> String {
        let mut out = String::new();
        self.write(value, &mut out);
        out
    }

    pub fn write(self, value: &Value, out: &mut String) {
        self.value(value, 0, out);
    }

    fn value(self, value: &Value, depth: usize, out: &mut String) {
        match value {
            Value::Str(text) => write_string(text, self.escape, out),
            Value::Bytes(_) | Value::Secret(_) => write_string(&value.py_str(), self.escape, out),
            Value::List(items) => {
                self.items(['[', ']'], items.iter(), depth, out, |item, out| self.value(item, depth + 1, out));
            }
            Value::Map(map) => {
                let sorted = self.sort_keys.then(|| Value::py_sorted(map)).flatten();
                let entries = sorted.unwrap_or_else(|| map.iter().collect());
                self.items(['{', '}'], entries.into_iter(), depth, out, |(key, item), out| {
                    write_string(&bare(key), self.escape, out);
                    out.push_str(self.separators.map_or(": ", |[_, after_key]| after_key));
                    self.value(item, depth + 1, out);
                });
            }
            _ => out.push_str(&bare(value)),
        }
    }

    fn items<T>(
        self,
        ends: [char; 2],
        items: impl ExactSizeIterator<Item = T>,
        depth: usize,
        out: &mut String,
        write: impl Fn(T, &mut String),
    ) {
        let is_empty = items.len() == 0;
        out.push(ends[0]);
        for (index, item) in items.enumerate() {
            if index > 0 {
                let usual = if self.indent.is_some() { "," } else { ", " };
                out.push_str(self.separators.map_or(usual, |[after_item, _]| after_item));
            }
            self.new_line(depth + 1, out);
            write(item, out);
        }
        if !is_empty {
            self.new_line(depth, out);
        }
        out.push(ends[1]);
    }

    fn new_line(self, depth: usize, out: &mut String) {
        if let Some(indent) = self.indent {
            out.push('\n');
            out.extend(std::iter::repeat_n(' ', indent * depth));
        }
    }
}

/// A value without quotes, which is also what it becomes as a key.
fn bare(value: &Value) -> String {
    match value {
        Value::Null => "null".into(),
        Value::Bool(flag) => flag.to_string(),
        Value::Float(number) if !number.is_finite() => value.py_repr().replace("nan", "NaN").replace("inf", "Infinity"),
        _ => value.py_str(),
    }
}

fn write_string(text: &str, escape: Escape, out: &mut String) {
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            '\x08' => out.push_str("\\b"),
            '\x0c' => out.push_str("\\f"),
            _ if c < ' '
                || (escape == Escape::Controls && c.is_control())
                || (escape == Escape::NonAscii && c > '\x7f') =>
            {
                c.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(out, "\\u{unit:04x}"));
            }
            _ => out.push(c),
        }
    }
    out.push('"');
}
