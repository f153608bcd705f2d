//! Profiles: data files that say how one kind of device answers the common functions.

mod expression;
mod library;
mod recipe;
mod recording;
mod written;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use library::Library;
pub(crate) use recipe::Recipe;
pub use recording::Recording;
use sylvite_common::{Map, Value};
pub use written::{flag, section};

use crate::{DeviceError, Result};

#[derive(Debug)]
pub struct Profile {
    pub name: String,
    /// For the driver: prompts, paths, logins and the like.
    pub options: Value,
    /// For the driver: named points.
    pub points: Value,
    /// How it is updated, and where its version is read.
    pub firmware: Value,
    pub driver: String,
    pub(crate) functions: BTreeMap<String, Recipe>,
    /// Where the files that it refers to are looked for: the folders of it and of what it extends, then what ships.
    folders: Vec<PathBuf>,
    shipped: &'static [(&'static str, &'static str)],
}

impl Profile {
    /// Every request of every function, each with its place in the file, for a driver to check.
    pub fn requests(&self) -> impl Iterator<Item = (String, &Value)> {
        self.functions.iter().flat_map(|(fun, recipe)| {
            recipe.fetch.iter().map(move |fetch| (format!("functions.{fun}.fetch.{}", fetch.name), &fetch.request))
        })
    }

    /// The part of `firmware` that is for the driver, if there is any.
    pub fn firmware_method(&self) -> Option<Map> {
        let mut how = self.firmware.as_map()?.clone();
        how.retain(|key, value| *value != Value::Null && !matches!(key.as_str(), Some("version_point" | "component")));
        Some(how).filter(|how| !how.is_empty())
    }

    /// A file that the profile refers to, such as a TextFSM template. It blocks.
    pub fn file(&self, name: &str) -> Result<String> {
        if let Some(path) = self.folders.iter().map(|dir| dir.join(name)).find(|path| path.is_file()) {
            let unreadable =
                |why: std::io::Error| DeviceError::invalid(format!("cannot read {}: {why}", path.display()));
            return sylvite_common::files::read_text(&path).map_err(unreadable);
        }
        let shipped = self.shipped.iter().find(|(it, _)| *it == name).map(|(_, text)| (*text).to_owned());
        shipped.ok_or_else(|| DeviceError::invalid(format!("the profile {} has no file {name}", self.name)))
    }
}
