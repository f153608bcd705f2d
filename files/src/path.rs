//! Paths that come from a peer or a template.

use std::path::{Path, PathBuf};

/// Linux takes none that is longer.
const MAX_PATH: usize = 4096;

/// A relative path with no `.` or `..` left in it, so that only a symlink can take it out of a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inside(String);

impl Inside {
    /// `None` if the path is absolute, empty or too long, or climbs above its start.
    pub fn new(path: &str) -> Option<Self> {
        if path.starts_with('/') || path.contains('\0') || path.len() > MAX_PATH {
            return None;
        }
        let mut parts = Vec::new();
        for part in path.split('/') {
            match part {
                "" | "." => {}
                ".." => _ = parts.pop()?,
                name => parts.push(name),
            }
        }
        (!parts.is_empty()).then(|| Self(parts.join("/")))
    }

    /// As [`Self::new`], for the name of one file or folder.
    pub fn name(name: &str) -> Option<Self> {
        Self::new(name).filter(|_| !name.contains('/'))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn under(&self, folder: &Path) -> PathBuf {
        folder.join(&self.0)
    }
}
