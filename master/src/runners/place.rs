//! The master as a place where a minion's functions and states run.

use std::any::Any;
use std::sync::Arc;

use sylvite_common::capability::{
    BoxFuture, Capabilities, Events, Extensions, Files, Fleet, Functions, Grains, Host, Pillar, PillarWish, ThisJob,
};
use sylvite_common::event::Event;
use sylvite_common::function::Result;
use sylvite_common::glob::Glob;
use sylvite_common::job::{Call, Job, Stream};
use sylvite_common::target::Target;
use sylvite_common::{Map, MinionId, Value, map};
use sylvite_modules::orchestration::{Answers, Called, Conductor, Desk, Order};
use sylvite_modules::{Custom, grains};
use sylvite_render::GivenGrains;
use sylvite_transport::local::{Batch, Publish};

use super::Runner;
use crate::events::Listener;

/// It has the grains of the master's host, and the pillar of the master's id.
#[derive(Clone)]
pub(super) struct OnMaster {
    runner: Runner,
    conductor: Arc<Box<dyn Conductor>>,
    custom: Custom,
    minion: GivenGrains,
    job: Arc<Job>,
}

impl OnMaster {
    pub async fn new(runner: &Runner, fun: &str) -> Result<Self> {
        let (minion, master) = (runner.own_grains().await?, &runner.master);
        let jid = runner.jid.clone().unwrap_or_else(|| master.with(|core| core.new_jid()));
        let job = Job::new(jid, Target::list_of([&minion.0]), vec![Call::new(fun)], &runner.who.user);
        let (conductor, custom) = (Arc::new(Box::new(runner.clone()) as _), Custom::default());
        Ok(Self { runner: runner.clone(), conductor, custom, minion, job: job.into() })
    }

    pub fn id(&self) -> &MinionId {
        &self.minion.0
    }
}

impl Runner {
    /// Those of the master's host, as they were when first needed.
    pub async fn own_grains(&self) -> Result<GivenGrains> {
        static OWN: tokio::sync::OnceCell<GivenGrains> = tokio::sync::OnceCell::const_new();
        let read = async || {
            let (id, own) =
                (self.master_id().await?, tokio::task::spawn_blocking(|| grains::of_host(false, false)).await);
            let mut own = own.map_err(|error| error.to_string())?;
            own.extend(map! { "id" => &id });
            Ok(GivenGrains(id, own.into()))
        };
        OWN.get_or_try_init(read).await.cloned()
    }

    /// The option `id`, or else the host's name with `_master` after it.
    pub(super) async fn master_id(&self) -> Result<MinionId> {
        static BY_NAME: tokio::sync::OnceCell<String> = tokio::sync::OnceCell::const_new();
        let name = async || tokio::task::spawn_blocking(grains::host_name).await.unwrap_or_default() + "_master";
        let id = match self.master.config().opts.get("id").filter(|it| it.is_truthy()) {
            Some(id) => id.py_str(),
            None => BY_NAME.get_or_init(name).await.clone(),
        };
        id.parse().map_err(|why| format!("the master's `id` cannot be {}: {why}", Value::from(&id).py_repr()).into())
    }
}

impl Capabilities for OnMaster {
    fn grains(&self) -> Option<&dyn Grains> {
        Some(&self.minion)
    }

    fn pillar(&self) -> Option<&dyn Pillar> {
        Some(self)
    }

    fn this_job(&self) -> Option<&dyn ThisJob> {
        Some(self)
    }

    fn host(&self) -> Option<&dyn Host> {
        self.runner.host()
    }

    fn files(&self) -> Option<&dyn Files> {
        self.runner.files()
    }

    fn events(&self) -> Option<&dyn Events> {
        self.runner.events()
    }

    fn fleet(&self) -> Option<&dyn Fleet> {
        self.runner.fleet()
    }

    fn functions(&self) -> Option<&dyn Functions> {
        Some(sylvite_modules::registry())
    }

    fn extensions(&self) -> Option<&dyn Extensions> {
        Some(&self.custom)
    }

    fn shared(&self) -> Option<Arc<dyn Capabilities>> {
        Some(Arc::new(self.clone()))
    }

    fn subject(&self) -> Option<&dyn Any> {
        Some(&*self.conductor)
    }
}

/// It holds none, and compiles one for whoever asks.
impl Pillar for OnMaster {
    fn current(&self) -> Arc<Map> {
        Arc::default()
    }

    fn compile(&self, PillarWish { from, overrides }: PillarWish) -> BoxFuture<'_, Result<Arc<Map>, String>> {
        Box::pin(async move {
            let master = &self.runner.master;
            let mut pillar = master.compile_pillar(self.runner.who.clone(), self.minion.clone(), from).await;
            master.config().pillar.merging.merge(&mut pillar, overrides);
            Ok(pillar.into())
        })
    }

    fn refresh(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }
}

/// Nothing signals it: a command that it has started runs to its end.
impl ThisJob for OnMaster {
    fn add_process_group(&self, _: u32) {}

    fn remove_process_group(&self, _: u32) {}

    fn is_followed(&self) -> bool {
        false
    }

    fn show(&self, _: Stream, _: &str) {}

    fn is_ended(&self) -> bool {
        self.runner.is_interrupted()
    }

    fn job(&self) -> Option<&Job> {
        Some(&self.job)
    }
}

impl Conductor for Runner {
    fn publish(
        &self,
        Order { target, call, timeout, batch, subset, failhard }: Order,
    ) -> BoxFuture<'_, Result<Answers>> {
        Box::pin(async move {
            let size = batch.map(|size| size.parse()).transpose();
            let size = size.map_err(|why| format!("Argument 'batch' is wrong: {why}"))?;
            let batch = size.map(|size| Batch { size, wait: Default::default(), from: 0, failhard });
            self.gather(Publish { batch, subset, ..Publish::new(target, vec![call], timeout.unwrap_or(self.timeout)) })
                .await
        })
    }

    fn call<'a>(&'a self, desk: Desk, mut call: Call, saltenv: &'a str) -> BoxFuture<'a, Called> {
        Box::pin(async move {
            let params = super::registry(desk).get(&call.fun).map(|it| (it.signature)().positional).unwrap_or_default();
            for (name, value) in map! { "saltenv" => saltenv, "orchestration_jid" => self.jid.as_ref() } {
                if params.iter().skip(call.args.len()).any(|param| name.as_str() == Some(param.name)) {
                    call.kwargs.entry(name).or_insert(value);
                }
            }
            self.run(desk, &call).await
        })
    }

    fn listen<'a>(
        &'a self,
        tags: &'a Glob,
        is_last: &'a mut (dyn FnMut(&Event) -> bool + Send),
    ) -> BoxFuture<'a, Result<()>> {
        let mut listener = Listener::from_now(&self.master.journal);
        Box::pin(async move {
            loop {
                let heard = self.unless_interrupted(listener.next(&|tag| tags.matches(tag))).await?;
                if heard.map_err(|error| error.to_string())?.iter().any(|it| is_last(&it.event)) {
                    return Ok(());
                }
            }
        })
    }

    fn announce(&self, step: Map) {
        self.tell("run", "args", step);
    }
}
