//! One SLS file: finding it by name, and reading it as data.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use sylvite_common::files::read_text;
use sylvite_common::glob::Glob;
use sylvite_common::yaml::Document;
use sylvite_common::{Map, Value};

/// Past this many files, all are forgotten and read anew.
const MAX_CACHED: usize = 50_000;

const MAX_FOLDER_DEPTH: usize = 32;

/// The file that a name such as `a.b` stands for: `a/b.sls` or `a/b/init.sls`, in the first root that has one.
/// No part of a name can be `..` or start a path, since dots and slashes both only separate.
pub(crate) fn find(roots: &[PathBuf], name: &str) -> Option<PathBuf> {
    let parts: Vec<&str> = name.split(['.', '/']).collect();
    if parts.contains(&"") {
        return None;
    }
    let stem = parts.join("/");
    let forms = [format!("{stem}.sls"), format!("{stem}/init.sls")];
    forms.iter().flat_map(|form| roots.iter().map(move |root| root.join(form))).find(|path| path.is_file())
}

/// The names that match a glob, in order; the pattern itself if it is no glob or matches nothing.
pub(crate) fn expand(roots: &[PathBuf], pattern: &str) -> Vec<String> {
    let (glob, mut names) = (Glob::new(pattern), Vec::new());
    if !glob.is_literal() {
        roots.iter().for_each(|root| list(root, "", 0, &mut names));
        names.retain(|name| name != "top" && glob.matches(name));
        names.sort_unstable();
        names.dedup();
    }
    if names.is_empty() { vec![pattern.to_owned()] } else { names }
}

fn list(dir: &Path, prefix: &str, depth: usize, names: &mut Vec<String>) {
    for entry in std::fs::read_dir(dir).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        match name.strip_suffix(".sls") {
            _ if name.starts_with('.') => {}
            Some("init") if depth > 0 => names.push(prefix.trim_end_matches('.').to_owned()),
            Some(stem) => names.push(format!("{prefix}{stem}")),
            None if depth < MAX_FOLDER_DEPTH => list(&entry.path(), &format!("{prefix}{name}."), depth + 1, names),
            None => {}
        }
    }
}

/// Parses a file again only when its text has changed, which no clock has to be trusted for.
pub(crate) struct Cache<T>(Mutex<HashMap<PathBuf, (String, Arc<T>)>>);

impl<T> Cache<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// An error starts with the file, and the line if there is one.
    pub fn get(
        &self,
        path: &Path,
        make: impl FnOnce(&Document) -> Result<T, (usize, String)>,
    ) -> Result<Arc<T>, String> {
        let text = read_text(path).map_err(|why| format!("{}: {why}", path.display()))?;
        let files = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, made)) = files().get(path).filter(|(known, _)| *known == text) {
            return Ok(made.clone());
        }
        let made = render(&text).and_then(|document| make(&document));
        let made = Arc::new(made.map_err(|(line, why)| format!("{}:{line}: {why}", path.display()))?);
        let mut files = files();
        if files.len() >= MAX_CACHED {
            files.clear();
        }
        files.insert(path.to_owned(), (text, made.clone()));
        Ok(made)
    }
}

/// The one place where text becomes data. It reads YAML, and refuses what Salt would have given to another renderer.
pub fn render(text: &str) -> Result<Document, (usize, String)> {
    let pipeline = text.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or("jinja|yaml");
    let renderers: Vec<&str> = pipeline.split('|').map(str::trim).collect();
    if let Some(name) = renderers.iter().find(|name| !["jinja", "yaml", "json"].contains(name)) {
        return Err((1, format!("the renderer `{name}` is not supported")));
    }
    let is_template = |line: &str| ["{{", "{%", "{#"].iter().any(|mark| line.contains(mark));
    if let Some(index) = text.lines().position(is_template).filter(|_| renderers.contains(&"jinja")) {
        return Err((index + 1, "Jinja is not supported; if this is plain text, start the file with #!yaml".into()));
    }
    Document::parse(text).map_err(|error| (error.line, error.message))
}

/// An empty file is an empty map.
pub(crate) fn as_map(document: &Document) -> Result<Map, (usize, String)> {
    match &document.value {
        Value::Map(map) => Ok(Map::clone(map)),
        Value::Null => Ok(Map::new()),
        _ => Err((1, "expected a map of keys to values".into())),
    }
}
