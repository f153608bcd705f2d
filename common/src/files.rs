//! Writing files so that a crash leaves the old one or the new one.

use std::fs::{DirBuilder, File, Permissions, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::yaml::MAX_FILE_BYTES;

/// A failed operation on a file, with the file's name.
#[derive(Debug, thiserror::Error)]
#[error("cannot {verb} {}: {cause}", path.display())]
pub struct FileError {
    verb: &'static str,
    path: PathBuf,
    pub cause: io::Error,
}

impl FileError {
    /// For `map_err`: `fs::read(path).map_err(FileError::on("read", path))`.
    pub fn on(verb: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self { verb, path: path.to_owned(), cause }
    }
}

/// Makes a folder that only its owner can enter, and any missing ones above it in the ordinary way.
pub fn make_private_dir(dir: &Path) -> Result<(), FileError> {
    let parent = dir.parent().map_or(Ok(()), std::fs::create_dir_all);
    parent.and_then(|()| DirBuilder::new().recursive(true).mode(0o700).create(dir)).map_err(FileError::on("make", dir))
}

/// Replaces the file, and returns once the disk has it.
pub fn replace(path: &Path, bytes: &[u8], mode: u32) -> Result<(), FileError> {
    let write = || {
        stage(path, bytes, mode)?.persist(path)?;
        sync_folder(path)
    };
    write().map_err(FileError::on("write", path))
}

/// Like [`replace`], but returns false and changes nothing if the file exists.
pub fn create(path: &Path, bytes: &[u8], mode: u32) -> Result<bool, FileError> {
    let write = || match stage(path, bytes, mode)?.persist_noclobber(path) {
        Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(failure) => Err(failure.error),
        Ok(_) => sync_folder(path).map(|()| true),
    };
    write().map_err(FileError::on("write", path))
}

/// Holds an exclusive lock on the file until the result is dropped; `None` if another process holds it.
pub fn try_lock(path: &Path) -> Result<Option<File>, FileError> {
    let file = File::options().append(true).create(true).open(path).map_err(FileError::on("open", path))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(FileError::on("lock", path)(cause)),
    }
}

/// A text file of up to 16 MiB, without a byte order mark and with Unix line ends.
pub fn read_text(path: &Path) -> io::Result<String> {
    // Opening a pipe would wait for ever.
    if !std::fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not an ordinary file"));
    }
    let mut text = String::new();
    if File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_string(&mut text)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// `None` in place of the error that says there is no such file.
pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// The temporary file's name starts with a dot, so it is never taken for an id.
fn stage(path: &Path, bytes: &[u8], mode: u32) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(folder_of(path))?;
    file.write_all(bytes)?;
    file.as_file().set_permissions(Permissions::from_mode(mode))?;
    file.as_file().sync_all()?;
    Ok(file)
}

fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(folder_of(path))?.sync_all()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
