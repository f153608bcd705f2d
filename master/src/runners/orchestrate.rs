//! `state.orchestrate`: the state engine, with the master as its minion.

use sylvite_common::function::{Function, Kwargs, Reply, Result, Unsupported};
use sylvite_common::job::Call;
use sylvite_common::{Jid, Map, Value, functions, map};
use sylvite_macros::function;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::Runner;
use super::place::OnMaster;

pub(super) const FUNCTIONS: &[Function] = functions![orchestrate, single, show_sls];

/// Each has a thread. One more is refused and does not wait, since it may be what another is waiting for.
const MAX_RUNNING: usize = 256;

static RUNNING: Semaphore = Semaphore::const_new(MAX_RUNNING);

/// Applies SLS files on the master, whose `salt.*` states send jobs to minions.
#[function(
    "state.orchestrate",
    alias = "state.orch",
    alias = "state.sls",
    example = "salt-run state.orchestrate deploy pillar='{version: 1.4.2}'",
    out = "highstate"
)]
#[allow(clippy::too_many_arguments)]
async fn orchestrate(
    runner: &Runner,
    mods: Value,
    #[default("base")] saltenv: Option<String>,
    /// Say what would change, and change nothing.
    test: Option<bool>,
    /// SLS files to leave out, or a list of `{sls: GLOB}` and `{id: ID}`.
    exclude: Option<Value>,
    /// Data to go over the master's own pillar.
    pillar: Option<Map>,
    pillarenv: Option<String>,
    _pillar_enc: Unsupported,
    /// The jid in the tags of its steps' events. By default, its own.
    orchestration_jid: Option<Jid>,
) -> Result<Reply> {
    let kwargs = map! {
        "mods" => mods, "saltenv" => saltenv, "test" => test, "exclude" => exclude, "pillar" => pillar, "pillarenv" => pillarenv
    };
    let runner = Runner { jid: orchestration_jid.or(runner.jid.clone()), ..runner.clone() };
    let Reply { value, retcode, .. } = apply(&runner, "state.sls", kwargs).await?;
    Ok(Reply::new(map! { "data" => value, "outputter" => "highstate", "retcode" => retcode }, retcode))
}

/// Applies one state on the master. Its arguments are the remaining named ones.
#[function(
    "state.orchestrate_single",
    example = "salt-run state.orchestrate_single salt.function test.ping tgt='web*'",
    out = "highstate"
)]
async fn single(
    runner: &Runner,
    fun: String,
    name: String,
    test: Option<bool>,
    /// Orchestrations never wait for each other.
    #[default(false)]
    _queue: Unsupported,
    pillar: Option<Map>,
    arguments: Kwargs,
) -> Result<Reply> {
    let mut kwargs = arguments.0;
    kwargs.extend(map! { "fun" => fun, "name" => name, "test" => test, "pillar" => pillar });
    apply(runner, "state.single", kwargs).await
}

/// Returns SLS files as data, as the master renders them.
#[function(
    "state.orchestrate_show_sls",
    alias = "state.orch_show_sls",
    example = "salt-run state.orch_show_sls deploy"
)]
#[allow(clippy::too_many_arguments)]
async fn show_sls(
    runner: &Runner,
    mods: Value,
    #[default("base")] saltenv: Option<String>,
    test: Option<bool>,
    #[default(false)] _queue: Unsupported,
    pillar: Option<Map>,
    pillarenv: Option<String>,
    _pillar_enc: Unsupported,
) -> Result<Reply> {
    let kwargs =
        map! { "mods" => mods, "saltenv" => saltenv, "test" => test, "pillar" => pillar, "pillarenv" => pillarenv };
    apply(runner, "state.show_sls", kwargs).await
}

/// Gives the value under the master's id, and a retcode of 0 or 1.
async fn apply(runner: &Runner, fun: &str, mut kwargs: Map) -> Result<Reply> {
    let _turn = take_turn()?;
    let place = OnMaster::new(runner, fun).await?;
    kwargs.insert("concurrent".into(), true.into());
    // Sylvite's own, whatever the user's modules are called.
    let function = sylvite_modules::registry().get(fun).ok_or_else(|| format!("'{fun}' is not available."))?;
    let Reply { value, retcode, .. } = function.call(&place, &Call { kwargs, ..Call::new(fun) }).await?;
    Ok(Reply::new(map! { place.id() => value }, (retcode != 0 || runner.is_interrupted()).into()))
}

fn take_turn() -> Result<SemaphorePermit<'static>> {
    Ok(RUNNING.try_acquire().map_err(|_| format!("{MAX_RUNNING} orchestrations are running already"))?)
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::{at_limit, nth};

    use super::*;

    #[test]
    fn orchestrations_at_once() {
        let mut running = Vec::new();
        at_limit(256, "256 orchestrations", nth(|| take_turn().map(|it| running.push(it))));
    }
}
