//! `clean`: finds what a folder holds that no state accounts for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use sylvite_common::function::{FromArg, Result};
use sylvite_common::{Map, Value};
use sylvite_state::Stage;

use super::recurse;
use crate::file::path::{FilePath, normal};
use crate::file::selection::Patterns;
use crate::file::spot::{Last, Spot};

/// What is to go.
#[derive(Default)]
pub struct Litter {
    /// Each folder before what it holds.
    pub all: Vec<PathBuf>,
}

impl Litter {
    /// It spares `kept`, what is `excluded`, the files of the states that this one requires, and the folders of all those.
    pub fn find(stage: &Stage, root: &FilePath, mut kept: Vec<PathBuf>, excluded: &Patterns) -> Result<Self> {
        let Some((spot, _)) = Spot::find(root, Last::Target)?.filter(|it| it.1.is_dir()) else {
            return Ok(Self::default());
        };
        if spot.path.canonicalize().is_ok_and(|real| real.parent().is_none()) {
            return Err("Refusing to clean \"/\"".into());
        }
        let (plain, mut whole) = (PathBuf::from(normal(&root.0)), Vec::new());
        for low in required(stage) {
            let name = PathBuf::from(normal(&FilePath::from_arg(low.get("name").cloned().unwrap_or_default())?.0));
            match low.get("fun").and_then(Value::as_str) {
                Some("recurse") => kept.extend(recurse::paths_of(stage, low)?),
                _ if name.starts_with(&plain) => whole.push(name.clone()),
                _ => {}
            }
            kept.push(name);
        }
        let entries = spot.entries(None)?;
        for entry in &entries {
            let path = plain.join(&entry.path);
            if whole.iter().any(|it| path.starts_with(it)) || excluded.matches(&entry.path.to_string_lossy())? {
                kept.push(path);
            }
        }
        let kept: HashSet<&Path> = kept.iter().flat_map(|path| path.ancestors()).collect();
        let litter = entries.iter().filter(|entry| !kept.contains(&*plain.join(&entry.path)));
        Ok(Self { all: litter.map(|entry| root.join(&entry.path)).collect() })
    }

    /// Returns the paths, less those that went with their folder.
    pub fn remove(&self) -> Result<Vec<String>> {
        let mut removed = Vec::new();
        for path in &self.all {
            if let Some((spot, _)) = Spot::find(path, Last::Link)? {
                spot.remove()?;
                removed.push(FilePath::of(path).0);
            }
        }
        Ok(removed)
    }
}

/// Whether they have run or not, since one that was skipped still owns its file.
fn required<'a>(stage: &'a Stage) -> impl Iterator<Item = &'a Map> {
    stage.required().filter(|low| low.get("state").and_then(Value::as_str) == Some("file"))
}
