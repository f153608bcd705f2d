//! A place as one state run or one pillar sees it.

use std::any::Any;
use std::path::Path;
use std::sync::{Arc, Mutex};

use sylvite_common::capability::{
    BoxFuture, Capabilities, Command, Events, Extensions, Files, Finished, Fleet, Functions, Grains, GrainsEdit, Host,
    Jobs, Link, Pillar, PillarWish, ThisJob,
};
use sylvite_common::function::{Result, require};
use sylvite_common::job::Stream;
use sylvite_common::{Map, MinionId, Value, lock};

/// Has a pillar and options of its own, and may have its own grains and files. Its commands are never followed, since
/// their output may hold secrets.
#[derive(Clone)]
pub struct Overlay {
    base: Arc<dyn Capabilities>,
    opts: Arc<Map>,
    pillar: Arc<Mutex<Arc<Map>>>,
    /// What the pillar was compiled with.
    pub wish: PillarWish,
    pub minion: Option<GivenGrains>,
    pub files: Option<Arc<dyn Files>>,
}

impl Overlay {
    /// `opts` go over those of the host.
    pub fn new(base: Arc<dyn Capabilities>, pillar: Arc<Map>, opts: Map) -> Self {
        let mut all = base.host().map(|host| host.opts().clone()).unwrap_or_default();
        all.extend(opts);
        let pillar = Arc::new(Mutex::new(pillar));
        Self { base, opts: all.into(), pillar, wish: PillarWish::default(), minion: None, files: None }
    }

    fn held(&self) -> std::sync::MutexGuard<'_, Arc<Map>> {
        lock(&self.pillar)
    }
}

impl Capabilities for Overlay {
    fn grains(&self) -> Option<&dyn Grains> {
        self.minion.as_ref().map_or_else(|| self.base.grains(), |minion| Some(minion))
    }

    fn pillar(&self) -> Option<&dyn Pillar> {
        Some(self)
    }

    fn jobs(&self) -> Option<&dyn Jobs> {
        self.base.jobs()
    }

    fn this_job(&self) -> Option<&dyn ThisJob> {
        self.base.this_job().map(|_| self as _)
    }

    fn host(&self) -> Option<&dyn Host> {
        self.base.host().map(|_| self as _)
    }

    fn files(&self) -> Option<&dyn Files> {
        self.files.as_deref().or_else(|| self.base.files())
    }

    fn shared(&self) -> Option<Arc<dyn Capabilities>> {
        Some(Arc::new(self.clone()))
    }

    fn link(&self) -> Option<&dyn Link> {
        self.base.link()
    }

    fn events(&self) -> Option<&dyn Events> {
        self.base.events()
    }

    fn beacons(&self) -> Option<&dyn sylvite_common::capability::Beacons> {
        self.base.beacons()
    }

    fn schedule(&self) -> Option<&dyn sylvite_common::capability::Schedule> {
        self.base.schedule()
    }

    fn fleet(&self) -> Option<&dyn Fleet> {
        self.base.fleet()
    }

    fn functions(&self) -> Option<&dyn Functions> {
        self.base.functions()
    }

    fn extensions(&self) -> Option<&dyn Extensions> {
        self.base.extensions()
    }

    fn subject(&self) -> Option<&dyn Any> {
        self.base.subject()
    }
}

/// The grains that a minion has sent along with its request.
#[derive(Clone)]
pub struct GivenGrains(pub MinionId, pub Arc<Map>);

impl Grains for GivenGrains {
    fn id(&self) -> &MinionId {
        &self.0
    }

    fn current(&self) -> Arc<Map> {
        self.1.clone()
    }

    fn refresh(&self, _: bool) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { Err("these grains are not this host's".into()) })
    }
}

impl Pillar for Overlay {
    fn current(&self) -> Arc<Map> {
        self.held().clone()
    }

    fn compile(&self, wish: PillarWish) -> BoxFuture<'_, Result<Arc<Map>, String>> {
        match self.base.pillar().filter(|_| self.minion.is_none() && wish != PillarWish::default()) {
            Some(pillar) => pillar.compile(wish),
            None => Box::pin(async { Ok(self.held().clone()) }),
        }
    }

    fn refresh(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async {
            let pillar = self.base.pillar().filter(|_| self.minion.is_none()).ok_or("the pillar is being compiled")?;
            pillar.refresh().await?;
            let fresh = pillar.compile(self.wish.clone()).await?;
            *self.held() = fresh;
            Ok(())
        })
    }
}

impl Host for Overlay {
    fn opts(&self) -> &Map {
        &self.opts
    }

    fn cache_dir(&self) -> &Path {
        self.base.host().map_or(Path::new(""), Host::cache_dir)
    }

    fn run<'a>(&'a self, command: Command, job: Option<&'a dyn ThisJob>) -> BoxFuture<'a, Result<Finished>> {
        Box::pin(async move { require::<dyn Host>(&*self.base)?.run(command, job).await })
    }

    fn edit_grains_file(&self, edit: GrainsEdit) -> BoxFuture<'_, Result<Value>> {
        Box::pin(async move { require::<dyn Host>(&*self.base)?.edit_grains_file(edit).await })
    }

    fn proxied_states(&self) -> Option<&dyn Any> {
        self.base.host()?.proxied_states()
    }
}

impl ThisJob for Overlay {
    fn add_process_group(&self, group: u32) {
        self.base.this_job().inspect(|job| job.add_process_group(group));
    }

    fn remove_process_group(&self, group: u32) {
        self.base.this_job().inspect(|job| job.remove_process_group(group));
    }

    fn is_followed(&self) -> bool {
        false
    }

    fn show(&self, _: Stream, _: &str) {}

    fn is_ended(&self) -> bool {
        self.base.this_job().is_some_and(ThisJob::is_ended)
    }

    fn job(&self) -> Option<&sylvite_common::job::Job> {
        self.base.this_job()?.job()
    }
}
