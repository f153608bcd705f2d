//! Files that hold one value, and are replaced whole.

use std::fs;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sylvite_common::files::{self, FileError, if_found};

use super::{after_header, set_aside};
use crate::MinionError;

#[derive(Clone, Copy)]
pub(crate) struct Format<'a> {
    pub name: &'a str,
    pub header: &'static str,
}

impl Format<'_> {
    /// `None` if there is no file, or if it is damaged and has been set aside.
    pub fn read<T: DeserializeOwned>(self, dir: &Path) -> Result<Option<T>, MinionError> {
        let path = dir.join(self.name);
        let Some(bytes) = if_found(fs::read(&path)).map_err(FileError::on("read", &path))? else { return Ok(None) };
        let value = after_header(&path, &bytes, self.header)?.and_then(|body| sylvite_transport::decode(body).ok());
        if value.is_none() {
            set_aside(&path)?;
        }
        Ok(value)
    }

    /// Blocks until the disk has it. `None` deletes the file.
    pub fn write(self, dir: &Path, value: Option<&impl Serialize>) -> Result<(), FileError> {
        let (path, mut bytes) = (dir.join(self.name), self.header.as_bytes().to_vec());
        let Some(value) = value else {
            return if_found(fs::remove_file(&path)).map(drop).map_err(FileError::on("delete", &path));
        };
        let encoded = rmp_serde::encode::write_named(&mut bytes, value);
        encoded.map_err(std::io::Error::other).map_err(FileError::on("write", &path))?;
        files::make_private_dir(dir)?;
        files::replace(&path, &bytes, 0o600)
    }
}
