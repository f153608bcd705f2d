//! The kinds of value that options take. Numbers and booleans may be quoted, as templates often leave them.

use std::fmt::Display;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::time::Duration;

use crate::Value;
use crate::yaml::resolve_plain;

/// Ten years, which can be added to any clock.
const MAX_SECONDS: f64 = 315_360_000.0;

pub(super) fn expected(what: impl Display, found: &Value) -> String {
    let found = match found {
        Value::Null => "nothing".into(),
        Value::List(_) => "a list".into(),
        Value::Map(_) => "a map".into(),
        Value::Str(text) => Value::Str(text.chars().take(100).collect()).py_repr(),
        other => other.py_repr(),
    };
    format!("expected {what}, found {found}")
}

fn unquoted(value: &Value) -> Value {
    value.as_str().map_or_else(|| value.clone(), |text| resolve_plain(text.trim()))
}

pub(super) fn flag(value: &Value) -> Result<bool, String> {
    match unquoted(value) {
        Value::Bool(flag) => Ok(flag),
        Value::Int(number @ (0 | 1)) => Ok(number == 1),
        _ => Err(expected("True or False", value)),
    }
}

pub(super) fn text(value: &Value) -> Result<String, String> {
    match value {
        Value::Str(text) if !text.contains('\0') => Ok(text.clone()),
        Value::Int(number) => Ok(number.to_string()),
        Value::Bool(_) | Value::Float(_) => Err(expected("text", value) + "; put it in quotes"),
        _ => Err(expected("text", value)),
    }
}

/// A list of texts, or one.
pub(super) fn texts(value: &Value) -> Result<Vec<String>, String> {
    value.as_list().unwrap_or(std::slice::from_ref(value)).iter().map(text).collect()
}

pub(super) fn integer<T>(value: &Value, range: RangeInclusive<T>) -> Result<T, String>
where
    T: TryFrom<i128> + PartialOrd + Display,
{
    let number = match unquoted(value) {
        Value::Float(number) if number.fract() == 0.0 => Some(number as i128),
        other => other.as_int(),
    };
    let number = number.and_then(|number| T::try_from(number).ok()).filter(|number| range.contains(number));
    number.ok_or_else(|| expected(format_args!("a whole number from {} to {}", range.start(), range.end()), value))
}

/// In bytes.
pub(super) fn mebibytes(value: &Value) -> Result<u64, String> {
    integer(value, 0..=1u64 << 30).map(|it| it << 20)
}

pub(super) fn port(value: &Value) -> Result<u16, String> {
    integer(value, 1..=u16::MAX).map_err(|_| expected("a port from 1 to 65535", value))
}

/// The unit in which an option gives a time: its name, and its length in seconds.
pub(super) struct Unit(&'static str, f64);

pub(super) const MILLISECONDS: Unit = Unit("milliseconds", 0.001);
pub(super) const SECONDS: Unit = Unit("seconds", 1.0);
pub(super) const MINUTES: Unit = Unit("minutes", 60.0);
pub(super) const HOURS: Unit = Unit("hours", 3600.0);

impl Unit {
    pub fn any(&self, value: &Value) -> Result<Duration, String> {
        self.within(value, 0.0..=MAX_SECONDS / self.1)
    }

    pub fn within(&self, value: &Value, range: RangeInclusive<f64>) -> Result<Duration, String> {
        let number = match unquoted(value) {
            Value::Int(number) => number as f64,
            Value::Float(number) => number,
            _ => f64::NAN,
        };
        if !range.contains(&number) {
            return Err(expected(
                format_args!("a number of {} from {} to {}", self.0, range.start(), range.end()),
                value,
            ));
        }
        Ok(Duration::from_secs_f64(number * self.1))
    }
}

pub(super) fn address(value: &Value) -> Result<IpAddr, String> {
    let address = value.as_str().and_then(|text| text.trim().trim_matches(['[', ']']).parse().ok());
    address.ok_or_else(|| expected("an IP address", value))
}

/// `ADDRESS:PORT`, or a port at the `usual` address.
pub(super) fn listening(value: &Value, usual: Ipv4Addr) -> Result<SocketAddr, String> {
    let whole = value.as_str().and_then(|text| text.trim().parse().ok()).filter(|it: &SocketAddr| it.port() != 0);
    let alone = || port(value).ok().map(|port| (usual, port).into());
    whole.or_else(alone).ok_or_else(|| expected("a port, or ADDRESS:PORT", value))
}

/// Looks a name up in a table, in any case.
pub(super) fn choice<T: Copy>(value: &Value, table: &[(&str, T)]) -> Result<T, String> {
    let name = value.py_str();
    let found = table.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
    found.map(|(_, item)| *item).ok_or_else(|| {
        let names: Vec<_> = table.iter().map(|(name, _)| *name).collect();
        expected(format_args!("one of {}", names.join(", ")), value)
    })
}
