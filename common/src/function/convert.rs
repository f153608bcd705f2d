//! The types that a parameter may have.

use std::path::PathBuf;

use super::{Args, Param, Result};
use crate::{Jid, Map, MinionId, Value};

pub trait FromArg: Sized {
    /// The error continues the sentence "Argument 'name' ...".
    fn from_arg(value: Value) -> Result<Self, String>;
}

/// A struct whose fields are parameters, shared by several functions. It is derived.
pub trait FromArgs: Sized {
    const PARAMS: &[Param];

    fn from_args(args: &mut Args) -> Result<Self>;
}

/// The remaining positional arguments: Python's `*args`. Parameters after it go by name only.
pub struct Rest<T>(pub Vec<T>);

/// The remaining named arguments: Python's `**kwargs`.
pub struct Kwargs(pub Map);

/// An argument that Salt honours and we do not. It keeps its position, and is refused unless it is off.
pub struct Unsupported;

impl FromArg for Unsupported {
    fn from_arg(value: Value) -> Result<Self, String> {
        if value.is_truthy() { Err("is not supported by Sylvite".into()) } else { Ok(Self) }
    }
}

fn expected(what: &str, found: &Value) -> String {
    let found: String = found.masked().py_repr().chars().take(80).collect();
    format!("must be {what}, not {found}")
}

impl FromArg for Value {
    fn from_arg(value: Value) -> Result<Self, String> {
        Ok(value)
    }
}

impl FromArg for String {
    fn from_arg(value: Value) -> Result<Self, String> {
        match value {
            Value::Str(text) => Ok(text),
            // YAML makes these of plain words.
            Value::Bool(_) | Value::Int(_) | Value::Float(_) => Ok(value.py_str()),
            Value::Bytes(bytes) => String::from_utf8(bytes).map_err(|_| "must be UTF-8".into()),
            Value::Secret(secret) => Self::from_arg(secret.expose().clone()).map_err(|_| "must be text".into()),
            _ => Err(expected("text", &value)),
        }
    }
}

impl FromArg for bool {
    fn from_arg(value: Value) -> Result<Self, String> {
        match &value {
            Value::Null | Value::Bool(_) | Value::Int(_) => Ok(value.is_truthy()),
            Value::Str(text) if text.eq_ignore_ascii_case("true") => Ok(true),
            Value::Str(text) if text.eq_ignore_ascii_case("false") || text.is_empty() => Ok(false),
            _ => Err(expected("True or False", &value)),
        }
    }
}

impl FromArg for f64 {
    fn from_arg(value: Value) -> Result<Self, String> {
        let number = match &value {
            Value::Int(number) => Some(*number as f64),
            Value::Float(number) => Some(*number),
            Value::Str(text) => text.trim().parse().ok(),
            _ => None,
        };
        number.filter(|number| number.is_finite()).ok_or_else(|| expected("a number", &value))
    }
}

impl FromArg for Map {
    fn from_arg(value: Value) -> Result<Self, String> {
        if let Value::Map(map) = value { Ok(*map) } else { Err(expected("a map", &value)) }
    }
}

impl<T: FromArg> FromArg for Option<T> {
    fn from_arg(value: Value) -> Result<Self, String> {
        if value == Value::Null { Ok(None) } else { T::from_arg(value).map(Some) }
    }
}

/// One item stands for a list of it.
impl<T: FromArg> FromArg for Vec<T> {
    fn from_arg(value: Value) -> Result<Self, String> {
        match value {
            Value::List(items) => items.into_iter().map(T::from_arg).collect(),
            item => Ok(vec![T::from_arg(item)?]),
        }
    }
}

macro_rules! whole_numbers {
    ($($number:ty),*) => {$(
        impl FromArg for $number {
            fn from_arg(value: Value) -> Result<Self, String> {
                let number = match &value {
                    Value::Int(number) => Some(*number),
                    Value::Float(number) if number.fract() == 0.0 => Some(*number as i128),
                    Value::Str(text) => text.trim().parse().ok(),
                    _ => None,
                };
                let number = number.ok_or_else(|| expected("a whole number", &value))?;
                number.try_into().map_err(|_| expected(&format!("from {} to {}", Self::MIN, Self::MAX), &value))
            }
        }
    )*};
}

whole_numbers!(i32, i64, u16, u32, u64, usize);

macro_rules! parsed_text {
    ($($kind:ty),*) => {$(
        impl FromArg for $kind {
            fn from_arg(value: Value) -> Result<Self, String> {
                String::from_arg(value)?.parse().map_err(|why| format!("is wrong: {why}"))
            }
        }
    )*};
}

parsed_text!(Jid, MinionId, PathBuf);
