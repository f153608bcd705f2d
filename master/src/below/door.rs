//! The master's ports. Strangers are served by threads of their own, so that no flood of them delays a link.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sylvite_common::config::{LinkMode, RsaHash};
use sylvite_common::lock;
use sylvite_transport::classic::Ports;
use sylvite_transport::link::{Acceptor, Hello, LinkError, Time, read_greeting, write_greeting};
use sylvite_transport::net;
use sylvite_transport::slots::{Slots, source};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::{Notify, Semaphore, oneshot};

use super::admit::{self, Stranger};
use super::lines;
use super::lobby::Lobby;
use crate::ServerError;
use crate::classic::Classic;
use crate::entrances::{Entrances, Port};
use crate::master::Master;

/// For the TLS handshake and the hello together.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);

/// While every slot is taken, how often one is looked for that has stalled.
const LOOK_AGAIN: Duration = Duration::from_millis(50);

/// No kind of stranger gets more than a share of the files that the process may open.
const MAX_QUEUED: u64 = 10_000;
const MAX_HANDSHAKES: u64 = 1024;
const MAX_WAITING: u64 = 4096;

/// Takes no more connections, and closes every one that is not a link, when dropped.
pub(crate) struct Door(Option<Runtime>);

pub(super) struct Porter {
    pub master: Arc<Master>,
    /// Runs the sessions.
    pub inside: Handle,
    /// Places for peers that wait for their keys to be accepted.
    pub waiting: Semaphore,
    lobby: Mutex<Lobby<(TcpStream, Origin)>>,
    slots: Mutex<Slots<oneshot::Sender<()>>>,
    arrived: Notify,
    released: Notify,
}

/// Where a connection comes from.
#[derive(Clone)]
pub(super) struct Origin {
    pub address: SocketAddr,
    /// What the master has dialled for it, which is who says that address.
    pub via: Option<Arc<str>>,
}

impl Door {
    pub fn open(master: Arc<Master>, entrances: &Entrances) -> Result<Self, ServerError> {
        let (config, inside) = (master.config(), Handle::current());
        let open_files = entrances.open_files;
        let threads = std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, 8));
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.worker_threads(threads).max_blocking_threads(2 * threads + 2).thread_name("door");
        let runtime = runtime.enable_all().build().map_err(LinkError::Io)?;
        let (handle, door) = (runtime.handle().clone(), Self(Some(runtime)));
        let _there = handle.enter();
        if config.link != LinkMode::Off {
            let (waiting, slots, lobby) = rooms(open_files);
            let porter = Arc::new(Porter {
                master: master.clone(),
                inside,
                waiting,
                slots: Mutex::new(slots),
                lobby: Mutex::new(lobby),
                arrived: Notify::new(),
                released: Notify::new(),
            });
            tokio::spawn(porter.clone().admit());
            if let Some(listener) = entrances.port(Port::Link)? {
                tokio::spawn(porter.clone().accept(listener));
            }
            for (kind, places) in [("relay", &config.dark.relays), ("syndic", &config.dark.syndics)] {
                places.iter().for_each(|place| _ = tokio::spawn(lines::keep(porter.clone(), kind, place.clone())));
            }
        }
        if let (Some(classic), Some(publications), Some(requests)) =
            (&config.classic, entrances.port(Port::Publish)?, entrances.port(Port::Ret)?)
        {
            let ports = Ports { requests, publications, open_files: open_files as usize };
            Classic::start(master, classic.clone(), ports, threads)?;
        }
        Ok(door)
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

impl Porter {
    async fn accept(self: Arc<Self>, listener: TcpListener) {
        loop {
            let (socket, address) = net::accept(&listener).await;
            self.receive(Origin { address, via: None }, socket);
        }
    }

    pub fn receive(&self, from: Origin, socket: TcpStream) {
        lock(&self.lobby).join(source(from.address), Time::now(), (socket, from));
        self.arrived.notify_one();
    }

    /// Moves connections from the lobby to the slots.
    async fn admit(self: Arc<Self>) {
        loop {
            if let Some((slot, evicted, socket, from)) = self.next() {
                tokio::spawn(self.clone().serve(slot, evicted, socket, from));
                // Handshakes that are under way go first, so that a storm has few at a time and each is short.
                tokio::task::yield_now().await;
            } else if lock(&self.lobby).is_empty() {
                self.arrived.notified().await;
            } else {
                let pause = lock(&self.lobby).pause(Time::now());
                let pause = if pause.is_zero() { LOOK_AGAIN } else { pause };
                _ = tokio::time::timeout(pause, self.released.notified()).await;
            }
        }
    }

    fn next(&self) -> Option<(u64, oneshot::Receiver<()>, TcpStream, Origin)> {
        let (rate, mut slots, now) = (self.master.config().handshake_rate, lock(&self.slots), Time::now());
        let (socket, from) = lock(&self.lobby).poll(now, rate, slots.would_take(now)?)?;
        let (held, evicted) = oneshot::channel();
        Some((slots.take(source(from.address), now, held)?, evicted, socket, from))
    }

    async fn serve(self: Arc<Self>, slot: u64, evicted: oneshot::Receiver<()>, socket: TcpStream, from: Origin) {
        // The slot is held until the key has been judged, so that strangers cannot queue for the disk.
        let knock = async { admit::judge(&self, self.handshake(socket, from.clone()).await?).await };
        let judged = in_time(Box::pin(knock), evicted).await;
        lock(&self.slots).release(slot);
        self.released.notify_one();
        if !matches!(judged, Some(Ok(_))) {
            crate::metrics::counts::HANDSHAKES.add("failed", 1);
        }
        let result = match judged {
            Some(Ok(Some(judged))) => admit::seat(&self, judged).await,
            Some(other) => other.map(drop),
            None => Err(LinkError::Protocol("its handshake took too long")),
        };
        if let Err(error) = result {
            tracing::debug!("no link with {from}: {error}");
        }
    }

    pub fn handle_success(&self) {
        lock(&self.slots).handle_success(Time::now());
    }

    async fn handshake(&self, socket: TcpStream, from: Origin) -> Result<Stranger, LinkError> {
        let own = self.master.gate.own();
        let (mut stream, key) = own.acceptor.accept(socket).await?;
        let hello: Hello = read_greeting(&mut stream).await?;
        let heard = Time::now();
        if hello.wants_signature {
            let shown = if Acceptor::has_shown_newest(&stream) { &own.keys.newest } else { &own.keys.elder };
            write_greeting(&mut stream, &shown.signature(RsaHash::default())).await?;
        }
        Ok(Stranger { stream, from, key, hello, heard })
    }
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.address)?;
        self.via.as_ref().map_or(Ok(()), |via| write!(f, " by the {via}"))
    }
}

/// For those who wait for their key, who shake hands, and who wait to.
fn rooms<S, L>(open_files: u64) -> (Semaphore, Slots<S>, Lobby<L>) {
    let share = |most: u64, part: u64| most.min(open_files / part) as usize;
    (Semaphore::new(share(MAX_WAITING, 4)), Slots::new(share(MAX_HANDSHAKES, 8)), Lobby::new(share(MAX_QUEUED, 4)))
}

async fn in_time<T>(knock: impl Future<Output = T>, evicted: oneshot::Receiver<()>) -> Option<T> {
    tokio::select! {
    judged = tokio::time::timeout(HANDSHAKE_TIMEOUT, knock) => judged.ok(),
    _ = evicted => None,
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::{at_limit_async, nth, up_to};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn strangers() {
        let (address, now) = (std::net::IpAddr::from([192, 0, 2, 1]), Time::default());
        for (open_files, [keys, handshakes, queued]) in [(1 << 20, [4096, 1024, 10_000]), (800, [200, 100, 200])] {
            let (waiting, mut slots, mut lobby) = rooms(open_files);
            up_to(keys, nth(|| waiting.try_acquire().map(|it| it.forget()).is_ok()));
            up_to(handshakes, nth(|| slots.take(address, now, ()).is_some()));
            up_to(queued, |n| {
                (0..n).for_each(|_| lobby.join(address, now, ()));
                std::iter::from_fn(|| lobby.poll(now, None, |_| true)).count() == n
            });
        }
        at_limit_async(20_000, "closed", async |millis| {
            let (_held, evicted) = oneshot::channel();
            in_time(tokio::time::sleep(Duration::from_millis(millis as u64)), evicted).await.ok_or("closed")
        })
        .await;
    }
}
