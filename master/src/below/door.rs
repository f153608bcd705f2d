//! The master's ports. Strangers are served by threads of their own, so that no flood of them delays a link.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use sylvite_common::config::{LinkMode, RsaHash};
use sylvite_transport::classic::Ports;
use sylvite_transport::keys::MasterKey;
use sylvite_transport::link::{Acceptor, Hello, LinkError, Time, read_greeting, write_greeting};
use sylvite_transport::net;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::{Semaphore, oneshot};

use super::admit::{self, Stranger};
use super::slots::Slots;
use crate::ServerError;
use crate::classic::Classic;
use crate::master::Master;

/// For the TLS handshake and the hello together.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);

/// Neither kind of stranger gets more than a share of the files that the process may open.
const MAX_HANDSHAKES: u64 = 1024;
const MAX_WAITING: u64 = 4096;

/// Closes the ports, and every connection that is not a link, when dropped.
pub(crate) struct Door(Option<Runtime>);

pub(super) struct Porter {
    pub master: Arc<Master>,
    /// Runs the sessions.
    pub inside: Handle,
    /// Places for peers that wait for their keys to be accepted.
    pub waiting: Semaphore,
    acceptor: Acceptor,
    key: Arc<MasterKey>,
    slots: Mutex<Slots<oneshot::Sender<()>>>,
}

impl Door {
    pub fn open(master: Arc<Master>, key: MasterKey, open_files: u64) -> Result<Self, ServerError> {
        let (config, key, inside) = (master.config.clone(), Arc::new(key), Handle::current());
        let threads = std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, 8));
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.worker_threads(threads).max_blocking_threads(2 * threads + 2).thread_name("door");
        let runtime = runtime.enable_all().build().map_err(LinkError::Io)?;
        let (handle, door) = (runtime.handle().clone(), Self(Some(runtime)));
        let _there = handle.enter();
        let listen = |port, option| {
            let address = SocketAddr::new(config.interface, port);
            let listener = net::listen(address).map_err(|cause| ServerError::Listen { address, option, cause })?;
            tracing::info!("the master listens on {address}");
            Ok::<_, ServerError>(listener)
        };
        // The link port comes first, so that no node finds only the others open.
        if config.link != LinkMode::Off {
            let porter = Porter {
                master: master.clone(),
                inside,
                waiting: Semaphore::new(MAX_WAITING.min(open_files / 4) as usize),
                acceptor: Acceptor::new(&key.pair)?,
                key: key.clone(),
                slots: Mutex::new(Slots::new(MAX_HANDSHAKES.min(open_files / 8) as usize)),
            };
            tokio::spawn(Arc::new(porter).accept(listen(config.link_port, "link_port")?));
        }
        if let Some(classic) = &config.classic {
            let publications = listen(classic.publish_port, "publish_port")?;
            let (requests, files) = (listen(classic.ret_port, "ret_port")?, (open_files / 2) as usize);
            Classic::start(master, classic.clone(), key, Ports { requests, publications, files }, threads)?;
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
            let (socket, from) = net::accept(&listener).await;
            self.receive(socket, from);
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
        let heard = Time::now();
        if hello.wants_signature {
            write_greeting(&mut stream, &self.key.signature(RsaHash::default())).await?;
        }
        Ok(Stranger { stream, from, key, hello, heard })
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
