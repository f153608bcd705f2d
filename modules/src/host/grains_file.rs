//! Rewrites the grains file so that a reader, a second writer or a crash never meets half of it.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use sylvite_common::capability::GrainsEdit;
use sylvite_common::function::{Error, Result};
use sylvite_common::{Value, yaml};

pub fn edit(path: &Path, edit: GrainsEdit) -> Result<Value> {
    // A symlink stays one: its target is what is replaced.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let cannot_write = |why| Error::new(format!("Unable to write the grains file {}: {why}", path.display()));
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let lock = lock(folder).map_err(cannot_write)?;
    let before =
        crate::grains::read_file(&path).map_err(|why| format!("Unable to read existing grains file: {why}"))?;
    let mut grains = before.clone();
    let returned = edit(&mut grains)?;
    if grains != before {
        let text = yaml::dump(&Value::from(grains).exposed());
        // A file that cannot be read back would keep the minion from starting.
        if text.len() as u64 > yaml::MAX_FILE_BYTES || yaml::load(&text).is_err() {
            return Err(Error::new("The grains are too large or too deeply nested for the grains file"));
        }
        replace(folder, &path, &text).and_then(|()| lock.sync_all()).map_err(cannot_write)?;
    }
    Ok(returned)
}

/// The lock is on the folder, because the file is replaced while it is held.
fn lock(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let folder = File::open(folder)?;
    folder.lock()?;
    Ok(folder)
}

fn replace(folder: &Path, path: &Path, text: &str) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    let mode = Permissions::from_mode(if old.is_some() { 0o600 } else { 0o644 });
    let mut file = tempfile::Builder::new().prefix(".grains-").permissions(mode).tempfile_in(folder)?;
    if let Some(old) = old {
        // Only root may give a file away; for anyone else the new file is their own.
        let _ = fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
