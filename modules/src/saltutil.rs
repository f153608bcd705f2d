//! `saltutil.*`: manages the minion itself.

use nix::sys::signal::Signal;
use sylvite_common::capability::{Grains, Jobs};
use sylvite_common::function::{Error, Function, Result, Unsupported};
use sylvite_common::glob::Glob;
use sylvite_common::{Jid, Map, Value, functions};
use sylvite_macros::function;

pub const FUNCTIONS: &[Function] = functions![
    running,
    is_running,
    find_job,
    signal_job,
    term_job,
    kill_job,
    term_all_jobs,
    kill_all_jobs,
    refresh_grains,
];

/// Lists the other jobs that run on the minion.
#[function("saltutil.running", example = "salt '*' saltutil.running", read_only)]
async fn running(jobs: &dyn Jobs) -> Result<Vec<Map>> {
    Ok(jobs.running().await?)
}

/// Lists the running jobs whose function matches a glob.
#[function("saltutil.is_running", example = "salt '*' saltutil.is_running 'cmd.*'", read_only)]
async fn is_running(jobs: &dyn Jobs, fun: String) -> Result<Vec<Map>> {
    let (mut running, glob) = (jobs.running().await?, Glob::new(&fun));
    let names = |fun: &Value| fun.as_str().is_some_and(|fun| glob.matches(fun));
    running.retain(|job| job.get("fun").is_some_and(|it| names(it) || it.as_list().unwrap_or(&[]).iter().any(names)));
    Ok(running)
}

/// Returns a running job, or an empty map.
#[function("saltutil.find_job", example = "salt '*' saltutil.find_job 20260102030405060708", read_only)]
async fn find_job(jobs: &dyn Jobs, jid: String) -> Result<Map> {
    Ok(jobs.running().await?.into_iter().find(|job| jid_of(job) == Some(&jid)).unwrap_or_default())
}

/// Sends a signal, by its number, to a job and to the commands that it runs.
#[function("saltutil.signal_job", example = "salt '*' saltutil.signal_job 20260102030405060708 15")]
async fn signal_job(jobs: &dyn Jobs, jid: String, sig: i32) -> Result<String> {
    if sig != 0 && Signal::try_from(sig).is_err() {
        return Err(Error::Invocation(format!("Argument 'sig' must be the number of a signal, not {sig}")));
    }
    // No job runs under what is not a jid, and Salt answers for both alike.
    let Ok(jid) = jid.parse::<Jid>() else { return Ok(String::new()) };
    let pid = jobs.signal(&jid, sig).await?;
    Ok(pid.map(|pid| format!("Signal {sig} sent to job {jid} at pid {pid}")).unwrap_or_default())
}

/// Sends SIGTERM to a job and to the commands that it runs.
#[function("saltutil.term_job", example = "salt '*' saltutil.term_job 20260102030405060708")]
async fn term_job(jobs: &dyn Jobs, jid: String) -> Result<String> {
    signal_job(jobs, jid, Signal::SIGTERM as i32).await
}

/// Sends SIGKILL to a job and to the commands that it runs.
#[function("saltutil.kill_job", example = "salt '*' saltutil.kill_job 20260102030405060708")]
async fn kill_job(jobs: &dyn Jobs, jid: String) -> Result<String> {
    signal_job(jobs, jid, Signal::SIGKILL as i32).await
}

/// Sends SIGTERM to every other job.
#[function("saltutil.term_all_jobs", example = "salt '*' saltutil.term_all_jobs")]
async fn term_all_jobs(jobs: &dyn Jobs) -> Result<Vec<String>> {
    signal_all(jobs, Signal::SIGTERM).await
}

/// Sends SIGKILL to every other job.
#[function("saltutil.kill_all_jobs", example = "salt '*' saltutil.kill_all_jobs")]
async fn kill_all_jobs(jobs: &dyn Jobs) -> Result<Vec<String>> {
    signal_all(jobs, Signal::SIGKILL).await
}

/// Computes the grains anew and tells the master.
#[function("saltutil.refresh_grains", example = "salt '*' saltutil.refresh_grains")]
async fn refresh_grains(
    grains: &dyn Grains,
    /// Refresh the pillar too.
    #[named]
    #[default(true)]
    refresh_pillar: bool,
    #[named]
    #[default(false)]
    _clean_pillar_cache: Unsupported,
) -> Result<bool> {
    grains.refresh(refresh_pillar).await?;
    Ok(true)
}

async fn signal_all(jobs: &dyn Jobs, signal: Signal) -> Result<Vec<String>> {
    let mut messages = Vec::new();
    for job in jobs.running().await? {
        messages.push(signal_job(jobs, jid_of(&job).unwrap_or("").to_owned(), signal as i32).await?);
    }
    Ok(messages)
}

fn jid_of(job: &Map) -> Option<&str> {
    job.get("jid")?.as_str()
}
