//! What an agent's jobs share, and the capabilities that it gives their functions.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sylvite_common::capability::{BoxFuture, Capabilities, Functions, Grains, Host, Jobs, ThisJob};
use sylvite_common::config::MinionConfig;
use sylvite_common::job::Outcome;
use sylvite_common::{Jid, Map, MinionId, Packed};
use sylvite_modules::{LocalHost, grains};
use sylvite_transport::link::MAX_GRAINS;
use tokio::sync::mpsc;

use crate::MinionError;
use crate::control::{self, Answer, Request};
use crate::run::Running;

pub(crate) struct Home {
    pub config: Arc<MinionConfig>,
    host: LocalHost,
    grains: Mutex<Arc<Map>>,
    running: Mutex<BTreeMap<Jid, Arc<Running>>>,
    /// `None` under `salt-call`, where the jobs and the link are those of the host's minion, if it runs.
    agent: Option<mpsc::UnboundedSender<Notice>>,
}

/// What a job tells its agent. A job has at most one `Output` on its way.
pub(crate) enum Notice {
    Grains,
    Output(Arc<Running>),
    Finished(Arc<Running>, Vec<Outcome>),
}

impl Home {
    /// `core` is the host's grains.
    pub fn new(
        config: MinionConfig,
        core: &Map,
        agent: Option<mpsc::UnboundedSender<Notice>>,
    ) -> Result<Arc<Self>, MinionError> {
        let (grains, config) = (Mutex::new(complete(core, &config)?), Arc::new(config));
        Ok(Arc::new(Self { host: LocalHost::new(config.clone()), config, grains, running: Mutex::default(), agent }))
    }

    pub fn grains(&self) -> Arc<Map> {
        lock(&self.grains).clone()
    }

    pub fn running(&self) -> MutexGuard<'_, BTreeMap<Jid, Arc<Running>>> {
        lock(&self.running)
    }

    /// False under `salt-call`.
    pub fn is_agent(&self) -> bool {
        self.agent.is_some()
    }

    pub fn tell(&self, notice: Notice) {
        // An agent that has stopped has already accounted for its jobs.
        _ = self.agent.as_ref().map(|agent| agent.send(notice));
    }

    pub async fn refresh_grains(&self) -> Result<(), String> {
        let config = self.config.clone();
        let computed = tokio::task::spawn_blocking(move || complete(&grains::core(&config), &config)).await;
        let fresh = computed.map_err(|error| error.to_string())?.map_err(|error| error.to_string())?;
        if std::mem::replace(&mut *lock(&self.grains), fresh.clone()) != fresh {
            self.tell(Notice::Grains);
        }
        Ok(())
    }

    /// Does what is asked here, or has the host's minion do it. `None` if there is no minion to do it.
    async fn control(&self, request: Request) -> Result<Option<Answer>, String> {
        match self.agent {
            Some(_) => control::answer(self, request).await.map(Some),
            None => control::ask(&self.config.node.sock_dir, &request).await,
        }
    }
}

fn complete(core: &Map, config: &MinionConfig) -> Result<Arc<Map>, MinionError> {
    let grains = grains::complete(core, config)?;
    let size = Packed::new(&grains.clone().into()).size();
    if size > MAX_GRAINS { Err(MinionError::GrainsTooLarge(size)) } else { Ok(Arc::new(grains)) }
}

/// Where one job's functions run.
pub(crate) struct Place(pub Arc<Running>);

impl Capabilities for Place {
    fn grains(&self) -> Option<&dyn Grains> {
        Some(self)
    }

    fn jobs(&self) -> Option<&dyn Jobs> {
        Some(self)
    }

    fn this_job(&self) -> Option<&dyn ThisJob> {
        Some(self)
    }

    fn host(&self) -> Option<&dyn Host> {
        Some(&self.0.home.host)
    }

    fn functions(&self) -> Option<&dyn Functions> {
        Some(sylvite_modules::registry())
    }
}

impl Grains for Place {
    fn id(&self) -> &MinionId {
        &self.0.home.config.id
    }

    fn current(&self) -> Arc<Map> {
        self.0.home.grains()
    }

    fn refresh(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async {
            let home = &self.0.home;
            if !home.is_agent() {
                home.refresh_grains().await?;
            }
            home.control(Request::RefreshGrains).await.map(drop)
        })
    }
}

impl Jobs for Place {
    fn running(&self) -> BoxFuture<'_, Result<Vec<Map>, String>> {
        Box::pin(async {
            let answer = self.0.home.control(Request::Running { but: self.0.job.jid.clone() }).await?;
            Ok(if let Some(Answer::Running(jobs)) = answer { jobs } else { Vec::new() })
        })
    }

    fn signal<'a>(&'a self, jid: &'a Jid, signal: i32) -> BoxFuture<'a, Result<Option<u32>, String>> {
        Box::pin(async move {
            let answer = self.0.home.control(Request::Signal { jid: jid.clone(), signal }).await?;
            Ok(if let Some(Answer::Signalled(pid)) = answer { pid } else { None })
        })
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
