//! Finds the chunks that a requisite names.

use std::collections::HashMap;
use std::fmt;

use sylvite_common::Value;
use sylvite_common::glob::Glob;

use super::{Chunk, one_or_many};

/// One item of a requisite: `file: /etc/motd`, `sls: base`, or a bare id.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reference {
    /// A module, `sls` or `id`.
    pub kind: String,
    pub name: String,
}

pub(super) struct Index {
    /// By id and by name.
    named: HashMap<String, Vec<usize>>,
    in_sls: HashMap<String, Vec<usize>>,
    modules: Vec<String>,
}

impl Reference {
    /// An item with no name, which a template easily leaves, stands for nothing.
    pub fn all_in(requisite: &Value) -> Vec<Self> {
        let mut all = Vec::new();
        for item in one_or_many(requisite) {
            let Some(map) = item.as_map() else {
                all.push(Self { kind: "id".into(), name: item.py_str() });
                continue;
            };
            all.extend(map.iter().filter(|(_, name)| **name != Value::Null).map(|(kind, name)| Self {
                kind: kind.py_str().split('.').next().unwrap_or_default().to_owned(),
                name: name.py_str(),
            }));
        }
        all
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.name)
    }
}

impl Index {
    pub fn new(chunks: &[Chunk]) -> Self {
        let (mut named, mut in_sls) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (at, chunk) in chunks.iter().enumerate() {
            named.entry(chunk.id().to_owned()).or_default().push(at);
            named.entry(chunk.name()).or_default().push(at);
            in_sls.entry(chunk.text("__sls__").to_owned()).or_default().push(at);
        }
        Self { named, in_sls, modules: chunks.iter().map(|chunk| chunk.module().to_owned()).collect() }
    }

    /// In the order of the chunks. A name matches itself even if, as a glob, it would not.
    pub fn find(&self, Reference { kind, name }: &Reference) -> Vec<usize> {
        let (by, glob) = (if kind == "sls" { &self.in_sls } else { &self.named }, Glob::new(name));
        let mut found = by.get(name).cloned().unwrap_or_default();
        if !glob.is_literal() {
            found.extend(by.iter().filter(|(key, _)| glob.matches(key)).flat_map(|(_, chunks)| chunks));
        }
        found.retain(|at| kind == "sls" || kind == "id" || self.modules[*at] == *kind);
        found.sort_unstable();
        found.dedup();
        found
    }
}
