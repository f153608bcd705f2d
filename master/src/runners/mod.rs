//! Functions that run on the master: runners, for `salt-run`, and wheel functions.

mod access;
mod basics;
mod cache;
mod fileserver;
mod held;
mod jobs;
mod manage;
mod net;
mod orchestrate;
mod pillar;
mod place;
mod reactor;
mod rollout;
mod settings;
mod survey;
mod transaction;
mod wheel;

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use sylvite_common::capability::{
    Capabilities, Capability, Described, Events, Extensions, Files, Fleet, Functions, Host, Sort,
};
use sylvite_common::function::{Function, Registry, Result};
use sylvite_common::job::{Call, Outcome};
use sylvite_common::rules::Kind;
use sylvite_common::target::Target;
use sylvite_common::{Jid, Map, MinionId, Packed, Value, functions, map};
use sylvite_macros::function;
use sylvite_modules::Custom;
use sylvite_modules::orchestration::{Answer, Answers, Called, Desk};
use sylvite_transport::local::Publish;
use tokio::sync::watch;

use crate::access::Sight;
use crate::errands::OwnFleet;
use crate::events::MAX_EVENT;
use crate::master::{Asker, Master};
use crate::publish;

const FUNCTIONS: &[Function] = functions![doc, doc_wheel];

static RUNNERS: Registry = Registry::new(&[
    FUNCTIONS,
    access::FUNCTIONS,
    basics::FUNCTIONS,
    cache::FUNCTIONS,
    fileserver::FUNCTIONS,
    held::FUNCTIONS,
    jobs::FUNCTIONS,
    manage::FUNCTIONS,
    net::FUNCTIONS,
    orchestrate::FUNCTIONS,
    pillar::FUNCTIONS,
    reactor::FUNCTIONS,
    rollout::FUNCTIONS,
    survey::FUNCTIONS,
    transaction::FUNCTIONS,
    sylvite_modules::RUNNERS,
]);

static WHEEL: Registry = Registry::new(&[wheel::FUNCTIONS]);

/// Salt's stand-in for what is too large for an event.
const TRIMMED: &str = "VALUE_TRIMMED";

const PATIENCE_AT_STOP: Duration = Duration::from_secs(2);

/// The master, as one user's runner may use it.
#[derive(Clone)]
pub(crate) struct Runner {
    master: Arc<Master>,
    who: Asker,
    /// That of the call, once it is under way.
    jid: Option<Jid>,
    fleet: Arc<OwnFleet>,
    /// As they were when it began.
    files: Arc<crate::files::FileServer>,
    pillars: Arc<crate::pillar::Pillars>,
    timeout: Duration,
    /// A wheel function is never the user's own.
    custom: Option<Custom>,
    /// Shared with every runner that it calls.
    is_interrupted: watch::Sender<bool>,
}

impl Capabilities for Runner {
    fn host(&self) -> Option<&dyn Host> {
        self.pillars.place.host()
    }

    fn files(&self) -> Option<&dyn Files> {
        Some(&*self.files.files)
    }

    fn events(&self) -> Option<&dyn Events> {
        Some(&*self.fleet)
    }

    fn fleet(&self) -> Option<&dyn Fleet> {
        Some(&*self.fleet)
    }

    fn functions(&self) -> Option<&dyn Functions> {
        Some(&RUNNERS)
    }

    fn extensions(&self) -> Option<&dyn Extensions> {
        self.custom.as_ref().map(|it| it as _)
    }

    fn shared(&self) -> Option<Arc<dyn Capabilities>> {
        Some(Arc::new(self.clone()))
    }
}

impl Capability for Runner {
    const NAME: &str = "a master";

    fn find(place: &dyn Capabilities) -> Option<&Self> {
        (place as &dyn Any).downcast_ref()
    }
}

pub(crate) async fn run(master: &Arc<Master>, who: Asker, call: &Call, timeout: Option<Duration>) -> (Jid, Outcome) {
    let Called { jid, outcome, .. } = Runner::new(master, who, timeout).run(Desk::Runner, call).await;
    (jid, outcome)
}

pub(crate) async fn wheel(master: &Arc<Master>, who: &Asker, call: &Call) -> (Jid, Outcome) {
    let Called { jid, outcome, .. } = Runner::new(master, who.clone(), None).run(Desk::Wheel, call).await;
    (jid, outcome)
}

/// Interrupts every runner, and gives each a moment to say in its event how far it came.
pub(crate) async fn stop(master: &Master) {
    master.is_stopping.send_replace(true);
    _ = tokio::time::timeout(PATIENCE_AT_STOP, master.is_stopping.closed()).await;
}

pub fn runner_functions() -> &'static Registry {
    &RUNNERS
}

pub(crate) fn registry(desk: Desk) -> &'static Registry {
    match desk {
        Desk::Runner => &RUNNERS,
        Desk::Wheel => &WHEEL,
    }
}

fn trimmed(value: Value, most: usize) -> Value {
    if Packed::new(&value).size() > most { TRIMMED.into() } else { value }
}

impl Runner {
    pub fn new(master: &Arc<Master>, mut who: Asker, timeout: Option<Duration>) -> Self {
        who.via.iter_mut().for_each(|via| via.by_runner = true);
        Self {
            master: master.clone(),
            fleet: Arc::new(OwnFleet(master.clone(), who.clone())),
            who,
            jid: None,
            files: master.files(),
            pillars: master.pillars(),
            timeout: timeout.unwrap_or(master.config().timeout),
            custom: None,
            is_interrupted: watch::Sender::new(false),
        }
    }

    /// Calls a function between its two events.
    pub async fn run(&self, desk: Desk, call: &Call) -> Called {
        self.run_as(self.master.with(|core| core.new_jid()), desk, call).await
    }

    /// Leaves a call to a task of its own.
    pub async fn start(self, desk: Desk, call: Call) -> Result<Jid> {
        let place = Self { custom: Some(Custom::for_runners()), ..self.clone() };
        let exists = match desk {
            Desk::Runner => Described::function(&place, &call.fun).await?.is_some(),
            Desk::Wheel => WHEEL.get(&call.fun).is_some(),
        };
        exists.then_some(()).ok_or_else(|| format!("'{}' is not available.", call.fun))?;
        let jid = self.master.with(|core| core.new_jid());
        let own = jid.clone();
        tokio::spawn(async move { self.run_as(own, desk, &call).await });
        Ok(jid)
    }

    async fn run_as(&self, jid: Jid, desk: Desk, call: &Call) -> Called {
        let (custom, prefix) = match desk {
            Desk::Runner => (Some(Custom::for_runners()), "run"),
            Desk::Wheel => (None, "wheel"),
        };
        let runner = Self { jid: Some(jid.clone()), custom, ..self.clone() };
        let named = (!call.kwargs.is_empty()).then(|| call.kwargs.clone().into());
        let args: Value = call.args.iter().cloned().chain(named).collect();
        let fun = format!("{}.{}", desk.name(), call.fun);
        let mut full = map! { "fun" => fun, "jid" => &jid, "user" => &self.who.user, "fun_args" => args };
        full.extend(self.who.via.as_ref().map(|via| ("eauth".into(), (&via.eauth).into())));
        runner.tell(prefix, "new", full.clone());
        let audit = &self.master.access.audit;
        audit.record_call(desk.name(), &self.who, &jid, registry(desk), call);
        let mut is_stopping = self.master.is_stopping.subscribe();
        let stopping = async { drop(is_stopping.wait_for(|it| *it).await) };
        let outcome = runner.interrupted_by(stopping, registry(desk).call(&runner, call)).await;
        full.extend(map! { "return" => outcome.value.unpack(), "success" => !outcome.failed });
        runner.tell(prefix, "ret", full.clone());
        audit.record("result", map! { "jid" => &jid, "success" => !outcome.failed });
        Called { jid, outcome, full }
    }

    /// Fires an event of this call. No secret enters the journal, even in memory.
    fn tell(&self, prefix: &str, suffix: &str, data: Map) {
        let Some(jid) = &self.jid else { return };
        let fitted = |(key, value): (Value, Value)| {
            let most = if key.as_str() == Some("return") { MAX_EVENT / 2 } else { MAX_EVENT / 4 };
            (key, trimmed(value.masked(), most))
        };
        self.master
            .fire(self.who.event(format!("salt/{prefix}/{jid}/{suffix}"), data.into_iter().map(fitted).collect()));
    }

    /// Sees the work through. Once `cause` has ended, it stops waiting, and an orchestration starts nothing more.
    pub async fn interrupted_by<T>(&self, cause: impl Future<Output = ()>, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        tokio::select! {
            biased;
            done = &mut work => return done,
            () = cause => self.is_interrupted.send_replace(true),
        };
        work.await
    }

    /// Whether the user has rules, and none that gives them the master anyway.
    fn is_limited(&self) -> bool {
        self.who.rights.as_ref().is_some_and(|it| !it.include(Kind::Runner, "salt.cmd"))
    }

    /// Why the user could not send this job themselves, if so.
    async fn refusal(&self, target: &Target, calls: &[Call]) -> Result<Option<String>> {
        let Some(rights) = self.who.rights.as_ref().filter(|_| self.is_limited()) else { return Ok(None) };
        let barred = self.master.barred(&self.who.user, calls);
        Ok(barred.or(rights.judge_job(&self.master, target, calls).await?.refusal(&self.who.user)))
    }

    /// For a runner that sends whatever job its caller names.
    async fn permit(&self, target: &Target, calls: &[Call]) -> Result<()> {
        let Some(why) = self.refusal(target, calls).await? else { return Ok(()) };
        Err(self.master.deny(&self.who, crate::audit::asked("job", calls, Some(target)), why).to_string().into())
    }

    /// Adds to the audit trail what a call's arguments do not say.
    fn note(&self, kind: &'static str, facts: Map) {
        self.master.access.audit.record(kind, self.who.described().into_iter().chain(facts).collect());
    }

    /// `None` if the user may read every job.
    fn sight(&self) -> Option<Sight<'_>> {
        Sight::of(&self.master, &self.who)
    }

    fn is_interrupted(&self) -> bool {
        *self.is_interrupted.borrow()
    }

    async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let mut is_interrupted = self.is_interrupted.subscribe();
        tokio::select! {
            biased;
            _ = is_interrupted.wait_for(|it| *it) => Err("It was interrupted. A job that was sent runs on.".into()),
            done = work => Ok(done),
        }
    }

    async fn gather(&self, request: Publish) -> Result<Answers> {
        Ok(self.unless_interrupted(publish::gather(&self.master, self.who.clone(), request)).await??)
    }

    async fn ask(&self, target: Target, call: Call, timeout: Option<Duration>) -> Result<Answers> {
        self.gather(Publish::new(target, vec![call], timeout.unwrap_or(self.timeout))).await
    }

    /// Each minion's return, and `False` for one that gave none.
    async fn returns(&self, target: Target, call: Call, timeout: Option<Duration>) -> Result<Map> {
        let value = |answer: Answer| answer.outcome.map_or(false.into(), |it| it.shown());
        Ok(self.ask(target, call, timeout).await?.into_iter().map(|(id, it)| ((&id).into(), value(it))).collect())
    }

    /// Runs a function without arguments. Gives each minion's outcome, and `None` for one that did not return.
    async fn survey(
        &self,
        target: Target,
        fun: &str,
        timeout: Duration,
    ) -> Result<BTreeMap<MinionId, Option<Outcome>>> {
        let answers = self.ask(target, Call::new(fun), Some(timeout)).await?;
        Ok(answers.into_iter().map(|(id, it)| (id, it.outcome.ok())).collect())
    }
}

/// Returns the docs of the runners whose names start with `name`, or of all.
#[function("doc.runner", example = "salt-run doc.runner jobs", read_only)]
async fn doc(runner: &Runner, extensions: &dyn Extensions, #[default("")] name: String) -> Result<Map> {
    let custom = extensions.list(runner, Sort::Function).await?.into_iter().map(|(name, it)| (name, it.doc));
    Ok(docs(&RUNNERS, custom, &name))
}

/// Returns the docs of the wheel functions whose names start with `name`, or of all.
#[function("doc.wheel", example = "salt-run doc.wheel key.accept", read_only)]
fn doc_wheel(#[default("")] name: String) -> Map {
    docs(&WHEEL, std::iter::empty(), &name)
}

fn docs(registry: &Registry, custom: impl Iterator<Item = (String, String)>, start: &str) -> Map {
    let native = registry.list().into_iter().map(|(name, function)| (name.to_owned(), function.doc()));
    native.chain(custom).filter(|it| it.0.starts_with(start)).map(|(name, doc)| (name.into(), doc.into())).collect()
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::up_to;

    use super::*;
    use crate::events::Listener;
    use crate::limits::Bench;

    #[test]
    fn a_return_in_its_event() {
        let Bench { master, runtime, .. } = &Bench::start();
        let runner = Runner { jid: Some(Jid::generate(None)), ..Runner::new(master, Asker::user("me"), None) };
        up_to(512 << 10, |n| {
            let mut listener = Listener::after(&master.journal, master.journal.head());
            runner.tell("run", "ret", map! { "return" => "x".repeat(n - 5) });
            let mut heard =
                std::iter::repeat_with(|| runtime.block_on(listener.read(&|tag| tag.ends_with("/ret"))).unwrap());
            let data = heard.find_map(|mut it| it.pop()).unwrap().event.data.unpack();
            data.get("return").unwrap().as_str() != Some("VALUE_TRIMMED")
        });
    }
}
