//! JSON lines in a file.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use sylvite_common::files::FileError;

/// The file is opened for each batch, so it may be moved away at any time.
pub(super) async fn append(path: PathBuf, lines: String) -> Result<(), String> {
    let write = move || write(&path, &lines).map_err(|error| FileError::on("write", &path)(error).to_string());
    tokio::task::spawn_blocking(write).await.map_err(|error| error.to_string())?
}

fn write(path: &Path, lines: &str) -> io::Result<()> {
    path.parent().map(std::fs::create_dir_all).transpose()?;
    let mut file = OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)?;
    let (before, mut last) = (file.metadata()?, *b"\n");
    if !before.is_file() {
        return file.write_all(lines.as_bytes());
    }
    before.len().checked_sub(1).map(|end| file.read_exact_at(&mut last, end)).transpose()?;
    // A crash may have left half a line, and a full disk must leave none.
    let start = if last == *b"\n" { "" } else { "\n" };
    let written = file.write_all(start.as_bytes()).and_then(|()| file.write_all(lines.as_bytes()));
    written.and_then(|()| file.sync_data()).inspect_err(|_| _ = file.set_len(before.len()))
}
