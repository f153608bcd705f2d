//! Listing what folders hold.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};

use sylvite_common::capability::Listing;
use sylvite_common::config::FileRules;

use crate::roots::is_absent;

/// Symlinks among folders can multiply a small tree without making a loop.
const MAX_ENTRIES: usize = 1_000_000;

pub(crate) struct Walk<'a> {
    rules: &'a FileRules,
    files: BTreeSet<String>,
    dirs: BTreeSet<String>,
    symlinks: BTreeMap<String, String>,
    seen: usize,
}

/// A folder that is yet to be read.
struct Folder {
    /// Its path in the listing, with a final slash.
    prefix: String,
    /// Where it and each folder above it really are, from the root down.
    trail: Vec<PathBuf>,
}

impl<'a> Walk<'a> {
    pub fn new(rules: &'a FileRules) -> Self {
        Self { rules, files: BTreeSet::new(), dirs: BTreeSet::new(), symlinks: BTreeMap::new(), seen: 0 }
    }

    pub fn add(&mut self, root: &Path) -> Result<(), String> {
        let Ok(real) = fs::canonicalize(root) else { return Ok(()) };
        let mut waiting = vec![Folder { prefix: String::new(), trail: vec![real] }];
        while let Some(folder) = waiting.pop() {
            let path = root.join(&folder.prefix);
            let mut read = || {
                for entry in fs::read_dir(&path)? {
                    waiting.extend(self.note(&folder, &entry?)?);
                }
                io::Result::Ok(())
            };
            match read() {
                Err(cause) if !is_absent(&cause) => tracing::warn!("cannot list {}: {cause}", path.display()),
                _ => {}
            }
            if self.seen > MAX_ENTRIES {
                return Err(format!("the environment holds more than {MAX_ENTRIES} files and folders"));
            }
        }
        Ok(())
    }

    /// Returns the entry if it is a folder to go into.
    fn note(&mut self, folder: &Folder, entry: &DirEntry) -> io::Result<Option<Folder>> {
        self.seen += 1;
        let (mut kind, Ok(name)) = (entry.file_type()?, entry.file_name().into_string()) else { return Ok(None) };
        let (path, is_link) = (format!("{}{name}", folder.prefix), kind.is_symlink());
        if is_link && self.rules.ignore_symlinks {
            return Ok(None);
        }
        let is_listed = !self.rules.ignores(&path);
        let mut real = folder.trail[folder.trail.len() - 1].join(name);
        if is_link {
            let target = fs::canonicalize(&real).and_then(|it| Ok((fs::metadata(&it)?.file_type(), it))).ok();
            let leaves = target.as_ref().is_some_and(|(_, target)| !target.starts_with(&folder.trail[0]));
            // One that is followed out of the root passes for what it points to.
            if is_listed && !(leaves && self.rules.follow_symlinks) {
                let points_to = fs::read_link(&real)?.to_string_lossy().into_owned();
                self.symlinks.entry(path.clone()).or_insert(points_to);
            }
            let Some(target) = target.filter(|_| !leaves || self.rules.follow_symlinks) else { return Ok(None) };
            (kind, real) = target;
        }
        if is_listed && (kind.is_dir() || kind.is_file()) {
            if kind.is_dir() { &mut self.dirs } else { &mut self.files }.insert(path.clone());
        }
        let enters = kind.is_dir() && (!is_link || self.rules.follow_symlinks) && !folder.trail.contains(&real);
        Ok(enters.then(|| Folder { prefix: path + "/", trail: [&folder.trail[..], &[real]].concat() }))
    }

    pub fn finish(self) -> Listing {
        Listing {
            files: self.files.into_iter().collect(),
            dirs: self.dirs.into_iter().collect(),
            symlinks: self.symlinks.into_iter().collect(),
        }
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit;

    use super::*;

    #[test]
    fn one_environment() {
        let (dir, rules) = (tempfile::tempdir().unwrap(), FileRules::of(&Default::default()).unwrap());
        fs::create_dir(dir.path().join("a")).and_then(|()| fs::write(dir.path().join("a/b"), "")).unwrap();
        at_limit(1_000_000, "more than 1000000 files", |n| Walk { seen: n - 2, ..Walk::new(&rules) }.add(dir.path()));
    }
}
