//! Local folders by environment, as `file_roots` and `pillar_roots` name them.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::errno::Errno;
use sylvite_common::Map;
use sylvite_common::capability::{BoxFuture, Fetched, Files, Listing};
use sylvite_common::config::{self, FileRules};
use sylvite_common::glob;

use crate::walk::Walk;
use crate::{Inside, blocking};

/// Stands for any environment that has no entry of its own, and for its name within a folder.
const ANY: &str = "__env__";

/// It remembers nothing, and gives each file where it lies.
#[derive(Clone)]
pub struct Roots {
    folders: Arc<config::Roots>,
    rules: Arc<Result<FileRules, String>>,
    options: Arc<Map>,
    is_off_thread: bool,
}

impl Roots {
    /// `options` are what [`Files::options`] gives, and hold the [`FileRules`].
    pub fn new(folders: config::Roots, options: Arc<Map>) -> Self {
        let rules = FileRules::of(&options).map_err(|(name, why)| format!("`{name}`: {why}"));
        Self { folders: Arc::new(folders), rules: Arc::new(rules), options, is_off_thread: false }
    }

    /// Has files looked for on another thread, for a server. The few calls of `stat` take less time than that hand-over,
    /// but a slow disk must not stop its sessions.
    pub fn off_thread(self) -> Self {
        Self { is_off_thread: true, ..self }
    }

    /// The file in the first folder that has it.
    pub fn find(&self, saltenv: &str, path: &str) -> Result<Option<Fetched>, String> {
        let rules = self.rules()?;
        let Some(path) = Inside::new(path).filter(|path| !rules.ignores(path.as_str())) else { return Ok(None) };
        for root in self.folders_of(saltenv) {
            match find_in(&root, &path, rules) {
                Ok(None) => {}
                Err(error) if is_absent(&error) => {}
                found => return found.map_err(|cause| format!("cannot read {}: {cause}", path.as_str())),
            }
        }
        Ok(None)
    }

    pub fn walk(&self, saltenv: &str) -> Result<Listing, String> {
        let mut walk = Walk::new(self.rules()?);
        self.folders_of(saltenv).iter().try_for_each(|root| walk.add(root))?;
        Ok(walk.finish())
    }

    fn rules(&self) -> Result<&FileRules, String> {
        self.rules.as_ref().as_ref().map_err(String::clone)
    }

    fn folders_of(&self, saltenv: &str) -> Vec<PathBuf> {
        if let Some(folders) = self.folders.get(saltenv) {
            return folders.iter().flat_map(|folder| glob::paths(folder)).collect();
        }
        // The name comes from a peer, so it is one name, and its wildcards match only themselves.
        let Some((folders, name)) = self.folders.get(ANY).zip(Inside::name(saltenv)) else { return Vec::new() };
        let literal = |c: char| if "*?[".contains(c) { format!("[{c}]") } else { c.to_string() };
        let name: String = name.as_str().chars().map(literal).collect();
        folders.iter().flat_map(|it| glob::paths(Path::new(&it.to_string_lossy().replace(ANY, &name)))).collect()
    }
}

fn find_in(root: &Path, path: &Inside, rules: &FileRules) -> io::Result<Option<Fetched>> {
    let mut full = path.under(root);
    let mut status = fs::symlink_metadata(&full)?;
    if rules.ignores(&full.to_string_lossy()) || (status.is_symlink() && rules.ignore_symlinks) {
        return Ok(None);
    }
    if !rules.follow_symlinks {
        full = fs::canonicalize(full)?;
        if !full.starts_with(fs::canonicalize(root)?) {
            return Ok(None);
        }
    }
    if status.is_symlink() {
        status = fs::metadata(&full)?;
    }
    Ok(status.is_file().then(|| Fetched { path: full, mode: status.permissions().mode() & 0o7777 }))
}

pub(crate) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename)
        || error.raw_os_error() == Some(Errno::ELOOP as i32)
}

impl Files for Roots {
    fn environments(&self) -> BoxFuture<'_, Result<Vec<String>, String>> {
        Box::pin(async { Ok(self.folders.keys().cloned().collect()) })
    }

    fn list<'a>(&'a self, saltenv: &'a str) -> BoxFuture<'a, Result<Arc<Listing>, String>> {
        let (roots, saltenv) = (self.clone(), saltenv.to_owned());
        Box::pin(blocking(move || roots.walk(&saltenv).map(Arc::new)))
    }

    fn fetch<'a>(&'a self, saltenv: &'a str, path: &'a str) -> BoxFuture<'a, Result<Option<Fetched>, String>> {
        if !self.is_off_thread {
            return Box::pin(async { self.find(saltenv, path) });
        }
        let (roots, saltenv, path) = (self.clone(), saltenv.to_owned(), path.to_owned());
        Box::pin(blocking(move || roots.find(&saltenv, &path)))
    }

    fn options(&self) -> BoxFuture<'_, Result<Arc<Map>, String>> {
        Box::pin(async { Ok(self.options.clone()) })
    }
}
