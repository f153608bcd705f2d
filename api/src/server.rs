//! Takes connections, within their limits.

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use socket2::{SockRef, TcpKeepalive};
use sylvite_common::config::{ApiConfig, MasterConfig};
use sylvite_common::metrics::Report;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::access_log::AccessLog;
use crate::seats::{Seat, Seats};
use crate::stats::Stats;
use crate::wish::Usual;
use crate::{body, front, routes, tls};

/// With the request's first line.
const MAX_HEADER_BYTES: usize = 32 << 10;
const MAX_HEADERS: usize = 100;
const MAX_HANDSHAKE: Duration = Duration::from_secs(10);
/// How long a client may leave what it was sent unread, or a probe unanswered.
const MAX_STALL: Duration = Duration::from_secs(60);
const PATIENCE_AT_STOP: Duration = Duration::from_secs(5);
/// Open files that are not for a connection.
const OWN_FILES: u64 = 64;

pub struct Server {
    site: Site,
    listener: TcpListener,
}

/// What each new connection and each new request is served by. A reload replaces it.
#[derive(Clone)]
pub struct Site(watch::Sender<Setup>);

#[derive(Clone)]
struct Setup {
    api: Arc<Api>,
    router: Router,
    tls: Option<TlsAcceptor>,
}

/// What all requests share.
pub(crate) struct Api {
    pub config: ApiConfig,
    pub usual: Usual,
    /// The backends in `external_auth`.
    pub backends: Vec<String>,
    pub seats: Arc<Seats>,
    /// Bytes of large bodies that may still be held.
    pub room: Arc<Semaphore>,
    pub stats: Arc<Stats>,
    pub access_log: Option<AccessLog>,
    is_stopping: watch::Sender<bool>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ServerError(pub(crate) String);

impl Server {
    pub async fn start(config: ApiConfig, master: &MasterConfig) -> Result<Self, ServerError> {
        let seats = Seats::new(most_connections(config.limits.connections), config.limits.connections_per_address);
        let lasting = (seats, body::room(config.limits.body), Stats::new().into(), watch::Sender::new(false));
        let setup = Setup::new(config, master, lasting)?;
        let config = &setup.api.config;
        let listener = listen(config)
            .await
            .map_err(|why| ServerError(format!("cannot listen on {}, port {}: {why}", config.host, config.port)))?;
        warn_of_settings(config, &listener);
        Ok(Self { site: Site(watch::Sender::new(setup)), listener })
    }

    pub fn site(&self) -> Site {
        self.site.clone()
    }

    /// Once stopped, it gives the requests that are under way a moment to end.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<(), Infallible> {
        tokio::select! {
            () = stop => {}
            () = self.accept() => {}
        }
        drop(self.listener);
        let api = self.site.now().api;
        api.is_stopping.send_replace(true);
        _ = timeout(PATIENCE_AT_STOP, api.seats.emptied()).await;
        Ok(())
    }

    async fn accept(&self) {
        loop {
            match self.listener.accept().await {
                Ok((stream, from)) => {
                    let Some(seat) = self.site.now().api.seats.take(from.ip().to_canonical()) else { continue };
                    tokio::spawn(greet(self.site(), seat, stream));
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    tracing::error!("cannot take a connection: {error}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }
}

impl Site {
    /// Reads the certificate again too. If it fails, nothing has changed.
    pub fn reload(&self, config: ApiConfig, master: &MasterConfig) -> Result<(), ServerError> {
        let old = self.now().api;
        // A stream is checked only when it opens, so with new rules on addresses all have to open again.
        let addresses = |it: &ApiConfig| format!("{:?}", (&it.authorized_ips, &it.user_networks));
        let ends_streams = addresses(&config) != addresses(&old.config);
        let is_stopping = if ends_streams { watch::Sender::new(false) } else { old.is_stopping.clone() };
        let lasting = (old.seats.clone(), old.room.clone(), old.stats.clone(), is_stopping);
        self.0.send_replace(Setup::new(config, master, lasting)?);
        if ends_streams {
            old.is_stopping.send_replace(true);
        }
        Ok(())
    }

    pub async fn measure(self, mut report: Report) -> Report {
        crate::metrics::measure(&self.now().api, &mut report).await;
        report
    }

    fn now(&self) -> Setup {
        self.0.borrow().clone()
    }
}

/// The parts of an [`Api`] that outlast a reload.
type Lasting = (Arc<Seats>, Arc<Semaphore>, Arc<Stats>, watch::Sender<bool>);

impl Setup {
    fn new(config: ApiConfig, master: &MasterConfig, lasting: Lasting) -> Result<Self, ServerError> {
        let ((seats, room, stats, is_stopping), router) = (lasting, routes::router(&config)?);
        let tls = config.tls.as_ref().map(tls::acceptor).transpose()?;
        let access_log = config.access_log.as_deref().map(AccessLog::open).transpose()?;
        let backends = master.access.external.keys().cloned().collect();
        let api = Api { config, usual: Usual::of(master), backends, seats, room, stats, access_log, is_stopping };
        Ok(Self { api: api.into(), router, tls })
    }
}

impl Api {
    pub async fn stopping(&self) {
        _ = self.is_stopping.subscribe().wait_for(|it| *it).await;
    }
}

async fn listen(config: &ApiConfig) -> io::Result<TcpListener> {
    let host = config.host.trim_matches(['[', ']']);
    let addresses = tokio::net::lookup_host((host, config.port)).await?;
    let address = addresses.min_by_key(|it| it.is_ipv6()).ok_or(io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv6() { TcpSocket::new_v6() } else { TcpSocket::new_v4() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(config.limits.backlog)
}

fn warn_of_settings(config: &ApiConfig, listener: &TcpListener) {
    if config.tls.is_none() && !listener.local_addr().is_ok_and(|it| it.ip().is_loopback()) {
        tracing::warn!("`disable_ssl` is set, so passwords and tokens cross the network in the clear");
    }
    if config.clients.is_empty() {
        tracing::warn!("`netapi_enable_clients` names no client, so no command can be run");
    }
}

/// Each connection may need a second file, to reach the master.
fn most_connections(wanted: usize) -> usize {
    let files = sylvite_transport::raise_open_files(2 * wanted as u64 + OWN_FILES);
    let most = usize::try_from(files.saturating_sub(OWN_FILES) / 2).unwrap_or(wanted).clamp(1, wanted);
    if most < wanted {
        tracing::warn!("the limit of {files} open files allows {most} connections, and `max_connections` is {wanted}");
    }
    most
}

async fn greet(site: Site, seat: Arc<Seat>, stream: TcpStream) {
    let Setup { api, tls, .. } = site.now();
    if let Err(error) = tune(&stream) {
        return tracing::debug!("cannot set up the connection from {}: {error}", seat.address);
    }
    let Some(tls) = tls else { return converse(api, site, seat, stream).await };
    match timeout(MAX_HANDSHAKE.min(api.config.limits.idle), tls.accept(stream)).await {
        Ok(Ok(stream)) => converse(api, site, seat, stream).await,
        Ok(Err(error)) => tracing::debug!("no TLS with {}: {error}", seat.address),
        Err(_) => tracing::debug!("no TLS with {}: it took too long", seat.address),
    }
}

/// The kernel ends a connection whose client has vanished or stopped reading, which a stream would never notice.
fn tune(stream: &TcpStream) -> io::Result<()> {
    let socket = SockRef::from(stream);
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(MAX_STALL / 2).with_interval(MAX_STALL / 6))?;
    socket.set_tcp_user_timeout(Some(MAX_STALL))?;
    stream.set_nodelay(true)
}

async fn converse(
    api: Arc<Api>,
    site: Site,
    seat: Arc<Seat>,
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) {
    let mut http = http1::Builder::new();
    // This timer also runs between requests, so it is what ends an idle connection.
    http.timer(TokioTimer::new()).header_read_timeout(api.config.limits.idle);
    http.max_header_size(MAX_HEADER_BYTES).max_headers(MAX_HEADERS).title_case_headers(true);
    let service = hyper::service::service_fn(|request| {
        let Setup { api, router, .. } = site.now();
        front::serve(api, router, seat.clone(), request)
    });
    let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service).with_upgrades());
    let end = tokio::select! {
        end = connection.as_mut() => end,
        () = api.stopping() => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = end {
        tracing::debug!("the connection from {} has ended: {error}", seat.address);
    }
}

#[cfg(test)]
pub(crate) mod limits {
    use axum::body::Body;
    use sylvite_common::testing::{at_limit_async, nth, up_to};
    use tokio::time::Instant;
    use tokio_rustls::rustls::ServerConfig;
    use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
    use tokio_rustls::rustls::server::ResolvesServerCertUsingSni;

    use super::*;

    fn site(options: &str) -> (Site, Arc<Api>, Arc<Seat>) {
        let dir = tempfile::tempdir().unwrap();
        let text =
            format!("root_dir: {}\nrest_cherrypy: {{port: 1, disable_ssl: True, {options}}}", dir.path().display());
        std::fs::write(dir.path().join("master"), text).unwrap();
        let master = MasterConfig::load(dir.path()).unwrap().config;
        let config = master.api.clone().unwrap();
        let lasting =
            (Seats::new(1, 1), body::room(config.limits.body), Stats::new().into(), watch::Sender::new(false));
        let site = Site(watch::Sender::new(Setup::new(config, &master, lasting).unwrap()));
        let api = site.now().api;
        let seat = api.seats.take([127, 0, 0, 1].into()).unwrap();
        (site, api, seat)
    }

    /// Linux queues one more than it is told.
    #[tokio::test]
    async fn connections_that_wait_to_be_taken() {
        let mut config = ApiConfig::clone(&site("socket_queue_size: 8").1.config);
        (config.host, config.port) = ("127.0.0.1".into(), 0);
        let listener = listen(&config).await.unwrap();
        let connect = |wait| std::net::TcpStream::connect_timeout(&listener.local_addr().unwrap(), wait);
        let _queued = [(); 8 + 1].map(|()| connect(Duration::from_secs(30)).unwrap());
        assert_eq!(connect(Duration::from_millis(50)).unwrap_err().kind(), io::ErrorKind::TimedOut);
    }

    pub(crate) fn seated() -> (Arc<Api>, Arc<Seat>) {
        let (_, api, seat) = site("");
        (api, seat)
    }

    #[tokio::test]
    async fn a_body() {
        let (api, _) = seated();
        at_limit_async(1 << 20, "413", async |n| {
            body::receive(&api, vec![0_u8; n].into(), &mut Vec::new()).await.map_err(|it| it.status)
        })
        .await;
    }

    #[test]
    fn connections() {
        let (api, _) = seated();
        // The addresses of the first are in one /64, and each of the second's is in its own.
        for (most, shift) in [(500, 55), (2000, 64)] {
            let seats = Seats::new(api.config.limits.connections, api.config.limits.connections_per_address);
            let (mut held, mut addresses) =
                (Vec::new(), (0_u128..).map(|it| std::net::Ipv6Addr::from_bits(it << shift)));
            up_to(most, nth(|| seats.take(addresses.next().unwrap().into()).map(|it| held.push(it)).is_some()));
        }
    }

    #[tokio::test]
    async fn all_bodies_together() {
        for (options, room) in [("", 32 << 20), ("max_request_body_size: 20971520", 40 << 20)] {
            let (_, api, _) = site(options);
            let _others = api.room.try_acquire_many(room - (32 << 10)).unwrap();
            at_limit_async(64 << 10, "503", async |n| {
                body::receive(&api, vec![0_u8; n].into(), &mut Vec::new()).await.map_err(|it| it.status)
            })
            .await;
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_silent_client() {
        let ((site, api, seat), (near, _far), start) = (site(""), tokio::io::duplex(1), Instant::now());
        converse(api.clone(), site, seat, near).await;
        assert_eq!(start.elapsed().as_secs(), 30);
        let endless = Body::from_stream(futures_util::stream::pending::<io::Result<Vec<u8>>>());
        let status = body::receive(&api, endless, &mut Vec::new()).await.map_err(|it| it.status.as_u16());
        assert_eq!((status, start.elapsed().as_secs()), (Err(408), 30 + 30));
    }

    #[tokio::test(start_paused = true)]
    async fn a_handshake_and_what_the_kernel_is_told_of_stalls() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let tls = ServerConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions();
        let tls = Arc::new(
            tls.unwrap().with_no_client_auth().with_cert_resolver(Arc::new(ResolvesServerCertUsingSni::new())),
        );
        for (idle, seconds) in [(9, 9), (11, 10)] {
            let (site, _, seat) = site(&format!("idle_timeout: {idle}"));
            site.0.send_modify(|it| it.tls = Some(tls.clone().into()));
            let stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
            let (copy, start) = (SockRef::from(&stream).try_clone().unwrap(), Instant::now());
            greet(site, seat, stream).await;
            assert_eq!(start.elapsed().as_secs(), seconds);
            assert_eq!(copy.tcp_user_timeout().unwrap(), Some(Duration::from_secs(60)));
        }
    }
}
