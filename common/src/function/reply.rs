//! What a function gives back.

use super::{Error, Result};
use crate::Value;

/// A value with its retcode. Most functions return just the value.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub value: Value,
    pub retcode: i32,
    /// Overrides the outputter in the declaration.
    pub out: Option<String>,
}

impl Reply {
    pub fn new(value: impl Into<Value>, retcode: i32) -> Self {
        Self { value: value.into(), retcode, out: None }
    }

    /// Salt also takes a map whose `result` or `success` is false for a failure.
    pub fn final_retcode(&self) -> i32 {
        let denies = |key| self.value.get(key).is_some_and(|it| !it.is_truthy());
        if self.retcode == 0 { i32::from(denies("result") || denies("success")) } else { self.retcode }
    }
}

/// The return types that a function may have.
pub trait IntoReply {
    fn into_reply(self) -> Result<Reply>;
}

impl IntoReply for Reply {
    fn into_reply(self) -> Result<Reply> {
        Ok(self)
    }
}

impl<T: Into<Value>> IntoReply for T {
    fn into_reply(self) -> Result<Reply> {
        Ok(Reply::new(self, 0))
    }
}

impl<T: IntoReply, E: Into<Error>> IntoReply for Result<T, E> {
    fn into_reply(self) -> Result<Reply> {
        self.map_err(Into::into)?.into_reply()
    }
}
