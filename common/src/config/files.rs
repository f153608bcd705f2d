//! Finds a node's config files and merges them in Salt's order.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::problem::{Findings, Problem};
use super::{Role, parse};
use crate::yaml::{self, Document, FileError};
use crate::{Map, Value};

const MAX_INCLUDE_DEPTH: usize = 16;
const MAX_FILES: usize = 10_000;

/// The files that were read, in order. A later one wins.
pub(super) struct Files {
    main: PathBuf,
    read: Vec<(PathBuf, Document)>,
    /// The files whose includes are being followed.
    open: Vec<PathBuf>,
    pub findings: Findings,
}

impl Files {
    /// Reads the main file, then its `default_include`, then its `include`. Each of the three replaces whole options
    /// of the one before, while the files within one are merged deeply.
    pub fn load(conf_dir: &Path, role: Role, id: Option<&crate::MinionId>) -> (Self, Map) {
        let mut files = Self::none(conf_dir, role);
        let main = files.main.clone();
        let mut options = files.read_one(&main);
        files.open.extend(main.canonicalize());
        let by_default = match options.get("default_include") {
            None | Some(Value::Null) => vec![format!("{}.d/*.conf", role.name())],
            Some(_) => files.patterns(&options, "default_include"),
        };
        let mut by_default = files.find(&by_default, conf_dir, false);
        let own = id.map(|id| conf_dir.join(format!("{}.d/{id}", role.name())));
        let own = own.into_iter().flat_map(|dir| files.find(&["*.conf".to_owned()], &dir, false));
        // An id's saved schedule is not for the devices that share its config.
        by_default.extend(own.filter(|file| !file.ends_with(super::ScheduleConfig::FILE)));
        let named = files.patterns(&options, "include");
        let named = files.find(&named, conf_dir, true);
        options.extend(files.merge_all(by_default));
        options.extend(files.merge_all(named));
        (files, options)
    }

    pub fn none(conf_dir: &Path, role: Role) -> Self {
        Self { main: conf_dir.join(role.name()), read: vec![], open: vec![], findings: Findings::default() }
    }

    /// A problem at the line that gave an option, or a key below it, its value.
    pub fn problem(&self, path: &[&str], message: String) -> Problem {
        let depth_in = |document: &Document| {
            path.iter().scan(&document.value, |value, key| value.get(key).map(|inner| *value = inner)).count()
        };
        let setters = self.read.iter().filter(|(_, document)| depth_in(document) > 0);
        match setters.max_by_key(|(_, document)| depth_in(document)) {
            Some((file, document)) => Problem { file: file.clone(), line: Some(document.line_of(path)), message },
            None => Problem { file: self.main.clone(), line: None, message },
        }
    }

    fn read_one(&mut self, file: &Path) -> Map {
        let (line, message) = match yaml::read_document(file) {
            Ok(document) => match &document.value {
                Value::Map(options) => {
                    let options = Map::clone(options);
                    self.read.push((file.to_owned(), document));
                    return options;
                }
                Value::Null => return Map::new(),
                _ => (Some(document.line_of(&[""])), "expected lines of `option: value`, with the space".into()),
            },
            Err(error) if error.is_not_found() => return Map::new(),
            Err(FileError { position: Some((line, column)), message, .. }) => {
                (Some(line), format!("{message} (column {column})"))
            }
            Err(error) => (None, error.message),
        };
        self.findings.errors.push(Problem { file: file.to_owned(), line, message });
        Map::new()
    }

    fn patterns(&mut self, options: &Map, name: &str) -> Vec<String> {
        let Some(value) = options.get(name).filter(|value| value.is_truthy()) else { return Vec::new() };
        parse::texts(value).unwrap_or_else(|why| {
            self.findings.errors.push(self.problem(&[name], format!("`{name}`: {why}")));
            Vec::new()
        })
    }

    fn find(&mut self, patterns: &[String], base: &Path, must_match: bool) -> Vec<PathBuf> {
        let mut all = Vec::new();
        for pattern in patterns {
            let found = expand(pattern, base, &mut self.findings.errors);
            if found.is_empty() && must_match {
                self.findings
                    .warnings
                    .push(self.problem(&["include"], format!("`include`: no file matches {pattern}")));
            }
            all.extend(found);
        }
        all
    }

    fn merge_all(&mut self, files: Vec<PathBuf>) -> Map {
        let mut merged = Map::new();
        for file in files {
            let identity = file.canonicalize().unwrap_or_else(|_| file.clone());
            if let Some(message) = self.refusal(&identity) {
                self.findings.errors.push(Problem { file, line: None, message });
                break;
            }
            let mut options = self.read_one(&file);
            let nested = self.patterns(&options, "include");
            let nested = self.find(&nested, file.parent().unwrap_or(&file), true);
            self.open.push(identity);
            options.extend(self.merge_all(nested));
            self.open.pop();
            merge(&mut merged, options);
        }
        merged
    }

    fn refusal(&self, file: &PathBuf) -> Option<String> {
        if self.open.contains(file) {
            Some("this file includes itself".into())
        } else if self.open.len() > MAX_INCLUDE_DEPTH || self.read.len() >= MAX_FILES {
            Some(format!("includes go at most {MAX_INCLUDE_DEPTH} deep and to {MAX_FILES} files"))
        } else {
            None
        }
    }
}

/// Maps merge by key, and lists gain the items that they lack.
fn merge(into: &mut Map, from: Map) {
    for (key, value) in from {
        match (into.entry(key).or_default(), value) {
            (Value::Map(old), Value::Map(new)) => merge(old, *new),
            (Value::List(old), Value::List(mut new)) => {
                new.retain(|item| !old.contains(item));
                old.append(&mut new);
            }
            (old, new) => *old = new,
        }
    }
}

/// The files that a pattern names, sorted. A wildcard does not match a leading dot.
fn expand(pattern: &str, base: &Path, errors: &mut Vec<Problem>) -> Vec<PathBuf> {
    let from_home = pattern.strip_prefix("~/").and_then(|rest| Some((std::env::home_dir()?, rest)));
    let (start, pattern) = from_home.unwrap_or_else(|| (base.to_owned(), pattern));
    let mut found = crate::glob::paths_in(&start, Path::new(pattern), &mut |dir, error| {
        if !is_absent(&error) {
            errors.push(Problem { file: dir.to_owned(), line: None, message: format!("cannot list it: {error}") });
        }
    });
    // One that cannot even be looked at is kept, so that reading it reports why.
    found.retain(|path| path.metadata().map_or_else(|error| !is_absent(&error), |kind| kind.is_file()));
    found
}

fn is_absent(error: &std::io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}
