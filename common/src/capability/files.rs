//! The files behind `salt://`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::BoxFuture;
use crate::Map;

/// A path is relative to the roots of an environment. Within one job, a file stays as it was when first fetched.
pub trait Files: Send + Sync + 'static {
    fn environments(&self) -> BoxFuture<'_, Result<Vec<String>, String>>;

    /// All that an environment holds.
    fn list<'a>(&'a self, saltenv: &'a str) -> BoxFuture<'a, Result<Arc<Listing>, String>>;

    /// `None` if there is no such file.
    fn fetch<'a>(&'a self, saltenv: &'a str, path: &'a str) -> BoxFuture<'a, Result<Option<Fetched>, String>>;

    /// The options that whoever serves the files has for reading them, such as `state_top` and `nodegroups`.
    fn options(&self) -> BoxFuture<'_, Result<Arc<Map>, String>>;

    /// Sends a file of this host to the master, which keeps it under `name`.
    fn push<'a>(&'a self, _file: &'a Path, _name: &'a str) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async { Err("there is no master to send it to".into()) })
    }
}

/// Each list is in order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub files: Vec<String>,
    pub dirs: Vec<String>,
    /// Each with what it points to.
    pub symlinks: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fetched {
    /// Where its content can be read on this host. It must not be changed.
    pub path: PathBuf,
    /// Its permissions where it came from.
    pub mode: u32,
}
