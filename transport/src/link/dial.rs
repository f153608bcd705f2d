//! From a master's name to a link that has been welcomed.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use sylvite_common::MinionId;
use sylvite_common::config::{HashType, NodeConfig, Upstream};
use sylvite_common::files::{self, FileError};
use tokio::net::{TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::heartbeat::MISSED_BEATS;
use super::{Backoff, Greeting, Hello, LinkError, Outbound, Refusal, Role, Terms, Time};
use super::{read_greeting, tls, write_greeting};
use crate::keys::{KeyPair, PublicKey, fingerprint, read_pem};

/// For each of looking up and connecting, the TLS handshake, and the master's first answer.
const STEP_TIMEOUT: Duration = Duration::from_secs(30);

/// How long one address is tried alone before the next joins it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);

/// One identity's way to one master.
pub struct Dialer {
    upstream: Upstream,
    id: MinionId,
    role: Role,
    key: KeyPair,
    /// Holds the key of the master that first accepted this node.
    pinned: PathBuf,
    pub legacy_events: bool,
    /// The device that a proxy dials for.
    pub device: Option<MinionId>,
}

#[derive(Debug, thiserror::Error)]
pub enum DialError {
    #[error("cannot connect: {0}")]
    Connect(io::Error),
    #[error("it did not answer in time")]
    Timeout(#[from] tokio::time::error::Elapsed),
    #[error("its key has the fingerprint {actual}, not the configured {expected}")]
    Finger { expected: String, actual: String },
    #[error("its key is not the one in {}; if the master has a new key, delete that file", .0.display())]
    KeyChanged(PathBuf),
    #[error("it has yet to accept this key: run `salt-key -a {0}` there")]
    Waiting(MinionId),
    #[error("it refused: {0}")]
    Refused(Refusal),
    #[error(transparent)]
    Link(#[from] LinkError),
    #[error(transparent)]
    File(#[from] FileError),
}

impl Dialer {
    pub fn new(node: &NodeConfig, upstream: &Upstream, id: &MinionId, role: Role, key: KeyPair) -> Self {
        let pinned = node.pki_dir.join(if role == Role::Syndic { "syndic_master.pub" } else { "minion_master.pub" });
        Self { upstream: upstream.clone(), id: id.clone(), role, key, pinned, legacy_events: false, device: None }
    }

    /// The master as the logs name it.
    pub fn master(&self) -> String {
        self.upstream.to_string()
    }

    /// Tries once, and does not wait for the key to be accepted.
    pub async fn dial(&self) -> Result<(Outbound, Terms), DialError> {
        self.attempt(false, Err).await
    }

    async fn attempt(
        &self,
        starting: bool,
        mut on_waiting: impl FnMut(DialError) -> Result<(), DialError>,
    ) -> Result<(Outbound, Terms), DialError> {
        let socket = timeout(STEP_TIMEOUT, connect(&self.upstream)).await?.map_err(DialError::Connect)?;
        let (mut stream, master_key) = timeout(STEP_TIMEOUT, tls::connect(socket, &self.key)).await??;
        let is_pinned = self.check_master(&master_key)?;
        let hello = Hello::new(&self.id, self.role, self.upstream.heartbeat, Time::now());
        write_greeting(
            &mut stream,
            &Hello { starting, legacy_events: self.legacy_events, device: self.device.clone(), ..hello },
        )
        .await?;
        let mut patience = STEP_TIMEOUT;
        let terms = loop {
            match timeout(patience, read_greeting(&mut stream)).await?? {
                Greeting::Waiting => on_waiting(DialError::Waiting(self.id.clone()))?,
                Greeting::Refused(refusal) => return Err(DialError::Refused(refusal)),
                Greeting::Welcome(terms) => break terms.check()?,
            }
            patience = STEP_TIMEOUT.max(self.upstream.heartbeat * MISSED_BEATS);
        };
        if !is_pinned && !self.check_master(&master_key)? {
            files::replace(&self.pinned, master_key.pem().as_bytes(), 0o644)?;
        }
        Ok((stream, terms))
    }

    /// Fails for a master that is not the configured or the remembered one. Returns whether one is remembered.
    fn check_master(&self, key: &PublicKey) -> Result<bool, DialError> {
        if let Some(expected) = &self.upstream.finger {
            let actual = fingerprint(&key.pem(), hash_of(expected));
            if !actual.eq_ignore_ascii_case(expected) {
                return Err(DialError::Finger { expected: expected.clone(), actual });
            }
        }
        match read_pem(&self.pinned)? {
            Some(pem) if PublicKey::from_pem(&pem).as_ref() == Some(key) => Ok(true),
            Some(_) => Err(DialError::KeyChanged(self.pinned.clone())),
            None => Ok(false),
        }
    }
}

/// A fingerprint's length tells its hash, so it holds whatever `hash_type` the two hosts have.
fn hash_of(finger: &str) -> HashType {
    match finger.split(':').count() {
        16 => HashType::Md5,
        20 => HashType::Sha1,
        28 => HashType::Sha224,
        48 => HashType::Sha384,
        64 => HashType::Sha512,
        _ => HashType::Sha256,
    }
}

/// Dials for ever, with back-off, and logs each reason for failing once.
pub struct Redialer {
    dialer: Dialer,
    backoff: Backoff,
    up_since: Option<Time>,
    starting: bool,
}

impl Redialer {
    pub fn new(dialer: Dialer) -> Self {
        Self { backoff: Backoff::new(&dialer.upstream, fastrand::u64(..)), dialer, up_since: None, starting: true }
    }

    pub fn master(&self) -> String {
        self.dialer.master()
    }

    /// The next link. Fails only for a proxy that should ask in its other role, and for a rejected key without `rejected_retry`.
    pub async fn next(&mut self) -> Result<(Outbound, Terms), DialError> {
        if let Some(since) = self.up_since.take() {
            self.backoff.handle_lost(Time::now().since(since));
            tokio::time::sleep(self.backoff.next_wait()).await;
        }
        let (master, id, mut told) =
            (self.master(), self.dialer.device.as_ref().unwrap_or(&self.dialer.id), String::new());
        let mut tell = |error: DialError| {
            if error.to_string() != told {
                told = error.to_string();
                tracing::warn!("{id} has no link to the master {master}, and keeps trying: {error}");
            }
            Ok(())
        };
        loop {
            // On the heap, so that the room for a handshake is given back when it ends.
            match Box::pin(self.dialer.attempt(self.starting, &mut tell)).await {
                Ok(link) => {
                    tracing::info!("{id} is linked to the master {master}");
                    (self.up_since, self.starting) = (Some(Time::now()), false);
                    return Ok(link);
                }
                Err(DialError::Refused(refusal))
                    if refusal.other_role || (refusal.rejected && !self.dialer.upstream.rejected_retry) =>
                {
                    return Err(DialError::Refused(refusal));
                }
                Err(error) => tell(error)?,
            }
            tokio::time::sleep(self.backoff.next_wait()).await;
        }
    }
}

/// The first of the name's addresses that answers. The name is looked up anew each time.
async fn connect(upstream: &Upstream) -> io::Result<TcpStream> {
    let source = upstream.source_address;
    let usable = |address: &SocketAddr| {
        source.is_none_or(|source| source.is_ipv6() == address.is_ipv6())
            && (upstream.ipv6 != Some(false) || address.is_ipv4() || upstream.host.contains(':'))
    };
    let mut addresses: Vec<_> =
        tokio::net::lookup_host((&*upstream.host, upstream.port)).await?.filter(usable).collect();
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
        match timeout(if addresses.len() > 0 { HEAD_START } else { STEP_TIMEOUT }, attempts.join_next()).await {
            Ok(Some(Ok(Ok(socket)))) => return Ok(socket),
            Ok(Some(Ok(Err(error)))) => failure = error,
            Ok(None) => return Err(failure),
            Ok(Some(Err(_))) | Err(_) => {}
        }
    }
}
