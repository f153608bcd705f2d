//! The machine that this process runs on.

mod account;
mod capture;
mod environment;
mod facts;
mod grains_file;
#[cfg(test)]
mod limits;
pub(crate) mod overlay;
mod place;
mod process;
mod scratch;
mod spawn;
mod tool;

use std::path::PathBuf;

use sylvite_common::capability::{BoxFuture, Command, Finished, GrainsEdit, Host, ThisJob};
use sylvite_common::config::{MasterConfig, MinionConfig, NodeConfig};
use sylvite_common::function::{Error, Result};
use sylvite_common::{Map, Value};

pub(crate) use account::find_user;
pub(crate) use environment::default_shell;
pub(crate) use facts::{grain, provider};
pub(crate) use scratch::{lend, private_folder};
#[cfg(test)]
pub(crate) use tool::limits::{ended, may_take};
pub(crate) use tool::{Output, Tool, file_name, operand, which};

pub(crate) use account::other_runas;
pub use place::OnHost;

pub struct LocalHost {
    opts: Map,
    disabled: Option<Value>,
    cachedir: PathBuf,
    /// A master has none.
    grains_file: Option<PathBuf>,
}

impl LocalHost {
    pub fn new(config: &MinionConfig) -> Self {
        let mut host = Self::of_node(&config.node, config.opts.clone(), "minion");
        host.opts.extend(config.local.then(|| ("file_client".into(), "local".into())));
        Self { grains_file: Some(crate::grains::file_of(config)), ..host }
    }

    pub fn of_master(config: &MasterConfig) -> Self {
        Self::of_node(&config.node, config.opts.clone(), "master")
    }

    fn of_node(node: &NodeConfig, mut opts: Map, role: &str) -> Self {
        let paths = [
            ("config_dir", &node.conf_dir),
            ("conf_file", &node.conf_dir.join(role)),
            ("root_dir", &node.root_dir),
            ("pki_dir", &node.pki_dir),
            ("cachedir", &node.cachedir),
            ("sock_dir", &node.sock_dir),
            ("pidfile", &node.pidfile),
            ("log_file", &node.log_file),
        ];
        opts.extend(paths.map(|(name, path)| (name.into(), path.display().to_string().into())));
        opts.insert("__role".into(), role.into());
        Self {
            disabled: opts.get("disable_modules").cloned(),
            opts,
            cachedir: node.cachedir.clone(),
            grains_file: None,
        }
    }
}

impl Host for LocalHost {
    fn disabled(&self) -> Option<&Value> {
        self.disabled.as_ref()
    }

    fn opts(&self) -> &Map {
        &self.opts
    }

    fn cache_dir(&self) -> &std::path::Path {
        &self.cachedir
    }

    fn run<'a>(&'a self, command: Command, job: Option<&'a dyn ThisJob>) -> BoxFuture<'a, Result<Finished>> {
        Box::pin(async move {
            let inherited = environment::inherited(&command, job).await?;
            process::run(command, inherited, job).await
        })
    }

    fn edit_grains_file(&self, edit: GrainsEdit) -> BoxFuture<'_, Result<Value>> {
        let path = self.grains_file.clone().ok_or_else(|| Error::new("A master has no grains to change"));
        Box::pin(blocking(move || grains_file::edit(&path?, edit)))
    }
}

/// Keeps a slow call off the agent's one thread.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Exception(error.to_string()))?
}
