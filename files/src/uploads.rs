//! The files that minions push to their master.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use sylvite_common::MinionId;
use sylvite_common::files::{self, if_found};

use crate::{Inside, blocking, hash};

/// The start of a file is kept this long for the rest to follow.
const ABANDONED: Duration = Duration::from_secs(3600);

pub struct Uploads {
    cachedir: PathBuf,
    max_size: Option<u64>,
}

/// A part of a file that is to have `size` bytes.
pub struct Upload {
    pub name: String,
    pub size: u64,
    pub offset: u64,
    pub data: Bytes,
}

impl Uploads {
    /// With no `max_size`, it takes none.
    pub fn new(cachedir: &Path, max_size: Option<u64>) -> Self {
        Self { cachedir: cachedir.to_owned(), max_size }
    }

    /// Returns false if the parts before this one are not here.
    pub async fn take(&self, from: &MinionId, upload: Upload) -> Result<bool, String> {
        let max_size = self.max_size.ok_or("the master takes no files without `file_recv: True`")?;
        if upload.size.max(upload.offset.saturating_add(upload.data.len() as u64)) > max_size {
            return Err(format!("the file is larger than the master's `file_recv_max_size` of {} MiB", max_size >> 20));
        }
        let name =
            Inside::new(&upload.name).ok_or("the name of a pushed file must be a path that stays in its folder")?;
        let whole = name.under(&self.cachedir.join("minions").join(from.as_str()).join("files"));
        let (parts, key) = (self.cachedir.join("sylvite/uploads"), format!("{from}/{}", name.as_str()));
        let write = move || write(&parts, &parts.join(hash::name_for(key.as_bytes())), &whole, &upload);
        blocking(move || write().map_err(|cause| format!("the master cannot keep the file: {cause}"))).await
    }
}

fn write(parts: &Path, part: &Path, whole: &Path, upload: &Upload) -> io::Result<bool> {
    let open = |path| if_found(File::options().write(true).open(path));
    let file = if upload.offset == 0 {
        files::make_private_dir(parts).map_err(|error| error.cause)?;
        remove_abandoned(parts)?;
        Some(File::options().write(true).create(true).truncate(true).mode(0o600).open(part)?)
    } else {
        open(part)?
    };
    // Salt's minion sends on past the size that it gave, if the file has grown.
    let is_addition = file.is_none() && upload.offset >= upload.size;
    let Some(file) = (if is_addition { open(whole)? } else { file }) else { return Ok(false) };
    if file.metadata()?.len() < upload.offset {
        return Ok(false);
    }
    file.write_all_at(&upload.data, upload.offset)?;
    if !is_addition && upload.offset + upload.data.len() as u64 >= upload.size {
        file.sync_data()?;
        whole.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::rename(part, whole)?;
    }
    Ok(true)
}

fn remove_abandoned(parts: &Path) -> io::Result<()> {
    for entry in fs::read_dir(parts)?.flatten() {
        let age = entry.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
        if age.is_some_and(|age| age > ABANDONED) {
            if_found(fs::remove_file(entry.path()))?;
        }
    }
    Ok(())
}
