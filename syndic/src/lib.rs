//! Joins a master to the master above it.
//!
//! The syndic holds the key and the TLS connection, and passes the link's frames between that connection and its own
//! master's socket without reading them. So the heartbeats that the upper master hears are the region's master's own,
//! and the branch is down whenever either daemon is.

use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sylvite_common::config::SyndicConfig;
use sylvite_common::metrics::Report;
use sylvite_transport::keys::{KeyError, KeyPair};
use sylvite_transport::link::{DialError, Dialer, Outbound, Redialer, Role, Terms, vitals};
use sylvite_transport::local::{Client, LocalError, Reply, Request};
use sylvite_transport::relay::{Relay, RelayError};
use tokio::io::Interest;
use tokio::net::UnixStream;

/// How often a syndic looks for its own master while that is not running.
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// Whether this host's master follows another of its cluster, whose syndic then does the work.
static STANDS_BY: AtomicBool = AtomicBool::new(false);

/// A syndic that is ready to dial. It need not have reached either master.
pub struct Syndic {
    dialer: Dialer,
    /// With `syndic_listen`, the master above dials in here, and the syndic reaches it as through any relay.
    relay: Option<Relay>,
    sock_dir: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum SyndicError {
    #[error("no link to the master {master}: {cause}")]
    NoLink { master: String, cause: DialError },
    #[error(transparent)]
    Key(#[from] KeyError),
    #[error("`syndic_listen`: {0}")]
    Relay(#[from] RelayError),
}

impl Syndic {
    pub async fn start(config: SyndicConfig) -> Result<Self, SyndicError> {
        let SyndicConfig { node, upstream, relay, id, .. } = config;
        let key = KeyPair::load_or_create(&node.pki_dir, "minion", node.keysize)?;
        let mut dialer = Dialer::new(&node, &upstream, &id, Role::Syndic, key);
        dialer.legacy_events = true;
        let relay = match relay {
            Some(config) => Some(Relay::start(config).await?),
            None => None,
        };
        Ok(Self { dialer, relay, sock_dir: node.sock_dir })
    }

    /// It has a link above only while this host's master answers too.
    pub fn measure(report: &mut Report) {
        if STANDS_BY.load(Ordering::Relaxed) {
            report.remark("it stands by, since its master does not lead its cluster");
        } else if vitals::links_up() == 0 {
            report.problem(vitals::trouble());
        }
        vitals::measure(report);
    }

    /// Works until `stop` ends, or fails when every master above has rejected the key. It holds nothing, so it can stop
    /// at any moment.
    pub async fn run(mut self, stop: impl Future<Output = ()>) -> Result<(), SyndicError> {
        let mut beside = tokio::task::JoinSet::new();
        self.relay.take().map(|relay| beside.spawn(relay.run(std::future::pending())));
        let masters: Vec<String> = self.dialer.clone().each().iter().map(Dialer::master).collect();
        let mut bridges = tokio::task::JoinSet::new();
        for redialer in Redialer::all(self.dialer.clone()) {
            bridges.spawn(Bridge { redialer, masters: masters.clone(), sock_dir: self.sock_dir.clone() }.work());
        }
        let all_rejected = async {
            loop {
                match bridges.join_next().await {
                    Some(Ok(error)) if bridges.is_empty() => return error,
                    Some(Ok(error)) => tracing::error!("{error}"),
                    Some(Err(error)) => std::panic::resume_unwind(error.into_panic()),
                    None => std::future::pending().await,
                }
            }
        };
        tokio::select! {
            never = self.dialer.clone().follow_regularly() => match never {},
            () = stop => Ok(()),
            error = all_rejected => Err(error),
        }
    }
}

/// Joins this host's master to one above.
struct Bridge {
    redialer: Redialer,
    masters: Vec<String>,
    sock_dir: PathBuf,
}

impl Bridge {
    async fn work(mut self) -> SyndicError {
        loop {
            self.find_own_master().await;
            let (stream, terms) = match self.redialer.next().await {
                Ok(link) => link,
                Err(cause) => return SyndicError::NoLink { master: self.redialer.master(), cause },
            };
            let why = self.relay(stream, terms).await.unwrap_or_else(|error| error.to_string());
            tracing::warn!("lost the link to the master {}: {why}", self.redialer.master());
            self.redialer.handle_lost(true);
        }
    }

    /// Waits for an answer, since a master that hangs still takes connections, and dialling would show it as up.
    ///
    /// In a cluster, only the syndic beside the leader dials: deadlines are stated on the clock of the syndic's host.
    async fn find_own_master(&self) {
        let mut told = String::new();
        loop {
            let reply = async { Client::request(&self.sock_dir, &Request::Leader).await?.next().await }.await;
            STANDS_BY.store(matches!(reply, Ok(Reply::Leader(Some(_)))), Ordering::Relaxed);
            let (why, wait) = match reply {
                Ok(Reply::Leader(Some(leader))) => (format!("it follows {leader}"), LOOK_EVERY * 5),
                Ok(_) => return,
                Err(error) => (error.to_string(), LOOK_EVERY),
            };
            vitals::set_trouble(format!("it waits for this host's master: {why}"));
            if std::mem::replace(&mut told, why) != told {
                tracing::warn!("waiting for this host's master: {told}");
            }
            tokio::time::sleep(wait).await;
        }
    }

    /// Returns why it ended.
    async fn relay(&self, above: Outbound, terms: Terms) -> Result<String, LocalError> {
        let request = Request::Uplink { terms, masters: self.masters.clone(), place: self.redialer.place() };
        let mut client = Client::request(&self.sock_dir, &request).await?;
        client.next().await?;
        let own = client.into_socket().into_stream();
        let (own_closed, (mut from_own, mut to_own)) = (closed(&own)?, own.into_split());
        let (mut from_above, mut to_above) = tokio::io::split(above);
        let why = tokio::select! {
            copied = tokio::io::copy(&mut from_above, &mut to_own) => match copied {
                Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => error.to_string(),
                _ => "it closed the connection".to_owned(),
            },
            _ = tokio::io::copy(&mut from_own, &mut to_above) => CLOSED_HERE.to_owned(),
            () = own_closed => CLOSED_HERE.to_owned(),
        };
        Ok(why)
    }
}

const CLOSED_HERE: &str = "this host's master closed it, and its log says why";

/// Ends when the region's master hangs up, even while a dead connection above keeps its last bytes from being read.
fn closed(own: &UnixStream) -> io::Result<impl Future<Output = ()> + use<>> {
    let watched = UnixStream::from_std(own.as_fd().try_clone_to_owned()?.into())?;
    Ok(async move {
        while watched.ready(Interest::READABLE).await.is_ok_and(|ready| !ready.is_read_closed()) {
            _ = watched.try_io(Interest::READABLE, || Err::<(), _>(io::ErrorKind::WouldBlock.into()));
        }
    })
}
