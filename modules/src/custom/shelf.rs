//! Where the user's modules are, and which name each file may answer to. It runs none of them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use sylvite_common::files::read_text;
use sylvite_common::{Map, Value, lock};

/// The ending of a module that is a program.
pub const PROGRAM: &str = ".exec";

/// A sort of module. Each has a folder of this name below `extension_modules`, and with `_` before it in the roots.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Modules,
    States,
    Grains,
    Runners,
    Pillar,
    Proxy,
    Utils,
    Beacons,
}

/// The modules of one kind.
#[derive(Default, PartialEq)]
pub struct Shelf {
    /// Those that exist, the preferred one first, and when each last changed.
    pub folders: Vec<(PathBuf, SystemTime)>,
    /// By each name that a file may go by, the preferred file first.
    pub files: BTreeMap<String, Vec<String>>,
}

/// Every job looks, so the files are read again only once a folder has changed.
static KNOWN: Mutex<BTreeMap<Vec<PathBuf>, Arc<Shelf>>> = Mutex::new(BTreeMap::new());

impl Kind {
    pub fn name(self) -> &'static str {
        ["modules", "states", "grains", "runners", "pillar", "proxy", "utils", "beacons"][self as usize]
    }

    fn option(self) -> &'static str {
        [
            "module_dirs",
            "states_dirs",
            "grains_dirs",
            "runner_dirs",
            "pillar_dirs",
            "proxy_dirs",
            "utils_dirs",
            "beacons_dirs",
        ][self as usize]
    }

    /// All that may hold them, the preferred one first.
    pub fn folders(self, opts: &Map) -> impl Iterator<Item = PathBuf> {
        let listed = |option: &str| {
            let items = opts.get(option).map(|it| it.as_list().unwrap_or(std::slice::from_ref(it)));
            items.unwrap_or_default().iter().filter_map(Value::as_str).map(PathBuf::from)
        };
        let below =
            listed("module_dirs").flat_map(move |it| [it.join(self.name()), it.join(format!("_{}", self.name()))]);
        below.chain(listed(self.option())).chain(self.synced(opts))
    }

    /// Where `saltutil.sync_*` puts them.
    pub fn synced(self, opts: &Map) -> Option<PathBuf> {
        Some(Path::new(opts.get("extension_modules")?.as_str()?).join(self.name()))
    }
}

impl Shelf {
    /// `None` if there is no folder of that kind.
    pub fn of(opts: &Map, kind: Kind) -> Option<Arc<Self>> {
        Self::in_folders(kind.folders(opts))
    }

    pub fn in_folders(folders: impl Iterator<Item = PathBuf>) -> Option<Arc<Self>> {
        let changed = |path: PathBuf| {
            let at = path.metadata().ok().filter(|it| it.is_dir())?.modified().ok()?;
            Some((path, at))
        };
        let folders: Vec<_> = folders.filter_map(changed).collect();
        folders.first()?;
        let mut known = lock(&KNOWN);
        let shelf = known.entry(folders.iter().map(|it| it.0.clone()).collect()).or_default();
        if shelf.folders != folders {
            *shelf = Self::read(folders).into();
        }
        Some(shelf.clone())
    }

    fn read(folders: Vec<(PathBuf, SystemTime)>) -> Self {
        let mut by_stem = BTreeMap::new();
        for entry in folders.iter().flat_map(|it| fs::read_dir(&it.0)).flatten().flatten() {
            let (name, path) = (entry.file_name().display().to_string(), entry.path());
            let found = match name.strip_suffix(".py").or(name.strip_suffix(PROGRAM)) {
                Some(stem) => Some((stem, path)),
                None => Some((name.as_str(), path.join("__init__.py"))).filter(|it| it.1.is_file()),
            };
            if let Some((stem, path)) = found.filter(|_| !name.starts_with(['_', '.'])) {
                by_stem.entry(stem.to_owned()).or_insert(path.display().to_string());
            }
        }
        let mut files: BTreeMap<_, _> = by_stem.iter().map(|(stem, path)| (stem.clone(), vec![path.clone()])).collect();
        for path in by_stem.values().filter(|path| !path.ends_with(PROGRAM)) {
            for name in virtual_names(&read_text(Path::new(path)).unwrap_or_default()) {
                let paths = files.entry(name.into()).or_default();
                paths.extend((!paths.contains(path)).then(|| path.clone()));
            }
        }
        Self { folders, files }
    }

    pub fn paths(&self, module: &str) -> &[String] {
        self.files.get(module).map_or(&[], Vec::as_slice)
    }
}

/// The words in quotes that `__virtualname__` is set to, or that `__virtual__` returns.
fn virtual_names(source: &str) -> impl Iterator<Item = &str> {
    let mut is_within = false;
    let lines = source.lines().filter(move |line| {
        if !line.is_empty() && !line.starts_with([' ', '\t', '#']) {
            is_within = line.starts_with("def __virtual__");
        }
        line.trim_start().starts_with("__virtualname__") || (is_within && line.trim_start().starts_with("return"))
    });
    let is_name = |word: &&str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || c == '_');
    lines.flat_map(|line| line.split(['"', '\'']).skip(1).step_by(2)).filter(is_name)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_file_may_go_by_what_its_virtual_returns() {
        let source = "__virtualname__ = 'a'\n\ndef __virtual__():\n    if x('y'):\n        return \"b\" if z else 'c'\n\
                      \n    return False, 'no such thing'\ndef other():\n    return 'd'\n";
        assert_eq!(super::virtual_names(source).collect::<Vec<_>>(), ["a", "b", "c"]);
    }
}
