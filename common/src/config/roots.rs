//! Options such as `pillar_roots`: the folders of each environment.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::options::Options;
use super::parse;
use crate::Value;

pub type Roots = IndexMap<String, Vec<PathBuf>>;

/// As in Salt, a root is not moved under `root_dir`; only the default is.
pub(super) fn read(options: &mut Options, name: &str, default: &Path) -> Roots {
    let parse = |value: &Value| {
        let environments = value.as_map().ok_or_else(|| parse::expected("a map of environments to folders", value))?;
        let folder = |text: String| std::path::absolute(text).map_err(|cause| cause.to_string());
        let folders = |value| parse::texts(value)?.into_iter().map(folder).collect::<Result<_, _>>();
        environments.iter().map(|(name, value)| Ok((name.py_str(), folders(value)?))).collect()
    };
    options.get(name, parse).unwrap_or_else(|| [("base".to_owned(), vec![default.to_owned()])].into())
}
