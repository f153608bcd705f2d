//! The arguments of `cmd` that have a form of their own.

use sylvite_common::function::FromArg;
use sylvite_common::{Map, Value};

pub struct Environment(pub Vec<(String, String)>);

impl FromArg for Environment {
    fn from_arg(value: Value) -> Result<Self, String> {
        let maps = if value.is_truthy() { Vec::<Map>::from_arg(value)? } else { Vec::new() };
        let variable = |(name, value): (Value, Value)| match name.py_str() {
            name if name.is_empty() || name.contains(['=', '\0']) => {
                Err(format!("cannot hold a variable named {name:?}"))
            }
            name if value == Value::Null => Ok((name, String::new())),
            name => Ok((name, value.exposed().py_str())),
        };
        maps.into_iter().flatten().map(variable).collect::<Result<_, _>>().map(Self)
    }
}

/// YAML reads `027` as the decimal 27, so the digits are what counts.
pub struct Umask(pub u32);

impl FromArg for Umask {
    fn from_arg(value: Value) -> Result<Self, String> {
        let digits = String::from_arg(value)?;
        match u32::from_str_radix(&digits, 8) {
            Ok(0) => Err("must not be zero".into()),
            Ok(mask @ ..=0o777) => Ok(Self(mask)),
            _ => Err(format!("must be three octal digits, not '{digits}'")),
        }
    }
}

/// A list, or text with commas between the items.
pub struct Items<T>(pub Vec<T>);

impl<T: FromArg> FromArg for Items<T> {
    fn from_arg(value: Value) -> Result<Self, String> {
        let list = value.as_str().map(|text| text.split(',').map(str::trim).collect());
        Vec::from_arg(list.unwrap_or(value)).map(Self)
    }
}

#[derive(Clone, Copy)]
pub enum Encoding {
    Utf8,
    Latin1,
    Ascii,
}

impl FromArg for Encoding {
    fn from_arg(value: Value) -> Result<Self, String> {
        let name = String::from_arg(value)?;
        match name.to_lowercase().replace(['-', '_'], "").as_str() {
            "utf8" => Ok(Self::Utf8),
            "latin1" | "iso88591" => Ok(Self::Latin1),
            "ascii" | "usascii" => Ok(Self::Ascii),
            _ => Err(format!("must be utf-8, latin-1 or ascii: '{name}' is not supported by Sylvite")),
        }
    }
}

impl Encoding {
    pub fn decode(self, bytes: Vec<u8>) -> String {
        match self {
            Self::Utf8 => String::from_utf8(bytes).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into()),
            Self::Latin1 => bytes.into_iter().map(char::from).collect(),
            Self::Ascii => bytes.into_iter().map(|it| if it.is_ascii() { it.into() } else { '\u{fffd}' }).collect(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum LogLevel {
    Quiet,
    Trace,
    Debug,
    Info,
    Warning,
    Error,
}

impl FromArg for LogLevel {
    fn from_arg(value: Value) -> Result<Self, String> {
        match String::from_arg(value)?.to_lowercase().as_str() {
            "quiet" => Ok(Self::Quiet),
            "all" | "garbage" | "trace" => Ok(Self::Trace),
            "debug" | "profile" => Ok(Self::Debug),
            "info" => Ok(Self::Info),
            "warning" => Ok(Self::Warning),
            "error" | "critical" => Ok(Self::Error),
            other => Err(format!("must be quiet, trace, debug, info, warning or error, not '{other}'")),
        }
    }
}

impl LogLevel {
    /// Quotes the text, so that a command's control codes do not reach a terminal.
    pub fn log(self, label: &str, text: &str) {
        match self {
            Self::Quiet => {}
            Self::Trace => tracing::trace!("{label}: {text:?}"),
            Self::Debug => tracing::debug!("{label}: {text:?}"),
            Self::Info => tracing::info!("{label}: {text:?}"),
            Self::Warning => tracing::warn!("{label}: {text:?}"),
            Self::Error => tracing::error!("{label}: {text:?}"),
        }
    }
}
