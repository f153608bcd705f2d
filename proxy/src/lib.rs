//! Many agents in one process, each for a device.
//!
//! A proxy that its master lists in a pool runs the devices that it is assigned. Any other runs the one device of its
//! own id, or as a `deltaproxy` the ids that it lists.

mod body;
mod crew;
mod firmware;
#[cfg(test)]
mod fuzz;
mod kinds;
mod metrics;
mod pooled;
mod standalone;

use std::fs::File;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

pub use kinds::{KINDS, device_functions};
use sylvite_common::config::ProxyConfig;
use sylvite_common::files::{self, FileError};
use sylvite_common::lock;
use sylvite_common::metrics::Report;
use sylvite_device::{Library, Surroundings};
use sylvite_minion::{Home, MinionError};
use sylvite_topology::Holding;
use sylvite_transport::keys::{KeyError, KeyPair};
use sylvite_transport::link::DialError;

/// A proxy that is ready to dial. It need not have reached its master or any device.
pub struct Proxy {
    site: Arc<Site>,
    _lock: File,
}

/// What the agents of one proxy share.
struct Site {
    config: ProxyConfig,
    key: KeyPair,
    around: Arc<Surroundings>,
    agents: Mutex<Vec<Enlisted>>,
    /// While it is a member of a pool.
    holding: Mutex<Weak<Mutex<Holding>>>,
}

type Enlisted = (Weak<Home>, Weak<body::Proxied>);

impl Site {
    fn agents(&self) -> MutexGuard<'_, Vec<Enlisted>> {
        let mut agents = lock(&self.agents);
        agents.retain(|it| it.0.strong_count() > 0);
        agents
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ProxyError {
    #[error("another proxy is running with the id {0}")]
    Running(String),
    #[error("no link to the master: {0}")]
    NoLink(#[from] DialError),
    #[error(transparent)]
    Agent(#[from] MinionError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Key(#[from] KeyError),
}

impl Proxy {
    pub async fn start(config: ProxyConfig) -> Result<Self, ProxyError> {
        let (id, node) = (&config.minion.id, &config.minion.node);
        let dir = crew::state_dir(&config, id);
        files::make_private_dir(&dir)?;
        let lock = files::try_lock(&dir.join("proxy.lock"))?.ok_or_else(|| ProxyError::Running(id.to_string()))?;
        let key = KeyPair::load_or_create(&node.pki_dir, "minion", node.keysize)?;
        sylvite_transport::raise_open_files(u64::MAX);
        let around = Surroundings::new(Library::new(KINDS, config.profile_dirs.clone()), config.max_opening);
        let around = around.on_node(node, crew::devices_dir(&config));
        let around =
            Arc::new(Surroundings { always_alive: config.always_alive, keepalive: config.keepalive, ..around });
        let site = Site { config, key, around, agents: Mutex::default(), holding: Mutex::default() };
        Ok(Self { site: Arc::new(site), _lock: lock })
    }

    /// Tells at any time how it is.
    pub fn meter(&self) -> impl Fn(&mut Report) + use<> {
        let site = self.site.clone();
        move |report| site.measure(report)
    }

    /// Tells at any time how many jobs are running, for all its devices together.
    pub fn job_counter(&self) -> impl Fn() -> usize + use<> {
        let site = self.site.clone();
        move || site.agents().iter().filter_map(|it| it.0.upgrade()).map(|home| home.running_jobs()).sum()
    }

    /// Works until `stop` ends, or fails when the master has rejected the proxy's key.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<(), ProxyError> {
        let mut stop = std::pin::pin!(stop);
        let says_what_it_is = self.site.config.proxy.is_some() || self.site.config.minion.local;
        let mut is_pooled = !says_what_it_is;
        loop {
            let ended = match is_pooled {
                true => pooled::run(&self.site, &mut stop).await.map_err(ProxyError::from),
                false => standalone::run(&self.site, &mut stop).await,
            };
            match ended {
                Err(
                    ProxyError::NoLink(DialError::Refused(refusal))
                    | ProxyError::Agent(MinionError::NoLink { cause: DialError::Refused(refusal), .. }),
                ) if refusal.other_role => is_pooled = !is_pooled,
                ended => return ended,
            }
        }
    }
}
