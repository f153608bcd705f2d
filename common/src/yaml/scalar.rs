//! What the text of a scalar means.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use crate::Value;

/// The value of an unquoted scalar. Dates, and integers too wide for [`Value`], stay strings.
pub fn resolve_plain(text: &str) -> Value {
    resolve_typed(text).unwrap_or_else(|| text.into())
}

/// The value of an unquoted scalar, unless it is a string.
pub(crate) fn resolve_typed(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(true.into()),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some(false.into()),
        _ => integer(text).map(Value::Int).or_else(|| float(text).map(Value::Float)),
    }
}

/// The value of a scalar under one of the standard tags, named without its `!!`.
pub(super) fn resolve_tagged(tag: &str, text: &str) -> Result<Value, String> {
    let value = match tag {
        "str" | "python/unicode" | "timestamp" => Some(text.into()),
        "null" => Some(Value::Null),
        "bool" => resolve_typed(&text.to_ascii_lowercase()).filter(|value| value.as_bool().is_some()),
        "int" => integer(text).or_else(|| text.trim().parse().ok()).map(Value::Int),
        "float" => float(text).or_else(|| text.trim().replace('_', "").parse().ok()).map(Value::Float),
        "binary" => binary(text).map(Value::Bytes),
        _ => return Err(format!("the tag !!{} cannot be used on a scalar", tag.escape_debug())),
    };
    value.ok_or_else(|| format!("this is not a valid !!{tag}"))
}

fn integer(text: &str) -> Option<i128> {
    let (negative, body) = split_sign(text);
    let size = if let Some(bits) = body.strip_prefix("0b") {
        digits(bits, 2)
    } else if let Some(hex) = body.strip_prefix("0x") {
        digits(hex, 16)
    } else if body.starts_with('0') {
        // Salt drops the leading zeros of an octal number, so that a file mode keeps its digits. A sign hides them
        // from it, and `089`, which was never octal, stays a string.
        let octal = digits(body, 8)?;
        if body.len() < text.len() { Some(octal) } else { digits(body, 10) }
    } else {
        base_60(body)
    }?;
    Some(if negative { -size } else { size })
}

fn float(text: &str) -> Option<f64> {
    let (negative, body) = split_sign(text);
    let unsigned = body.len() == text.len();
    let size = match body.split_once('.')? {
        ("", "inf" | "Inf" | "INF") => f64::INFINITY,
        ("", "nan" | "NaN" | "NAN") if unsigned => f64::NAN,
        (whole, fraction) if whole.contains(':') && is_digits(fraction) => {
            let (minutes, seconds) = whole.rsplit_once(':')?;
            place(seconds)?;
            decimal(&format!("{seconds}.{fraction}"))? + base_60(minutes)? as f64 * 60.0
        }
        (whole, rest) => {
            let (fraction, exponent) = rest.split_once(['e', 'E']).unwrap_or((rest, "+0"));
            let starts_well = starts_with_digit(if whole.is_empty() && unsigned { fraction } else { whole });
            let exponent_is_signed = exponent.starts_with(['+', '-']) && !exponent.contains('_');
            (starts_well && is_digits(whole) && is_digits(fraction) && exponent_is_signed).then(|| decimal(body))??
        }
    };
    Some(if negative { -size } else { size })
}

/// Reads `1:30:00`, or a plain decimal number, which is the case of one place.
fn base_60(text: &str) -> Option<i128> {
    let mut places = text.split(':');
    let first = digits(places.next().filter(|first| starts_with_digit(first))?, 10)?;
    places.try_fold(first, |total, next| total.checked_mul(60)?.checked_add(place(next)?))
}

fn place(text: &str) -> Option<i128> {
    digits(text, 10).filter(|&number| number < 60 && text.len() <= 2 && !text.contains('_'))
}

/// Reads digits among which underscores may stand.
fn digits(text: &str, radix: u32) -> Option<i128> {
    let mut digits = text.chars().filter(|&c| c != '_').map(|c| c.to_digit(radix).map(i128::from));
    let first = digits.next()??;
    digits.try_fold(first, |total, digit| total.checked_mul(radix.into())?.checked_add(digit?))
}

fn decimal(text: &str) -> Option<f64> {
    text.replace('_', "").parse().ok()
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_')
}

fn binary(text: &str) -> Option<Vec<u8>> {
    let lenient = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let joined: String = text.split_whitespace().collect();
    GeneralPurpose::new(&base64::alphabet::STANDARD, lenient).decode(joined).ok()
}
