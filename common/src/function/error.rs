//! The ways in which a call fails.

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a function gave no value. The kind picks the prefix that Salt's users match on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// It could not do its work.
    #[error("{0}")]
    Execution(String),
    /// It was asked for something that makes no sense.
    #[error("{0}")]
    Invocation(String),
    /// The arguments do not fit its signature.
    #[error("{0}")]
    Arguments(String),
    /// A program that it needs is not installed.
    #[error("{0}")]
    CommandNotFound(String),
    /// It broke in a way that it did not foresee.
    #[error("{0}")]
    Exception(String),
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self::Execution(message.into())
    }

    /// What a minion returns for it.
    pub(super) fn returned(&self, fun: &str, doc: impl FnOnce() -> String) -> String {
        match self {
            Self::Execution(why) => format!("ERROR: {why}"),
            Self::Invocation(why) => format!("ERROR executing '{fun}': {why}"),
            Self::Arguments(why) => format!("Passed invalid arguments to {fun}: {why}\n{}", doc()),
            Self::CommandNotFound(why) => format!("Command required for '{fun}' not found: {why}"),
            Self::Exception(why) => format!("The minion function caused an exception: {why}"),
        }
    }
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl From<&str> for Error {
    fn from(message: &str) -> Self {
        Self::new(message)
    }
}
