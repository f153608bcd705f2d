//! The capabilities that an agent gives the functions of one job.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use sylvite_common::capability::{
    BoxFuture, Capabilities, Events, Extensions, Files, Fleet, Functions, Grains, Host, Jobs, Link, Pillar, PillarWish,
    ThisJob,
};
use sylvite_common::config::{HashType, MinionConfig};
use sylvite_common::{Jid, Map, MinionId};
use sylvite_modules::Custom;

use crate::control::{self, Answer, Request};
use crate::home::Home;
use crate::run::Running;

#[derive(Clone)]
pub(crate) struct Place {
    pub running: Arc<Running>,
    subject: Option<Arc<dyn Any + Send + Sync>>,
    files: Arc<OnceLock<Arc<dyn Files>>>,
    pub custom: Custom,
}

impl Place {
    pub fn new(running: &Arc<Running>) -> Self {
        let (subject, custom) = (running.home.body.subject(), Custom::for_device(running.home.body.proxy_module()));
        Self { subject, running: running.clone(), files: Arc::default(), custom }
    }

    /// For work of the minion's own.
    pub fn without_job(home: &Arc<Home>) -> Self {
        Self::new(&Running::new(home.own_job(Vec::new()), home))
    }

    /// Does what is asked here, or under `salt-call` has the host's minion do it. `None` if there is no minion to do it.
    pub async fn control(&self, request: Request) -> Result<Option<Answer>, String> {
        let home = &self.running.home;
        if home.is_agent() {
            return control::answer(home, request).await.map(Some);
        }
        control::ask(&home.config.node.sock_dir, &request).await
    }

    /// `salt-call` refreshes its own copy too.
    async fn refresh(&self, request: impl Fn() -> Request) -> Result<(), String> {
        if !self.running.home.is_agent() {
            control::answer(&self.running.home, request()).await?;
        }
        self.control(request()).await.map(drop)
    }
}

impl Capabilities for Place {
    fn grains(&self) -> Option<&dyn Grains> {
        Some(self)
    }

    fn pillar(&self) -> Option<&dyn Pillar> {
        Some(self)
    }

    fn jobs(&self) -> Option<&dyn Jobs> {
        Some(self)
    }

    fn this_job(&self) -> Option<&dyn ThisJob> {
        Some(self)
    }

    fn host(&self) -> Option<&dyn Host> {
        Some(self.running.home.body.host())
    }

    fn files(&self) -> Option<&dyn Files> {
        Some(&**self.files.get_or_init(|| crate::files::for_job(&self.running.home, self.running.master())))
    }

    fn shared(&self) -> Option<Arc<dyn Capabilities>> {
        Some(Arc::new(self.clone()))
    }

    fn renewed(&self) -> Option<Arc<dyn Capabilities>> {
        Some(Arc::new(Self::without_job(&self.running.home)))
    }

    fn link(&self) -> Option<&dyn Link> {
        Some(self)
    }

    fn events(&self) -> Option<&dyn Events> {
        Some(self)
    }

    fn beacons(&self) -> Option<&dyn sylvite_common::capability::Beacons> {
        Some(self)
    }

    fn schedule(&self) -> Option<&dyn sylvite_common::capability::Schedule> {
        Some(self)
    }

    fn fleet(&self) -> Option<&dyn Fleet> {
        Some(self)
    }

    fn functions(&self) -> Option<&dyn Functions> {
        Some(self.running.home.body.registry())
    }

    fn extensions(&self) -> Option<&dyn Extensions> {
        Some(&self.custom)
    }

    fn subject(&self) -> Option<&dyn Any> {
        Some(self.subject.as_deref()?)
    }
}

impl Grains for Place {
    fn id(&self) -> &MinionId {
        &self.running.home.config.id
    }

    fn current(&self) -> Arc<Map> {
        self.running.home.grains()
    }

    fn refresh(&self, pillar: bool) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(Self::refresh(self, move || Request::RefreshGrains { pillar }))
    }
}

impl Pillar for Place {
    fn current(&self) -> Arc<Map> {
        self.running.home.pillar()
    }

    fn compile(&self, wish: PillarWish) -> BoxFuture<'_, Result<Arc<Map>, String>> {
        Box::pin(self.running.home.compile_pillar(self.running.master(), Some(wish)))
    }

    fn refresh(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(Self::refresh(self, || Request::RefreshPillar))
    }
}

impl Link for Place {
    fn rotate_key(&self) -> BoxFuture<'_, Result<String, String>> {
        Box::pin(crate::own_key::rotate(&self.running.home.config))
    }

    fn follow_master(&self) -> BoxFuture<'_, Result<Map, String>> {
        Box::pin(crate::own_key::follow(&self.running.home.config))
    }

    fn finger(&self, file: &str, hash: Option<HashType>) -> Result<Option<String>, String> {
        crate::own_key::finger(&self.running.home.config, file, hash)
    }

    fn forget(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async {
            let MinionConfig { node, upstream, id, .. } = &*self.running.home.config;
            let all = sylvite_transport::link::forget(node, upstream, id).await.map_err(|error| error.to_string())?;
            let untold = all.into_iter().find_map(|it| Some((it.untold?, it.master)));
            untold
                .map_or(Ok(()), |(why, master)| Err(format!("It is forgotten here, but {master} was not told: {why}")))
        })
    }
}

impl Jobs for Place {
    fn running(&self) -> BoxFuture<'_, Result<Vec<Map>, String>> {
        Box::pin(async {
            let answer = self.control(Request::Running { but: self.running.job.jid.clone() }).await?;
            Ok(if let Some(Answer::Running(jobs)) = answer { jobs } else { Vec::new() })
        })
    }

    fn signal<'a>(&'a self, jid: &'a Jid, signal: i32) -> BoxFuture<'a, Result<Option<u32>, String>> {
        Box::pin(async move {
            let answer = self.control(Request::Signal { jid: jid.clone(), signal }).await?;
            Ok(if let Some(Answer::Signalled(pid)) = answer { pid } else { None })
        })
    }
}
