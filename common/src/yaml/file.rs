//! YAML from a file, with errors that name it.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::Document;
use crate::Value;

/// The largest file that is read.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

/// Shows as `FILE:LINE:COLUMN: message`.
#[derive(Clone, Debug, thiserror::Error)]
pub struct FileError {
    pub path: PathBuf,
    /// Line and column, unless the file could not be read at all.
    pub position: Option<(usize, usize)>,
    pub message: String,
    /// Why the system refused, if it did.
    pub io_kind: Option<io::ErrorKind>,
}

impl FileError {
    pub fn is_not_found(&self) -> bool {
        self.io_kind == Some(io::ErrorKind::NotFound)
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            Some((line, column)) => write!(f, "{}:{line}:{column}: {}", self.path.display(), self.message),
            None => write!(f, "{}: {}", self.path.display(), self.message),
        }
    }
}

/// Reads a UTF-8 file of one document. An empty file is null.
pub fn read_file(path: impl AsRef<Path>) -> Result<Value, FileError> {
    read_document(path).map(|document| document.value)
}

/// As [`read_file`], keeping the line of every key.
pub fn read_document(path: impl AsRef<Path>) -> Result<Document, FileError> {
    let path = path.as_ref();
    let error = |position, message, io_kind| FileError { path: path.to_owned(), position, message, io_kind };
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| error(None, format!("cannot read it: {cause}"), Some(cause.kind())))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(error(None, format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20), None));
    }
    let text = str::from_utf8(&bytes).map_err(|cause| {
        let position = end_of(&bytes[..cause.valid_up_to()]);
        error(Some(position), "this is not UTF-8 text; save the file as UTF-8".into(), None)
    })?;
    Document::parse(text).map_err(|cause| error(Some((cause.line, cause.column)), cause.message, None))
}

fn end_of(text: &[u8]) -> (usize, usize) {
    let mut lines = text.split(|&byte| byte == b'\n');
    (lines.clone().count(), lines.next_back().map_or(0, <[u8]>::len) + 1)
}
