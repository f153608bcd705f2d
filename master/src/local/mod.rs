//! The master's Unix socket, on which commands, the API and the syndic make their requests.

#[cfg(test)]
mod limits;
mod requests;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use nix::unistd::{Uid, User};
use sylvite_transport::link::{Inbound, MAX_JOB};
use sylvite_transport::local::{Account, LocalError, Reply, Request, Socket};
use tokio::net::{UnixListener, UnixStream};

use crate::above;
use crate::access::Caller;
use crate::cluster::Member;
use crate::core::Upper;
use crate::master::Master;

/// For the other accounts of this host: how many connections one may have, and all together.
const MAX_CONNECTIONS: [usize; 2] = [64, 512];

/// How long such an account has to send each message.
const PATIENCE: Duration = Duration::from_secs(10);

/// How much it may send before it is known to have any rule.
const MAX_PASS: usize = 64 << 10;

pub(crate) async fn serve(master: Arc<Master>, listener: UnixListener) {
    accept(listener, move |stream, account| converse(master.clone(), Socket::new(stream), account, false)).await;
}

/// Serves a command that another master of the cluster passes on.
pub(crate) async fn serve_passed(master: Arc<Master>, mut stream: Inbound, account: Account) -> std::io::Result<()> {
    stream.get_mut().0.move_here()?;
    stream.get_ref().0.keep_alive();
    let (mut near, far) = UnixStream::pair()?;
    tokio::spawn(converse(master, Socket::new(far), account, true));
    crate::cluster::pipe(&mut stream, &mut near).await
}

/// Hands each connection, with its account, to a task of its own.
pub(crate) async fn accept<F: Future<Output = ()> + Send + 'static>(
    listener: UnixListener,
    take: impl Fn(UnixStream, Account) -> F + Clone + Send + 'static,
) {
    let (own, mut guests) = (Uid::effective(), HashMap::new());
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::error!("cannot take a local connection: {error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
                continue;
            }
        };
        let Ok(uid) = stream.peer_cred().map(|it| Uid::from_raw(it.uid())) else { continue };
        let take = take.clone();
        if uid == own || uid.is_root() {
            let name = if uid == own { own_name() } else { "root".into() };
            tokio::spawn(take(stream, Account { name, is_operator: true }));
        } else if let Some(seat) = take_seat(&mut guests, uid) {
            tokio::spawn(async move {
                // The name may come from a directory that is slow.
                let Ok(name) = tokio::task::spawn_blocking(move || name_of(uid)).await else { return };
                take(stream, Account { name, is_operator: false }).await;
                drop(seat);
            });
        }
    }
}

pub(crate) fn own_name() -> String {
    static NAME: LazyLock<String> = LazyLock::new(|| name_of(Uid::effective()));
    NAME.clone()
}

fn name_of(uid: Uid) -> String {
    User::from_uid(uid).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name)
}

/// Each connection holds a copy of its account's `Arc`.
fn take_seat(guests: &mut HashMap<Uid, Arc<()>>, uid: Uid) -> Option<Arc<()>> {
    let taken = |seats: &Arc<()>| Arc::strong_count(seats) - 1;
    guests.retain(|_, seats| taken(seats) > 0);
    let (all, seats) = (guests.values().map(taken).sum::<usize>(), guests.entry(uid).or_default());
    (taken(seats) < MAX_CONNECTIONS[0] && all < MAX_CONNECTIONS[1]).then(|| seats.clone())
}

/// `is_passed` for a connection that was made at another master of the cluster.
async fn converse(master: Arc<Master>, mut socket: Socket, account: Account, is_passed: bool) {
    let is_operator = |caller: &Caller, request| caller.permit_operator(&master, request).is_ok();
    let result = match hear(&master, &mut socket, account).await {
        Ok((caller, Request::Uplink { terms, masters, place })) if !is_passed && is_operator(&caller, "uplink") => {
            match socket.send(&Reply::Subscribed).await {
                Ok(()) => {
                    return above::serve(
                        master,
                        socket.into_stream(),
                        terms,
                        Upper { masters, place, store: terms.store },
                    )
                    .await;
                }
                failure => failure,
            }
        }
        Ok((caller, Request::Pause)) if master.config().store.is_none() && is_operator(&caller, "pause") => {
            _ = socket.into_stream().into_std().map(|stream| master.pauses.try_send(stream));
            return;
        }
        Ok((caller, Request::Leader)) if is_operator(&caller, "leader") => {
            socket.send(&Reply::Leader(is_passed.then(|| Member::of(&master.config()).to_string()))).await
        }
        Ok((caller, request)) => requests::handle(&master, &mut socket, &caller, request).await,
        Err(error) => Err(error),
    };
    let reply = match result {
        Ok(()) => return,
        Err(LocalError::NotAllowed(denial)) => Reply::Denied(denial),
        Err(error) => Reply::Error(error.to_string()),
    };
    // If the command has gone, there is nobody to tell.
    _ = tokio::time::timeout(PATIENCE, socket.send(&reply)).await;
}

/// Nothing large is read from anyone who has not been let in.
async fn hear(master: &Master, socket: &mut Socket, account: Account) -> Result<(Caller, Request), LocalError> {
    let has_rules = || !master.config().access.local.pages_of(&account.name, &[], true).is_empty();
    let limit = (!account.is_operator).then_some(MAX_JOB);
    match receive(socket, limit.map(|most| if has_rules() { most } else { MAX_PASS })).await? {
        Request::As(pass) => {
            let (caller, request) = (Caller::verify(master, account, Some(pass)).await?, receive(socket, limit).await?);
            Ok((caller.up_to_date(master).await?, request))
        }
        request => Ok((Caller::verify(master, account, None).await?, request)),
    }
}

async fn receive(socket: &mut Socket, limit: Option<usize>) -> Result<Request, LocalError> {
    let Some(most) = limit else { return socket.receive().await };
    let late = |_| Err(LocalError::Refused(format!("no request came within {PATIENCE:?}")));
    tokio::time::timeout(PATIENCE, socket.receive_up_to(most)).await.unwrap_or_else(late)
}
