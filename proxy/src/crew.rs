//! The agents of one proxy, started and stopped one by one.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use sylvite_common::MinionId;
use sylvite_common::config::ProxyConfig;
use sylvite_device::Fence;
use sylvite_minion::{Agent, Home, Identity};
use sylvite_transport::keys::KeyPair;
use tokio::sync::{Notify, oneshot};
use tokio::task::JoinSet;

use crate::body::Proxied;
use crate::{ProxyError, Site};

/// How long the jobs of a device that is stopping or moving get to finish.
const DRAIN: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Crew {
    members: HashMap<MinionId, Member>,
    tasks: JoinSet<()>,
    ids: HashMap<tokio::task::Id, MinionId>,
}

struct Member {
    /// `None` once it has been asked to stop.
    stop: Option<oneshot::Sender<()>>,
    refresh: Arc<Notify>,
}

/// One id's agent, before it runs.
pub(crate) struct Recruit {
    agent: Box<Agent>,
    body: Arc<Proxied>,
}

impl Recruit {
    /// With a fence, the id is spoken for by the proxy's key under its lease; without, it has a key of its own.
    pub fn new(
        site: &Site,
        id: &MinionId,
        lease: Option<Fence>,
        adjust: impl FnOnce(&mut Proxied),
    ) -> Result<Self, ProxyError> {
        let (own, mut config) = (&site.config.minion, site.config.for_id(id));
        let proxy = lease.is_some().then(|| own.id.clone());
        if proxy.is_some() {
            config.node.pki_dir = own.node.pki_dir.clone();
        }
        let key = match config.node.pki_dir == own.node.pki_dir {
            true => site.key.clone(),
            false => KeyPair::load_or_create(&config.node.pki_dir, "minion", config.node.keysize)?,
        };
        let config = Arc::new(config);
        let mut body = Proxied::new(&config, &own.id, site.around.clone(), lease.unwrap_or_default());
        adjust(&mut body);
        let (body, identity) = (Arc::new(body), Identity { key, proxy, dir: state_dir(&site.config, id) });
        let agent = Box::new(Agent::new(config, body.clone(), &body.known_grains(), identity)?);
        site.agents().push((Arc::downgrade(&agent.home()), Arc::downgrade(&body)));
        Ok(Self { agent, body })
    }

    /// Each time `refresh` rings, the pillar is fetched again.
    pub async fn run(mut self, refresh: &Notify, stop: impl Future<Output = ()>) -> Result<(), ProxyError> {
        let home = self.agent.home();
        let result = tokio::select! {
            result = self.agent.run_and_drain(stop, patience(&self.body.fence)) => result,
            () = follow(&home, &self.body.late_facts, refresh) => Ok(()),
        };
        self.body.close();
        Ok(result?)
    }
}

/// A change that is cut short can leave half a config, so running jobs get a long time, for as long as they may write.
async fn patience(fence: &Fence) {
    let lost = async {
        while fence.check().is_ok() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    _ = tokio::time::timeout(DRAIN, lost).await;
}

/// A refresh that fails for want of a link is made up for by the next link.
async fn follow(home: &Arc<Home>, late_facts: &Notify, refresh: &Notify) {
    loop {
        tokio::select! {
            () = late_facts.notified() => drop(Box::pin(home.refresh_grains(false)).await),
            () = refresh.notified() => {}
        }
        _ = Box::pin(home.refresh_pillar()).await;
    }
}

impl Crew {
    /// It counts from when it is started until it has stopped.
    pub fn has(&self, id: &MinionId) -> bool {
        self.members.contains_key(id)
    }

    pub fn start(&mut self, site: &Arc<Site>, id: &MinionId, lease: Option<Fence>) {
        let ((stop, mut stopped), refresh) = (oneshot::channel(), Arc::new(Notify::new()));
        self.members.insert(id.clone(), Member { stop: Some(stop), refresh: refresh.clone() });
        let (site, own_id) = (site.clone(), id.clone());
        let task = self.tasks.spawn(async move {
            let id = own_id.clone();
            let Ok(recruit) = tokio::task::spawn_blocking(move || Recruit::new(&site, &id, lease, |_| {})).await else {
                return;
            };
            if let Err(error) = async { recruit?.run(&refresh, async { _ = (&mut stopped).await }).await }.await {
                // It keeps its place, so that it is not started again and again.
                tracing::error!("{own_id} has stopped: {error}");
                if !stopped.is_terminated() {
                    _ = stopped.await;
                }
            }
        });
        self.ids.insert(task.id(), id.clone());
    }

    pub fn stop_unless(&mut self, is_wanted: impl Fn(&MinionId) -> bool) {
        self.members.iter_mut().filter(|(id, _)| !is_wanted(id)).for_each(|(_, member)| member.stop = None);
    }

    pub fn refresh(&self, id: &MinionId) {
        self.members.get(id).into_iter().for_each(|member| member.refresh.notify_one());
    }

    /// The next id to have stopped; `None` if none is running. Safe to cancel.
    pub async fn next_stopped(&mut self) -> Option<MinionId> {
        let task = self.tasks.join_next_with_id().await?.map_or_else(|failure| failure.id(), |(task, ())| task);
        let id = self.ids.remove(&task)?;
        self.members.remove(&id);
        Some(id)
    }
}

/// Where one id's ledger and spool are.
pub(crate) fn state_dir(config: &ProxyConfig, id: &MinionId) -> PathBuf {
    devices_dir(config).join(id.as_str())
}

pub(crate) fn devices_dir(config: &ProxyConfig) -> PathBuf {
    config.minion.node.cachedir.join("sylvite/devices")
}
