//! From a master's name to a link that has been welcomed, or to a bridge that stands for one.

mod checkup;

use std::io;
use std::time::Duration;

use sylvite_common::MinionId;
use sylvite_common::config::{ClassicUpstream, LinkMode, NodeConfig, Upstream};
use sylvite_common::files::FileError;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::choice::{Met, Way, choose};
use super::heartbeat::MISSED_BEATS;
use super::resumption::Tickets;
use super::{Greeting, Hello, LinkError, Outbound, Petition, Refusal, Role, Sibling, Terms, Time};
use super::{clock, read_greeting, tls, write_greeting};
use crate::classic::bridge::{Bridge, Jobs, KeptReader};
use crate::classic::{Channel, ClassicError, Requester};
use crate::keys::{KeyError, KeyPair, Lineage, Trust, TrustError};
use crate::{net, relay};

/// For each of the TLS handshake and the master's first answer.
const STEP_TIMEOUT: Duration = Duration::from_secs(30);

/// How often a node that speaks classic looks whether the link has become possible.
const TRY_LINK_EVERY: Duration = Duration::from_secs(60);

/// How often a daemon that keeps its link looks whether the master has a new key.
const FOLLOW_EVERY: Duration = Duration::from_secs(3600);

/// In place of those on a metered link, since each look is a handshake.
pub(super) const METERED_LOOK: Duration = Duration::from_secs(22 * 3600);

/// How long one of several masters gets to take the connection.
const TURN: Duration = Duration::from_secs(5);

/// One identity's way to its masters.
#[derive(Clone)]
pub struct Dialer {
    pub(super) upstream: Upstream,
    has_others: bool,
    id: MinionId,
    pub(super) role: Role,
    key: KeyPair,
    trust: Trust,
    met: Met,
    jobs: Jobs,
    reader: KeptReader,
    tickets: Tickets,
    pub legacy_events: bool,
    /// The device that a proxy dials for.
    pub device: Option<MinionId>,
}

#[derive(Debug, thiserror::Error)]
pub enum DialError {
    #[error("cannot connect: {0}")]
    Connect(io::Error),
    #[error(
        "cannot connect: {0}. Its classic port is not tried, because they have met by link; if it is Salt again, run `sylvite link forget`"
    )]
    OnlyLink(io::Error),
    #[error("it did not answer in time")]
    Timeout(#[from] tokio::time::error::Elapsed),
    #[error("it has yet to accept this key: run `salt-key -a {0}` there")]
    Waiting(MinionId),
    #[error("it refused: {0}")]
    Refused(Refusal),
    #[error("{0}. If that port is not Sylvite's, set `link: off`")]
    Handshake(LinkError),
    #[error("it does not answer as a relay or a listening syndic does: {0}")]
    NoRelay(LinkError),
    #[error("no master has dialled in there")]
    NoMaster,
    #[error("it is a release of Sylvite that neither enrols nor rotates keys")]
    NoPetitions,
    #[error(transparent)]
    Key(#[from] KeyError),
    #[error(transparent)]
    Trust(#[from] TrustError),
    #[error(transparent)]
    Link(#[from] LinkError),
    #[error(transparent)]
    Classic(#[from] ClassicError),
    #[error(transparent)]
    File(#[from] FileError),
}

impl DialError {
    /// Whether a proxy is to ask again as a member of a pool, or as none.
    pub fn is_for_other_role(&self) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.other_role)
    }
}

impl Dialer {
    pub fn new(node: &NodeConfig, upstream: &Upstream, id: &MinionId, role: Role, key: KeyPair) -> Self {
        let name = if role == Role::Syndic { "syndic_master" } else { "minion_master" };
        Self {
            trust: Trust::new(&node.pki_dir, &format!("{name}.pub"), upstream),
            met: Met::new(&node.pki_dir, role),
            upstream: upstream.clone(),
            has_others: !upstream.others.is_empty(),
            id: id.clone(),
            role,
            key,
            jobs: Jobs::default(),
            reader: KeptReader::default(),
            tickets: Tickets::default(),
            legacy_events: false,
            device: None,
        }
    }

    /// The master as the logs name it.
    pub fn master(&self) -> String {
        self.upstream.to_string()
    }

    pub(super) fn name(&self) -> &MinionId {
        self.device.as_ref().unwrap_or(&self.id)
    }

    /// One for each master of the list.
    pub fn each(self) -> Vec<Self> {
        if self.upstream.others.is_empty() {
            return vec![self];
        }
        // A bridge's memory of jobs is that of one master, and so is a ticket.
        let alone = |upstream| {
            let (jobs, reader, tickets) = Default::default();
            Self { upstream, jobs, reader, tickets, ..self.clone() }
        };
        self.upstream.each().map(alone).collect()
    }

    /// Tries each master once, and does not wait for the key to be accepted. The error is that of the first.
    pub async fn dial(&self) -> Result<(Outbound, Terms), DialError> {
        let mut result = self.attempt(false, None, Err).await;
        for other in self.clone().each().iter().skip(1) {
            if let Err(first) = result {
                result = Box::pin(other.attempt(false, None, Err)).await.map_err(|_| first);
            }
        }
        result
    }

    pub(super) async fn would_welcome(&self) -> bool {
        Self { role: Role::Caller, device: None, ..self.clone() }.dial().await.is_ok()
    }

    /// Asks about the key on a connection of its own, and pins the master that grants it. Returns that master's key.
    pub async fn petition(&self, petition: Petition) -> Result<Lineage, DialError> {
        let socket = net::connect(&self.upstream, self.upstream.port).await.map_err(DialError::Connect)?;
        // To a master that knows no petitions it must not take the place of the daemon's own session.
        let hello = Hello { role: Role::Caller, petition: Some(petition.into()), ..self.hello() };
        let (_, master, None) = self.greet(socket, hello, Err).await? else { return Err(DialError::NoPetitions) };
        self.trust.remember(&master)?;
        Ok(master)
    }

    /// Moves the pin whenever the master has a new key, so that a link that lasts does not keep the old one trusted.
    pub async fn follow_regularly(self) -> std::convert::Infallible {
        let (every, spread) = if self.upstream.is_metered { (METERED_LOOK, 0.1) } else { (FOLLOW_EVERY, 0.5) };
        loop {
            let wait = every.mul_f64(1.0 - fastrand::f64() * spread);
            if self.upstream.is_metered {
                clock::sleep(wait).await
            } else {
                tokio::time::sleep(wait).await
            }
            for dialer in self.clone().each() {
                match Box::pin(dialer.follow()).await {
                    Ok(()) => break,
                    Err(error) => {
                        tracing::debug!("cannot look for a new key of the master {}: {error}", dialer.master())
                    }
                }
            }
        }
    }

    async fn follow(&self) -> Result<(), DialError> {
        if self.met.has_met() && Some(self.look().await?.key) != self.trust.pinned()? {
            self.petition(Petition::Confirm).await?;
        }
        Ok(())
    }

    fn hello(&self) -> Hello {
        let usual = Hello::new(&self.id, self.role, self.upstream.heartbeat, Time::now());
        Hello { follows: true, metered: self.upstream.is_metered, ..usual }
    }

    pub(super) async fn attempt(
        &self,
        starting: bool,
        sibling: Option<Box<Sibling>>,
        on_waiting: impl FnMut(DialError) -> Result<(), DialError>,
    ) -> Result<(Outbound, Terms), DialError> {
        let has_others = self.has_others && self.device.is_none() && matches!(self.role, Role::Minion | Role::Caller);
        let (legacy_events, device) = (self.legacy_events, self.device.clone());
        let hello = Hello { starting, legacy_events, device, has_others, sibling, ..self.hello() };
        let classic = self.upstream.classic.as_ref().filter(|_| self.device.is_none());
        let patience = if self.has_others { TURN } else { Duration::MAX };
        match timeout(patience, choose(&self.upstream, classic, &self.met)).await?? {
            Way::Link(socket) => self.link(socket, hello, on_waiting).await,
            Way::Classic(_, _) if self.role == Role::Proxy => {
                Err(DialError::Refused(Refusal { other_role: true, ..Refusal::new("Salt's wire has no pools") }))
            }
            Way::Classic(socket, config) => Box::pin(self.bridge(socket, config, hello)).await,
        }
    }

    /// `is_lasting` says that this dialer will come again, so that a ticket is of use to it.
    async fn shake_hands(
        &self,
        socket: TcpStream,
        key: &KeyPair,
        is_lasting: bool,
    ) -> Result<(Outbound, Lineage), DialError> {
        let shaken = if is_lasting && self.upstream.is_metered {
            timeout(STEP_TIMEOUT, Box::pin(self.tickets.connect(socket, key, &self.upstream))).await
        } else {
            timeout(STEP_TIMEOUT, tls::connect_following(socket, key)).await
        };
        shaken.unwrap_or(Err(LinkError::Silent(STEP_TIMEOUT))).map_err(|error| match error {
            _ if relay::says_no_master(&error) => DialError::NoMaster,
            _ if self.upstream.classic.is_some() && !self.met.has_met() => DialError::Handshake(error),
            _ => error.into(),
        })
    }

    /// The master's key, if it is one to trust. Nothing is said to it.
    async fn look(&self) -> Result<Lineage, DialError> {
        let socket = net::connect(&self.upstream, self.upstream.port).await.map_err(DialError::Connect)?;
        let (_, master) = self.shake_hands(socket, &self.key, false).await?;
        self.trust.check(&master)?;
        Ok(master)
    }

    /// There are no terms for a petition that is granted.
    async fn greet(
        &self,
        socket: TcpStream,
        hello: Hello,
        mut on_waiting: impl FnMut(DialError) -> Result<(), DialError>,
    ) -> Result<(Outbound, Lineage, Option<Terms>), DialError> {
        let (key, succession) = self.key.latest()?;
        let (mut stream, master) = self.shake_hands(socket, &key, hello.role != Role::Caller).await?;
        let (wants_signature, has_rotated) = (self.trust.check(&master)?, !succession.is_empty());
        write_greeting(&mut stream, &Hello { wants_signature, has_rotated, clock: Time::now(), ..hello }).await?;
        if wants_signature {
            let signature: Option<String> = timeout(STEP_TIMEOUT, read_greeting(&mut stream)).await??;
            self.trust.check_signature(&master.key.pem(), signature.as_deref())?;
        }
        let mut patience = STEP_TIMEOUT;
        loop {
            match timeout(patience, read_greeting(&mut stream)).await?? {
                Greeting::Waiting => on_waiting(DialError::Waiting(self.id.clone()))?,
                Greeting::Prove => timeout(STEP_TIMEOUT, write_greeting(&mut stream, &succession)).await??,
                Greeting::Refused(refusal) => return Err(DialError::Refused(refusal)),
                Greeting::Welcome(terms) => return Ok((stream, master, Some(terms.check()?))),
                Greeting::Granted => return Ok((stream, master, None)),
            }
            patience = STEP_TIMEOUT.max(self.upstream.heartbeat * MISSED_BEATS);
        }
    }

    async fn link(
        &self,
        socket: TcpStream,
        hello: Hello,
        on_waiting: impl FnMut(DialError) -> Result<(), DialError>,
    ) -> Result<(Outbound, Terms), DialError> {
        let (stream, master, terms) = self.greet(socket, hello, on_waiting).await?;
        let terms = terms.ok_or(LinkError::Protocol("it granted what was not asked for"))?;
        // Salt's minion reads the same pin, and is shown the old key until that is retired.
        let may_be_shared = self.role == Role::Caller && !self.met.has_met();
        if !(may_be_shared && self.trust.pinned()?.is_some_and(|pinned| master.former.contains(&pinned))) {
            self.trust.remember(&master)?;
        }
        tracing::info!("{} is linked to the master {}", self.name(), self.master());
        // `salt-call` may stand beside a minion that is still Salt's.
        if self.role != Role::Caller
            && let Err(error) = self.met.remember()
        {
            tracing::error!("{} could be made to fall back to Salt's wire: {error}", self.id);
        }
        Ok((stream, terms))
    }

    async fn bridge(
        &self,
        socket: TcpStream,
        config: &ClassicUpstream,
        hello: Hello,
    ) -> Result<(Outbound, Terms), DialError> {
        let requester = Requester::open(socket, config.transport).await?;
        let mut channel = Channel::open(requester, &self.id, &self.key.latest()?.0, &self.trust, config).await?;
        let subscriber = match self.role {
            Role::Caller => None,
            role => Some(channel.subscribe(&self.upstream, role == Role::Syndic).await?),
        };
        let master = Upstream { link: LinkMode::Off, ..self.upstream.clone() }.to_string();
        tracing::info!("{} speaks Salt's wire with the master {master}", self.id);
        let (jobs, reader) = (self.jobs.clone(), self.reader.clone());
        let bridge = Bridge { id: self.id.clone(), hello, channel, subscriber, jobs, reader, master };
        let (stream, terms) = bridge.start(self.clone().link_is_possible());
        Ok((Box::new(stream), terms))
    }

    async fn link_is_possible(self) {
        if self.upstream.link == LinkMode::Off || self.role == Role::Caller {
            return std::future::pending().await;
        }
        let every = if self.upstream.is_metered { METERED_LOOK } else { TRY_LINK_EVERY };
        tokio::time::sleep(every).await;
        while Box::pin(self.look()).await.is_err() {
            tokio::time::sleep(every).await;
        }
    }
}
