//! `salt-minion`: the one agent of a host.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use sylvite_common::config::MinionConfig;
use sylvite_common::files::{self, FileError};
use sylvite_transport::keys::KeyPair;
use sylvite_transport::link::{Dialer, Role};
use sylvite_transport::local::{MINION_SOCKET, listen};
use tokio::net::UnixListener;
use tokio::task::JoinSet;

use crate::agent::{Agent, Identity};
use crate::body::ThisHost;
use crate::home::Home;
use crate::{MinionError, control};

/// A minion that is ready to dial. It need not have reached its master.
pub struct Daemon {
    agent: Agent,
    /// `None` without a master.
    dialer: Option<Dialer>,
    socket: UnixListener,
    _lock: File,
}

impl Daemon {
    pub async fn start(config: MinionConfig) -> Result<Self, MinionError> {
        let (node, dir) = (config.node.clone(), config.node.cachedir.join("sylvite"));
        files::make_private_dir(&dir)?;
        let lock = files::try_lock(&dir.join("minion.lock"))?.ok_or(MinionError::Running(node.cachedir))?;
        let key = KeyPair::load_or_create(&node.pki_dir, "minion", node.keysize)?;
        let core = sylvite_modules::grains::core(&config);
        let dialer =
            (!config.local).then(|| Dialer::new(&config.node, &config.upstream, &config.id, Role::Minion, key.clone()));
        let config = Arc::new(config);
        let agent = Agent::new(config.clone(), ThisHost::new(&config), &core, Identity { key, proxy: None, dir })?;
        agent.kept.ledger.prepare()?;
        agent.home().add_custom_grains().await;
        files::make_private_dir(&node.sock_dir)?;
        let socket = listen(&node.sock_dir, MINION_SOCKET).map_err(FileError::on("listen in", &node.sock_dir))?;
        Ok(Self { agent, dialer, socket, _lock: lock })
    }

    pub fn home(&self) -> Arc<Home> {
        self.agent.home()
    }

    /// Works until `stop` ends, or fails when the master has rejected the key.
    pub async fn run(mut self, stop: impl Future<Output = ()>) -> Result<(), MinionError> {
        let (home, mut tasks) = (self.agent.home(), JoinSet::new());
        tasks.spawn(control::serve(home.clone(), self.socket));
        if let Some(dialer) = self.dialer {
            tasks.spawn(async { match dialer.follow_regularly().await {} });
        }
        if let Some(interval) = home.config.grains_refresh_every {
            tasks.spawn(refresh_grains(home.clone(), interval));
        }
        let result = self.agent.run(stop).await;
        // A socket that is left behind only refuses connections, and the next start replaces it.
        _ = std::fs::remove_file(home.config.node.sock_dir.join(MINION_SOCKET));
        result
    }
}

impl Home {
    pub fn running_jobs(&self) -> usize {
        self.running().len()
    }

    /// Ends when a master has let it in.
    pub async fn linked(&self) {
        _ = self.is_linked.subscribe().wait_for(|is_linked| *is_linked).await;
    }
}

async fn refresh_grains(home: Arc<Home>, interval: Duration) {
    loop {
        tokio::time::sleep(interval).await;
        if let Err(why) = home.refresh_grains(true).await {
            tracing::error!("the grains stay as they were: {why}");
        }
    }
}
