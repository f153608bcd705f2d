//! Python's `pprint.pformat`.

use crate::error::Result;
use crate::limits::{deeper, fits};
use crate::methods::text::lines;
use crate::object::{Object, Seq, is_space};

const WIDTH: usize = 80;

pub fn pretty(value: &Object) -> Result<String> {
    let mut out = String::new();
    write(&with_sorted_keys(value, 0)?, 0, 0, &mut out).map(|()| out)
}

fn with_sorted_keys(value: &Object, depth: usize) -> Result<Object> {
    let inner = |item: &Object| with_sorted_keys(item, deeper(depth)?);
    match value {
        Object::Seq(kind, _) => Ok(kind.of(value.items()?.iter().map(inner).collect::<Result<Vec<_>>>()?)),
        Object::Dict(dict) => {
            let entries =
                dict.snapshot()?.into_iter().map(|(key, it)| Ok((key, inner(&it)?))).collect::<Result<Vec<_>>>()?;
            let sorted = Object::sort(entries.clone(), false).unwrap_or(entries);
            Ok(sorted.into_iter().collect::<crate::object::Entries>().into())
        }
        _ => Ok(value.clone()),
    }
}

/// The value starts at a column, and `after` characters follow it on its last line.
fn write(value: &Object, column: usize, after: usize, out: &mut String) -> Result<()> {
    let flat = value.repr()?;
    let (ends, items): (_, Vec<(String, Object)>) = match value {
        _ if column + flat.chars().count() + after <= WIDTH => ([&*flat, ""], Vec::new()),
        Object::Str(text) => return write_text(text, column, after, out),
        Object::Seq(kind @ (Seq::List | Seq::Tuple), _) => {
            let close = if *kind == Seq::List {
                "]"
            } else if value.length()? == 1 {
                ",)"
            } else {
                ")"
            };
            ([&flat[..1], close], value.items()?.into_iter().map(|item| (String::new(), item)).collect())
        }
        Object::Dict(dict) => (
            ["{", "}"],
            dict.snapshot()?.into_iter().map(|(key, it)| Ok((key.repr()? + ": ", it))).collect::<Result<_>>()?,
        ),
        _ => ([&*flat, ""], Vec::new()),
    };
    out.push_str(ends[0]);
    for (index, (label, item)) in items.iter().enumerate() {
        if index > 0 {
            out.extend([",\n", &" ".repeat(column + 1)]);
        }
        out.push_str(label);
        let after = if index + 1 == items.len() { after + ends[1].len() } else { 1 };
        write(item, column + 1 + label.chars().count(), after, out)?;
    }
    out.push_str(ends[1]);
    fits(out.len())
}

/// A long string becomes several, cut after line breaks and spaces.
fn write_text(text: &str, column: usize, after: usize, out: &mut String) -> Result<()> {
    let (extra, mut parts, mut left) = (usize::from(column == 0), Vec::new(), text.len());
    for line in lines(text, true) {
        let mut part = String::new();
        for word in line.split_inclusive(is_space) {
            left -= word.len();
            let room = WIDTH.saturating_sub(column + extra + if left == 0 { after + extra } else { 0 });
            let is_too_long = Object::from([&part, word].concat()).repr()?.chars().count() > room;
            if is_too_long && !part.is_empty() && !word.starts_with(is_space) {
                parts.push(Object::from(std::mem::take(&mut part)).repr()?);
            }
            part.push_str(word);
        }
        parts.push(Object::from(part).repr()?);
    }
    fits(parts.len().saturating_mul(column))?;
    let joined = if parts.is_empty() { "''".into() } else { parts.join(&format!("\n{}", " ".repeat(column + extra))) };
    out.push_str(&if extra == 1 && parts.len() > 1 { format!("({joined})") } else { joined });
    Ok(())
}
