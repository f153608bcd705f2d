//! Files that are no templates, and so are the same for every minion.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use sylvite_common::lock;

use crate::{Rendered, Rule};

/// Checkouts come and go, so it starts afresh at this many files.
const MAX_FILES: usize = 10_000;

/// For renderers that all have the same options.
#[derive(Default)]
pub struct Memo(Mutex<Known>);

type Known = HashMap<PathBuf, (String, Arc<Parsed>)>;

pub(crate) struct Parsed {
    pub rendered: Rendered,
    /// Where it has been read as a top file.
    pub rules: OnceLock<Arc<[Rule]>>,
}

impl From<Rendered> for Parsed {
    fn from(rendered: Rendered) -> Self {
        Self { rendered, rules: OnceLock::new() }
    }
}

impl Memo {
    pub(crate) fn get(&self, path: &Path, text: &str) -> Option<Arc<Parsed>> {
        self.known().get(path).filter(|(known, _)| known == text).map(|(_, parsed)| parsed.clone())
    }

    pub(crate) fn offer(&self, path: PathBuf, text: String, parsed: &Arc<Parsed>) {
        if parsed.rendered.is_computed || text.contains("-----BEGIN PGP") {
            return;
        }
        let mut known = self.known();
        if known.len() >= MAX_FILES {
            known.clear();
        }
        known.insert(path, (text, parsed.clone()));
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        lock(&self.0)
    }
}
