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

pub(crate) use environment::default_shell;

pub struct LocalHost {
    config: Arc<MinionConfig>,
}

impl LocalHost {
    pub fn new(config: Arc<MinionConfig>) -> Self {
        Self { config }
    }
}

impl Host for LocalHost {
    fn opts(&self) -> &Map {
        &self.config.opts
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
