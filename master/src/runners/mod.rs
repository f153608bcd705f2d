//! Functions that run on the master, for `salt-run`.

mod fileserver;
mod jobs;
mod manage;
mod reactor;

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::errands::OwnFleet;
use sylvite_common::capability::{Capabilities, Capability, Extensions, Files, Functions, Host, Sort};
use sylvite_common::capability::{Events, Fleet};
use sylvite_common::function::{Function, Registry, Result};
use sylvite_common::job::{Call, Outcome};
use sylvite_common::target::Target;
use sylvite_common::{Jid, Map, MinionId, Value, functions, map};
use sylvite_macros::function;
use sylvite_modules::Custom;
use sylvite_transport::local::{Progress, Publish};

use crate::events::MAX_EVENT;
use crate::master::{Asker, Master};
use crate::publish::Run;

const FUNCTIONS: &[Function] = functions![doc];

static RUNNERS: Registry = Registry::new(&[
    FUNCTIONS,
    fileserver::FUNCTIONS,
    jobs::FUNCTIONS,
    manage::FUNCTIONS,
    reactor::FUNCTIONS,
    sylvite_modules::RUNNERS,
]);

/// The master, as one user's runner may use it.
#[derive(Clone)]
pub(crate) struct Runner {
    master: Arc<Master>,
    who: Asker,
    fleet: Arc<OwnFleet>,
    timeout: Duration,
    custom: Custom,
}

impl Capabilities for Runner {
    fn host(&self) -> Option<&dyn Host> {
        self.master.pillars.place.host()
    }

    fn files(&self) -> Option<&dyn Files> {
        Some(&*self.master.files.files)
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
        Some(&self.custom)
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

/// Calls a runner between its two events.
pub(crate) async fn run(master: &Arc<Master>, who: Asker, call: &Call, timeout: Option<Duration>) -> (Jid, Outcome) {
    let jid = master.with(|core| core.new_jid());
    let named = (!call.kwargs.is_empty()).then(|| call.kwargs.clone().into());
    let args = trimmed(&call.args.iter().cloned().chain(named).collect());
    let mut data =
        map! { "fun" => format!("runner.{}", call.fun), "jid" => &jid, "user" => &who.user, "fun_args" => args };
    master.fire(who.event(format!("salt/run/{jid}/new"), data.clone()));

    let timeout = timeout.unwrap_or(master.config.timeout);
    let fleet = Arc::new(OwnFleet(master.clone(), who.clone()));
    let runner = Runner { master: master.clone(), who: who.clone(), fleet, timeout, custom: Custom::for_runners() };
    let outcome = RUNNERS.call(&runner, call).await;
    let returned = if outcome.value.size() > MAX_EVENT / 2 { TRIMMED.into() } else { outcome.value.unpack() };
    data.extend(map! { "return" => returned, "success" => !outcome.failed });
    master.fire(who.event(format!("salt/run/{jid}/ret"), data));
    (jid, outcome)
}

/// Salt's stand-in for what is too large for an event.
const TRIMMED: &str = "VALUE_TRIMMED";

fn trimmed(value: &Value) -> Value {
    if sylvite_common::Packed::new(value).size() > MAX_EVENT / 4 { TRIMMED.into() } else { value.clone() }
}

impl Runner {
    /// Runs a function without arguments. Gives each minion's outcome, and `None` for one that did not return.
    async fn survey(
        &self,
        target: Target,
        fun: &str,
        timeout: Duration,
    ) -> Result<BTreeMap<MinionId, Option<Outcome>>> {
        let request = Publish::new(target, vec![Call::new(fun)], timeout);
        let (mut run, mut outcomes) = (Run::start(&self.master, self.who.clone(), request).await?, BTreeMap::new());
        loop {
            match run.next().await? {
                Progress::Returns(all) => outcomes.extend(all.into_iter().map(|mut it| (it.id, it.outcomes.pop()))),
                Progress::Missing { ids, .. } => outcomes.extend(ids.into_iter().map(|id| (id, None))),
                Progress::Done => return Ok(outcomes),
                _ => {}
            }
        }
    }
}

/// Returns the docs of the runners whose names start with `name`, or of all.
#[function("doc.runner", example = "salt-run doc.runner jobs", read_only)]
async fn doc(runner: &Runner, #[default("")] name: String) -> Result<Map> {
    let native = RUNNERS.list().into_iter().map(|(name, function)| (name.to_owned(), function.doc()));
    let custom = runner.custom.list(runner, Sort::Function).await?.into_iter().map(|(name, it)| (name, it.doc));
    Ok(native.chain(custom).filter(|it| it.0.starts_with(&name)).map(|(name, doc)| (name.into(), doc.into())).collect())
}
