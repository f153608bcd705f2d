//! What a master does with its connections while another leads.
//!
//! A node's bytes are passed on unread, so its TLS ends at the leader. A command's go inside TLS of their own, on the
//! key that all masters have.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use sylvite_common::config::MasterConfig;
use sylvite_transport::keys::KeyPair;
use sylvite_transport::link::{
    Greeting, Hello, LinkError, Outbound, Role, Time, connect_tls, read_greeting, write_greeting,
};
use sylvite_transport::local::{Account, Reply, Socket};
use sylvite_transport::{net, relay};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::{Member, Shared};
use crate::entrances::Port;
use crate::local;

/// For how many leases a connection waits for a leader that answers.
const PATIENCE: u32 = 5;
const RETRY_AFTER: Duration = Duration::from_millis(200);

/// No more connections are taken once the result is dropped. Those that wait go to whoever leads then.
pub(super) fn start(shared: &Arc<Shared>) -> io::Result<JoinSet<()>> {
    let mut tasks = JoinSet::new();
    let Some(entrances) = shared.entrances.get() else { return Ok(tasks) };
    // Each takes two files, and some are left for commands and the store.
    let places = places_for(entrances.open_files);
    for &port in shared.me.ports.keys() {
        entrances.port(port)?.map(|listener| tasks.spawn(pass_nodes(shared.clone(), port, listener, places.clone())));
    }
    let shared = shared.clone();
    tasks.spawn(local::accept(entrances.socket()?, move |stream, account| {
        pass_command(shared.clone(), stream, account)
    }));
    Ok(tasks)
}

async fn pass_nodes(shared: Arc<Shared>, port: Port, listener: TcpListener, places: Arc<Semaphore>) {
    loop {
        let (node, _) = net::accept(&listener).await;
        let (shared, Ok(place)) = (shared.clone(), places.clone().try_acquire_owned()) else { continue };
        if port != Port::Link {
            // Salt's wire has no heartbeats.
            _ = net::keep_alive(&node);
        }
        tokio::spawn(async move {
            if let Ok((term, leader)) = reach(&shared, |leader| connect(leader, port)).await {
                during(&shared, term, relay::splice(node, leader)).await;
            }
            drop(place);
        });
    }
}

async fn pass_command(shared: Arc<Shared>, mut stream: UnixStream, account: Account) {
    match reach(&shared, |leader| introduce(leader, &shared.config, account.clone())).await {
        Ok((term, mut leader)) => during(&shared, term, pipe(&mut stream, &mut leader)).await,
        Err(why) => _ = Socket::new(stream).send(&Reply::Error(why)).await,
    }
}

/// Tries whoever leads, until that succeeds. Returns the term too.
async fn reach<T, F: Future<Output = Result<T, LinkError>>>(
    shared: &Shared,
    open: impl Fn(Member) -> F,
) -> Result<(i64, T), String> {
    let (mut leaders, mut failure) = (shared.leader.subscribe(), None);
    let attempts = async {
        loop {
            let leader = leaders.borrow_and_update().clone();
            let attempt = async {
                let Some((term, leader)) = leader else { return std::future::pending().await };
                loop {
                    match open(leader.clone()).await {
                        Ok(open) => return (term, open),
                        Err(error) => {
                            failure = Some(format!(
                                "the master {leader} leads the cluster, and cannot be reached from here: {error}"
                            ))
                        }
                    }
                    tokio::time::sleep(RETRY_AFTER).await;
                }
            };
            tokio::select! {
                reached = attempt => return reached,
                _ = leaders.changed() => {}
            }
        }
    };
    let reached = patiently(shared.lease, attempts).await;
    let complaint = || Some(shared.told.lock().ok()?.clone()).filter(|it| !it.is_empty());
    reached.ok_or_else(|| {
        complaint()
            .or(failure)
            .unwrap_or_else(|| "no master of the cluster leads, or the one that does is silent".into())
    })
}

/// A leader that has frozen would keep its connections open.
async fn during(shared: &Shared, term: i64, work: impl Future<Output = io::Result<()>>) {
    let mut leaders = shared.leader.subscribe();
    tokio::select! {
        _ = work => {}
        _ = leaders.wait_for(|leader| leader.as_ref().is_none_or(|it| it.0 != term)) => {}
    }
}

async fn connect(leader: Member, port: Port) -> Result<TcpStream, LinkError> {
    let port = leader.ports.get(&port).ok_or_else(|| LinkError::Refused("it does not listen on that port".into()))?;
    Ok(TcpStream::connect((leader.host.as_str(), *port)).await?)
}

async fn introduce(leader: Member, config: &MasterConfig, account: Account) -> Result<Outbound, LinkError> {
    let refused = |why: &dyn ToString| LinkError::Refused(why.to_string());
    let key = KeyPair::load(&config.node.pki_dir.join("master.pem")).map_err(|error| refused(&error))?;
    let socket = connect(leader, Port::Link).await?;
    _ = net::keep_alive(&socket);
    let (mut stream, shown) = connect_tls(socket, &key).await?;
    if shown != *key.public() {
        return Err(refused(&"it has another key than this master"));
    }
    let hello =
        Hello::new(&"master".parse().map_err(|error| refused(&error))?, Role::Caller, Duration::ZERO, Time::now());
    write_greeting(&mut stream, &Hello { passes: Some(account.into()), ..hello }).await?;
    match read_greeting(&mut stream).await? {
        Greeting::Granted => Ok(stream),
        Greeting::Refused(refusal) => Err(refused(&refusal)),
        _ => Err(LinkError::Protocol("it took a master for a minion")),
    }
}

/// Passes bytes both ways, and ends when either side has nothing more to send.
pub(crate) async fn pipe(
    one: &mut (impl AsyncRead + AsyncWrite + Unpin),
    other: &mut (impl AsyncRead + AsyncWrite + Unpin),
) -> io::Result<()> {
    async fn copy(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
        let mut buffer = vec![0; 16 << 10];
        loop {
            let count = tokio::io::AsyncReadExt::read(&mut from, &mut buffer).await?;
            if count == 0 {
                return to.shutdown().await;
            }
            // A side that has hung up may have said why, and that is still to be read.
            if to.write_all(&buffer[..count]).await.and(to.flush().await).is_err() {
                return tokio::time::timeout(Duration::from_secs(1), std::future::pending()).await?;
            }
        }
    }
    let ((from_one, to_one), (from_other, to_other)) = (tokio::io::split(one), tokio::io::split(other));
    tokio::select! {
        ended = copy(from_one, to_other) => ended,
        ended = copy(from_other, to_one) => ended,
    }
}

fn places_for(open_files: u64) -> Arc<Semaphore> {
    Arc::new(Semaphore::new((open_files / 5 * 2) as usize))
}

async fn patiently<T>(lease: Duration, attempts: impl Future<Output = T>) -> Option<T> {
    tokio::time::timeout(lease * PATIENCE, attempts).await.ok()
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::{at_limit_async, nth, up_to};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn what_a_follower_passes_on() {
        let places = places_for(1000);
        up_to(400, nth(|| places.try_acquire().map(|it| it.forget()).is_ok()));
        at_limit_async(5 * 3000, "no leader", async |millis| {
            patiently(Duration::from_secs(3), tokio::time::sleep(Duration::from_millis(millis as u64)))
                .await
                .ok_or("no leader")
        })
        .await;
    }
}
