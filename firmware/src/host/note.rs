//! The note of an image that waits for a reboot. It keeps a bad one from being installed again after every boot.

use std::path::{Path, PathBuf};

use sylvite_common::files;
use sylvite_common::function::Result;

const FORMAT: &str = "sylvite-firmware 1";

/// Its file is a few bytes, so it is used on the caller's thread.
pub struct Note(PathBuf);

pub enum Staged {
    InThisBoot,
    BeforeThisBoot,
}

impl Note {
    pub fn within(folder: &Path) -> Self {
        Self(folder.join("firmware-staged"))
    }

    pub fn of(&self, version: &str) -> Result<Option<Staged>> {
        let text = files::if_found(files::read_text(&self.0));
        let text = text.map_err(|why| format!("Cannot read {}: {why}", self.0.display()))?.unwrap_or_default();
        match text.lines().collect::<Vec<_>>()[..] {
            [FORMAT, staged, boot] if staged == version && boot == boot_id()? => Ok(Some(Staged::InThisBoot)),
            [FORMAT, staged, _] if staged == version => Ok(Some(Staged::BeforeThisBoot)),
            [] | [FORMAT, ..] => Ok(None),
            _ => Err(format!("{} is damaged, or was written by a newer release", self.0.display()).into()),
        }
    }

    pub fn write(&self, version: &str) -> Result<()> {
        let text = format!("{FORMAT}\n{version}\n{}\n", boot_id()?);
        Ok(files::replace(&self.0, text.as_bytes(), 0o600).map_err(|why| why.to_string())?)
    }

    pub fn remove(&self) -> Result<()> {
        let removed = files::if_found(std::fs::remove_file(&self.0));
        Ok(removed.map(drop).map_err(|why| format!("Cannot remove {}: {why}", self.0.display()))?)
    }
}

fn boot_id() -> Result<String> {
    let id = files::read_text("/proc/sys/kernel/random/boot_id".as_ref());
    Ok(id.map_err(|why| format!("Cannot tell one boot from another: {why}"))?.trim().to_owned())
}
