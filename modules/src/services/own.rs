//! Keeps a job from stopping the minion that runs it: a stop or a restart waits until the job has returned.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use sylvite_common::capability::{Command, Host, Program, ThisJob, opts};
use sylvite_common::function::Result;
use sylvite_common::{Jid, files, lock};
use sylvite_render::Place;

use super::init::Verb;
use super::systemd;
use crate::host::{Tool, which};

const LOOK_EVERY: Duration = Duration::from_millis(100);

/// Whether this is the daemon, and not `salt-call`.
pub fn is_minion(place: &Place) -> bool {
    opts(&*place.capabilities).get("__cli").is_some_and(|it| it.as_str() == Some("salt-minion"))
}

/// The system service of systemd that this process is part of.
pub fn enclosing_unit() -> Option<String> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok().filter(|_| systemd::is_booted())?;
    let paths = groups.lines().filter(|it| it.contains(":/system.slice/") && it.ends_with(".service"));
    paths.filter_map(|it| it.rsplit('/').next()).next_back().map(String::from)
}

pub fn unit(place: &Place) -> Option<String> {
    enclosing_unit().filter(|_| is_minion(place))
}

/// Whether a job has asked for a stop, and none for a start since.
pub(super) fn is_to_stop() -> bool {
    pending().as_ref().is_some_and(|it| it.1 == Verb::Stop)
}

/// Puts off what would stop the minion's own service, and returns whether it has. `command` gives the words for a verb.
pub(super) fn put_off(place: &Place, verb: Verb, command: impl Fn(Verb) -> Vec<String>) -> Result<bool> {
    let verb = if verb == Verb::Start && is_to_stop() { Verb::Restart } else { verb };
    if matches!(verb, Verb::Start | Verb::Reload) {
        return Ok(false);
    }
    let jid = this_jid(place)?;
    *pending() = Some((jid.clone(), verb, command(verb)));
    // On its stop, the minion delivers or keeps the return that it has by then.
    after_job(place, Duration::ZERO, move || Some(pending().take_if(|it| it.0 == jid)?.2)).map(|()| true)
}

/// Runs a command, if `words` then gives one, a `pause` after this job has ended.
pub fn after_job(
    place: &Place,
    pause: Duration,
    words: impl FnOnce() -> Option<Vec<String>> + Send + 'static,
) -> Result<()> {
    let (jid, minion) = (this_jid(place)?, place.capabilities.clone());
    let afterwards = async move {
        let (jobs, host) = minion.jobs().zip(minion.host())?;
        // Signal 0 only asks whether it runs.
        while jobs.signal(&jid, 0).await != Ok(None) {
            tokio::time::sleep(LOOK_EVERY).await;
        }
        tokio::time::sleep(pause).await;
        let program = Program::Words(words()?);
        let command = Command { program, background: true, cwd: Some("/".into()), ..Command::default() };
        host.run(command, None).await.inspect_err(|why| tracing::error!("after job {jid}: {why}")).ok()
    };
    place.wait(async { drop(tokio::spawn(afterwards)) });
    Ok(())
}

fn this_jid(place: &Place) -> Result<Jid> {
    Ok(place.get::<dyn ThisJob>()?.job().ok_or("It is not part of a job")?.jid.clone())
}

/// The last thing that a job has asked for.
fn pending() -> MutexGuard<'static, Option<(Jid, Verb, Vec<String>)>> {
    static PENDING: Mutex<Option<(Jid, Verb, Vec<String>)>> = Mutex::new(None);
    lock(&PENDING)
}

/// A folder to put first in the `PATH` of packages' scripts. Its `systemctl` puts off what would stop this minion.
pub fn guard_folder(place: &Place) -> Option<PathBuf> {
    let real = unit(place).and_then(|_| which("systemctl"))?;
    let folder = place.get::<dyn Host>().ok()?.cache_dir().join("sylvite/guard");
    let script = include_str!("guard.sh").replace("SYSTEMCTL", &crate::shell_words::quote(&real));
    let made = files::make_private_dir(&folder)
        .and_then(|()| files::replace(&folder.join("systemctl"), script.as_bytes(), 0o755));
    // A full disk must not keep away the job that would free it.
    made.inspect_err(|why| tracing::warn!("a package may stop this minion: {why}")).ok().map(|()| folder)
}

/// Has `run` run the tool, and then schedules what the guard has put off meanwhile.
pub fn sparing<T>(place: &Place, scratch: &Path, tool: Tool, run: impl FnOnce(Tool) -> Result<T>) -> Result<T> {
    let Some(unit) = unit(place) else { return run(tool) };
    let notes = scratch.join("put-off");
    let result = run(tool.env("SYLVITE_UNIT", &unit).env("SYLVITE_PUT_OFF", notes.to_string_lossy()));
    for line in fs::read_to_string(notes).unwrap_or_default().lines() {
        let verb = [Verb::Start, Verb::Stop].into_iter().find(|it| it.word() == line).unwrap_or(Verb::Restart);
        put_off(place, verb, |verb| systemd::unattended(verb, &unit))?;
    }
    result
}
