//! What `salt-cp --chunked` sends, and where each goes.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::failure::{Context, Failure, code};

/// A file, or an empty folder.
pub struct Item {
    pub source: PathBuf,
    pub dest: String,
    /// `None` for a folder.
    pub mode: Option<u32>,
}

pub fn status(path: &Path) -> Result<Metadata, Failure> {
    let missing = |cause| Failure::with_code(code::INCOMPLETE, format!("cannot read {}: {cause}", path.display()));
    fs::metadata(path).map_err(missing)
}

/// As in Salt, a folder goes into `dest` under its own name, or with a final slash its content does.
pub fn walk(sources: &[String], dest: &str) -> Result<Vec<Item>, Failure> {
    let mut items = Vec::new();
    for source in sources {
        let (name, source) = (source.rsplit('/').next().unwrap_or_default(), Path::new(source));
        let is_into = sources.len() > 1 || dest.ends_with('/') || source.is_dir();
        add(source, &if is_into { Path::new(dest).join(name) } else { dest.into() }, &mut items)?;
    }
    Ok(items)
}

/// A loop of symlinks ends at the kernel's limit on them, with an error.
fn add(source: &Path, dest: &Path, items: &mut Vec<Item>) -> Result<(), Failure> {
    let (status, before) = (status(source)?, items.len());
    if status.is_dir() {
        let names = fs::read_dir(source).and_then(|it| it.map(|entry| Ok(entry?.file_name())).collect());
        let mut names: Vec<_> = names.context(format_args!("cannot list {}", source.display()))?;
        names.sort();
        names.iter().try_for_each(|name| add(&source.join(name), &dest.join(name), items))?;
    } else if !status.is_file() {
        return Err(Failure::new(format!("{} is not an ordinary file", source.display())));
    }
    if items.len() == before {
        let mode = status.is_file().then_some(status.mode() & 0o7777);
        items.push(Item { source: source.to_owned(), dest: dest.to_string_lossy().into_owned(), mode });
    }
    Ok(())
}
