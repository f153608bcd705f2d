//! `rollout.*`: a job that goes out in waves.

use std::path::PathBuf;
use std::sync::Arc;

use sylvite_common::capability::Files;
use sylvite_common::function::{Error, Function, Kwargs, Reply, Result};
use sylvite_common::yaml::{self, Document};
use sylvite_common::{Map, Value, functions};
use sylvite_macros::function;

use super::Runner;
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

async fn prepare(runner: &Runner, file: Option<String>, saltenv: &str, settings: Map) -> Result<Plan> {
    let mut written = Map::new();
    let mut source = None;
    if let Some(file) = file {
        let document = read(runner, &file, saltenv).await?;
        written = document.value.as_map().cloned().ok_or_else(|| format!("{file}:1: expected a map of settings"))?;
        source = Some((file, document));
    }
    written.extend(settings.clone());
    // What the arguments do not give is the file's.
    let located = |path: &[String], why: String| {
        let is_argument = path.first().is_some_and(|key| settings.contains_key(key.as_str()));
        let at = source.as_ref().filter(|_| !is_argument).map(|(file, it)| format!("{file}:{}: ", it.line_of(path)));
        Error::new(at.unwrap_or_default() + &why)
    };
    let spec = Spec::read(written).map_err(|error| located(&error.path, error.to_string()))?;
    spec.plan(&runner.master).await.map_err(|why| {
        let path = why.split(':').next().unwrap_or_default().split('.').map(String::from).collect::<Vec<_>>();
        located(&path, why)
    })
}

async fn read(runner: &Runner, file: &str, saltenv: &str) -> Result<Document> {
    let path = match file.strip_prefix("salt://") {
        Some(path) => {
            let fetched = runner.master.files.files.fetch(saltenv, path).await?;
            fetched.ok_or_else(|| format!("there is no {file} in the environment {saltenv}"))?.path
        }
        None if file.starts_with('/') => PathBuf::from(file),
        None => {
            let why = format!("Argument 'file' must start with salt:// or /, not {}", Value::from(file).py_repr());
            return Err(Error::Invocation(why));
        }
    };
    let read = tokio::task::spawn_blocking(move || yaml::read_document(path)).await.map_err(|it| it.to_string())?;
    read.map_err(|error| yaml::FileError { path: file.into(), ..error }.to_string().into())
}
