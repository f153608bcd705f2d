//! `transaction.*`: one change of config on many devices.

use std::sync::Arc;

use sylvite_common::function::{Error, Function, Kwargs, Reply, Result};
use sylvite_common::target::Target;
use sylvite_common::{Map, functions};
use sylvite_macros::function;

use super::Runner;
use super::settings::Settings;
use crate::publish::preview;
use crate::transactions::{Course, Handle, Holds, Phase, State, Terms, Then};

pub(super) const FUNCTIONS: &[Function] = functions![start, list, status, watch, commit, abort, reconcile];

/// Changes the config of every device that matches, or of none. The remaining named arguments describe the change, and
/// go over those of the file.
#[function("transaction.start", example = "salt-run transaction.start tgt='leaf*' template_name=salt://ntp.jinja")]
async fn start(
    runner: &Runner,
    /// `salt://PATH`, or a whole path on the master.
    file: Option<String>,
    /// Show the diffs, and change nothing.
    #[default(false)]
    test: bool,
    /// If False, it stops when the change is staged, for `transaction.commit` or `transaction.abort`.
    #[default(true)]
    commit: bool,
    /// Return only when it has ended or waits, as `transaction.watch` does.
    #[default(true)]
    wait: bool,
    settings: Kwargs,
) -> Result<Reply> {
    let saltenv = settings.0.get("saltenv").map_or("base".into(), |it| it.py_str());
    let (master, settings) = (&runner.master, Settings::load(runner, file, &saltenv, settings.0).await?);
    let then = if test {
        Then::Discard
    } else if commit {
        Then::Commit
    } else {
        Then::Wait
    };
    let mut terms =
        Terms::read(settings.written.clone(), then).map_err(|it| settings.locate(&it.path, it.to_string()))?;
    let located = |key: &str, why| settings.locate_by_start(format!("{key}: {why}"));
    let ids = preview(master, &terms.target).await.map_err(|why| located("tgt", why))?;
    if let Target::List(listed) = &terms.target
        && let Some(unknown) = listed.iter().find(|it| !ids.iter().any(|id| id.as_str() == *it))
    {
        return Err(located("tgt", format!("no minion has the id {unknown}")));
    }
    if let Some(target) = &mut terms.check_target {
        let checkers = preview(master, target).await.map_err(|why| located("check_tgt", why))?;
        checkers.first().ok_or_else(|| located("check_tgt", "it matches no minion".into()))?;
        *target = Target::list_of(&checkers);
    }
    let devices = Target::list_of(&ids);
    runner.permit(&devices, &[terms.as_call()]).await?;
    runner.permit(terms.check_target.as_ref().unwrap_or(&devices), &terms.check_calls()?).await?;
    let handle = master.transactions.start(master, runner.who.clone(), terms, ids);
    let handle = handle.map_err(|why| settings.locate_by_start(why))?;
    if wait { outcome(runner, &handle).await } else { stored(runner, &handle).await }
}

/// Lists the transactions, oldest first.
#[function("transaction.list", example = "salt-run transaction.list", read_only)]
async fn list(runner: &Runner) -> Result<Vec<Map>> {
    let mut listed = Vec::new();
    for handle in runner.master.transactions.list() {
        listed.extend(is_theirs(runner, &handle).await?.then(|| handle.summary()));
    }
    Ok(listed)
}

/// Returns how far a transaction is, its diffs, and which devices hold which config.
#[function("transaction.status", example = "salt-run transaction.status 20260102030405060708", read_only)]
async fn status(
    runner: &Runner,
    /// Its id, or its name.
    transaction: String,
) -> Result<Map> {
    Ok(find(runner, &transaction).await?.report())
}

/// Waits until a transaction has ended or waits to be committed, and returns its status. It fails for `rolled_back`
/// and `mixed`.
#[function("transaction.watch", example = "salt-run transaction.watch 20260102030405060708", read_only)]
async fn watch(
    runner: &Runner,
    transaction: String,
    /// A `status`. Return as soon as it has another or the master stops, and succeed.
    after: Option<String>,
) -> Result<Reply> {
    let handle = find(runner, &transaction).await?;
    let Some(after) = after else { return outcome(runner, &handle).await };
    _ = runner.unless_interrupted(handle.wait_until(|it| it.course.phase.name() != after)).await;
    stored(runner, &handle).await
}

/// Lets a transaction that is staged go on.
#[function("transaction.commit", example = "salt-run transaction.commit 20260102030405060708")]
async fn commit(runner: &Runner, transaction: String, #[default(true)] wait: bool) -> Result<Reply> {
    let handle = order(runner, &transaction, "commit", Course::approve).await?;
    if wait { outcome(runner, &handle).await } else { stored(runner, &handle).await }
}

/// Sends a transaction back that has not been decided.
#[function("transaction.abort", example = "salt-run transaction.abort 20260102030405060708")]
async fn abort(runner: &Runner, transaction: String) -> Result<Reply> {
    let handle = order(runner, &transaction, "abort", |it| it.abort(format!("aborted by {}", runner.who.user))).await?;
    stored(runner, &handle).await
}

/// Brings the devices of a transaction that ended `mixed` to one config. It fails while any still differs.
#[function("transaction.reconcile", example = "salt-run transaction.reconcile 20260102030405060708")]
async fn reconcile(
    runner: &Runner,
    transaction: String,
    /// `new` or `old`. By default it is what the transaction had decided.
    to: Option<String>,
    /// Also change those that hold neither config, or whose diff is no longer the same.
    #[default(false)]
    force: bool,
) -> Result<Reply> {
    let goal = match to.as_deref() {
        None => None,
        Some("new") => Some(Holds::New),
        Some("old") => Some(Holds::Old),
        Some(other) => return Err(Error::Invocation(format!("Argument 'to' must be new or old, not '{other}'"))),
    };
    let handle = find(runner, &transaction).await?;
    let devices = Target::list_of(handle.lock().course.devices.keys());
    runner.permit(handle.terms.check_target.as_ref().unwrap_or(&devices), &handle.terms.check_calls()?).await?;
    let done = runner.unless_interrupted(handle.reconcile(&runner.master, runner.who.clone(), goal, force)).await?;
    done.map_err(|why| format!("cannot reconcile transaction {}: {why}", handle.id))?;
    let is_mixed = handle.lock().course.phase == Phase::Mixed;
    Ok(Reply { retcode: is_mixed.into(), ..stored(runner, &handle).await? })
}

/// By its id, or the latest of that name, among those that the user could have made.
async fn find(runner: &Runner, word: &str) -> Result<Arc<Handle>> {
    let all = runner.master.transactions.list();
    for handle in all.into_iter().rev().filter(|it| it.id.as_str() == word || it.terms.name.as_deref() == Some(word)) {
        if is_theirs(runner, &handle).await? {
            return Ok(handle);
        }
    }
    Err(format!("no transaction has the id or name '{word}'").into())
}

async fn is_theirs(runner: &Runner, handle: &Handle) -> Result<bool> {
    let devices = Target::list_of(handle.lock().course.devices.keys());
    Ok(runner.refusal(&devices, &[handle.terms.as_call()]).await?.is_none())
}

async fn order(
    runner: &Runner,
    word: &str,
    verb: &str,
    step: impl FnOnce(&mut Course) -> Result<(), String>,
) -> Result<Arc<Handle>> {
    let handle = find(runner, word).await?;
    handle.change(&runner.master, step).map_err(|why| format!("cannot {verb} transaction {}: {why}", handle.id))?;
    Ok(handle)
}

async fn outcome(runner: &Runner, handle: &Handle) -> Result<Reply> {
    let rests = |it: &State| it.course.phase.is_final() || it.course.phase == Phase::Staged;
    let waited = runner.unless_interrupted(handle.wait_until(rests)).await;
    waited.map_err(|_| format!("The wait was interrupted, and transaction {} goes on", handle.id))?;
    let has_failed = matches!(handle.lock().course.phase, Phase::RolledBack | Phase::Mixed);
    Ok(Reply { retcode: has_failed.into(), ..stored(runner, handle).await? })
}

/// Nobody is told of a status that a crash could take back.
async fn stored(runner: &Runner, handle: &Handle) -> Result<Reply> {
    let (report, journal) = (handle.report(), &runner.master.journal);
    journal
        .commit(journal.head())
        .await
        .map_err(|error| format!("transaction {} waits for the disk: {error}", handle.id))?;
    Ok(Reply::new(report, 0))
}
