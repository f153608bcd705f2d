//! Each request: first what it takes, then what it does.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use sylvite_common::glob::Glob;
use sylvite_common::job::Call;
use sylvite_common::rules::Kind;
use sylvite_common::{Jid, Map, MinionId, Value, map};
use sylvite_modules::orchestration::Desk;
use sylvite_transport::local::LocalError::{self, Refused};
use sylvite_transport::local::{Denial, KeyState, Progress, Publish, Reply, Request, Socket};

use crate::access::Caller;
use crate::events::{self, Listener};
use crate::master::Master;
use crate::publish::Run;
use crate::runners::Runner;
use crate::survey;

const STALLED_AFTER: Duration = Duration::from_secs(10);
const MAX_HOOK_PATH: usize = 1024;
const LARGE_RETURN: usize = 1 << 20;

pub(super) async fn handle(
    master: &Arc<Master>,
    socket: &mut Socket,
    who: &Caller,
    request: Request,
) -> Result<(), LocalError> {
    let reply = match request {
        Request::Publish(request) => return follow(master, socket, who, request, None).await,
        Request::Resume { publish, jids, left } => {
            return follow(master, socket, who, publish, Some((jids, left))).await;
        }
        Request::Events { after } => return listen(master, socket, who, after).await,
        Request::Preview(target) => Reply::Minions(who.preview(master, &target).await?),
        Request::Run { call, timeout, sudo_user } => {
            let who = who.permit_call(master, Kind::Runner, &call, sudo_user.as_deref())?;
            run(Runner::new(master, who, timeout), Desk::Runner, call, Some(socket)).await?
        }
        Request::Start { call, timeout, sudo_user } => {
            let who = who.permit_call(master, Kind::Runner, &call, sudo_user.as_deref())?;
            run(Runner::new(master, who, timeout), Desk::Runner, call, None).await?
        }
        Request::Wheel { call, wait } => {
            let who = who.permit_call(master, Kind::Wheel, &call, None)?;
            run(Runner::new(master, who, None), Desk::Wheel, call, wait.then_some(&mut *socket)).await?
        }
        Request::Tree => {
            who.permit_call(master, Kind::Runner, &Call::new("manage.status"), None)?;
            Reply::Tree(survey::tree(master, survey::PATIENCE).await)
        }
        Request::Doctor { id, within } => {
            who.permit_call(master, Kind::Runner, &Call::new("manage.status"), None)?;
            Reply::Diagnosis(crate::doctor::diagnose(master, &id, within).await)
        }
        Request::View { name, query } => Reply::View(crate::views::show(master, who, &name, query).await?),
        Request::Trace { jid, within } => {
            let call = Call { args: vec![(&jid).into()], ..Call::new("jobs.list_job") };
            let who = who.permit_call(master, Kind::Runner, &call, None)?;
            Reply::Trace(Box::pin(crate::trace::trace(master, &who, &jid, within)).await.map_err(Refused)?.into())
        }
        Request::ListKeys => {
            who.permit_call(master, Kind::Wheel, &Call::new("key.list_all"), None)?;
            Reply::Keys(survey::list_keys(master, &KeyState::ALL, survey::PATIENCE).await)
        }
        Request::ChangeKeys { action, keys } => {
            let who = who.permit_keys(master, action, &keys)?;
            Reply::Keys(survey::change_keys(master, &who, action, keys, survey::PATIENCE_FOR_CHANGES).await)
        }
        Request::ForgetLinks(globs) => {
            let (mut facts, ids) =
                (who.permit_operator(master, "forget links")?.described(), forget_links(master, &globs));
            facts.extend(map! { "act" => "forget link", "ids" => globs });
            master.access.audit.record("key", facts);
            Reply::Minions(ids)
        }
        Request::Login { lifetime } => Reply::Session(who.log_in(master, lifetime).await?.map_err(Refused)?),
        Request::WhoAmI => Reply::Session(who.session(master)?),
        Request::Logout => who.log_out(master).await?.map(|()| Reply::Done).map_err(Refused)?,
        Request::Hook { path, data } => hook(master, who, &path, data).await?,
        Request::Refused { what, why } => who.note_refusal(master, &what, &why).map(|()| Reply::Done)?,
        Request::Uplink { .. } | Request::As(_) | Request::Pause | Request::Leader => {
            return Err(Denial::Forbidden("that may not be asked here".into()).into());
        }
    };
    socket.send(&reply).await
}

/// With a socket it waits, and a caller who hangs up interrupts the call.
async fn run(runner: Runner, desk: Desk, call: Call, socket: Option<&mut Socket>) -> Result<Reply, LocalError> {
    let Some(socket) = socket else {
        let started = runner.start(desk, call).await.map_err(|why| Refused(why.to_string()))?;
        return Ok(Reply::Job(Progress::Published(started)));
    };
    let called = runner.interrupted_by(socket.closed(), runner.run(desk, &call)).await;
    Ok(Reply::Ran { jid: called.jid, outcome: called.outcome })
}

async fn hook(master: &Master, who: &Caller, path: &str, data: Map) -> Result<Reply, LocalError> {
    if path.len() > MAX_HOOK_PATH || path.contains(char::is_control) {
        let path = Value::from(format!("{path:.100}")).py_repr();
        return Err(Refused(format!(
            "the path {path} is longer than {MAX_HOOK_PATH} bytes, or has a control character"
        )));
    }
    let event =
        events::now(if path.is_empty() { "salt/netapi/hook".into() } else { format!("salt/netapi/hook/{path}") }, data);
    event.check_size().map_err(|why| Refused(format!("the event is refused: {why}")))?;
    who.permit_hook(master, &event.tag)?;
    master.journal.check().map_err(|why| Refused(format!("the master takes no events now, because {why}")))?;
    let stored = master.journal.commit(master.fire(event)).await;
    stored.map(|()| Reply::Done).map_err(|why| Refused(format!("the event may be lost: {why}")))
}

fn forget_links(master: &Master, globs: &[String]) -> Vec<MinionId> {
    let globs: Vec<Glob> = globs.iter().map(|glob| Glob::new(glob)).collect();
    master.with(|core| {
        let matching = core.linked_ids().filter(|id| globs.iter().any(|glob| glob.matches(id.as_str())));
        let mut ids: Vec<MinionId> = matching.cloned().collect();
        ids.sort_unstable();
        ids.iter().for_each(|id| core.forget_link(id));
        ids
    })
}

/// `earlier` has the jobs that the request has led to before, and the minions that are yet to be accounted for.
async fn follow(
    master: &Arc<Master>,
    socket: &mut Socket,
    who: &Caller,
    request: Publish,
    earlier: Option<(Vec<Jid>, Vec<MinionId>)>,
) -> Result<(), LocalError> {
    let (asker, only) = who.permit_job(master, &request).await?;
    let mut withdrawn = Box::pin(withdrawn(master, who, request.clone(), only.clone()));
    let run = match earlier {
        None => Run::start_within(master, asker, request, only).await,
        Some((jids, left)) => Run::resume(master, asker, request, only, jids, left).await,
    };
    let mut run = run.map_err(Refused)?;
    let mut revoked = std::pin::pin!(who.revoked(master));
    loop {
        let progress = tokio::select! {
            biased;
            () = socket.closed() => return Ok(()),
            denial = &mut revoked => return Err(denial.into()),
            error = &mut withdrawn => return Err(error),
            progress = run.next() => progress.map_err(Refused)?,
        };
        let is_last = progress == Progress::Done;
        match &progress {
            Progress::Returns(all) if all.iter().any(|it| it.size() > LARGE_RETURN) => {
                socket.send_large(Reply::Job(progress)).await?;
            }
            _ => socket.send(&Reply::Job(progress)).await?,
        }
        if is_last {
            return Ok(());
        }
    }
}

/// Ends when a reload has taken away the right to this job, or to one of its minions.
async fn withdrawn(master: &Master, who: &Caller, request: Publish, only: Option<Vec<MinionId>>) -> LocalError {
    let mut latest: Option<Caller> = None;
    loop {
        let who = latest.as_ref().unwrap_or(who);
        who.outdated(master).await;
        let check = async {
            let who = who.renewed(master).await?;
            let Some(allowed) = who.permit_job(master, &request).await?.1 else { return Ok(who) };
            let allowed: HashSet<_> = allowed.into_iter().collect();
            if only.as_ref().is_some_and(|ids| ids.iter().all(|id| allowed.contains(id))) {
                return Ok(who);
            }
            let why = "Authorization error occurred: the master's new config allows this job on fewer minions";
            Err(LocalError::from(Denial::Forbidden(why.into())))
        };
        latest = match check.await {
            Ok(who) => Some(who),
            Err(error) => return error,
        };
    }
}

/// After a reload it goes on from where it was, with the rights that are left.
async fn listen(master: &Master, socket: &mut Socket, who: &Caller, after: Option<u64>) -> Result<(), LocalError> {
    who.permit_reading(master, "events")?;
    let (mut cursor, mut latest) = (after.unwrap_or(u64::MAX).min(master.journal.head()), None::<Caller>);
    socket.send(&Reply::Subscribed).await?;
    loop {
        let who = latest.as_ref().unwrap_or(who);
        let Some(reached) = send_events(master, socket, who, cursor).await? else { return Ok(()) };
        (cursor, latest) = (reached, Some(who.renewed(master).await?));
    }
}

/// Returns at a reload with its cursor, and with none when the listener has gone.
async fn send_events(
    master: &Master,
    socket: &mut Socket,
    who: &Caller,
    after: u64,
) -> Result<Option<u64>, LocalError> {
    let mut listener = Listener::after(&master.journal, after).within(who.permit_reading(master, "events")?);
    let (mut revoked, mut expired) = (std::pin::pin!(who.revoked(master)), std::pin::pin!(who.expired()));
    let mut outdated = std::pin::pin!(who.outdated(master));
    loop {
        let events = tokio::select! {
            biased;
            () = socket.closed() => return Ok(None),
            () = &mut outdated => return Ok(Some(listener.cursor())),
            denial = &mut revoked => return Err(denial.into()),
            denial = &mut expired => return Err(denial.into()),
            events = listener.next(&|_| true) => events.map_err(|error| Refused(error.to_string()))?,
        };
        let reply = Reply::Events(events.into_iter().map(|it| (it.cursor, it.event)).collect());
        let mut sent = std::pin::pin!(socket.send(&reply));
        match tokio::time::timeout(STALLED_AFTER, &mut sent).await {
            Ok(result) => result?,
            Err(_) => {
                tracing::warn!("a listener for events has read nothing for {STALLED_AFTER:?}; only it falls behind");
                sent.await?;
            }
        }
    }
}
