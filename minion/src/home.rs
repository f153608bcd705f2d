//! What an agent's jobs share: its grains, its pillar and each other.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use sylvite_common::capability::{Environments, PillarWish};
use sylvite_common::capability::{Errand, Rebuff};
use sylvite_common::config::MinionConfig;
use sylvite_common::event::{Cause, Event};
use sylvite_common::function::is_whitelisted;
use sylvite_common::job::{Call, Job, Outcome};
use sylvite_common::served::{FileAnswer, FileRequest};
use sylvite_common::target::{Subject, Target};
use sylvite_common::value::mark_proxy_credentials;
use sylvite_common::{Jid, Map, MinionId, Packed, Value, lock};
use sylvite_modules::{LocalHost, Lookout, OnHost, ProxyModule};
use sylvite_pillar::PillarTree;
use sylvite_render::GivenGrains;
use sylvite_transport::link::MAX_GRAINS;
use tokio::sync::{Semaphore, mpsc, oneshot, watch};

use crate::place::Place;
use crate::run::Running;
use crate::{Body, MinionError};

pub struct Home {
    pub(crate) config: Arc<MinionConfig>,
    pub(crate) body: Arc<dyn Body>,
    grains: Mutex<Held>,
    pillar: Mutex<Held>,
    lookout: Arc<Lookout>,
    has_whitelist: bool,
    /// Held for a whole refresh, so that an older result cannot take the place of a newer one.
    refreshing: tokio::sync::Mutex<()>,
    running: Mutex<BTreeMap<Jid, Arc<Running>>>,
    /// To the agent, or to `salt-call`.
    notices: mpsc::UnboundedSender<Notice>,
    /// False under `salt-call`, where the other jobs are those of the host's minion, if it runs.
    is_agent: bool,
    pub(crate) is_linked: watch::Sender<bool>,
    pub(crate) outbox: crate::metrics::OutboxGauge,
    /// Turns at asking the master for files.
    pub(crate) asking: Semaphore,
    /// Room for events that wait for the master.
    pub(crate) event_room: Semaphore,
    pub(crate) sent_mine: crate::errands::SentMine,
    pub(crate) beacons: sylvite_modules::BeaconSet,
    pub(crate) agenda: crate::chores::schedule::Agenda,
    pub(crate) reactor: Mutex<Option<Arc<sylvite_reactor::Reactor>>>,
}

/// Grains or a pillar, with what every job has to know of them.
#[derive(Default)]
struct Held {
    data: Arc<Map>,
    has_blackout: bool,
}

impl Held {
    fn new(data: Arc<Map>) -> Self {
        Self { has_blackout: data.get("minion_blackout").is_some_and(Value::is_truthy), data }
    }

    fn forbids(&self, fun: &str) -> bool {
        let is_exempt = |list: &Value| list.as_list().is_some_and(|names| names.contains(&fun.into()));
        self.has_blackout && !self.data.get("minion_blackout_whitelist").is_some_and(is_exempt)
    }
}

/// What an agent is told. A job has at most one `Output` on its way.
pub(crate) enum Notice {
    Grains,
    /// It has been refreshed, and may have changed.
    Pillar,
    Event(Box<Event>),
    WantErrand(Box<Errand>, oneshot::Sender<Result<Packed, Rebuff>>),
    /// The reply is dropped if there is no link. With `true`, the minion will hold the pillar.
    WantPillar(bool, Option<Box<Environments>>, oneshot::Sender<Map>),
    WantFile(Box<FileRequest>, oneshot::Sender<FileAnswer>),
    /// One of those three, from a job of this master's.
    For(usize, Box<Notice>),
    /// What a master that the minion has left says to a return.
    Receipt(usize, Box<sylvite_transport::link::Down>),
    /// The pillar has come over the link of this number, so jobs may follow.
    Ready(u64),
    Output(Arc<Running>),
    Finished(Arc<Running>, Vec<Outcome>),
}

impl Home {
    pub(crate) fn new(
        config: Arc<MinionConfig>,
        body: Arc<dyn Body>,
        core_grains: &Map,
        notices: mpsc::UnboundedSender<Notice>,
        is_agent: bool,
    ) -> Result<Arc<Self>, MinionError> {
        let (grains, pillar) = (Mutex::new(Held::new(complete(core_grains, &config)?)), Mutex::default());
        Ok(Arc::new(Self {
            lookout: Lookout::of(body.host().opts()),
            has_whitelist: config.opts.contains_key("whitelist_modules"),
            config,
            body,
            grains,
            pillar,
            refreshing: Default::default(),
            running: Mutex::default(),
            notices,
            is_agent,
            is_linked: watch::Sender::new(false),
            outbox: Default::default(),
            asking: Semaphore::new(sylvite_files::MAX_REQUESTS),
            event_room: Semaphore::new(crate::events::MAX_UNACKED),
            sent_mine: Default::default(),
            beacons: Default::default(),
            agenda: Default::default(),
            reactor: Mutex::default(),
        }))
    }

    pub(crate) fn grains(&self) -> Arc<Map> {
        lock(&self.grains).data.clone()
    }

    pub(crate) fn pillar(&self) -> Arc<Map> {
        lock(&self.pillar).data.clone()
    }

    /// A file that fails to render must not lift a blackout.
    pub(crate) fn set_pillar(&self, mut pillar: Arc<Map>) {
        let mut held = lock(&self.pillar);
        if pillar.contains_key("_errors") {
            for (key, value) in held.data.iter().filter(|(key, _)| key.py_str().starts_with("minion_blackout")) {
                Arc::make_mut(&mut pillar).entry(key.clone()).or_insert_with(|| value.clone());
            }
        }
        *held = Held::new(pillar);
    }

    pub(crate) fn running(&self) -> MutexGuard<'_, BTreeMap<Jid, Arc<Running>>> {
        lock(&self.running)
    }

    /// The user's own function may take the name of one that is.
    pub(crate) fn is_read_only(&self, fun: &str) -> bool {
        self.body.registry().is_read_only(fun) && !self.lookout.may_replace(fun)
    }

    pub(crate) fn is_whitelisted(&self, fun: &str) -> bool {
        !self.has_whitelist || is_whitelisted(&self.config.opts, fun)
    }

    /// The pillar or a grain can shut a minion off from all but the functions that it names.
    pub(crate) fn is_blacked_out(&self, fun: &str) -> bool {
        let applies = self.is_agent && fun != "saltutil.refresh_pillar";
        applies && [&self.pillar, &self.grains].into_iter().any(|held| lock(held).forbids(fun))
    }

    /// As a target sees the minion, behind these syndics. `look` must not ask for the grains or the pillar itself.
    pub(crate) fn as_subject<T>(&self, path: &[MinionId], look: impl FnOnce(&Subject<'_>) -> T) -> T {
        let (grains, pillar) = (lock(&self.grains), lock(&self.pillar));
        look(&Subject { id: self.config.id.as_str(), grains: &grains.data, pillar: Some(&pillar.data), path })
    }

    /// False under `salt-call`.
    pub(crate) fn is_agent(&self) -> bool {
        self.is_agent
    }

    pub(crate) fn tell(&self, notice: Notice) {
        // An agent that has stopped has already accounted for its jobs.
        _ = self.notices.send(notice);
    }

    pub(crate) fn ask_of(&self, master: Option<usize>, request: Notice) {
        self.tell(match master {
            Some(master) => Notice::For(master, Box::new(request)),
            None => request,
        });
    }

    /// A job of the minion's own, which no master has sent.
    pub(crate) fn own_job(&self, calls: Vec<Call>) -> Job {
        let id = &self.config.id;
        Job::new(Jid::generate(Some(&Jid::suffix_of(id))), Target::Glob(id.to_string()), calls, "")
    }

    /// Runs a function, and tells no master of it.
    pub(crate) async fn call(self: &Arc<Self>, call: Call, cause: Option<Cause>) -> Outcome {
        let job = Job { cause: cause.map(Box::new), ..self.own_job(vec![call]) };
        Box::pin(Running::new(job, self).run()).await.remove(0)
    }

    /// `fresh` has the body read them from their source. Returns whether they have changed.
    pub async fn refresh_grains(self: &Arc<Self>, fresh: bool) -> Result<bool, String> {
        let _turn = self.refreshing.lock().await;
        self.update_grains(fresh).await
    }

    async fn update_grains(self: &Arc<Self>, fresh: bool) -> Result<bool, String> {
        let core = self.body.core_grains(fresh).await?;
        Box::pin(self.take_grains(core)).await
    }

    /// Has the user's modules add to the grains that it started with.
    pub(crate) async fn add_custom_grains(self: &Arc<Self>) {
        if let Err(why) = self.take_grains(Map::clone(&self.grains())).await {
            tracing::error!("the grains of the user's modules are left out: {why}");
        }
    }

    async fn take_grains(self: &Arc<Self>, core: Map) -> Result<bool, String> {
        let (place, config) = (Place::without_job(self), self.config.clone());
        let core = place.custom.grains(&place, core).await.map_err(|why| why.to_string())?;
        let grains = blocking(move || complete(&core, &config).map_err(|error| error.to_string())).await?;
        let has_changed = std::mem::replace(&mut *lock(&self.grains), Held::new(grains.clone())).data != grains;
        if has_changed {
            self.tell(Notice::Grains);
        }
        Ok(has_changed)
    }

    /// A device's grains follow from its pillar, and the top file may go by them, so that can take a second round.
    pub async fn refresh_pillar(self: &Arc<Self>) -> Result<(), String> {
        let _turn = self.refreshing.lock().await;
        for _ in 0..2 {
            let pillar = self.compile_pillar(None, None).await?;
            self.set_pillar(pillar.clone());
            if self.body.needs_modules(&pillar)
                && let Err(why) = Box::pin(ProxyModule::sync(&Place::without_job(self))).await
            {
                tracing::error!("cannot fetch the modules of {}: {why}", self.config.id);
            }
            if !self.body.handle_pillar(&pillar).await {
                break;
            }
            match self.update_grains(false).await {
                Ok(true) => {}
                Ok(false) => break,
                Err(why) => tracing::error!("the grains of {} stay as they were: {why}", self.config.id),
            }
        }
        self.tell(Notice::Pillar);
        Ok(())
    }

    /// With no wish, it is for the minion to hold. `salt-call` has just been given its pillar, and does not ask again.
    pub(crate) async fn compile_pillar(
        &self,
        master: Option<usize>,
        wish: Option<PillarWish>,
    ) -> Result<Arc<Map>, String> {
        let (hold, PillarWish { from, overrides }) = (wish.is_none(), wish.unwrap_or_default());
        let own = self.environments();
        let from = Environments {
            pillarenv: from.pillarenv.or(own.pillarenv.clone()),
            saltenv: from.saltenv.or(own.saltenv.clone()).filter(|name| name != "base"),
        };
        let mut pillar = if !self.is_agent() && !hold && from == own {
            Map::clone(&self.pillar())
        } else if self.config.local {
            Box::pin(self.local_pillar(from)).await
        } else {
            let (reply, pillar) = oneshot::channel();
            let from = (from != Environments::default()).then(|| from.into());
            self.ask_of(master, Notice::WantPillar(hold && self.is_agent, from, reply));
            pillar.await.map_err(|_| "there is no link to the master, which has the pillar")?
        };
        self.config.pillar.merging.merge(&mut pillar, overrides);
        Ok(Arc::new(pillar))
    }

    /// Those of its config.
    pub(crate) fn environments(&self) -> Environments {
        let set = |name: &str| self.config.opts.get(name).filter(|it| it.is_truthy()).map(Value::py_str);
        Environments {
            pillarenv: self.config.pillar.environment.clone(),
            saltenv: set("saltenv").or(set("environment")).filter(|name| name != "base"),
        }
    }

    async fn local_pillar(&self, from: Environments) -> Map {
        let config = &*self.config;
        // As in Salt, the patterns of files to ignore do not apply to pillar.
        let mut options = config.opts.clone();
        options.retain(|name, _| !name.py_str().starts_with("file_ignore_"));
        let files = Arc::new(sylvite_files::Roots::new(config.pillar_roots.clone(), options.into()));
        let tree = PillarTree::new(config.pillar.clone(), files, Default::default(), &config.node.cachedir);
        let (place, minion) = (
            OnHost::new(LocalHost::new(config)).within(Arc::new(self.alone())),
            GivenGrains(config.id.clone(), self.grains()),
        );
        mark_proxy_credentials(Arc::new(tree).compile(Arc::new(place), minion, from).await)
    }
}

fn complete(core: &Map, config: &MinionConfig) -> Result<Arc<Map>, MinionError> {
    let grains = sylvite_modules::grains::complete(core, config)?;
    let size = Packed::of_map(&grains).size();
    if size > MAX_GRAINS { Err(MinionError::GrainsTooLarge(size)) } else { Ok(Arc::new(grains)) }
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(error.to_string()))
}
