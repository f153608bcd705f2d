//! Where the files behind `salt://` come from, and which of them are served.

use fancy_regex::Regex;

use super::gitfs::GitfsConfig;
use super::node::under;
use super::options::Options;
use super::{NodeConfig, Role, Roots, parse, roots};
use crate::glob::Glob;
use crate::{Map, Value};

#[derive(Clone, Debug)]
pub struct FileServerConfig {
    /// In the order in which they are searched.
    pub backends: Vec<Backend>,
    pub roots: Roots,
    pub gitfs: GitfsConfig,
    /// How many bytes of another node's files are kept.
    pub cache_size: u64,
    /// The size of the largest file that a minion may push, if it may.
    pub max_pushed: Option<u64>,
    /// Whether a region adds the pillar sources of the master above to its own.
    pub pillar_from_above: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Roots,
    Git,
    /// The master above a region.
    Above,
}

/// Which of the files in a root are served.
#[derive(Clone, Debug)]
pub struct FileRules {
    pub follow_symlinks: bool,
    pub ignore_symlinks: bool,
    globs: Vec<Glob>,
    regexes: Vec<Regex>,
}

impl FileServerConfig {
    pub(super) fn read(options: &mut Options, node: &NodeConfig) -> Self {
        if let Err((name, why)) = FileRules::of(&options.written) {
            options.error(&[name], why);
        }
        let is_master = options.role == Role::Master;
        let takes_pushes = is_master && options.flag("file_recv", false);
        let config = Self {
            backends: backends(options),
            roots: roots::read(options, "file_roots", &under(&node.root_dir, "/srv/salt")),
            gitfs: GitfsConfig::read(options),
            cache_size: options.get("file_cache_size", parse::mebibytes).unwrap_or(if is_master {
                10 << 30
            } else {
                1 << 30
            }),
            max_pushed: takes_pushes.then(|| options.get("file_recv_max_size", parse::mebibytes).unwrap_or(100 << 20)),
            pillar_from_above: is_master && options.flag("pillar_from_above", false),
        };
        let needs_above = [
            ("fileserver_backend", config.backends.contains(&Backend::Above)),
            ("pillar_from_above", config.pillar_from_above),
        ];
        for (name, _) in needs_above.into_iter().filter(|it| it.1) {
            if !is_master || !options.is_on("syndic_master") {
                options.warn(&[name], "only a master with `syndic_master` has a master above it");
            }
        }
        config
    }
}

fn backends(options: &mut Options) -> Vec<Backend> {
    let names = options.get("fileserver_backend", parse::texts).unwrap_or_else(|| vec!["roots".into()]);
    let backend = |name: &str| match name.trim() {
        "roots" => Some(Backend::Roots),
        "git" | "gitfs" => Some(Backend::Git),
        "above" => Some(Backend::Above),
        other => {
            options.warn(&["fileserver_backend"], format!("`{other}` is not supported, and serves no files"));
            None
        }
    };
    names.iter().flat_map(|name| name.split(',')).filter_map(backend).collect()
}

impl FileRules {
    /// The error names the option.
    pub fn of(options: &Map) -> Result<Self, (&'static str, String)> {
        let given = |name: &str| options.get(name).filter(|value| **value != Value::Null);
        let flag = |name, default| given(name).map_or(Ok(default), parse::flag).map_err(|why| (name, why));
        let texts = |name| {
            given(name).filter(|it| it.is_truthy()).map_or(Ok(Vec::new()), parse::texts).map_err(|why| (name, why))
        };
        let regex = |text: &String| Regex::new(text).map_err(|why| ("file_ignore_regex", format!("{text}: {why}")));
        Ok(Self {
            follow_symlinks: flag("fileserver_followsymlinks", true)?,
            ignore_symlinks: flag("fileserver_ignoresymlinks", false)?,
            globs: texts("file_ignore_glob")?.iter().map(|it| Glob::new(it)).collect(),
            regexes: texts("file_ignore_regex")?.iter().map(regex).collect::<Result<_, _>>()?,
        })
    }

    /// An expression that gives up counts as a match.
    pub fn ignores(&self, path: &str) -> bool {
        self.globs.iter().any(|it| it.matches(path)) || self.regexes.iter().any(|it| it.is_match(path).unwrap_or(true))
    }
}
