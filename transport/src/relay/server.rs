//! The relay itself. It dials nothing, and joins a node to nothing but its one master.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sylvite_common::config::RelayConfig;
use sylvite_common::lock;
use sylvite_common::metrics::Report;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::places::Places;
use super::splice::splice;
use super::{ANSWERS_CALL, Call, Claim, MAX_CALLS, NO_MASTER, OPENS_LINE, PATIENCE, TLS_HANDSHAKE, Ticket};
use super::{VERSION, Verdict, converse};
use crate::keys::{KeyError, KeyPair, Office, Trust};
use crate::link::tls::ALPN_RELAY;
use crate::link::{Acceptor, HEARTBEAT_MS, Inbound, LinkError, Refusal, Time, read_long_greeting, write_greeting};
use crate::net;
use crate::slots::{Slots, source};

/// Connections that have yet to show what they are.
const MAX_OPENING: usize = 1024;

/// What strangers can have logged: one warning in this time.
const QUIET: Duration = Duration::from_secs(1);

static REFUSALS: AtomicU64 = AtomicU64::new(0);

/// A relay that is listening.
pub struct Relay {
    listener: TcpListener,
    shared: Arc<Shared>,
}

#[derive(Debug, thiserror::Error)]
pub enum RelayError {
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error(transparent)]
    Key(#[from] KeyError),
    #[error(transparent)]
    Tls(#[from] LinkError),
}

/// Each holds what ends its connection when dropped.
type Turns = Mutex<Slots<oneshot::Sender<()>>>;

struct Shared {
    acceptor: Acceptor,
    trust: Trust,
    is_private: bool,
    /// Two sets, so that nodes which wait for the master never keep out its answers.
    opening: Turns,
    calling: Turns,
    places: Places,
    line: Mutex<Option<mpsc::Sender<Call>>>,
    tickets: Mutex<HashMap<Ticket, oneshot::Sender<TcpStream>>>,
    quiet_until: Mutex<Time>,
}

enum Visitor {
    Node(TcpStream),
    Master(Box<Inbound>, Duration),
    Answer(Ticket, TcpStream),
}

impl Relay {
    pub async fn start(config: RelayConfig) -> Result<Self, RelayError> {
        let RelayConfig { node, address, finger, max_links, max_links_per_address, is_private } = config;
        let key = KeyPair::load_or_create(&node.pki_dir, "relay", node.keysize)?;
        // A link takes two files, and a quarter of all are left for connections that are not links yet.
        let files = crate::raise_open_files((max_links * 3).max(MAX_OPENING * 8) as u64) as usize;
        let most = max_links.min(files * 3 / 8);
        if most < max_links {
            tracing::warn!("the relay may open only {files} files, which is enough for {most} links");
        }
        let shared = Shared {
            acceptor: Acceptor::speaking(ALPN_RELAY, &key)?,
            trust: Trust::by_finger(node.pki_dir.join("relay_master.pub"), &finger),
            is_private,
            opening: Mutex::new(Slots::new(MAX_OPENING.min(files / 8))),
            calling: Mutex::new(Slots::new(MAX_CALLS)),
            places: Places::new(most, max_links_per_address),
            line: Mutex::default(),
            tickets: Mutex::default(),
            quiet_until: Mutex::default(),
        };
        let listener = net::listen(address).map_err(|cause| RelayError::Listen { address, cause })?;
        tracing::info!("waiting for the master on {address}, with the key {}", key.public().finger());
        Ok(Self { listener, shared: Arc::new(shared) })
    }

    /// Tells at any time how it is.
    pub fn meter(&self) -> impl Fn(&mut Report) + use<> {
        let shared = self.shared.clone();
        move |report| {
            let has_master = shared.has_master();
            if !has_master {
                report.problem("no master has dialled in");
            }
            report.flag("sylvite_relay_master_up", "Whether its master has dialled in.", has_master);
            shared.places.measure(report);
            let refusals = REFUSALS.load(Ordering::Relaxed);
            report.counter(
                "sylvite_relay_refusals_total",
                "Connections beyond a limit, or of a wrong master.",
                refusals,
            );
        }
    }

    /// It holds nothing, so it can stop at any moment.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<(), Infallible> {
        let mut stop = std::pin::pin!(stop);
        loop {
            let (socket, from) = tokio::select! {
                connection = net::accept(&self.listener) => connection,
                () = &mut stop => return Ok(()),
            };
            // Before the next is taken, so that no flood runs ahead of the limit.
            let Some(turn) = Turn::take(&self.shared.opening, from) else { continue };
            let shared = self.shared.clone();
            tokio::spawn(async move {
                if let Err(error) = shared.receive(turn, socket, from).await {
                    tracing::debug!("closed the connection from {from}: {error}");
                }
            });
        }
    }
}

impl Shared {
    async fn receive(&self, turn: Turn, socket: TcpStream, from: SocketAddr) -> Result<(), LinkError> {
        match turn.within(&self.opening, Box::pin(self.identify(socket, from))).await? {
            Visitor::Node(socket) => self.put_through(socket, from).await,
            Visitor::Master(stream, heartbeat) => Box::pin(self.serve_line(stream, heartbeat, from)).await,
            Visitor::Answer(ticket, socket) => {
                let node = lock(&self.tickets).remove(&ticket).ok_or(LinkError::Protocol("no node has that ticket"))?;
                node.send(socket).map_err(|_| LinkError::Closed)
            }
        }
    }

    async fn identify(&self, mut socket: TcpStream, from: SocketAddr) -> Result<Visitor, LinkError> {
        let mut opening = [0; OPENS_LINE.len()];
        if socket.peek(&mut opening[..1]).await? > 0 && opening[0] == TLS_HANDSHAKE {
            return self.screen(socket, from).await.map(Visitor::Node);
        }
        socket.read_exact(&mut opening).await?;
        match &opening {
            OPENS_LINE => self.check_master(socket, from).await,
            ANSWERS_CALL => {
                let mut ticket = Ticket::default();
                socket.read_exact(&mut ticket).await?;
                Ok(Visitor::Answer(ticket, socket))
            }
            _ => Err(LinkError::Protocol("it is neither a node nor a master")),
        }
    }

    async fn screen(&self, mut socket: TcpStream, from: SocketAddr) -> Result<TcpStream, LinkError> {
        let (theirs, ours) = (from.ip().to_canonical(), socket.local_addr()?.ip().to_canonical());
        if self.is_private && theirs != ours && !theirs.is_loopback() {
            return Err(self.refuse(from, "this port is for the master above, and not for nodes"));
        } else if self.has_master() {
            return Ok(socket);
        }
        socket.write_all(&NO_MASTER).await?;
        // To close with its hello unread would reset the connection, and lose the alert.
        socket.shutdown().await?;
        tokio::io::copy(&mut socket.take(64 << 10), &mut tokio::io::sink()).await?;
        Err(LinkError::Refused("no master has dialled in".into()))
    }

    async fn check_master(&self, socket: TcpStream, from: SocketAddr) -> Result<Visitor, LinkError> {
        let (mut stream, key) = self.acceptor.accept(socket).await?;
        let claim: Claim = read_long_greeting(&mut stream).await?;
        let shown = claim.succession.leading_to(key, Office::Master);
        let checked = match claim.version {
            VERSION => self.trust.check(&shown).and_then(|_| self.trust.remember(&shown)).map_err(|it| it.to_string()),
            other => Err(format!("it speaks version {other} of the line, not {VERSION}")),
        };
        if let Err(why) = checked {
            let refusal = Refusal::new("this is not the master that it serves; its log says why");
            let error = self.refuse(from, &format!("it would be the master, but {why}"));
            return write_greeting(&mut stream, &Verdict::Err(refusal)).await.and(Err(error));
        }
        let heartbeat = claim.heartbeat_ms.clamp(*HEARTBEAT_MS.start(), *HEARTBEAT_MS.end());
        Ok(Visitor::Master(Box::new(stream), Duration::from_millis(heartbeat.into())))
    }

    /// The newest line counts, since the one before may be dead without anyone knowing yet.
    async fn serve_line(
        &self,
        mut stream: Box<Inbound>,
        heartbeat: Duration,
        from: SocketAddr,
    ) -> Result<(), LinkError> {
        let (line, calls) = mpsc::channel(MAX_CALLS);
        *lock(&self.line) = Some(line);
        write_greeting(&mut stream, &Verdict::Ok(())).await?;
        tracing::info!("the master has dialled in from {from}");
        let Err(error) = converse(stream, heartbeat, calls, |()| {}).await;
        tracing::warn!("lost the line from the master at {from}: {error}");
        Ok(())
    }

    async fn put_through(&self, node: TcpStream, from: SocketAddr) -> Result<(), LinkError> {
        let _place = self.places.take(source(from)).map_err(|why| self.refuse(from, &why))?;
        let mut ticket = Ticket::default();
        getrandom::fill(&mut ticket).map_err(io::Error::other)?;
        let turn = Turn::take(&self.calling, from).ok_or_else(|| self.refuse(from, "too many wait for the master"))?;
        let (reply, answer) = oneshot::channel();
        lock(&self.tickets).insert(ticket, reply);
        let ring = async {
            let line = lock(&self.line).clone().ok_or(LinkError::Closed)?;
            line.try_send(Call { ticket, from }).map_err(|_| LinkError::Closed)?;
            drop(line);
            answer.await.map_err(|_| LinkError::Closed)
        };
        let master = turn.within(&self.calling, ring).await;
        lock(&self.tickets).remove(&ticket);
        Ok(splice(node, master?).await?)
    }

    fn has_master(&self) -> bool {
        lock(&self.line).as_ref().is_some_and(|line| !line.is_closed())
    }

    fn refuse(&self, from: SocketAddr, why: &str) -> LinkError {
        REFUSALS.fetch_add(1, Ordering::Relaxed);
        let (mut quiet_until, now) = (lock(&self.quiet_until), Time::now());
        if *quiet_until <= now {
            *quiet_until = now + QUIET;
            tracing::warn!("refused {from}: {why}");
        }
        LinkError::Refused(why.to_owned())
    }
}

struct Turn {
    slot: u64,
    evicted: oneshot::Receiver<()>,
}

impl Turn {
    fn take(turns: &Turns, from: SocketAddr) -> Option<Self> {
        let (held, evicted) = oneshot::channel();
        Some(Self { slot: lock(turns).take(source(from), Time::now(), held)?, evicted })
    }

    async fn within<T>(self, turns: &Turns, work: impl Future<Output = Result<T, LinkError>>) -> Result<T, LinkError> {
        let done = tokio::select! {
            done = timeout(PATIENCE, work) => done.ok(),
            _ = self.evicted => None,
        };
        lock(turns).release(self.slot);
        done.unwrap_or(Err(LinkError::Protocol("it took too long")))
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::config::SyndicConfig;
    use sylvite_common::testing::{at_limit, nth, up_to};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_relay_of_a_listening_syndic() {
        let (dir, from) = (tempfile::tempdir().unwrap(), SocketAddr::from(([127, 0, 0, 1], 0)));
        let (root, finger) = (format!("root_dir: {}", dir.path().display()), ["00"; 32].join(":"));
        let options = format!("{root}\norder_masters: True\nsyndic_listen: 127.0.0.1:1\nsyndic_finger: '{finger}'");
        std::fs::write(dir.path().join("master"), options).unwrap();
        std::fs::write(dir.path().join("minion"), root + "\nid: east").unwrap();
        let config = SyndicConfig::load(dir.path(), String::new).unwrap().config.relay.unwrap();
        let Relay { shared, .. } = Relay::start(RelayConfig { address: from, ..config }).await.unwrap();
        let files = crate::raise_open_files(8192) as usize;

        let mut links = Vec::new();
        at_limit(256, "256", nth(|| shared.places.take(from.ip()).map(|it| links.push(it))));
        for (turns, most) in [(&shared.opening, 1024.min(files / 8)), (&shared.calling, 512)] {
            let (start, turn) = (tokio::time::Instant::now(), Turn::take(turns, from).unwrap());
            assert!(turn.within::<()>(turns, std::future::pending()).await.is_err());
            assert_eq!(start.elapsed().as_secs(), 15);
            up_to(most, nth(|| lock(turns).take(from.ip(), Time::default(), oneshot::channel().0).is_some()));
        }
    }
}
