//! The machine that this process runs on.

mod account;
mod capture;
mod environment;
mod grains_file;
mod process;
mod spawn;

use std::sync::Arc;

use sylvite_common::capability::{BoxFuture, Command, Finished, GrainsEdit, Host, ThisJob};
use sylvite_common::config::MinionConfig;
use sylvite_common::function::{Error, Result};
use sylvite_common::{Map, Value};

pub(crate) use account::find_user;
pub(crate) use environment::default_shell;

pub struct LocalHost {
    config: Arc<MinionConfig>,
    opts: Map,
}

impl LocalHost {
    pub fn new(config: Arc<MinionConfig>) -> Self {
        let (node, mut opts) = (&config.node, config.opts.clone());
        let paths = [
            ("config_dir", &node.conf_dir),
            ("conf_file", &node.conf_dir.join("minion")),
            ("root_dir", &node.root_dir),
            ("pki_dir", &node.pki_dir),
            ("cachedir", &node.cachedir),
            ("sock_dir", &node.sock_dir),
            ("pidfile", &node.pidfile),
            ("log_file", &node.log_file),
        ];
        opts.extend(paths.map(|(name, path)| (name.into(), path.display().to_string().into())));
        opts.extend(config.local.then(|| ("file_client".into(), "local".into())));
        Self { config, opts }
    }
}

impl Host for LocalHost {
    fn opts(&self) -> &Map {
        &self.opts
    }

    fn cache_dir(&self) -> &std::path::Path {
        &self.config.node.cachedir
    }

    fn run<'a>(&'a self, command: Command, job: Option<&'a dyn ThisJob>) -> BoxFuture<'a, Result<Finished>> {
        Box::pin(async move {
            let login = environment::of_login(&command, job).await?;
            process::run(command, login, job).await
        })
    }

    fn edit_grains_file(&self, edit: GrainsEdit) -> BoxFuture<'_, Result<Value>> {
        let path = crate::grains::file_of(&self.config);
        Box::pin(blocking(move || grains_file::edit(&path, edit)))
    }
}

/// Keeps a slow call off the agent's one thread.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Exception(error.to_string()))?
}
