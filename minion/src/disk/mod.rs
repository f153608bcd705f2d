//! What an agent keeps across its restarts, in `CACHEDIR/sylvite`.

mod ledger;
mod spool;

use std::path::Path;

pub(crate) use ledger::{Ledger, Refused};
pub(crate) use spool::Spool;
use sylvite_common::files::FileError;

use crate::MinionError;

/// Both kinds of file start with their kind, a space, one digit for their format, and a line feed.
/// Returns what follows, or `None` if the file is damaged.
fn after_header<'a>(path: &Path, bytes: &'a [u8], header: &str) -> Result<Option<&'a [u8]>, MinionError> {
    let kind = header.split_inclusive(' ').next().unwrap_or(header);
    match bytes.strip_prefix(header.as_bytes()) {
        None if bytes.starts_with(kind.as_bytes()) && bytes.get(..header.len()) > Some(header.as_bytes()) => {
            Err(MinionError::Newer(path.to_owned()))
        }
        rest => Ok(rest),
    }
}

fn set_aside(path: &Path) -> Result<(), FileError> {
    let aside = path.with_extension("damaged");
    tracing::error!("{} is damaged, and is set aside as {}", path.display(), aside.display());
    std::fs::rename(path, &aside).map_err(FileError::on("move", path))
}
