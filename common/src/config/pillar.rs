//! How a pillar is put together, and from what besides `pillar_roots`.

use std::path::PathBuf;
use std::time::Duration;

use super::gitfs::{folder, if_any, settings};
use super::options::Options;
use super::parse::{self, SECONDS};
use super::{GitOrigin, Role};
use crate::glob::Glob;
use crate::value::Strategy;
use crate::{Map, Value};

/// What a repository may set for itself, and `git_pillar_NAME` sets for all.
const SHARED: [&str; 9] = ["base", "branch", "env", "root", "fallback", "user", "password", "privkey", "ssl_verify"];

#[derive(Clone, Debug, Default)]
pub struct PillarConfig {
    /// `pillarenv`: the one environment to use, where a request names none.
    pub environment: Option<String>,
    pub env_order: Vec<String>,
    pub merging: Merging,
    pub includes_override: bool,
    /// Whether a minion is told why a file did not render.
    pub tells_errors: bool,
    pub external: Vec<External>,
    pub external_first: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Merging {
    pub strategy: Strategy,
    pub lists: bool,
}

/// One entry of `ext_pillar`.
#[derive(Clone, Debug)]
pub enum External {
    Command {
        line: String,
        is_json: bool,
    },
    FileTree(FileTree),
    Git(GitPillar),
    Vault(VaultPillar),
    /// One of the user's own modules, or of Salt's.
    Module {
        name: String,
        settings: Value,
    },
}

#[derive(Clone, Debug, Default)]
pub struct FileTree {
    pub root: PathBuf,
    pub follows_links: bool,
    /// The files that keep their last newline.
    pub keep_newline: Vec<Glob>,
    pub is_template: bool,
    pub renderer: Option<String>,
}

#[derive(Clone, Debug)]
pub struct GitPillar {
    pub remotes: Vec<GitPillarRemote>,
    /// Whether a repository's files can include those of the others in its environment.
    pub shares_includes: bool,
    pub update_interval: Duration,
}

#[derive(Clone, Debug, Default)]
pub struct GitPillarRemote {
    pub origin: GitOrigin,
    /// A branch, a tag or `__env__`.
    pub branch: String,
    /// The branch of the `base` environment.
    pub base: String,
    pub environment: Option<String>,
    pub fallback: Option<String>,
    pub root: String,
}

#[derive(Clone, Debug)]
pub struct VaultPillar {
    pub path: String,
    pub nesting_key: Option<String>,
    pub merging: Merging,
}

impl Merging {
    pub fn merge(self, base: &mut Map, over: Map) {
        self.strategy.merge(base, over, self.lists);
    }
}

impl External {
    pub fn name(&self) -> &str {
        match self {
            Self::Command { is_json: true, .. } => "cmd_json",
            Self::Command { .. } => "cmd_yaml",
            Self::FileTree(_) => "file_tree",
            Self::Git(_) => "git",
            Self::Vault(_) => "vault",
            Self::Module { name, .. } => name,
        }
    }

    /// It is no error, since the master has to run to fetch the module.
    fn warn_if_absent(&self, options: &mut Options) {
        let Self::Module { name, .. } = self else { return };
        let folder = PathBuf::from(options.written.get("extension_modules").map(Value::py_str).unwrap_or_default());
        let is_synced =
            ["", ".py", ".exec"].iter().any(|ending| folder.join(format!("pillar/{name}{ending}")).exists());
        if !is_synced && !["salt_fallback", "pillar_dirs", "module_dirs"].iter().any(|it| options.is_on(it)) {
            let why = "is not one of cmd_yaml, cmd_json, file_tree, git and vault, so every pillar has errors until \
                       `saltutil.sync_pillar` has fetched a module of that name";
            options.warn(&["ext_pillar"], format!("`{name}` {why}"));
        }
    }
}

impl PillarConfig {
    pub(super) fn read(options: &mut Options) -> Self {
        let strategy = options.get("pillar_source_merging_strategy", strategy).unwrap_or_default();
        let merging = Merging { strategy, lists: options.flag("pillar_merge_lists", false) };
        let git = GitPillar::shared(options);
        let external = |value: &Value| {
            let entries = value.as_list().ok_or_else(|| parse::expected("a list of `kind: settings`", value))?;
            let entries = entries.iter().map(|it| it.as_map().ok_or_else(|| parse::expected("`kind: settings`", it)));
            let entries = entries.collect::<Result<Vec<_>, _>>()?.into_iter().flatten();
            let read = |(kind, it): (&Value, _)| {
                external(&kind.py_str(), it, merging, &git).map_err(|why| format!("`{}`: {why}", kind.py_str()))
            };
            entries.map(read).collect()
        };
        let external: Vec<External> = options.get_if_on("ext_pillar", external).unwrap_or_default();
        external.iter().for_each(|source| source.warn_if_absent(options));
        let follows_saltenv = options.role != Role::Master && options.flag("pillarenv_from_saltenv", false);
        Self {
            environment: options.text("pillarenv").or(options.text("saltenv").filter(|_| follows_saltenv)),
            env_order: options.get_if_on("env_order", parse::texts).unwrap_or_default(),
            merging,
            includes_override: options.flag("pillar_includes_override_sls", false),
            tells_errors: !options.flag("pillar_safe_render_error", true),
            external,
            external_first: options.flag("ext_pillar_first", false),
        }
    }
}

fn strategy(value: &Value) -> Result<Strategy, String> {
    Strategy::named(&parse::text(value)?)
}

fn external(kind: &str, value: &Value, merging: Merging, git: &GitPillar) -> Result<External, String> {
    let named = |first: &str| value.as_map().cloned().unwrap_or_else(|| crate::map! { first => value.clone() });
    Ok(match kind {
        "cmd_yaml" | "cmd_json" => {
            External::Command { line: parse::text(value.get("command").unwrap_or(value))?, is_json: kind == "cmd_json" }
        }
        "file_tree" => External::FileTree(file_tree(&named("root_dir"))?),
        "vault" => External::Vault(vault(&named("conf"), merging)?),
        "git" => {
            let remotes = value.as_list().ok_or_else(|| parse::expected("a list of `BRANCH URL`", value))?;
            let remotes = remotes.iter().map(|it| git.remotes[0].clone().with(it)).collect::<Result<_, _>>()?;
            External::Git(GitPillar { remotes, ..*git })
        }
        _ => External::Module { name: kind.into(), settings: value.clone() },
    })
}

fn each(settings: &Map, mut set: impl FnMut(&str, &Value) -> Result<(), String>) -> Result<(), String> {
    let named = settings.iter().map(|(name, value)| (name.py_str(), value));
    named.into_iter().try_for_each(|(name, value)| set(&name, value).map_err(|why| format!("`{name}`: {why}")))
}

fn file_tree(settings: &Map) -> Result<FileTree, String> {
    let mut tree = FileTree::default();
    each(settings, |name, value| {
        match (name, value) {
            ("root_dir", _) => tree.root = parse::text(value)?.into(),
            ("follow_dir_links", _) => tree.follows_links = parse::flag(value)?,
            ("keep_newline", Value::Bool(all)) => tree.keep_newline.extend(all.then(|| Glob::new("*"))),
            ("keep_newline", _) => tree.keep_newline = parse::texts(value)?.iter().map(|it| Glob::new(it)).collect(),
            ("template", _) => tree.is_template = parse::flag(value)?,
            ("render_default", _) => tree.renderer = Some(parse::text(value)?),
            _ if !value.is_truthy() => {}
            _ => return Err("it is not supported".into()),
        }
        Ok(())
    })?;
    if tree.root.as_os_str().is_empty() { Err("it needs `root_dir`".into()) } else { Ok(tree) }
}

fn vault(settings: &Map, merging: Merging) -> Result<VaultPillar, String> {
    let mut vault = VaultPillar { path: String::new(), nesting_key: None, merging };
    each(settings, |name, value| {
        match name {
            "conf" | "path" => vault.path = parse::text(value)?.trim().trim_start_matches("path=").to_owned(),
            "nesting_key" => vault.nesting_key = Some(parse::text(value)?),
            "merge_strategy" => vault.merging.strategy = strategy(value)?,
            "merge_lists" => vault.merging.lists = parse::flag(value)?,
            _ => return Err("it is not supported".into()),
        }
        Ok(())
    })?;
    let is_path = !vault.path.is_empty() && !vault.path.contains(' ');
    if is_path { Ok(vault) } else { Err("expected `path=secret/PATH`".into()) }
}

impl GitPillar {
    /// With one remote, from which each entry's start out.
    fn shared(options: &mut Options) -> Self {
        let mut remote = GitPillarRemote { base: "master".into(), branch: "master".into(), ..Default::default() };
        for name in SHARED {
            options.get(&format!("git_pillar_{name}"), |value| remote.set(name, value));
        }
        let interval = options.get("git_pillar_update_interval", |value| SECONDS.within(value, 0.0..=31_536_000.0));
        Self {
            remotes: vec![remote],
            shares_includes: options.flag("git_pillar_includes", true),
            update_interval: interval.unwrap_or(Duration::from_secs(60)),
        }
    }
}

impl GitPillarRemote {
    fn with(mut self, written: &Value) -> Result<Self, String> {
        let (heading, own) = match written.as_map().map(|map| (map.len(), map.first())) {
            Some((1, Some((heading, own)))) => (heading, settings(own)?),
            Some(_) => return Err("expected `BRANCH URL` with a list of settings below it".into()),
            None => (written, Map::new()),
        };
        let heading = parse::text(heading)?;
        let (branch, url) = heading.trim().split_once(' ').unwrap_or((&self.branch, &heading));
        (self.branch, self.origin.url) = (branch.to_owned(), url.trim().to_owned());
        each(&own, |name, value| self.set(name, value)).map_err(|why| format!("{}: {why}", self.origin))?;
        Ok(self)
    }

    fn set(&mut self, name: &str, value: &Value) -> Result<(), String> {
        match name {
            "base" => self.base = parse::text(value)?,
            "branch" => self.branch = parse::text(value)?,
            "env" => self.environment = if_any(value)?,
            "fallback" => self.fallback = if_any(value)?,
            "root" => self.root = folder(value)?,
            _ => self.origin.set(name, value)?,
        }
        Ok(())
    }
}
