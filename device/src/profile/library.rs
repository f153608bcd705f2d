//! Finds profiles by name or path, and joins each with what it extends.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use serde::Deserialize;
use sylvite_common::value::{from_value, merge};
use sylvite_common::yaml::Document;
use sylvite_common::{Map, Value, lock};

use super::{Profile, Recipe};
use crate::{DeviceError, Kind, Result};

const MAX_EXTENDS: usize = 8;

/// Devices with the same profile share one copy, until one of its files changes.
pub struct Library {
    kinds: &'static [&'static Kind],
    folders: Vec<PathBuf>,
    loaded: Mutex<HashMap<String, Loaded>>,
}

/// A profile with the files that it was read from.
type Loaded = (Vec<Source>, Weak<Profile>);

#[derive(Clone, PartialEq)]
struct Source {
    /// `None` for one that ships.
    path: Option<PathBuf>,
    name: String,
    text: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    driver: Option<String>,
    extends: Option<String>,
    #[serde(default)]
    options: Map,
    #[serde(default)]
    points: Map,
    #[serde(default)]
    firmware: Map,
    /// Null takes away a function of the profile that is extended.
    #[serde(default)]
    functions: BTreeMap<String, Value>,
}

impl Library {
    /// A profile in one of `folders` takes the place of a shipped one of the same name.
    pub fn new(kinds: &'static [&'static Kind], folders: Vec<PathBuf>) -> Self {
        Self { kinds, folders, loaded: Mutex::default() }
    }

    pub(crate) fn for_proxytype(&self, name: Option<&str>, proxytype: &str) -> Result<(Arc<Profile>, &'static Kind)> {
        let serves = |kind: &&Kind| kind.proxytypes.contains(&proxytype);
        if !self.kinds.iter().any(serves) {
            let why = format!("the proxytype `{proxytype}` is not one of netconf, rest, serial, ssh, napalm and junos");
            return Err(DeviceError::invalid(why));
        }
        let choices =
            || self.kinds.iter().copied().filter(serves).flat_map(shipped_names).collect::<Vec<_>>().join(", ");
        let name = name.or((proxytype == "netconf").then_some("ietf"));
        let unnamed =
            || DeviceError::invalid(format!("the proxy option `profile` is required; these ship: {}", choices()));
        let (profile, kind) = self.load(name.ok_or_else(unnamed)?)?;
        if !serves(&kind) {
            let why = format!("the profile {} is for proxytype {}", profile.name, kind.proxytypes.join(" or "));
            return Err(DeviceError::invalid(why));
        }
        Ok((profile, kind))
    }

    /// `name` is a path if it has a slash or ends in `.yaml`. It blocks.
    pub fn load(&self, name: &str) -> Result<(Arc<Profile>, &'static Kind)> {
        let mut loaded = lock(&self.loaded);
        let is_current = |source: &Source| source.path.as_deref().is_none_or(|path| read(path).as_ref() == Ok(source));
        let cached = loaded.get(name).filter(|(sources, _)| sources.iter().all(is_current));
        let profile = match cached.and_then(|(_, profile)| profile.upgrade()) {
            Some(profile) => profile,
            None => {
                let mut sources = Vec::new();
                let profile = Arc::new(self.checked(self.join(name, None, &mut sources)?)?);
                loaded.insert(name.to_owned(), (sources, Arc::downgrade(&profile)));
                profile
            }
        };
        Ok((profile.clone(), self.kind(&profile)?))
    }

    fn checked(&self, mut profile: Profile) -> Result<Profile> {
        let kind = self.kind(&profile)?;
        profile.shipped = kind.files;
        (kind.check)(&profile)
            .map_err(|why| DeviceError::invalid(format!("in the profile {}: {why}", profile.name)))?;
        Ok(profile)
    }

    fn kind(&self, profile: &Profile) -> Result<&'static Kind> {
        self.kinds.iter().copied().find(|kind| kind.name == profile.driver).ok_or_else(|| {
            let names: Vec<&str> = self.kinds.iter().map(|kind| kind.name).collect();
            DeviceError::invalid(format!("the profile {} needs a `driver`, one of {}", profile.name, names.join(", ")))
        })
    }

    /// `beside` is the folder of the profile that extends this one.
    fn join(&self, name: &str, beside: Option<&Path>, sources: &mut Vec<Source>) -> Result<Profile> {
        if sources.len() > MAX_EXTENDS {
            return Err(DeviceError::invalid(format!(
                "profiles extend each other more than {MAX_EXTENDS} deep at {name}"
            )));
        }
        let source = self.find(name, beside, sources)?;
        sources.push(source.clone());
        let label = source.path.as_ref().map_or(format!("{}.yaml", source.name), |path| path.display().to_string());
        let at = |line: usize, why: &dyn std::fmt::Display| DeviceError::invalid(format!("{label}:{line}: {why}"));
        let document = Document::parse(&source.text).map_err(|error| at(error.line, &error.message))?;
        let written: Written =
            from_value(&document.value).map_err(|error| at(document.line_of(&error.path), &error))?;

        let folder = source.path.as_deref().and_then(Path::parent);
        let mut profile = match &written.extends {
            Some(base) => self.join(base, folder, sources)?,
            None => empty(),
        };
        profile.name = source.name.clone();
        profile.driver = written.driver.unwrap_or(profile.driver);
        profile.folders.splice(..0, folder.map(Path::to_owned));
        let sections = [&mut profile.options, &mut profile.points, &mut profile.firmware];
        for (base, over) in sections.into_iter().zip([written.options, written.points, written.firmware]) {
            if let Value::Map(base) = base {
                merge(base, over);
            }
        }
        for (fun, written) in written.functions {
            if written == Value::Null {
                profile.functions.remove(&fun);
                continue;
            }
            let recipe = Recipe::parse(&fun, &written).map_err(|(path, why)| {
                let path = [vec!["functions".to_owned(), fun.clone()], path].concat();
                at(document.line_of(&path), &format_args!("{}: {why}", path.join(".")))
            })?;
            profile.functions.insert(fun, recipe);
        }
        Ok(profile)
    }

    /// Passes over files that are already in `seen`, so that a user's `frr.yaml` can extend the `frr` that ships.
    fn find(&self, name: &str, beside: Option<&Path>, seen: &[Source]) -> Result<Source> {
        if name.contains('/') || name.ends_with(".yaml") || name.ends_with(".yml") {
            let mut places =
                beside.into_iter().chain(self.folders.iter().map(PathBuf::as_path)).map(|dir| dir.join(name));
            return read(&places.find(|path| path.is_file()).unwrap_or_else(|| name.into()));
        }
        let file = format!("{name}.yaml");
        let mut places = beside.into_iter().chain(self.folders.iter().map(PathBuf::as_path)).map(|dir| dir.join(&file));
        if let Some(path) = places.find(|path| path.is_file() && seen.iter().all(|it| it.path.as_ref() != Some(path))) {
            return read(&path);
        }
        let (_, text) = self.kinds.iter().flat_map(|kind| kind.files).find(|(it, _)| *it == file).ok_or_else(|| {
            let names: Vec<&str> = self.kinds.iter().copied().flat_map(shipped_names).collect();
            let folders: String = self.folders.iter().map(|dir| format!("in {} or ", dir.display())).collect();
            DeviceError::invalid(format!("there is no profile `{name}` {folders}among {}", names.join(", ")))
        })?;
        Ok(Source { path: None, name: name.to_owned(), text: (*text).to_owned() })
    }
}

fn shipped_names(kind: &Kind) -> impl Iterator<Item = &'static str> + use<> {
    kind.files.iter().filter_map(|(name, _)| name.strip_suffix(".yaml"))
}

fn read(path: &Path) -> Result<Source> {
    let text = sylvite_common::files::read_text(path);
    let text =
        text.map_err(|why| DeviceError::invalid(format!("cannot read the profile {}: {why}", path.display())))?;
    let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    Ok(Source { path: Some(path.to_owned()), name, text })
}

fn empty() -> Profile {
    Profile {
        name: String::new(),
        options: Map::new().into(),
        points: Map::new().into(),
        firmware: Map::new().into(),
        driver: String::new(),
        functions: BTreeMap::new(),
        folders: Vec::new(),
        shipped: &[],
    }
}
