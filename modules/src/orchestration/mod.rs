//! `salt.*` and the functions behind them: what a state tree on a master can have the fleet do.

mod jobs;
mod runners;
mod waiting;

use std::collections::BTreeMap;
use std::time::Duration;

use sylvite_common::capability::{BoxFuture, Capabilities};
use sylvite_common::event::Event;
use sylvite_common::function::{Error, Function, Kwargs, Rest, Result, Unsupported};
use sylvite_common::glob::Glob;
use sylvite_common::job::{Call, Outcome, Silence};
use sylvite_common::target::Target;
use sylvite_common::{Jid, Map, MinionId, Value, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_state::{StateFunction, states};

pub const STATES: &[StateFunction] =
    states![jobs::Apply, jobs::Run, runners::Runner, runners::Wheel, runners::Parallel, waiting::WaitForEvent];

pub const FUNCTIONS: &[Function] = functions![cmd, runner, wheel];

/// A master, as one user may use it. A place that has one gives it, in a `Box`, as its subject.
pub trait Conductor: Send + Sync + 'static {
    /// Sends a job, and waits until every minion is accounted for.
    fn publish(&self, order: Order) -> BoxFuture<'_, Result<Answers>>;

    /// A function that takes a `saltenv` or an `orchestration_jid`, and is given none, gets that of the caller.
    fn call<'a>(&'a self, desk: Desk, call: Call, saltenv: &'a str) -> BoxFuture<'a, Called>;

    /// Shows `is_last` each event with such a tag from now on, until it says yes.
    fn listen<'a>(
        &'a self,
        tags: &'a Glob,
        is_last: &'a mut (dyn FnMut(&Event) -> bool + Send),
    ) -> BoxFuture<'a, Result<()>>;

    /// Tells listeners what the orchestration is about to do.
    fn announce(&self, step: Map);
}

/// The two sets of functions that a master has.
#[derive(Clone, Copy, PartialEq)]
pub enum Desk {
    Runner,
    Wheel,
}

pub struct Called {
    pub jid: Jid,
    pub outcome: Outcome,
    /// The data of its `ret` event, with nothing left out.
    pub full: Map,
}

pub struct Order {
    pub target: Target,
    pub call: Call,
    pub timeout: Option<Duration>,
    pub batch: Option<String>,
    pub subset: Option<usize>,
    /// A batch starts no more minions once one has failed.
    pub failhard: bool,
}

pub type Answers = BTreeMap<MinionId, Answer>;

pub struct Answer {
    /// `None` if no job was sent for it.
    pub jid: Option<Jid>,
    pub outcome: Result<Outcome, Silence>,
}

#[derive(Clone, FromArgs)]
struct Whom {
    tgt: Value,
    /// `glob`, `pcre`, `list`, `grain`, `grain_pcre`, `pillar`, `pillar_pcre`, `ipcidr`, `nodegroup`, `compound` or `behind`.
    #[default("glob")]
    tgt_type: String,
    /// Seconds that a minion has to start the job. One that has started is waited for.
    timeout: Option<f64>,
    /// How many run it at a time: a count, or a share such as `10%`.
    batch: Option<String>,
    /// Run it on this many of the matches, chosen at random.
    subset: Option<usize>,
}

impl Desk {
    pub fn name(self) -> &'static str {
        match self {
            Self::Runner => "runner",
            Self::Wheel => "wheel",
        }
    }
}

impl Whom {
    fn order(&self, call: Call, failhard: bool) -> Result<Order> {
        let (target, timeout) = (target(&self.tgt, &self.tgt_type)?, seconds("timeout", self.timeout)?);
        let (batch, subset) = (self.batch.clone().filter(|it| it != "False"), self.subset.filter(|it| *it > 0));
        Ok(Order { target, call, timeout, batch, subset, failhard })
    }
}

/// From the arguments `tgt` and `tgt_type`.
pub fn target(tgt: &Value, kind: &str) -> Result<Target> {
    Target::of_type(kind, tgt).ok_or_else(|| Error::Invocation(format!("Argument 'tgt_type' cannot be '{kind}'")))
}

/// Zero stands for the default, as in Salt.
pub fn seconds(name: &str, number: Option<f64>) -> Result<Option<Duration>> {
    // No clock can be set beyond a certain time, and adding more to one would panic.
    let span = |count| Duration::try_from_secs_f64(count).ok().filter(|it| it.as_secs() <= u32::MAX.into());
    let wrong = || Error::Invocation(format!("Argument '{name}' must be a number of seconds"));
    number.filter(|number| *number != 0.0).map(|count| span(count).ok_or_else(wrong)).transpose()
}

/// From the arguments `arg` and `kwarg`.
pub fn call_of(fun: &str, arg: &[Value], kwarg: Option<Map>) -> Call {
    let mut call = Call::from_salt(fun, arg);
    call.kwargs.extend(kwarg.unwrap_or_default());
    call
}

fn conductor(place: &dyn Capabilities) -> Result<&dyn Conductor> {
    let found = place.subject().and_then(|it| it.downcast_ref::<Box<dyn Conductor>>()).map(|it| &**it);
    found.ok_or_else(|| Error::Invocation("It runs only on a master, as under `salt-run state.orchestrate`".into()))
}

/// On a master: runs a function on minions, and returns the `ret`, `retcode` and `jid` of each.
#[function("saltutil.cmd", example = "salt-run salt.cmd saltutil.cmd 'web*' test.ping")]
async fn cmd(
    place: &dyn Capabilities,
    #[flatten(tgt)] whom: Whom,
    fun: String,
    arg: Option<Vec<Value>>,
    kwarg: Option<Map>,
    /// List a minion that gives no return, as `failed`.
    #[default(false)]
    expect_minions: bool,
    _ret: Unsupported,
    _ssh: Unsupported,
) -> Result<Map> {
    let order = whom.order(call_of(&fun, &arg.unwrap_or_default(), kwarg), false)?;
    let told = |(id, Answer { jid, outcome }): (MinionId, Answer)| {
        let Ok(outcome) = outcome else {
            return expect_minions.then(|| ((&id).into(), map! { "failed" => true }.into()));
        };
        let mut told = map! { "ret" => outcome.shown(), "retcode" => outcome.retcode, "jid" => jid.as_ref() };
        told.extend(outcome.out.map(|out| ("out".into(), out.into())));
        Some(((&id).into(), told.into()))
    };
    Ok(conductor(place)?.publish(order).await?.into_iter().filter_map(told).collect())
}

/// On a master: calls a runner, to which the remaining named arguments go as well.
#[function("saltutil.runner", example = "salt-run salt.cmd saltutil.runner manage.up")]
async fn runner(
    place: &dyn Capabilities,
    name: String,
    arg: Option<Vec<Value>>,
    kwarg: Option<Map>,
    /// Return `fun`, `jid`, `user` and `success` too, with the value under `return`.
    #[default(false)]
    full_return: bool,
    #[default("base")] saltenv: String,
    more: Kwargs,
) -> Result<Value> {
    let mut call = call_of(&name, &arg.unwrap_or_default(), kwarg);
    call.kwargs.extend(more.0);
    let Called { outcome, full, .. } = conductor(place)?.call(Desk::Runner, call, &saltenv).await;
    match outcome.value.unpack() {
        _ if full_return => Ok(full.into()),
        // A template would take the message for data.
        Value::Str(why) if outcome.failed => Err(format!("The runner {name} failed: {why}").into()),
        value => Ok(value),
    }
}

/// On a master: calls a wheel function. Its value is under `return`, beside `success`.
#[function("saltutil.wheel", example = "salt-run salt.cmd saltutil.wheel key.accept web9")]
async fn wheel(place: &dyn Capabilities, name: String, args: Rest<Value>, kwargs: Kwargs) -> Result<Map> {
    Ok(conductor(place)?.call(Desk::Wheel, Call { fun: name, args: args.0, kwargs: kwargs.0 }, "base").await.full)
}
