//! The methods of strings. Filters of the same name use them too.

use crate::builtin::{Builtin, Input, ok};
use crate::error::{Result, fail};
use crate::limits::fits;
use crate::object::{Object, Seq, format_method, is_space};

const LINE_BREAKS: [char; 10] = ['\n', '\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];

pub const METHODS: &[Builtin] = &[
    Builtin("lower casefold", "", |it| changed(it, str::to_lowercase)),
    Builtin("upper", "", |it| changed(it, str::to_uppercase)),
    Builtin("capitalize", "", |it| changed(it, capitalize)),
    Builtin("title", "", |it| changed(it, |text| text.split_inclusive(|c| !is_cased(c)).map(capitalize).collect())),
    Builtin("swapcase", "", |it| changed(it, |text| text.chars().map(swap_case).collect())),
    Builtin("strip", "chars", |it| strip(it, true, true)),
    Builtin("lstrip", "chars", |it| strip(it, true, false)),
    Builtin("rstrip", "chars", |it| strip(it, false, true)),
    Builtin("removeprefix", "part", |it| {
        it.str("part").and_then(|part| changed(it, |s| s.strip_prefix(part).unwrap_or(s).into()))
    }),
    Builtin("removesuffix", "part", |it| {
        it.str("part").and_then(|part| changed(it, |s| s.strip_suffix(part).unwrap_or(s).into()))
    }),
    Builtin("split", "sep maxsplit", |it| split(it, false)),
    Builtin("rsplit", "sep maxsplit", |it| split(it, true)),
    Builtin("splitlines", "keepends", |it| pieces(lines(it.this.str()?, it.flag("keepends")?))),
    Builtin("partition", "sep", |it| partition(it, false)),
    Builtin("rpartition", "sep", |it| partition(it, true)),
    Builtin("join", "items", |it| join(it.this.str()?, &it.need("items")?.items()?).map(|text| it.this.alike(&text))),
    Builtin("replace", "old new count", |it| {
        replace(it.this.str()?, it.str("old")?, it.str("new")?, it.times("count")?)
    }),
    Builtin("startswith", "part start end", |it| has_end(it, |text, part| text.starts_with(part))),
    Builtin("endswith", "part start end", |it| has_end(it, |text, part| text.ends_with(part))),
    Builtin("find", "part start end", |it| ok(find(it, false)?.unwrap_or(-1))),
    Builtin("rfind", "part start end", |it| ok(find(it, true)?.unwrap_or(-1))),
    Builtin("index", "part start end", |it| ok(find(it, false)?.ok_or("the string does not hold that part")?)),
    Builtin("rindex", "part start end", |it| ok(find(it, true)?.ok_or("the string does not hold that part")?)),
    Builtin("count", "part start end", |it| ok(window(it)?.str()?.matches(it.str("part")?).count())),
    Builtin("format", "* **", format_method),
    Builtin("ljust", "width fillchar", |it| pad(it, 0, |_, _| 0)),
    Builtin("rjust", "width fillchar", |it| pad(it, 0, |gap, _| gap)),
    Builtin("center", "width fillchar", |it| center(it, 0)),
    Builtin("zfill", "width", zero_fill),
    Builtin("expandtabs", "tabsize", expand_tabs),
    Builtin("encode", "encoding errors", |it| check_encoding(it, it.this.bytes()?).map(Object::from)),
    Builtin("isdigit isdecimal", "", |it| all(it, |c| c.is_ascii_digit())),
    Builtin("isnumeric", "", |it| all(it, char::is_numeric)),
    Builtin("isalpha", "", |it| all(it, char::is_alphabetic)),
    Builtin("isalnum", "", |it| all(it, char::is_alphanumeric)),
    Builtin("isspace", "", |it| all(it, is_space)),
    Builtin("isascii", "", |it| ok(it.this.str()?.is_ascii())),
    Builtin("islower", "", |it| has_case(it, char::is_lowercase)),
    Builtin("isupper", "", |it| has_case(it, char::is_uppercase)),
];

pub fn changed(it: &Input, change: impl FnOnce(&str) -> String) -> Result<Object> {
    Ok(it.this.alike(&change(&it.text()?)))
}

fn is_cased(c: char) -> bool {
    c.is_lowercase() || c.is_uppercase()
}

pub fn capitalize(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().map(|first| first.to_uppercase().to_string() + &chars.as_str().to_lowercase()).unwrap_or_default()
}

fn swap_case(c: char) -> String {
    if c.is_uppercase() { c.to_lowercase().to_string() } else { c.to_uppercase().to_string() }
}

pub fn strip(it: &Input, start: bool, end: bool) -> Result<Object> {
    let chars = it.some("chars").map(Object::str).transpose()?;
    let goes = |c| chars.map_or_else(|| is_space(c), |chars| chars.contains(c));
    changed(it, |text| text.trim_start_matches(|c| start && goes(c)).trim_end_matches(|c| end && goes(c)).into())
}

fn pieces<'a>(parts: impl Iterator<Item = &'a str>) -> Result<Object> {
    let counted = parts.enumerate().map(|(index, part)| fits(index * size_of::<Object>()).map(|()| part));
    counted.collect::<Result<Vec<_>>>().map(Object::from)
}

fn split(it: &Input, from_end: bool) -> Result<Object> {
    let (text, most) = (it.this.str()?, it.times("maxsplit")?.saturating_add(1));
    let parts = match (it.some("sep").map(Object::str).transpose()?, from_end) {
        (Some(""), _) => fail!("the separator cannot be empty"),
        (Some(separator), false) => pieces(text.splitn(most, separator)),
        (Some(separator), true) => pieces(text.rsplitn(most, separator)),
        (None, _) => pieces(words(text, most, from_end)),
    }?;
    parts.list()?.change(|items| from_end.then(|| items.reverse()))?;
    Ok(parts)
}

/// The last of `most` words is all that is left.
fn words(mut rest: &str, most: usize, from_end: bool) -> impl Iterator<Item = &str> {
    (1..=most).map_while(move |count| {
        rest = if from_end { rest.trim_end_matches(is_space) } else { rest.trim_start_matches(is_space) };
        let cut = if from_end { rest.rsplit_once(is_space).map(|(a, b)| (b, a)) } else { rest.split_once(is_space) };
        let word;
        (word, rest) = cut.filter(|_| count < most).unwrap_or((rest, ""));
        Some(word).filter(|word| !word.is_empty())
    })
}

pub fn lines(mut rest: &str, keep_ends: bool) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = rest.find(LINE_BREAKS).unwrap_or(rest.len());
        let mark =
            if rest[end..].starts_with("\r\n") { 2 } else { rest[end..].chars().next().map_or(0, char::len_utf8) };
        let line = (!rest.is_empty()).then(|| &rest[..if keep_ends { end + mark } else { end }]);
        rest = &rest[end + mark..];
        line
    })
}

fn partition(it: &Input, from_end: bool) -> Result<Object> {
    let (text, separator) = (it.this.str()?, it.str("sep")?);
    Ok(Seq::Tuple.of(match if from_end { text.rsplit_once(separator) } else { text.split_once(separator) } {
        _ if separator.is_empty() => fail!("the separator cannot be empty"),
        Some((before, after)) => [before, separator, after],
        None if from_end => ["", "", text],
        None => [text, "", ""],
    }))
}

pub fn join(separator: &str, items: &[Object]) -> Result<String> {
    let parts = items.iter().map(Object::str).collect::<Result<Vec<_>>>()?;
    fits(parts.iter().map(|part| part.len() + separator.len()).sum()).map(|()| parts.join(separator))
}

pub fn replace(text: &str, old: &str, new: &str, times: usize) -> Result<Object> {
    fits(text.matches(old).take(times).count().saturating_mul(new.len()))?;
    ok(text.replacen(old, new, times))
}

/// The part between the arguments `start` and `end`.
fn window(it: &Input) -> Result<Object> {
    let bound = |name| it.some(name).map(Object::int).transpose();
    match [bound("start")?, bound("end")?, None] {
        [None, None, _] => ok(&it.this),
        bounds => it.this.slice(bounds),
    }
}

fn has_end(it: &Input, has: fn(&str, &str) -> bool) -> Result<Object> {
    let (text, part) = (window(it)?, it.need("part")?);
    let parts = if matches!(part, Object::Seq(Seq::Tuple, _)) { part.items()? } else { vec![part.clone()] };
    parts.iter().try_fold(false, |any, part| Ok(any || has(text.str()?, part.str()?))).map(Object::from)
}

fn find(it: &Input, from_end: bool) -> Result<Option<i128>> {
    let (window, part) = (window(it)?, it.str("part")?);
    let (text, skipped) = (window.str()?, it.this.slice([None, Some(it.int_or("start", 0)?), None])?.length()?);
    Ok(if from_end { text.rfind(part) } else { text.find(part) }
        .map(|at| (skipped + text[..at].chars().count()) as i128))
}

/// `left` says how much of a gap, in a width, goes on the left.
fn pad(it: &Input, usual_width: usize, left: fn(usize, usize) -> usize) -> Result<Object> {
    let (text, width, fill) = (it.text()?, it.size_or("width", usual_width)?, it.str_or("fillchar", " ")?);
    fits(width.saturating_mul(fill.len()))?;
    let gap = width.saturating_sub(text.chars().count());
    ok([&fill.repeat(left(gap, width)), &*text, &fill.repeat(gap - left(gap, width))].concat())
}

pub fn center(it: &Input, usual_width: usize) -> Result<Object> {
    pad(it, usual_width, |gap, width| gap / 2 + (gap & width & 1))
}

fn zero_fill(it: &Input) -> Result<Object> {
    let (text, gap) = (it.this.str()?, it.size_or("width", 0)?.saturating_sub(it.this.length()?));
    let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    fits(gap).and_then(|()| ok([sign, &"0".repeat(gap), digits].concat()))
}

fn expand_tabs(it: &Input) -> Result<Object> {
    let (size, mut out, mut column) = (it.size_or("tabsize", 8)?, String::new(), 0usize);
    for c in it.this.str()?.chars() {
        let count = if c == '\t' { column.checked_rem(size).map_or(0, |past| size - past) } else { 1 };
        fits(count.saturating_add(out.len()))?;
        out.extend(std::iter::repeat_n(if c == '\t' { ' ' } else { c }, count));
        column = if matches!(c, '\n' | '\r') { 0 } else { column + count };
    }
    ok(out)
}

fn check_encoding<'a>(it: &Input, bytes: &'a [u8]) -> Result<&'a [u8]> {
    match it.str_or("encoding", "utf8")?.to_lowercase().replace(['-', '_'], "").as_str() {
        "utf8" => Ok(bytes),
        "ascii" | "latin1" if bytes.is_ascii() => Ok(bytes),
        other => fail!("cannot convert this text with the encoding `{other}`; use utf-8"),
    }
}

pub fn decode(it: &Input) -> Result<Object> {
    let bytes = check_encoding(it, it.this.bytes()?)?;
    match it.str_or("errors", "strict")? {
        "ignore" => ok(bytes.utf8_chunks().map(|chunk| chunk.valid()).collect::<String>()),
        "replace" => ok(&*String::from_utf8_lossy(bytes)),
        _ => ok(str::from_utf8(bytes).map_err(|_| "these bytes are not UTF-8")?),
    }
}

fn all(it: &Input, test: fn(char) -> bool) -> Result<Object> {
    it.this.str().map(|text| (!text.is_empty() && text.chars().all(test)).into())
}

pub fn has_case(it: &Input, case: fn(char) -> bool) -> Result<Object> {
    it.text().map(|text| (text.chars().any(case) && text.chars().filter(|c| is_cased(*c)).all(case)).into())
}
