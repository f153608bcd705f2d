//! YAML as Salt prints it, which is libyaml's layout: sorted keys, and lines folded after 80 columns.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::resolve_plain;
use crate::value::MASK;
use crate::{Map, Value};

const WIDTH: usize = 80;
/// A longer key is written in the `? key` form.
const MAX_SIMPLE_KEY: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// One item to a line. A step of indentation outside 2 to 9 is taken as 2.
    Block { step: usize },
    /// `{a: [1, 2]}`
    Flow,
    /// Flow for a list or map that holds no other, and block for the rest.
    Mixed { step: usize },
}

#[derive(Clone, Copy, Debug)]
pub struct Dumper {
    pub layout: Layout,
    pub sort_keys: bool,
    /// Escapes all that is not ASCII.
    pub ascii: bool,
    /// The column after which lines are folded.
    pub width: usize,
}

/// The value in block style, ending in a newline. A secret is masked.
pub fn dump(value: &Value) -> String {
    dump_as(value, Layout::Block { step: 2 })
}

pub fn dump_as(value: &Value, layout: Layout) -> String {
    Dumper::new(layout).dump(value)
}

impl Dumper {
    pub fn new(layout: Layout) -> Self {
        Self { layout, sort_keys: true, ascii: false, width: WIDTH }
    }

    pub fn dump(self, value: &Value) -> String {
        let step = match self.layout {
            Layout::Block { step: step @ 2..=9 } | Layout::Mixed { step: step @ 2..=9 } => step,
            _ => 2,
        };
        let (out, flow) = (String::new(), self.layout == Layout::Flow);
        let mut writer = Writer { options: self, out, step, flow, column: 0, spaced: true, only_indented: true };
        writer.node(value, None, Place::Item);
        writer.new_line(0);
        writer.out
    }

    fn entries(self, map: &Map) -> Vec<(&Value, &Value)> {
        self.sort_keys.then(|| Value::py_sorted(map)).flatten().unwrap_or_else(|| map.iter().collect())
    }

    fn prints(self, c: char) -> bool {
        is_printable(c) && (c.is_ascii() || !self.ascii)
    }
}

struct Writer {
    options: Dumper,
    out: String,
    step: usize,
    flow: bool,
    column: usize,
    /// Whether the next token needs no space before it.
    spaced: bool,
    /// Whether the line holds nothing but indentation and the `-`, `?` and `:` that count as such.
    only_indented: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Item,
    SimpleKey,
    InMap,
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Plain,
    Single,
    Double,
}

impl Writer {
    /// `outer` is the indentation of the collection around the value.
    fn node(&mut self, value: &Value, outer: Option<usize>, place: Place) {
        if !self.flow && matches!(self.options.layout, Layout::Mixed { .. }) && is_leaf_collection(value) {
            self.flow = true;
            self.node(value, outer, place);
            self.flow = false;
            return;
        }
        let inner = outer.unwrap_or(0) + self.step;
        let block = if outer.is_some() { inner } else { 0 };
        let fold_at = (place != Place::SimpleKey).then_some(inner);
        match value {
            Value::Null => self.token("null"),
            Value::Bool(flag) => self.token(if *flag { "true" } else { "false" }),
            Value::Int(_) => self.token(&value.py_repr()),
            Value::Float(_) => self.token(&float(&value.py_repr())),
            Value::Str(text) => self.text(text, self.style_for(text, outer.is_none()), fold_at),
            Value::Secret(_) => self.text(MASK, Style::Single, None),
            Value::Bytes(bytes) => self.binary(bytes, inner),
            Value::List(items) if self.flow || items.is_empty() => {
                self.flow_items(["[", "]"], items, inner, |this, item| this.node(item, Some(inner), Place::Item));
            }
            Value::Map(map) if self.flow || map.is_empty() => {
                self.flow_items(["{", "}"], self.options.entries(map), inner, |this, (key, item)| {
                    this.entry(key, item, inner)
                });
            }
            Value::List(items) => {
                let flush_with_key = place == Place::InMap && !self.only_indented;
                let indent = outer.filter(|_| flush_with_key).unwrap_or(block);
                for item in items {
                    self.new_line(indent);
                    self.lead("-");
                    self.node(item, Some(indent), Place::Item);
                }
            }
            Value::Map(map) => {
                for (key, item) in self.options.entries(map) {
                    self.new_line(block);
                    self.entry(key, item, block);
                }
            }
        }
    }

    fn flow_items<T>(
        &mut self,
        ends: [&str; 2],
        items: impl IntoIterator<Item = T>,
        indent: usize,
        write: impl Fn(&mut Self, T),
    ) {
        self.token(ends[0]);
        self.spaced = true;
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.put(",");
            }
            if self.column > self.options.width {
                self.new_line(indent);
            }
            write(self, item);
        }
        self.put(ends[1]);
    }

    fn entry(&mut self, key: &Value, item: &Value, indent: usize) {
        if is_simple_key(key) {
            self.node(key, Some(indent), Place::SimpleKey);
            self.put(":");
        } else {
            self.lead("?");
            self.node(key, Some(indent), Place::InMap);
            if !self.flow || self.column > self.options.width {
                self.new_line(indent);
            }
            self.lead(":");
        }
        self.node(item, Some(indent), Place::InMap);
    }

    fn style_for(&self, text: &str, is_root: bool) -> Style {
        if !text.chars().all(|c| self.options.prints(c)) || text.contains(" \n") || text.contains("\n ") {
            Style::Double
        } else if has_syntax(text, self.flow && !is_root) || has_other_type(text) {
            Style::Single
        } else {
            Style::Plain
        }
    }

    fn text(&mut self, text: &str, style: Style, fold_at: Option<usize>) {
        let quote = ["", "'", "\""][style as usize];
        self.token(quote);
        let mut previous = None;
        for (at, c) in text.char_indices() {
            let after = &text[at + c.len_utf8()..];
            let may_fold = c == ' '
                && self.column > self.options.width
                && previous.is_some_and(|it| it != ' ')
                && !after.is_empty();
            match (fold_at, style) {
                (Some(indent), _) if may_fold && !after.starts_with(' ') => self.new_line(indent),
                (Some(indent), Style::Double) if may_fold => {
                    self.new_line(indent);
                    self.put("\\");
                }
                (_, Style::Double) if matches!(c, '"' | '\\' | '\n') || !self.options.prints(c) => self.put(&escape(c)),
                (Some(indent), _) if c == '\n' => {
                    // One line break alone would read back as a space.
                    self.out.push_str(if previous == Some('\n') { "" } else { "\n" });
                    self.line_break();
                    if !after.starts_with('\n') {
                        self.new_line(indent);
                    }
                }
                (_, Style::Single) if c == '\'' => self.put("''"),
                _ => self.put(c.encode_utf8(&mut [0; 4])),
            }
            previous = Some(c);
        }
        self.put(quote);
    }

    fn binary(&mut self, bytes: &[u8], indent: usize) {
        self.token("!!binary");
        let lines = bytes.chunks(57).map(|chunk| BASE64_STANDARD.encode(chunk));
        if self.flow || bytes.is_empty() {
            return self.text(&lines.map(|line| line + "\n").collect::<String>(), Style::Double, None);
        }
        self.token("|");
        for line in lines {
            self.new_line(indent);
            self.put(&line);
        }
    }

    fn new_line(&mut self, indent: usize) {
        if !self.only_indented || self.column > indent || (self.column == indent && !self.spaced) {
            self.line_break();
        }
        self.out.extend(std::iter::repeat_n(' ', indent - self.column));
        (self.column, self.spaced) = (indent, true);
    }

    fn line_break(&mut self) {
        self.out.push('\n');
        (self.column, self.spaced, self.only_indented) = (0, true, true);
    }

    /// A token that a nested collection may follow on the same line.
    fn lead(&mut self, token: &str) {
        let only_indented = self.only_indented && !self.flow;
        self.token(token);
        self.only_indented = only_indented;
    }

    fn token(&mut self, token: &str) {
        if !self.spaced {
            self.put(" ");
        }
        self.put(token);
    }

    fn put(&mut self, text: &str) {
        self.out.push_str(text);
        self.column += text.chars().count();
        (self.spaced, self.only_indented) = (false, false);
    }
}

fn is_leaf_collection(value: &Value) -> bool {
    let is_scalar = |item: &Value| !matches!(item, Value::List(_) | Value::Map(_) | Value::Bytes(_));
    value.as_list().is_some_and(|it| it.iter().all(is_scalar))
        || value.as_map().is_some_and(|it| it.values().all(is_scalar))
}

fn is_simple_key(key: &Value) -> bool {
    match key {
        Value::Str(text) => {
            text.len() <= MAX_SIMPLE_KEY && !text.contains(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'])
        }
        Value::Bytes(_) | Value::List(_) | Value::Map(_) => !key.is_truthy(),
        _ => true,
    }
}

/// U+2028 and U+2029 end a line in YAML 1.1 and not in 1.2, so only their escapes read the same everywhere.
fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && !matches!(c, '\u{feff}' | '\u{2028}' | '\u{2029}')
}

/// Whether the text, left bare, would be read as more or less than itself.
fn has_syntax(text: &str, in_flow: bool) -> bool {
    text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || text.ends_with([' ', ':'])
        || matches!(text, "" | "-" | "?")
        || ["---", "...", "- ", "? "].iter().any(|start| text.starts_with(start))
        || ["\n", ": ", " #"].iter().any(|part| text.contains(part))
        || (in_flow && text.contains([',', '?', '[', ']', '{', '}', ':']))
}

/// Salt reads dates as strings, but PyYAML alone does not.
fn has_other_type(text: &str) -> bool {
    matches!(text, "<<" | "=") || is_timestamp(text) || !matches!(resolve_plain(text), Value::Str(_))
}

fn is_timestamp(text: &str) -> bool {
    fn digits(text: &str, least: usize, most: usize) -> Option<&str> {
        let count = text.bytes().take_while(u8::is_ascii_digit).count();
        (least..=most).contains(&count).then(|| &text[count..])
    }
    let field = |text, before: char, least| digits(str::strip_prefix(text, before)?, least, 2);
    let rest = || {
        let rest = field(field(digits(text, 4, 4)?, '-', 1)?, '-', 1)?;
        if rest.is_empty() {
            return (text.len() == 10).then_some(rest);
        }
        let time = rest.strip_prefix(['T', 't']).unwrap_or(rest.trim_start_matches(' '));
        let rest = field(field(digits(time, 1, 2)?, ':', 2)?, ':', 2)?;
        let rest = rest.strip_prefix('.').map_or(Some(rest), |fraction| digits(fraction, 0, usize::MAX))?;
        let zone = rest.trim_start_matches(' ');
        let Some(offset) = zone.strip_prefix(['+', '-']) else { return zone.strip_prefix('Z').or(Some(rest)) };
        digits(offset, 1, 2).map(|rest| field(rest, ':', 2).unwrap_or(rest))
    };
    rest() == Some("")
}

/// YAML 1.1 takes a number for a float only if it has a dot.
fn float(repr: &str) -> String {
    match repr {
        "nan" | "inf" => format!(".{repr}"),
        "-inf" => "-.inf".into(),
        _ if repr.contains('.') => repr.into(),
        _ => repr.replace('e', ".0e"),
    }
}

fn escape(c: char) -> String {
    let named = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{2028}\u{2029}".chars().zip("0abtnvfre\"\\NLP".chars());
    let mut out = String::from('\\');
    _ = match (named.into_iter().find(|(plain, _)| *plain == c), u32::from(c)) {
        (Some((_, name)), _) => out.write_char(name),
        (None, code @ ..=0xff) => write!(out, "x{code:02X}"),
        (None, code @ ..=0xffff) => write!(out, "u{code:04X}"),
        (None, code) => write!(out, "U{code:08X}"),
    };
    out
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map;

    #[track_caller]
    fn check(item: impl Into<Value>, expected: &str) {
        let value = Value::from(map! { "k" => item.into() });
        assert_eq!(dump(&value), format!("k:{expected}\n"));
        for layout in [Layout::Block { step: 2 }, Layout::Block { step: 4 }, Layout::Flow] {
            assert_eq!(crate::yaml::load(&dump_as(&value, layout)).unwrap(), value, "{layout:?}");
        }
    }

    #[test]
    fn text_is_quoted_only_where_it_would_read_back_as_something_else() {
        for bare in ["web1", "a:b", "it's", "-x", "a#b", "é", "2026-1-2", "10.0.0.1"] {
            check(bare, &format!(" {bare}"));
        }
        for quoted in ["", "yes", "0644", "16:10", "~", "a: b", "a #b", "*", " a", "2026-12-25", "2026-1-2 3:04:05 +1"]
        {
            check(quoted, &format!(" '{quoted}'"));
        }
        check("a\nb'\n", " 'a\n\n  b''\n\n  '");
        check("a\t\x1b\u{9b}\"😀", r#" "a\t\e\x9B\"\U0001F600""#);
        check(["word"; 18].join(" "), &format!(" {}\n  word word", ["word"; 16].join(" ")));
    }

    #[test]
    fn other_values_keep_their_types() {
        check(vec![Value::Null, true.into(), 1e16.into(), f64::INFINITY.into()], "\n- null\n- true\n- 1.0e+16\n- .inf");
        check(Value::Bytes(vec![0xff, 0]), " !!binary |\n  /wA=");
        check(vec![map! { "b" => vec![vec![1]], "a" => Map::new() }], "\n- a: {}\n  b:\n  - - 1");
        check(map! { "a\nb" => vec![1] }, "\n  ? 'a\n\n    b'\n  : - 1");
        assert_eq!(dump(&Value::secret("x")), "'**********'\n");
    }
}
