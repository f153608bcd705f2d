//! `file_tree`: the folders `hosts/ID` and `nodegroups/NAME`, with a key for each file.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use sylvite_common::capability::Host;
use sylvite_common::config::FileTree;
use sylvite_common::target::{Subject, Target};
use sylvite_common::value::merge;
use sylvite_common::{Map, Value};
use sylvite_files::Inside;
use sylvite_render::{Renderer, Source};

use crate::tree::Compiling;

const MAX_DEPTH: usize = 32;
const MAX_BYTES: u64 = 16 << 20;

pub(super) fn read(config: &FileTree, compiling: &mut Compiling, so_far: &Map) -> Result<Map, String> {
    let renderer = compiling.renderer(None, so_far);
    let (mut walk, mut all) = (Walk { config, renderer: &renderer, left: MAX_BYTES }, Map::new());
    for root in roots(config, compiling)? {
        let groups = entries(&root.join("nodegroups"))?.into_iter().filter(|(name, _)| is_member(name, compiling));
        let own = Inside::name(compiling.minion.0.as_str()).map(|id| id.under(&root.join("hosts")));
        for folder in groups.map(|(_, folder)| folder).chain(own) {
            merge(&mut all, walk.folder(&folder, Path::new(""))?);
        }
    }
    compiling.secrets.add(&renderer.secrets());
    Ok(all)
}

/// A relative one is within each root of the minion's `pillarenv`.
fn roots(config: &FileTree, compiling: &Compiling) -> Result<Vec<PathBuf>, String> {
    if config.root.is_absolute() {
        return Ok(vec![config.root.clone()]);
    }
    let environment = compiling.wanted.pillarenv.as_ref().ok_or("a relative `root_dir` needs a pillarenv")?;
    let opts = compiling.place.capabilities.host().map(Host::opts);
    let roots = opts.and_then(|opts| opts.get("pillar_roots")?.get(environment)?.as_list()).unwrap_or_default();
    Ok(roots.iter().map(|root| Path::new(&root.py_str()).join(&config.root)).collect())
}

fn is_member(group: &str, Compiling { tree, minion, .. }: &Compiling) -> bool {
    let matcher = Target::Nodegroup(group.to_owned()).expand(&tree.nodegroups).and_then(|it| it.compile());
    let subject = Subject { id: minion.0.as_str(), grains: &minion.1, pillar: Some(&Map::new()), path: &[] };
    matcher.is_ok_and(|matcher| matcher.matches(&subject))
}

/// In order of name. A folder that is not there has none.
fn entries(folder: &Path) -> Result<Vec<(String, PathBuf)>, String> {
    let named = |entry: io::Result<fs::DirEntry>| entry.map(|it| (it.file_name().to_string_lossy().into(), it.path()));
    let mut all: Vec<_> = match fs::read_dir(folder).and_then(|entries| entries.map(named).collect()) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Vec::new(),
        listed => listed.map_err(|cause| format!("cannot list {}: {cause}", folder.display()))?,
    };
    all.sort();
    Ok(all)
}

struct Walk<'a> {
    config: &'a FileTree,
    renderer: &'a Renderer,
    left: u64,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &Path, within: &Path) -> Result<Map, String> {
        if within.components().count() > MAX_DEPTH {
            return Err(format!("{} is more than {MAX_DEPTH} folders deep", folder.display()));
        }
        let mut all = Map::new();
        for (name, path) in entries(folder)? {
            let Ok(status) = fs::metadata(&path) else { continue };
            let left = self.left.checked_sub(if status.is_file() { status.len().max(64) } else { 64 });
            self.left = left.ok_or_else(|| format!("{} holds more than {} MiB", folder.display(), MAX_BYTES >> 20))?;
            let value = match within.join(&name) {
                within if status.is_file() => self.file(&path, &within)?,
                _ if !status.is_dir() => continue,
                _ if path.is_symlink() && !self.config.follows_links => Map::new().into(),
                within => self.folder(&path, &within)?.into(),
            };
            all.insert(name.into(), value);
        }
        Ok(all)
    }

    fn file(&self, path: &Path, within: &Path) -> Result<Value, String> {
        let mut bytes = fs::read(path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
        if !self.config.keep_newline.iter().any(|glob| glob.matches(&within.to_string_lossy())) {
            bytes.pop_if(|last| *last == b'\n');
        }
        let text = match String::from_utf8(bytes) {
            Ok(text) if self.config.is_template => text,
            plain => return Ok(plain.map_or_else(|it| Value::Bytes(it.into_bytes()), Value::from)),
        };
        let source = Source { text: &text, saltenv: "base", path: &path.to_string_lossy(), sls: None };
        let rendered = match &self.config.renderer {
            Some(default) => self.renderer.piped(&source, default, &Map::new()),
            None => self.renderer.sls(&source, &Map::new()),
        };
        rendered.map(|it| it.value).map_err(|error| error.to_string())
    }
}
