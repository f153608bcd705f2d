//! What is installed. It is read again only when its files have changed.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use sylvite_common::function::Result;
use sylvite_common::{Map, lock, map};

/// Names, each with its versions, oldest first.
pub type Versions = BTreeMap<String, Vec<String>>;

#[derive(Default)]
pub struct Database {
    pub installed: Versions,
    /// Those of which only the configuration is left.
    pub removed: Versions,
    /// Those whose installation or removal stopped halfway.
    pub broken: Versions,
    /// What dpkg is to do with each: `install`, `hold`, `deinstall` or `purge`.
    pub selections: BTreeMap<String, String>,
    /// Other names that installed packages answer to.
    pub provided: BTreeSet<String>,
    /// The endings by which a name may state the host's own architecture, as in `:amd64`.
    pub native: Vec<String>,
}

type Stamp = Vec<(u64, u64, i64, i64)>;

static LAST: Mutex<Option<(Stamp, Arc<Database>)>> = Mutex::new(None);

impl Database {
    /// If none of the files exists, nothing can tell of a change, and it is always read.
    pub fn kept(files: &[PathBuf], read: impl FnOnce() -> Result<Self>) -> Result<Arc<Self>> {
        let found = files.iter().filter_map(|it| it.metadata().ok()).filter(|it| it.len() > 0);
        let stamp: Stamp = found.map(|it| (it.ino(), it.len(), it.mtime(), it.mtime_nsec())).collect();
        let last = || lock(&LAST);
        if let Some((_, database)) = last().as_ref().filter(|it| it.0 == stamp && !stamp.is_empty()) {
            return Ok(database.clone());
        }
        let database = Arc::new(read()?);
        *last() = Some((stamp, database.clone()));
        Ok(database)
    }

    pub fn versions(&self, name: &str) -> &[String] {
        self.installed.get(name).map_or(&[], Vec::as_slice)
    }

    /// The name as the database has it.
    pub fn normal<'a>(&self, name: &'a str) -> &'a str {
        let short = self.native.iter().find_map(|ending| name.strip_suffix(ending));
        short.filter(|_| !self.installed.contains_key(name)).unwrap_or(name)
    }
}

pub fn changes(old: &Versions, new: &Versions) -> Map {
    let names: BTreeSet<_> = old.keys().chain(new.keys()).filter(|it| old.get(*it) != new.get(*it)).collect();
    let shown = |all: &Versions, name: &str| all.get(name).map(|it| it.join(",")).unwrap_or_default();
    names.into_iter().map(|it| (it.into(), change(&shown(old, it), &shown(new, it)).into())).collect()
}

pub fn change(old: &str, new: &str) -> Map {
    map! { "old" => old, "new" => new }
}
