//! Jinja2's filters for numbers.

use crate::builtin::{Builtin, Input, ok};
use crate::error::{Result, fail};
use crate::object::{Object, is_space};

pub const FILTERS: &[Builtin] = &[
    Builtin("abs", "", |it| if it.this.float()?.is_sign_negative() { it.this.negated() } else { ok(&it.this) }),
    Builtin("int", "default base", int),
    Builtin("float", "default", |it| Ok(float(it.this.defined()?).map_or_else(|| it.or("default", 0.0), Object::from))),
    Builtin("round", "precision method", round),
    Builtin("filesizeformat", "binary", file_size),
];

/// Python allows an underscore between digits.
fn without_underscores(text: &str) -> Option<String> {
    let ends_well = |part: &str| part.starts_with(char::is_alphanumeric) || part.ends_with(char::is_alphanumeric);
    text.split('_').all(ends_well).then(|| text.replace('_', ""))
}

/// Python's `int(text, base)`. `None` if it is no number, and an error if it is too large.
pub fn parse_int(text: &str, base: i128) -> Result<Option<i128>> {
    let Some(text) = without_underscores(&text.trim_matches(is_space).to_lowercase()) else { return Ok(None) };
    let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().filter(|(_, its)| base == 0 || base == *its);
    let found = prefixed.filter_map(|(prefix, base)| Some((digits.strip_prefix(prefix)?, base))).next();
    let (digits, base) = found.unwrap_or((digits, if base == 0 { 10 } else { base }));
    if !(2..=36).contains(&base) || digits.is_empty() || !digits.chars().all(|c| c.is_digit(base as u32)) {
        return Ok(None);
    }
    let number = i128::from_str_radix(&[sign, digits].concat(), base as u32);
    number.map(Some).map_err(|_| "a whole number would need more than 127 bits".into())
}

pub fn parse_float(text: &str) -> Option<f64> {
    without_underscores(text.trim_matches(is_space))?.parse().ok()
}

fn float(value: &Object) -> Option<f64> {
    value.as_str().map_or_else(|| value.as_float(), parse_float)
}

fn int(it: &Input) -> Result<Object> {
    let exact =
        it.this.defined()?.as_str().map_or(Ok(it.this.as_int()), |text| parse_int(text, it.int_or("base", 10)?))?;
    let number = exact.or_else(|| float(&it.this).filter(|it| it.is_finite()).map(|it| it as i128));
    Ok(number.map_or_else(|| it.or("default", 0usize), Object::from))
}

fn round(it: &Input) -> Result<Object> {
    let (number, places) = (it.this.float()?, it.int_or("precision", 0)?.clamp(-300, 300) as i32);
    let scale = 10f64.powi(places.abs());
    let scaled =
        |round: fn(f64) -> f64| if places < 0 { round(number / scale) * scale } else { round(number * scale) / scale };
    match (it.str_or("method", "common")?, it.this.as_int()) {
        ("ceil", _) => ok(scaled(f64::ceil) + 0.0),
        ("floor", _) => ok(scaled(f64::floor)),
        ("common", Some(whole)) => ok(if places < 0 { scaled(f64::round_ties_even) as i128 } else { whole }),
        ("common", None) if places < 0 => ok(scaled(f64::round_ties_even)),
        // By decimal digits, which scaling would disturb.
        ("common", None) => ok(format!("{number:.*}", places as usize).parse().unwrap_or(number)),
        (other, _) => fail!("`{other}` is not one of common, ceil and floor"),
    }
}

fn file_size(it: &Input) -> Result<Object> {
    let (bytes, is_binary) = (float(&it.this).map_or_else(|| it.this.float(), Ok)?, it.flag("binary")?);
    let base: f64 = if is_binary { 1024.0 } else { 1000.0 };
    if bytes < base {
        return ok(format!("{} Byte{}", bytes as i128, if bytes == 1.0 { "" } else { "s" }));
    }
    let power = (1..8).find(|power| bytes < base.powi(power + 1)).unwrap_or(8);
    let letter = if power == 1 && !is_binary { "k" } else { &" KMGTPEZY"[power as usize..][..1] };
    ok(format!("{:.1} {letter}{}B", bytes / base.powi(power), if is_binary { "i" } else { "" }))
}
