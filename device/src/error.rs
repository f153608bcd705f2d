//! The ways in which a call to a device fails.

use sylvite_common::{Value, function};

pub type Result<T, E = DeviceError> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum DeviceError {
    /// The settings, the profile or an argument is wrong. Nothing was sent, and the connection is good.
    #[error("{0}")]
    Invalid(String),
    /// Completes "this device cannot …". The connection is good.
    #[error("this device cannot {0}")]
    Unsupported(String),
    /// The device answered, and said no. The connection is good.
    #[error("{why}")]
    Refused {
        why: String,
        /// The device's own account as data, or null.
        details: Value,
    },
    /// The connection can no longer be trusted to pair replies with requests, and is dropped.
    #[error("{0}")]
    Broken(String),
}

impl DeviceError {
    pub fn invalid(why: impl ToString) -> Self {
        Self::Invalid(why.to_string())
    }

    pub fn unsupported(what: impl ToString) -> Self {
        Self::Unsupported(what.to_string())
    }

    pub fn refused(why: impl ToString) -> Self {
        Self::Refused { why: why.to_string(), details: Value::Null }
    }

    pub fn broken(why: impl ToString) -> Self {
        Self::Broken(why.to_string())
    }

    /// The same error with every text in it changed.
    pub fn map_text(self, change: &dyn Fn(&str) -> String) -> Self {
        match self {
            Self::Invalid(why) => Self::Invalid(change(&why)),
            Self::Unsupported(what) => Self::Unsupported(change(&what)),
            Self::Refused { why, details } => Self::Refused { why: change(&why), details: map_text(details, change) },
            Self::Broken(why) => Self::Broken(change(&why)),
        }
    }
}

fn map_text(value: Value, change: &dyn Fn(&str) -> String) -> Value {
    match value {
        Value::Str(text) => change(&text).into(),
        Value::List(items) => items.into_iter().map(|item| map_text(item, change)).collect(),
        Value::Map(map) => Value::Map(Box::new(map.into_iter().map(|(k, v)| (k, map_text(v, change))).collect())),
        other => other,
    }
}

impl From<DeviceError> for function::Error {
    fn from(error: DeviceError) -> Self {
        Self::new(error.to_string())
    }
}
