//! A daemon's port for `/metrics` and `/health`. It is a task beside the daemon's own, and no failure of it is theirs.

mod http;
mod process;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use sylvite_common::capability::BoxFuture;
use sylvite_common::metrics::Report;
use sylvite_transport::link::Time;
use sylvite_transport::net;
use sylvite_transport::slots::{Slots, source};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{Mutex, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

const MAX_CONNECTIONS: usize = 16;

/// After each connection, so that no flood of them takes the daemon's thread.
const PAUSE: Duration = Duration::from_millis(20);

/// How long the daemon has for a reading. Prometheus waits for 10 s.
const PATIENCE: Duration = Duration::from_secs(5);

const BIND_AGAIN: Duration = Duration::from_secs(1);

/// Adds a daemon's health and figures to a report.
pub type Probe = Arc<dyn Fn(Report) -> BoxFuture<'static, Report> + Send + Sync>;

/// For a daemon that has it all at hand.
pub fn probe(measure: impl Fn(&mut Report) + Send + Sync + 'static) -> Probe {
    Arc::new(move |mut report| {
        measure(&mut report);
        Box::pin(std::future::ready(report))
    })
}

pub(super) struct Monitor {
    name: &'static str,
    started: jiff::Timestamp,
    address: watch::Sender<Option<SocketAddr>>,
    /// `None` until the daemon has started.
    probe: watch::Sender<Option<Probe>>,
    /// Held while a reading is taken, even one that nobody waits for any more.
    turn: Arc<Mutex<()>>,
}

impl Monitor {
    pub fn new(name: &'static str, address: Option<SocketAddr>) -> Arc<Self> {
        let (address, probe) = (watch::Sender::new(address), watch::Sender::new(None));
        Arc::new(Self { name, started: jiff::Timestamp::now(), address, probe, turn: Arc::default() })
    }

    pub fn move_to(&self, address: Option<SocketAddr>) {
        self.address.send_if_modified(|old| std::mem::replace(old, address) != address);
    }

    pub fn set_probe(&self, probe: Option<Probe>) {
        self.probe.send_replace(probe);
    }

    pub async fn run(self: Arc<Self>) {
        let mut addresses = self.address.subscribe();
        loop {
            let Some(address) = *addresses.borrow_and_update() else {
                _ = addresses.changed().await;
                continue;
            };
            tokio::select! {
                _ = addresses.changed() => {}
                never = Box::pin(self.serve(address)) => match never {},
            }
        }
    }

    async fn serve(self: &Arc<Self>, address: SocketAddr) -> Infallible {
        let listener = listen(address).await;
        tracing::info!("serving /metrics and /health on {address}");
        self.admit(|| net::accept(&listener), Time::now).await
    }

    async fn admit<S, F>(self: &Arc<Self>, mut accept: impl FnMut() -> F, now: fn() -> Time) -> Infallible
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
        F: Future<Output = (S, SocketAddr)>,
    {
        let (mut slots, mut visits) = (Slots::new(MAX_CONNECTIONS), JoinSet::new());
        loop {
            let (socket, from) = accept().await;
            std::iter::from_fn(|| visits.try_join_next()).flatten().for_each(|slot| slots.release(slot));
            let (monitor, (held, evicted)) = (self.clone(), oneshot::channel::<()>());
            if let Some(slot) = slots.take(source(from), now(), held) {
                visits.spawn(async move {
                    tokio::select! {
                        _ = http::answer(&monitor, socket) => slot,
                        _ = evicted => slot,
                    }
                });
            }
            sleep(PAUSE).await;
        }
    }

    async fn read(&self, wants_figures: bool) -> Report {
        let failing = |why: &str| {
            let mut report = Report::new(wants_figures);
            report.problem(why);
            report
        };
        let Some(probe) = self.probe.borrow().clone() else { return self.complete(failing("it is starting")).await };
        let reading = async {
            let turn = self.turn.clone().lock_owned().await;
            tokio::spawn(async move { (probe(Report::new(wants_figures)).await, turn).0 }).await.ok()
        };
        let report = timeout(PATIENCE, reading).await.ok().flatten();
        self.complete(report.unwrap_or_else(|| failing("it is too busy to say how it is"))).await
    }

    /// Adds what every daemon has.
    async fn complete(&self, mut report: Report) -> Report {
        if report.wants_figures {
            let labels = [("daemon", self.name), ("version", sylvite_common::VERSION)];
            report.info("sylvite_build_info", "Which daemon this is, and its release.", &labels);
            report.flag("sylvite_healthy", "Whether /health says ok.", report.is_healthy());
            process::measure(&mut report, self.started).await;
        }
        report
    }
}

/// The address may be another process's, or not be this host's yet.
async fn listen(address: SocketAddr) -> tokio::net::TcpListener {
    let mut is_told = false;
    loop {
        match net::listen(address) {
            Ok(listener) => return listener,
            Err(_) if is_told => {}
            Err(cause) => tracing::warn!("cannot serve metrics on {address}, and keeps trying: {cause}"),
        }
        is_told = true;
        sleep(BIND_AGAIN).await;
    }
}

#[cfg(test)]
mod limits {
    use std::pin::pin;
    use std::task::{Context, Waker};

    use tokio::io::{AsyncReadExt, DuplexStream};

    use super::*;

    /// Whether each connection that a flood from one address has had taken in this time is still open.
    async fn flood(millis: u64) -> Vec<bool> {
        let (monitor, (sender, clients)) = (Monitor::new("a", None), std::sync::mpsc::channel());
        let accept = || {
            let (near, far) = tokio::io::duplex(1);
            sender.send(far).unwrap();
            std::future::ready((near, SocketAddr::from(([192, 0, 2, 1], 1))))
        };
        let mut admitting = pin!(monitor.admit(accept, Time::default));
        assert!(timeout(Duration::from_millis(millis), &mut admitting).await.is_err());
        let is_open = |mut client: DuplexStream| {
            pin!(client.read_u8()).poll(&mut Context::from_waker(Waker::noop())).is_pending()
        };
        clients.try_iter().map(is_open).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn connections_at_once_and_in_a_second() {
        for (millis, taken) in [(999, 50), (1001, 51)] {
            // The last is closed only after its pause.
            assert_eq!(flood(millis).await, [vec![true; 16], vec![false; taken - 17], vec![true]].concat());
        }
    }
}
