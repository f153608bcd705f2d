//! The link port. Strangers are served by threads of their own, so that no flood of them delays a session.

use std::io;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use socket2::{Domain, Socket, Type};
use sylvite_transport::link::{Acceptor, Hello, LinkError, Time, read_greeting};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::{Semaphore, oneshot};

use super::admit::{self, Stranger};
use super::slots::Slots;
use crate::master::Master;

/// For the TLS handshake and the hello together.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);

/// Neither kind of stranger gets more than a share of the files that the process may open.
const MAX_HANDSHAKES: u64 = 1024;
const MAX_WAITING: u64 = 4096;

/// Closes the port and every stranger's connection when dropped.
pub(crate) struct Door(Option<Runtime>);

pub(super) struct Porter {
    pub master: Arc<Master>,
    /// Runs the sessions.
    pub inside: Handle,
    /// Places for peers that wait for their keys to be accepted.
    pub waiting: Semaphore,
    acceptor: Acceptor,
    slots: Mutex<Slots<oneshot::Sender<()>>>,
}

impl Door {
    pub fn open(master: Arc<Master>, acceptor: Acceptor, open_files: u64) -> io::Result<Self> {
        let listener = bind(SocketAddr::new(master.config.interface, master.config.link_port))?;
        let threads = std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, 8));
        let mut builder = Builder::new_multi_thread();
        let runtime =
            builder.worker_threads(threads).max_blocking_threads(2).thread_name("door").enable_all().build()?;
        let listener = {
            let _there = runtime.enter();
            TcpListener::from_std(listener)
        };
        let door = Self(Some(runtime));
        let porter = Porter {
            master,
            inside: Handle::current(),
            waiting: Semaphore::new(MAX_WAITING.min(open_files / 4) as usize),
            acceptor,
            slots: Mutex::new(Slots::new(MAX_HANDSHAKES.min(open_files / 8) as usize)),
        };
        let accept = Arc::new(porter).accept(listener?);
        door.0.as_ref().map(|runtime| runtime.spawn(accept));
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

/// `::` takes IPv4 connections too.
fn bind(address: SocketAddr) -> io::Result<std::net::TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.bind(&address.into())?;
    socket.listen(4096)?;
    socket.set_nonblocking(true)?;
    Ok(socket.into())
}

impl Porter {
    async fn accept(self: Arc<Self>, listener: TcpListener) {
        loop {
            match listener.accept().await {
                Ok((socket, from)) => self.receive(socket, from),
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    tracing::error!("cannot take a connection: {error}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }

    fn receive(self: &Arc<Self>, socket: TcpStream, from: SocketAddr) {
        let (held, evicted) = oneshot::channel();
        let Some(slot) = self.slots().take(source(from), Time::now(), held) else { return };
        let porter = self.clone();
        tokio::spawn(async move {
            // The slot is held until the key has been judged, so that strangers cannot queue for the disk.
            let knock = async { admit::judge(&porter, porter.handshake(socket, from).await?).await };
            let judged = tokio::select! {
                judged = Box::pin(tokio::time::timeout(HANDSHAKE_TIMEOUT, knock)) => judged.ok(),
                _ = evicted => None,
            };
            porter.slots().release(slot);
            let result = match judged {
                Some(Ok(Some(judged))) => admit::seat(&porter, judged).await,
                Some(other) => other.map(drop),
                None => Err(LinkError::Protocol("its handshake took too long")),
            };
            if let Err(error) = result {
                tracing::debug!("no link with {from}: {error}");
            }
        });
    }

    async fn handshake(&self, socket: TcpStream, from: SocketAddr) -> Result<Stranger, LinkError> {
        let (mut stream, key) = self.acceptor.accept(socket).await?;
        let hello: Hello = read_greeting(&mut stream).await?;
        Ok(Stranger { stream, from, key, hello, heard: Time::now() })
    }

    fn slots(&self) -> std::sync::MutexGuard<'_, Slots<oneshot::Sender<()>>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One host has a whole /64 of IPv6 addresses to choose from.
fn source(from: SocketAddr) -> IpAddr {
    match from.ip().to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}
