//! The small runners that orchestrations lean on.

use std::sync::Arc;
use std::time::Duration;

use sylvite_common::capability::{Events, Pillar, PillarWish};
use sylvite_common::function::{Function, Kwargs, Reply, Rest, Result, Unsupported};
use sylvite_common::job::Call;
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::function;
use sylvite_modules::orchestration::{call_of, seconds, target};
use sylvite_render::Overlay;

use super::Runner;
use super::place::OnMaster;

pub(super) const FUNCTIONS: &[Function] = functions![cmd, execute, send, arg, sleep];

/// Runs a minion's function on the master.
#[function("salt.cmd", example = "salt-run salt.cmd cmd.run uptime")]
async fn cmd(
    runner: &Runner,
    fun: String,
    args: Rest<Value>,
    /// Give it the master's own pillar.
    #[default(false)]
    with_pillar: bool,
    kwargs: Kwargs,
) -> Result<Reply> {
    let place = OnMaster::new(runner, &fun).await?;
    let pillar = if with_pillar { place.compile(PillarWish::default()).await? } else { Arc::default() };
    let (place, call) =
        (Overlay::new(Arc::new(place), pillar, Map::new()), Call { fun, args: args.0, kwargs: kwargs.0 });
    let outcome = sylvite_modules::registry().call(&place, &call).await;
    Ok(Reply::new(outcome.value.unpack(), outcome.retcode))
}

/// Runs a function on minions. One that gives no return has `False`.
#[function("salt.execute", example = "salt-run salt.execute 'web*' cmd.run arg='[uptime]'")]
#[allow(clippy::too_many_arguments)]
async fn execute(
    runner: &Runner,
    tgt: Value,
    fun: String,
    arg: Option<Vec<Value>>,
    /// Seconds that a minion has to start the job.
    timeout: Option<f64>,
    #[default("glob")] tgt_type: String,
    _ret: Unsupported,
    _jid: Unsupported,
    kwarg: Option<Map>,
) -> Result<Map> {
    let call = call_of(&fun, &arg.unwrap_or_default(), kwarg);
    runner.returns(target(&tgt, &tgt_type)?, call, seconds("timeout", timeout)?).await
}

/// Fires an event on this master.
#[function("event.send", example = "salt-run event.send myco/deployed '{version: 1.2}'")]
async fn send(events: &dyn Events, tag: String, data: Option<Map>) -> Result<bool> {
    Ok(events.fire(tag, data.unwrap_or_default()).await.map(|()| true)?)
}

/// Returns its arguments.
#[function("test.arg", example = "salt-run test.arg 1 two=2", read_only)]
fn arg(args: Rest<Value>, kwargs: Kwargs) -> Map {
    map! { "args" => args.0, "kwargs" => kwargs.0 }
}

/// Waits for some seconds.
#[function("test.sleep", example = "salt-run test.sleep 20", read_only)]
async fn sleep(runner: &Runner, #[default(10)] s_time: f64) -> Result<bool> {
    let span = seconds("s_time", Some(s_time))?.unwrap_or(Duration::ZERO);
    runner.unless_interrupted(tokio::time::sleep(span)).await.map(|()| true)
}
