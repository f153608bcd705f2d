//! The `nested` outputter: Salt's indented view for people.

use std::borrow::Cow;

use sylvite_common::{Map, Value};

use super::text::{clean, lines};
use super::{Color, Palette};

/// How every text starts that stands in for a return.
const SILENCE: &str = "Minion did not return.";

pub fn write(value: &Value, palette: Palette, failed: bool, out: &mut String) {
    Nested { palette, failed, out }.value(value, 0, "");
}

pub fn write_at(indent: usize, value: &Value, palette: Palette, out: &mut String) {
    Nested { palette, failed: false, out }.value(value, indent, "");
}

struct Nested<'a> {
    palette: Palette,
    /// Turns the keys and rules red.
    failed: bool,
    out: &'a mut String,
}

impl Nested<'_> {
    fn value(&mut self, value: &Value, indent: usize, prefix: &str) {
        match value {
            Value::Str(text) if text.starts_with(SILENCE) => {
                for line in lines(text) {
                    let line = format!("{:indent$}{prefix}{}", "", clean(line));
                    self.line(0, &self.palette.paint(Color::Red, &line));
                }
            }
            Value::Str(text) => self.text(text, indent, prefix),
            Value::Bytes(_) | Value::Secret(_) => self.text(&value.py_str(), indent, prefix),
            Value::List(items) => items.iter().for_each(|item| self.item(item, indent)),
            Value::Map(map) => self.map(map, indent),
            _ => self.line(indent, &self.palette.bold(Color::Yellow, &format!("{prefix}{}", value.py_repr()))),
        }
    }

    fn text(&mut self, text: &str, indent: usize, prefix: &str) {
        for (index, line) in lines(text).enumerate() {
            let prefix = if index == 0 { prefix } else { &"  "[..prefix.len()] };
            self.line(indent, &self.palette.paint(Color::Green, &format!("{prefix}{}", clean(line))));
        }
    }

    fn item(&mut self, item: &Value, indent: usize) {
        if matches!(item, Value::List(_) | Value::Map(_)) {
            self.line(indent, &self.frame(Color::Green, "|_"));
            self.value(item, indent + 2, "");
        } else {
            self.value(item, indent, "- ");
        }
    }

    fn map(&mut self, map: &Map, indent: usize) {
        if indent > 0 {
            self.line(indent, &self.frame(Color::Cyan, "----------"));
        }
        let entries = Value::py_sorted(map).unwrap_or_else(|| {
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_by_cached_key(|(key, _)| key.py_str());
            entries
        });
        for (key, item) in entries {
            let key = key.as_str().map_or_else(|| key.py_str().into(), Cow::Borrowed);
            self.line(indent, &(self.frame(Color::Cyan, &clean(&key)) + ":"));
            self.value(item, indent + 4, "");
        }
    }

    fn frame(&self, color: Color, text: &str) -> String {
        self.palette.paint(if self.failed { Color::Red } else { color }, text)
    }

    fn line(&mut self, indent: usize, painted: &str) {
        self.out.extend(std::iter::repeat_n(' ', indent));
        self.out.extend([painted, "\n"]);
    }
}
