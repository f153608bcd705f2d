//! The master's Unix socket, on which commands and the syndic make their requests.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use nix::unistd::{Uid, User};
use sylvite_common::MinionId;
use sylvite_common::glob::Glob;
use sylvite_modules::orchestration::Desk;
use sylvite_transport::local::{KeyState, LocalError, Progress, Publish, Reply, Request, Socket};
use tokio::net::{UnixListener, UnixStream};

use crate::events::Listener;
use crate::master::{Asker, Master};
use crate::publish::{self, Run};
use crate::runners::Runner;
use crate::{above, survey};

const STALLED_AFTER: Duration = Duration::from_secs(10);

/// Someone whom the kernel vouches for as root or as the master's own user. Every request needs one.
struct Operator {
    name: String,
}

pub(crate) async fn serve(master: Arc<Master>, listener: UnixListener) {
    let (own, own_name) = (Uid::effective(), own_name());
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                let operator = Operator::verify(&stream, own, &own_name);
                tokio::spawn(converse(master.clone(), Socket::new(stream), operator));
            }
            Err(error) => {
                tracing::error!("cannot take a local connection: {error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

pub(crate) fn own_name() -> String {
    static NAME: LazyLock<String> = LazyLock::new(|| {
        let own = Uid::effective();
        User::from_uid(own).ok().flatten().map_or_else(|| own.to_string(), |user| user.name)
    });
    NAME.clone()
}

impl Operator {
    fn verify(stream: &UnixStream, own: Uid, own_name: &str) -> Option<Self> {
        let uid = Uid::from_raw(stream.peer_cred().ok()?.uid());
        let name = if uid == own { Some(own_name) } else { uid.is_root().then_some("root") };
        Some(Self { name: name?.to_owned() })
    }

    /// The name that jobs are recorded under.
    fn user(&self, sudo_user: Option<&str>) -> Asker {
        Asker::user(sudo_user.map_or_else(|| self.name.clone(), |name| format!("sudo_{name}")))
    }
}

async fn converse(master: Arc<Master>, mut socket: Socket, operator: Option<Operator>) {
    let result = match operator {
        None => Err(LocalError::Refused("only root and the master's own user may use it".into())),
        Some(operator) => match socket.receive().await {
            Ok(Request::Uplink(terms)) => match socket.send(&Reply::Subscribed).await {
                Ok(()) => return above::serve(master, socket.into_stream(), terms).await,
                failure => failure,
            },
            Ok(request) => handle(&master, &mut socket, &operator, request).await,
            Err(error) => Err(error),
        },
    };
    if let Err(error) = result {
        // If the command has gone, there is nobody to tell.
        _ = socket.send(&Reply::Error(error.to_string())).await;
    }
}

async fn handle(master: &Arc<Master>, socket: &mut Socket, who: &Operator, request: Request) -> Result<(), LocalError> {
    let reply = match request {
        Request::Publish(request) => return follow(master, socket, who, request).await,
        Request::Events { after } => return listen(master, socket, after).await,
        Request::Preview(target) => {
            Reply::Minions(publish::preview(master, &target).await.map_err(LocalError::Refused)?)
        }
        Request::Run { call, timeout, sudo_user } => {
            let runner = Runner::new(master, who.user(sudo_user.as_deref()), timeout);
            let called = runner.interrupted_by(socket.closed(), runner.run(Desk::Runner, &call)).await;
            Reply::Ran { jid: called.jid, outcome: called.outcome }
        }
        Request::Start { call, timeout, sudo_user } => {
            let started = Runner::new(master, who.user(sudo_user.as_deref()), timeout).start(call).await;
            Reply::Job(Progress::Published(started.map_err(|why| LocalError::Refused(why.to_string()))?))
        }
        Request::Tree => Reply::Tree(survey::tree(master, survey::PATIENCE).await),
        Request::ListKeys => Reply::Keys(survey::list_keys(master, &KeyState::ALL, survey::PATIENCE).await),
        Request::ChangeKeys { action, keys } => {
            Reply::Keys(survey::change_keys(master, action, keys, survey::PATIENCE_FOR_CHANGES).await)
        }
        Request::ForgetLinks(globs) => Reply::Minions(forget_links(master, &globs)),
        Request::Uplink(_) => return Err(LocalError::Closed),
    };
    socket.send(&reply).await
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

async fn follow(master: &Arc<Master>, socket: &mut Socket, who: &Operator, request: Publish) -> Result<(), LocalError> {
    let user = who.user(request.sudo_user.as_deref());
    let mut run = Run::start(master, user, request).await.map_err(LocalError::Refused)?;
    loop {
        let progress = tokio::select! {
            biased;
            () = socket.closed() => return Ok(()),
            progress = run.next() => progress.map_err(LocalError::Refused)?,
        };
        let is_last = progress == Progress::Done;
        socket.send(&Reply::Job(progress)).await?;
        if is_last {
            return Ok(());
        }
    }
}

async fn listen(master: &Master, socket: &mut Socket, after: Option<u64>) -> Result<(), LocalError> {
    let mut listener = Listener::after(&master.journal, after.unwrap_or(u64::MAX));
    socket.send(&Reply::Subscribed).await?;
    loop {
        let events = tokio::select! {
            () = socket.closed() => return Ok(()),
            events = listener.next(&|_| true) => events.map_err(|error| LocalError::Refused(error.to_string()))?,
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
