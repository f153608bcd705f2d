//! Many real agents in one process, to load a master.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use sylvite_common::config::MinionConfig;
use sylvite_common::{Map, MinionId, files, map};
use sylvite_transport::keys::KeyPool;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::MinionError;
use crate::agent::{Agent, Identity};
use crate::body::ThisHost;

/// Open files that are kept free for logs, ledgers and commands.
const SPARE_FILES: u64 = 64;

/// Each agent has its own id, key, connection and ledger. They share the host, its config and its grains file.
pub struct Swarm {
    config: MinionConfig,
    ids: Vec<MinionId>,
    core: Map,
    /// Whether each has the names and addresses of a host of its own.
    pub is_unlike: bool,
    keys: Arc<KeyPool>,
    _lock: std::fs::File,
}

impl Swarm {
    /// The ids are `prefix` followed by 0, 1 and so on. The same prefix gives the same keys on every run.
    pub async fn start(config: MinionConfig, count: usize, prefix: &str) -> Result<Self, MinionError> {
        make_room(count)?;
        let ids = (0..count).map(|index| format!("{prefix}{index}").parse()).collect::<Result<Vec<MinionId>, _>>();
        let ids = ids.map_err(|error| MinionError::Swarm(format!("the prefix is wrong: {error}")))?;
        let dir = config.node.pki_dir.join("swarm").join(format!("{prefix}N"));
        files::make_private_dir(&dir)?;
        let is_running = || MinionError::Swarm(format!("another swarm with the prefix {prefix:?} is running here"));
        let lock = files::try_lock(&dir.join("lock"))?.ok_or_else(is_running)?;
        let keys = Arc::new(KeyPool::load_or_create(&dir, count)?);
        Ok(Self { core: sylvite_modules::grains::core(&config), is_unlike: false, config, ids, keys, _lock: lock })
    }

    /// Works until `stop` ends. An agent whose key is rejected stops alone.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<(), MinionError> {
        let (stopping, mut agents, mut stop) = (watch::Sender::new(()), JoinSet::new(), std::pin::pin!(stop));
        let result = tokio::select! {
            started = self.start_agents(&mut agents, &stopping) => Some(started),
            () = &mut stop => None,
        };
        if let Some(Ok(())) = result {
            stop.await;
        }
        drop(stopping);
        agents.join_all().await;
        result.unwrap_or(Ok(()))
    }

    /// Making each key as its turn comes spreads the handshakes out.
    async fn start_agents(&self, agents: &mut JoinSet<()>, stopping: &watch::Sender<()>) -> Result<(), MinionError> {
        for (index, id) in self.ids.iter().enumerate() {
            let dir = self.config.node.cachedir.join("sylvite/swarm").join(id.as_str());
            let mut config = MinionConfig { id: id.clone(), ..self.config.clone() };
            config.schedule.set_apart(&dir);
            let config = Arc::new(config);
            let identity = Identity { key: self.keys.key(index)?, proxy: None, dir };
            let mut core = self.core.clone();
            core.extend(self.is_unlike.then(|| own_grains(id)).into_iter().flatten());
            let mut agent = Box::new(Agent::new(config.clone(), ThisHost::new(&config), &core, identity)?);
            let mut stopping = stopping.subscribe();
            agents.spawn(async move {
                if let Err(error) = agent.run(async { _ = stopping.changed().await }).await {
                    tracing::error!("{} has stopped: {error}", config.id);
                }
            });
            tokio::task::yield_now().await;
        }
        Ok(())
    }
}

/// Those that differ from host to host in a real fleet.
fn own_grains(id: &MinionId) -> Map {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(id.as_str());
    let ([a, b, c, d, e, ..], fqdn) = (hash.to_le_bytes(), format!("{id}.swarm.example"));
    let (v4, v6, mac) = (
        format!("10.{a}.{b}.{c}"),
        format!("fe80::{a:x}{b:02x}:{c:x}{d:02x}"),
        format!("02:{a:02x}:{b:02x}:{c:02x}:{d:02x}:{e:02x}"),
    );
    let on = |own: Vec<&str>, lo: Vec<&str>| map! { "eth0" => own, "lo" => lo };
    let mut grains = map! {
        "ipv4" => vec![&*v4, "127.0.0.1"],
        "ipv6" => vec!["::1", &v6],
        "fqdn_ip4" => vec![&*v4],
        "ip4_interfaces" => on(vec![&v4], vec!["127.0.0.1"]),
        "ip6_interfaces" => on(vec![&v6], vec!["::1"]),
        "ip_interfaces" => on(vec![&v4, &v6], vec!["127.0.0.1", "::1"]),
        "hwaddr_interfaces" => map! { "eth0" => mac, "lo" => "00:00:00:00:00:00" },
        "machine_id" => format!("{hash:016x}{:016x}", !hash),
        "serialnumber" => format!("{hash:X}"),
        "fqdns" => vec![&*fqdn],
        "fqdn" => &fqdn,
    };
    grains.extend(["host", "localhost", "nodename"].map(|name| (name.into(), id.into())));
    grains
}

fn make_room(agents: usize) -> Result<(), MinionError> {
    let files = sylvite_transport::raise_open_files(u64::MAX);
    match files.saturating_sub(SPARE_FILES) {
        most if most >= agents as u64 => Ok(()),
        most => Err(MinionError::Swarm(format!(
            "one process may open {files} files here, which is enough for {most} agents"
        ))),
    }
}
