//! TCP, as both wires use it.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};
use sylvite_common::config::Upstream;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;

/// How long one address is tried alone before the next joins it (RFC 8305).
pub(crate) const HEAD_START: Duration = Duration::from_millis(250);

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// Where there are no heartbeats, the kernel asks after this many seconds of silence, and as often again.
pub(crate) const KEEPALIVE_SECONDS: u16 = 15;
pub(crate) const KEEPALIVE_PROBES: u16 = 3;

/// `::` takes IPv4 connections too.
pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.bind(&address.into())?;
    socket.listen(4096)?;
    socket.set_nonblocking(true)?;
    TcpListener::from_std(socket.into())
}

/// Waits out a lack of files.
pub async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(connection) => return connection,
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            // The port has been shut.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => std::future::pending().await,
            Err(error) => {
                tracing::error!("cannot take a connection: {error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

/// The first of the master's addresses that answers. Its name is looked up anew each time.
pub(crate) async fn connect(upstream: &Upstream, port: u16) -> io::Result<TcpStream> {
    let Some(egress) = &upstream.egress else {
        return timeout(CONNECT_TIMEOUT, race(upstream, &upstream.host, port)).await?;
    };
    let through = async {
        let socket = race(upstream, &egress.host, egress.port).await?;
        crate::egress::tunnel(socket, egress, &upstream.host, port).await
    };
    let socket = Box::pin(timeout(CONNECT_TIMEOUT, through)).await.unwrap_or_else(|late| Err(late.into()));
    socket.map_err(|error| io::Error::new(error.kind(), format!("through the proxy {egress}: {error}")))
}

async fn race(upstream: &Upstream, host: &str, port: u16) -> io::Result<TcpStream> {
    let source = upstream.source_address;
    let usable = |address: &SocketAddr| {
        source.is_none_or(|source| source.is_ipv6() == address.is_ipv6())
            && (upstream.ipv6 != Some(false) || address.is_ipv4() || host.contains(':'))
    };
    let mut addresses: Vec<_> = tokio::net::lookup_host((host, port)).await?.filter(usable).collect();
    addresses.sort_by_key(|address| address.is_ipv6() != upstream.ipv6.unwrap_or(false));
    let (mut addresses, mut attempts) = (addresses.into_iter(), JoinSet::new());
    let mut failure = io::Error::other("the name has no address of the configured kind");
    loop {
        if let Some(address) = addresses.next() {
            attempts.spawn(async move {
                let socket = if address.is_ipv6() { TcpSocket::new_v6() } else { TcpSocket::new_v4() }?;
                source.map(|source| socket.bind((source, 0).into())).transpose()?;
                socket.connect(address).await
            });
        }
        match timeout(if addresses.len() > 0 { HEAD_START } else { CONNECT_TIMEOUT }, attempts.join_next()).await {
            Ok(Some(Ok(Ok(socket)))) => return Ok(socket),
            Ok(Some(Ok(Err(error)))) => failure = error,
            Ok(None) => return Err(failure),
            Ok(Some(Err(_))) | Err(_) => {}
        }
    }
}

pub fn keep_alive(socket: &TcpStream) -> io::Result<()> {
    let every = Duration::from_secs(KEEPALIVE_SECONDS.into());
    let probes = TcpKeepalive::new().with_time(every).with_interval(every).with_retries(KEEPALIVE_PROBES.into());
    SockRef::from(socket).set_tcp_keepalive(&probes)?;
    socket.set_nodelay(true)
}
