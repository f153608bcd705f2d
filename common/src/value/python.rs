//! Values as Python prints and orders them, which is how Salt's users know them.

use std::cmp::Ordering;
use std::fmt::Write;

use super::{MASK, Map, Value};

impl Value {
    /// Python's `repr()`. A secret is masked.
    pub fn py_repr(&self) -> String {
        let mut out = String::new();
        write_repr(self, &mut out);
        out
    }

    /// Python's `str()`: a string as it is, and anything else as its `repr()`. A secret is masked.
    pub fn py_str(&self) -> String {
        match self {
            Self::Str(text) => text.clone(),
            Self::Secret(_) => MASK.to_owned(),
            other => other.py_repr(),
        }
    }

    /// A map's entries as Python's `sorted()` orders them, or `None` if its keys do not compare.
    pub fn py_sorted(map: &Map) -> Option<Vec<(&Value, &Value)>> {
        let mut entries: Vec<_> = map.iter().collect();
        let all = |kind: fn(&Value) -> bool| map.keys().all(kind);
        if map.len() < 2 || all(|key| matches!(key, Self::Str(_))) || all(|key| matches!(key, Self::Bytes(_))) {
            entries.sort_by_key(|(key, _)| key_bytes(key));
        } else if all(|key| key_number(key).is_some()) {
            entries.sort_by(|(a, _), (b, _)| compare_numbers(a, b));
        } else {
            return None;
        }
        Some(entries)
    }
}

fn key_bytes(key: &Value) -> &[u8] {
    match key {
        Value::Str(text) => text.as_bytes(),
        Value::Bytes(bytes) => bytes,
        _ => &[],
    }
}

/// The nearest float, and the integer that tells apart numbers too wide for one.
fn key_number(key: &Value) -> Option<(f64, i128)> {
    match key {
        Value::Bool(flag) => Some((f64::from(*flag), i128::from(*flag))),
        Value::Int(number) => Some((*number as f64, *number)),
        Value::Float(number) => Some((*number, *number as i128)),
        _ => None,
    }
}

fn compare_numbers(a: &Value, b: &Value) -> Ordering {
    let [a, b] = [a, b].map(|key| key_number(key).unwrap_or_default());
    a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))
}

fn write_repr(value: &Value, out: &mut String) {
    match value {
        Value::Null => out.push_str("None"),
        Value::Bool(flag) => out.push_str(if *flag { "True" } else { "False" }),
        Value::Int(number) => _ = write!(out, "{number}"),
        Value::Float(number) => out.push_str(&float(*number)),
        Value::Str(text) => write_quoted(text.chars(), is_printable, out),
        Value::Bytes(bytes) => {
            out.push('b');
            write_quoted(bytes.iter().map(|&byte| char::from(byte)), |c| matches!(c, ' '..='~'), out);
        }
        Value::List(items) => write_joined(['[', ']'], items, out, write_repr),
        Value::Map(map) => write_joined(['{', '}'], map.iter(), out, |(key, item), out| {
            write_repr(key, out);
            out.push_str(": ");
            write_repr(item, out);
        }),
        Value::Secret(_) => write_quoted(MASK.chars(), is_printable, out),
    }
}

fn write_joined<T>(ends: [char; 2], items: impl IntoIterator<Item = T>, out: &mut String, write: fn(T, &mut String)) {
    out.push(ends[0]);
    for (index, item) in items.into_iter().enumerate() {
        out.push_str(if index > 0 { ", " } else { "" });
        write(item, out);
    }
    out.push(ends[1]);
}

fn float(number: f64) -> String {
    if number.is_nan() {
        return "nan".into();
    }
    // Rust too prints the shortest digits that read back, and turns to an exponent at the same sizes.
    let shortest = format!("{number:?}");
    // Between two such texts Python takes the even one, as Rust does only when it is given a precision.
    let places = shortest.split('e').next().and_then(|it| it.split_once('.')).map_or(0, |(_, places)| places.len());
    let even = if shortest.contains('e') { format!("{number:.places$e}") } else { format!("{number:.places$}") };
    let text = if even.parse() == Ok(number) { even } else { shortest };
    match text.split_once('e') {
        Some((digits, exponent)) => format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default()),
        None => text,
    }
}

fn write_quoted(text: impl Iterator<Item = char> + Clone, printable: fn(char) -> bool, out: &mut String) {
    let holds = |quote| text.clone().any(|c| c == quote);
    let quote = if holds('\'') && !holds('"') { '"' } else { '\'' };
    out.push(quote);
    for c in text {
        match c {
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            _ if c == quote || c == '\\' => out.extend(['\\', c]),
            _ if printable(c) => out.push(c),
            ..='\u{ff}' => _ = write!(out, "\\x{:02x}", u32::from(c)),
            ..='\u{ffff}' => _ = write!(out, "\\u{:04x}", u32::from(c)),
            _ => _ = write!(out, "\\U{:08x}", u32::from(c)),
        }
    }
    out.push(quote);
}

/// Rust's debug form escapes the same classes as Python, and also a combining mark that starts the text.
fn is_printable(c: char) -> bool {
    if c.is_ascii() {
        return !c.is_ascii_control();
    }
    let mut pair = [b'a'; 5];
    let len = 1 + c.encode_utf8(&mut pair[1..]).len();
    str::from_utf8(&pair[..len]).is_ok_and(|pair| pair.escape_debug().nth(1) == Some(c))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map;

    #[track_caller]
    fn check(value: impl Into<Value>, expected: &str) {
        assert_eq!(value.into().py_repr(), expected);
    }

    #[test]
    fn floats_turn_to_an_exponent_where_pythons_do() {
        check(1.0, "1.0");
        check(-0.0, "-0.0");
        check(0.0001, "0.0001");
        check(0.000015, "1.5e-05");
        check(1e15, "1000000000000000.0");
        check(586440961586671.0 + 0.25, "586440961586671.2");
        check(1e16, "1e+16");
        check(1.5e300, "1.5e+300");
        check(f64::NEG_INFINITY, "-inf");
        check(f64::NAN, "nan");
    }

    #[test]
    fn strings_choose_their_quotes_and_escape_what_does_not_print() {
        check("it's", r#""it's""#);
        check("'\"\\", r#"'\'"\\'"#);
        check("a\n\t\r\x1b\x7f\u{9b}\u{a0}", r"'a\n\t\r\x1b\x7f\x9b\xa0'");
        check("é e\u{301} 日本 😀", "'é e\u{301} 日本 😀'");
        check("\u{200b}\u{2028}\u{e0001}", r"'\u200b\u2028\U000e0001'");
        check(Value::Bytes(b"a'\xff\n".to_vec()), r#"b"a'\xff\n""#);
    }

    #[test]
    fn collections_keep_their_order_and_mask_secrets() {
        let value = map! { "b" => vec![Value::Null, true.into()], 1 => Map::new(), "a" => Value::secret("x") };
        check(value, "{'b': [None, True], 1: {}, 'a': '**********'}");
        assert_eq!((Value::from("a").py_str(), Value::secret("a").py_str()), ("a".into(), MASK.into()));
    }

    #[test]
    fn only_keys_of_one_kind_sort() {
        let keys = |map| Value::py_sorted(&map).map(|it| it.iter().map(|(key, _)| key.py_str()).collect::<String>());
        assert_eq!(keys(map! { "b" => 0, "B" => 0, "a" => 0 }).as_deref(), Some("Bab"));
        assert_eq!(keys(map! { 10 => 0, 9.5 => 0, true => 0 }).as_deref(), Some("True9.510"));
        assert_eq!(keys(map! { 1 => 0, "a" => 0 }), None);
    }
}
