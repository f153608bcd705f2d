//! `rollout.*`: a job that goes out in waves.

use std::sync::Arc;

use sylvite_common::function::{Function, Kwargs, Reply, Result};
use sylvite_common::target::Target;
use sylvite_common::{Map, functions};
use sylvite_macros::function;

use super::Runner;
use super::settings::Settings;
use crate::rollouts::{Detail, Handle, Plan, Rollout, Spec, Status, of_plan};

pub(super) const FUNCTIONS: &[Function] = functions![start, plan, list, status, watch, pause, resume, abort];

/// Starts a rollout, and returns its status. The remaining named arguments describe it, and go over those of the file.
#[function("rollout.start", example = "salt-run rollout.start tgt='web*' fun=state.apply arg=nginx waves=1,25%")]
async fn start(
    runner: &Runner,
    /// `salt://PATH`, or a whole path on the master.
    file: Option<String>,
    #[default("base")] saltenv: String,
    /// Return only when it has halted or ended, as `rollout.watch` does.
    #[default(false)]
    wait: bool,
    settings: Kwargs,
) -> Result<Reply> {
    let (master, planned) = (&runner.master, prepare(runner, file, &saltenv, settings.0).await?);
    let handle = master.rollouts.start(master, runner.who.clone(), planned).await?;
    if wait { outcome(runner, &handle).await } else { Ok(Reply::new(handle.report(Detail::Waves), 0)) }
}

/// Returns the waves that `rollout.start` would make of the same arguments, and starts nothing.
#[function("rollout.plan", example = "salt-run rollout.plan salt://rollouts/nginx.yaml", read_only)]
async fn plan(
    runner: &Runner,
    file: Option<String>,
    #[default("base")] saltenv: String,
    settings: Kwargs,
) -> Result<Map> {
    Ok(of_plan(&prepare(runner, file, &saltenv, settings.0).await?))
}

/// Lists the rollouts, oldest first.
#[function("rollout.list", example = "salt-run rollout.list", read_only)]
async fn list(runner: &Runner) -> Vec<Map> {
    runner.master.rollouts.list().iter().map(|it| it.report(Detail::Summary)).collect()
}

/// Returns how far a rollout is, wave by wave.
#[function("rollout.status", example = "salt-run rollout.status 20260102030405060708", read_only)]
async fn status(
    runner: &Runner,
    /// Its id, or its name.
    rollout: String,
    /// List the minions of each wave.
    #[default(false)]
    minions: bool,
) -> Result<Map> {
    Ok(find(runner, &rollout)?.report(if minions { Detail::Minions } else { Detail::Waves }))
}

/// Waits until a rollout has halted or ended, and returns its status. It fails unless that is `done`.
#[function("rollout.watch", example = "salt-run rollout.watch 20260102030405060708", read_only)]
async fn watch(
    runner: &Runner,
    rollout: String,
    /// The `revision` of a status. Return as soon as there is another or the master stops, and succeed.
    after: Option<u64>,
) -> Result<Reply> {
    let handle = find(runner, &rollout)?;
    let Some(after) = after else { return outcome(runner, &handle).await };
    _ = runner.unless_interrupted(handle.wait_until(|it| it.course.revision != after)).await;
    Ok(Reply::new(handle.report(Detail::Waves), 0))
}

/// Sends no more waves until it is resumed. One that is under way is seen through.
#[function("rollout.pause", example = "salt-run rollout.pause 20260102030405060708")]
async fn pause(runner: &Runner, rollout: String) -> Result<Map> {
    order(runner, &rollout, "pause", |it| it.pause(&runner.who.user)).await
}

/// Goes on with a rollout that is paused or halted. After a halt, the failures so far no longer count.
#[function("rollout.resume", example = "salt-run rollout.resume 20260102030405060708")]
async fn resume(runner: &Runner, rollout: String) -> Result<Map> {
    order(runner, &rollout, "resume", Rollout::resume).await
}

/// Ends a rollout for good. A job that has been sent runs on.
#[function("rollout.abort", example = "salt-run rollout.abort 20260102030405060708")]
async fn abort(runner: &Runner, rollout: String) -> Result<Map> {
    order(runner, &rollout, "abort", |it| it.abort(&runner.who.user)).await
}

fn find(runner: &Runner, word: &str) -> Result<Arc<Handle>> {
    Ok(runner.master.rollouts.find(word)?)
}

async fn outcome(runner: &Runner, handle: &Handle) -> Result<Reply> {
    let has_stopped = |it: &Rollout| it.course.status.is_final() || it.course.status == Status::Halted;
    runner.unless_interrupted(handle.wait_until(has_stopped)).await?;
    let report = handle.report(Detail::Waves);
    let is_done = report.get("status") == Some(&Status::Done.name().into());
    Ok(Reply::new(report, (!is_done).into()))
}

/// Ends when the disk has the change.
async fn order(
    runner: &Runner,
    word: &str,
    verb: &str,
    step: impl FnOnce(&mut Rollout) -> Result<(), String>,
) -> Result<Map> {
    let handle = find(runner, word)?;
    let (result, seq) = handle.change(&runner.master, step);
    result.map_err(|why| format!("cannot {verb} rollout {}: {why}", handle.id))?;
    let stored = runner.master.journal.commit(seq).await;
    stored.map_err(|error| format!("it holds for now, but may not outlast a restart: {error}"))?;
    Ok(handle.report(Detail::Waves))
}

async fn prepare(runner: &Runner, file: Option<String>, saltenv: &str, arguments: Map) -> Result<Plan> {
    let settings = Settings::load(runner, file, saltenv, arguments).await?;
    let spec = Spec::read(settings.written.clone()).map_err(|error| settings.locate(&error.path, error.to_string()))?;
    let plan = spec.plan(&runner.master).await.map_err(|why| settings.locate_by_start(why))?;
    let (terms, ids) = (&plan.terms, Target::list_of(plan.waves.iter().flat_map(|wave| &wave.ids)));
    runner.permit(&ids, std::slice::from_ref(&terms.call)).await?;
    if let Some(check) = &terms.check {
        runner.permit(check.target.as_ref().unwrap_or(&ids), std::slice::from_ref(&check.call)).await?;
    }
    Ok(plan)
}
