//! Lists the files below the roots of an environment.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use sylvite_common::files::if_found;
use sylvite_common::glob::Glob;

use super::report::{Report, Topic};
use crate::flags::absolute;

const MAX_DEPTH: usize = 32;

/// Each file under its path within a root. The first root to have a path hides the others' files of that path.
pub fn files(roots: &[PathBuf], topic: Topic, report: &mut Report) -> BTreeMap<String, PathBuf> {
    let mut walk = Walk { files: BTreeMap::new(), open: Vec::new(), topic, report };
    roots.iter().for_each(|root| walk.enter(root, ""));
    walk.files
}

/// The folders that a root stands for, since Salt takes wildcards in it.
pub fn expand(root: &str) -> Vec<PathBuf> {
    let mut found = vec![PathBuf::new()];
    for part in &absolute(root.into()) {
        let glob = Glob::new(&part.to_string_lossy());
        let matching = |dir: &PathBuf| -> Vec<PathBuf> {
            let entries = fs::read_dir(dir).into_iter().flatten().flatten();
            let named = entries.filter(|it| glob.matches(&it.file_name().to_string_lossy()));
            named.map(|it| it.path()).filter(|it| it.is_dir()).collect()
        };
        found =
            found.iter().flat_map(|dir| if glob.is_literal() { vec![dir.join(part)] } else { matching(dir) }).collect();
    }
    found.sort();
    found
}

struct Walk<'a> {
    files: BTreeMap<String, PathBuf>,
    /// The folders on the way here, since a link may lead back to one.
    open: Vec<PathBuf>,
    topic: Topic,
    report: &'a mut Report,
}

impl Walk<'_> {
    fn enter(&mut self, dir: &Path, prefix: &str) {
        let (real, entries) = match if_found(dir.canonicalize().and_then(|real| Ok((real, fs::read_dir(dir)?)))) {
            Ok(Some(found)) if self.open.len() < MAX_DEPTH && !self.open.contains(&found.0) => found,
            Ok(_) => return,
            Err(why) => return self.report.add(self.topic.unreadable(dir, why)),
        };
        self.open.push(real);
        for entry in entries.flatten() {
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            if name.starts_with('.') || name == "__pycache__" {
                continue;
            } else if path.is_dir() {
                self.enter(&path, &format!("{prefix}{name}/"));
            } else if path.is_file() {
                self.files.entry(format!("{prefix}{name}")).or_insert(path);
            }
        }
        self.open.pop();
    }
}
