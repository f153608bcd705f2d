//! `publish.*`: jobs and runners that a minion asks for, as far as a master's `peer` and `peer_run` allow.

use std::time::Duration;

use sylvite_common::capability::{Errand, Fleet, Rebuff, ThisJob};
use sylvite_common::function::{Function, Result, Unsupported, parse_value};
use sylvite_common::job::Call;
use sylvite_common::{Map, Value, functions};
use sylvite_macros::function;

pub const FUNCTIONS: &[Function] = functions![publish, full_data, runner];

/// Runs a function on other minions, and returns what each has returned within `timeout` seconds. What no rule allows
/// returns nothing, as in Salt, and is logged.
#[function("publish.publish", example = "salt web1 publish.publish 'db*' test.echo arg=hello")]
#[allow(clippy::too_many_arguments)]
async fn publish(
    fleet: &dyn Fleet,
    job: Option<&dyn ThisJob>,
    tgt: Value,
    fun: String,
    /// One argument, or a list.
    arg: Option<Value>,
    #[default("glob")] tgt_type: String,
    #[default("")] _returner: Unsupported,
    #[default(5)] timeout: f64,
    #[default(())] _via_master: Unsupported,
) -> Result<Map> {
    let returns = full_data(fleet, job, tgt, fun, arg, tgt_type, _returner, timeout).await?;
    Ok(returns.into_iter().map(|(id, full)| (id, full.get("ret").cloned().into())).collect())
}

/// As `publish.publish`, with each return under `ret`.
#[function("publish.full_data", example = "salt web1 publish.full_data 'db*' test.ping")]
#[allow(clippy::too_many_arguments)]
async fn full_data(
    fleet: &dyn Fleet,
    job: Option<&dyn ThisJob>,
    tgt: Value,
    fun: String,
    arg: Option<Value>,
    #[default("glob")] tgt_type: String,
    #[default("")] _returner: Unsupported,
    #[default(5)] timeout: f64,
) -> Result<Map> {
    let (target, call) = (super::target(&tgt, &tgt_type)?, call(&fun, arg));
    Ok(ask(fleet, Errand::Publish { target, call, timeout: seconds(timeout)?, depth: depth(job) })
        .await?
        .into_map()
        .unwrap_or_default())
}

/// Runs a runner on the master, and returns what it does. `timeout` is for the minions that the runner asks.
#[function("publish.runner", example = "salt web1 publish.runner manage.up")]
async fn runner(
    fleet: &dyn Fleet,
    job: Option<&dyn ThisJob>,
    fun: String,
    arg: Option<Value>,
    #[default(5)] timeout: f64,
) -> Result<Value> {
    ask(fleet, Errand::Runner { call: call(&fun, arg), timeout: seconds(timeout)?, depth: depth(job) }).await
}

async fn ask(fleet: &dyn Fleet, errand: Errand) -> Result<Value> {
    match fleet.ask(errand).await {
        Err(Rebuff::Forbidden(why)) => {
            tracing::warn!("the master has refused: {why}");
            Ok(Map::new().into())
        }
        answer => Ok(answer?),
    }
}

fn depth(job: Option<&dyn ThisJob>) -> u8 {
    job.and_then(ThisJob::job).map_or(0, |job| job.depth())
}

fn call(fun: &str, arg: Option<Value>) -> Call {
    match arg.map(|it| it.as_str().map_or_else(|| it.clone(), parse_value)) {
        Some(Value::List(items)) => Call::from_salt(fun, &items),
        one => Call::from_salt(fun, one.filter(|it| *it != Value::Null).as_slice()),
    }
}

fn seconds(count: f64) -> Result<Duration> {
    Ok(crate::orchestration::seconds("timeout", Some(count))?.unwrap_or_default())
}
