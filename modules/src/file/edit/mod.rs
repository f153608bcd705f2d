//! Edits, each from one text to another. States and functions share them, with their arguments.

pub mod block;
pub mod comment;
pub mod key_value;
pub mod line;
pub mod replace;

use sylvite_common::Value;
use sylvite_common::function::{FromArg, Result};

/// Any value, as Python's `str()` gives it.
pub struct Words(pub String);

impl FromArg for Words {
    fn from_arg(value: Value) -> Result<Self, String> {
        Ok(Self(value.exposed().py_str()))
    }
}
