//! What can go wrong with a store.

use std::error::Error;
use std::path::PathBuf;

use rusqlite::ErrorCode;
use sylvite_common::files::FileError;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot open the store {}: {cause}", path.display())]
    Open { path: PathBuf, cause: Box<StoreError> },
    #[error("it has format {found}, from a newer release of Sylvite; this one reads up to {most}")]
    Newer { found: u32, most: usize },
    #[error("the store cannot write: {0}")]
    Failing(String),
    #[error("the store holds a damaged entry: {0}")]
    Damaged(#[from] rmp_serde::decode::Error),
    #[error("the database is damaged: {0}")]
    Corrupt(String),
    #[error("this master no longer leads")]
    Deposed,
    #[error("the store in PostgreSQL is in use already")]
    InUse,
    #[error("PostgreSQL does not answer: {0}")]
    Unreachable(String),
    #[error("PostgreSQL: {0}")]
    Postgres(String),
    #[error(transparent)]
    Encode(#[from] rmp_serde::encode::Error),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Sqlite(rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub(crate) type Result<T> = std::result::Result<T, StoreError>;

impl StoreError {
    /// Whether the file itself is broken, so that no later try can succeed.
    pub fn is_corrupt(&self) -> bool {
        match self {
            Self::Open { cause, .. } => cause.is_corrupt(),
            other => matches!(other, Self::Corrupt(_)),
        }
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Corrupt(error.to_string()),
            _ => Self::Sqlite(error),
        }
    }
}

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        if let Some(said) = error.as_db_error() {
            // Class 57 is a server that is starting or stopping.
            let kind = if said.code().code().starts_with("57") { Self::Unreachable } else { Self::Postgres };
            return kind(said.message().to_owned());
        }
        let cause = error.source().and_then(|it| it.downcast_ref::<std::io::Error>());
        // TLS reports a certificate that it does not trust as invalid data.
        let is_passing = error.is_closed() || cause.is_some_and(|it| it.kind() != std::io::ErrorKind::InvalidData);
        let text = error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"));
        if is_passing { Self::Unreachable(text) } else { Self::Postgres(text) }
    }
}
