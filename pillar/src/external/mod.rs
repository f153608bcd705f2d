//! `ext_pillar`.

mod command;
mod file_tree;
mod git;

use std::path::Path;

use sylvite_common::capability::{Extensions, Task};
use sylvite_common::config::{External, VaultPillar};
use sylvite_common::{Map, Value, map};

use crate::tree::{Compiling, as_map};
use crate::vault::{Pattern, Vault};

pub(crate) struct Source {
    config: External,
    repositories: Vec<git::Kept>,
}

impl Source {
    pub fn new(config: &External, cachedir: &Path) -> Self {
        let remotes = if let External::Git(git) = config { &git.remotes[..] } else { &[] };
        Self { config: config.clone(), repositories: git::Kept::all(remotes, &cachedir.join("sylvite/git_pillar")) }
    }

    pub fn name(&self) -> &str {
        self.config.name()
    }

    pub fn read(&self, compiling: &mut Compiling, so_far: &Map) -> Result<Map, String> {
        match &self.config {
            External::Command { line, is_json } => command::read(line, *is_json, compiling),
            External::FileTree(config) => file_tree::read(config, compiling, so_far),
            External::Git(config) => git::read(config, &self.repositories, compiling),
            External::Vault(config) => vault(config, compiling, so_far),
            External::Module { name, settings } => module(name, settings, compiling, so_far),
        }
    }
}

fn module(name: &str, settings: &Value, compiling: &mut Compiling, so_far: &Map) -> Result<Map, String> {
    let (renderer, task) =
        (compiling.renderer(None, so_far), Task::Pillar { module: name.into(), settings: settings.clone() });
    let place = renderer.place();
    let reply = place.get::<dyn Extensions>().and_then(|it| place.wait(it.run(&*place.capabilities, task)));
    as_map(reply.map_err(|why| why.to_string())?.value).ok_or_else(|| "it returned no map of keys to values".into())
}

fn vault(config: &VaultPillar, compiling: &mut Compiling, so_far: &Map) -> Result<Map, String> {
    let (renderer, mut all) = (compiling.renderer(None, so_far), Map::new());
    let place = renderer.place();
    let vault = Vault::of(&*place.capabilities)?;
    for path in Pattern::of(&*place.capabilities).expand(&config.path)? {
        config.merging.merge(&mut all, place.wait(vault.read(&path))?.unwrap_or_default());
    }
    compiling.secrets.add_marked(&all);
    Ok(config.nesting_key.iter().fold(all, |all, key| map! { key => all }))
}
