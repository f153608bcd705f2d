//! How a command ends.

use std::error::Error;
use std::fmt::Display;

use sylvite_transport::local::LocalError;

/// The exit code of a command that ran, or why it could not.
pub type Exit = Result<u8, Failure>;

/// Salt's exit codes.
pub mod code {
    pub const OK: u8 = 0;
    pub const FAILED: u8 = 1;
    pub const NO_RETURN: u8 = 2;
    pub const INCOMPLETE: u8 = 42;
    pub const USAGE: u8 = 64;
    pub const NO_USER: u8 = 67;
    pub const INTERRUPTED: u8 = 130;
    pub const NO_FUNCTION: u8 = 255;

    /// A function's retcode as an exit code. Only eight bits get through, and 256 must not read as success.
    pub fn of(retcode: i32) -> u8 {
        if retcode != 0 && retcode as u8 == OK { FAILED } else { retcode as u8 }
    }
}

#[derive(Debug)]
pub struct Failure {
    pub code: u8,
    pub message: String,
}

impl Failure {
    pub fn new(message: impl Display) -> Self {
        Self::with_code(code::FAILED, message)
    }

    pub fn usage(message: impl Display) -> Self {
        Self::with_code(code::USAGE, message)
    }

    pub fn with_code(code: u8, message: impl Display) -> Self {
        Self { code, message: message.to_string() }
    }

    /// Tells the user, and gives the exit code.
    pub fn report(&self) -> u8 {
        crate::output::note(format_args!("error: {}", self.message));
        self.code
    }
}

impl<E: Error> From<E> for Failure {
    fn from(error: E) -> Self {
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |&cause| cause.source()).map(ToString::to_string) {
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        Self::new(message)
    }
}

/// Says what was being done when an error came.
pub trait Context<T> {
    fn context(self, doing: impl Display) -> Result<T, Failure>;
}

impl<T, E: Into<Failure>> Context<T> for Result<T, E> {
    fn context(self, doing: impl Display) -> Result<T, Failure> {
        self.map_err(Into::into).map_err(|cause| Failure::with_code(cause.code, format!("{doing}: {}", cause.message)))
    }
}

pub fn unexpected_reply() -> Failure {
    LocalError::Garbled("the reply does not fit the request".into()).into()
}
