//! A connection that is logged in.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use russh::client::{self, Handle, Msg};
use russh::keys::PublicKeyOrCertificate;
use russh::{Channel, ChannelId, ChannelMsg};
use sylvite_device::{DeviceError, Result};

use crate::known_hosts::KnownHosts;
use crate::socket::Socket;
use crate::target::Host;
use crate::{Stream, algorithms, blocking, login, tame};

/// The most that a peer may send on a channel before it answers our request for it.
const MAX_EARLY: usize = 64 << 10;

pub struct Session {
    handle: Handle<Client>,
    has_ended: Arc<AtomicBool>,
    carrier: Carrier,
}

/// What the session runs over. Dropping it cuts the session off.
enum Carrier {
    Socket { _closer: Socket },
    Jump(Box<Session>),
}

impl Session {
    pub(crate) async fn open(host: &Host, through: Option<Self>) -> Result<Self> {
        let known = KnownHosts::new(host);
        let (known, has_ended) = (blocking(move || known.load()).await?, Arc::<AtomicBool>::default());
        let config = algorithms::config(host.legacy_algorithms, &known.algorithms());
        let config = Arc::new(client::Config { keepalive_interval: host.keepalive, ..config });
        let client = Client { known: Some(known), has_ended: has_ended.clone() };
        let (connected, carrier) = match through {
            None => {
                let unreachable = |why| DeviceError::broken(format!("port {}: {why}", host.port));
                let (socket, _closer) = Socket::connect_pair(&host.name, host.port).await.map_err(unreachable)?;
                (client::connect_stream(config, socket, client).await, Carrier::Socket { _closer })
            }
            Some(jump) => {
                let opened = jump.handle.channel_open_direct_tcpip(&host.name, host.port.into(), "127.0.0.1", 0).await;
                let refused = |why| format!("the jump host did not forward to port {}: {}", host.port, failed(why));
                let tunnel = opened.map_err(refused).map_err(DeviceError::broken)?.into_stream();
                (client::connect_stream(config, tunnel, client).await, Carrier::Jump(Box::new(jump)))
            }
        };
        let mut handle = connected.map_err(|failure| match failure {
            Failure::HostKey(error) => error,
            Failure::Ssh(russh::Error::NoCommonAlgo { kind, theirs, .. }) => algorithms::mismatch(&kind, &theirs),
            Failure::Ssh(error) => failed(error),
        })?;
        login::log_in(&mut handle, host).await?;
        Ok(Self { handle, has_ended, carrier })
    }

    /// Starts a subsystem, such as `netconf`.
    pub async fn subsystem(self, name: &str) -> Result<Stream> {
        let (mut channel, mut early) = (self.handle.channel_open_session().await.map_err(failed)?, Vec::new());
        channel.request_subsystem(true, name).await.map_err(failed)?;
        granted(&mut channel, &mut early, &format!("the subsystem `{name}`")).await?;
        Ok(Stream::new(channel, early, self))
    }

    /// Starts a shell on a terminal of that type and size, in characters.
    pub async fn shell(self, term: &str, width: u32, height: u32) -> Result<Stream> {
        let (mut channel, mut early) = (self.handle.channel_open_session().await.map_err(failed)?, Vec::new());
        channel.request_pty(true, term, width, height, 0, 0, &[]).await.map_err(failed)?;
        granted(&mut channel, &mut early, "a terminal").await?;
        channel.request_shell(true).await.map_err(failed)?;
        granted(&mut channel, &mut early, "a shell").await?;
        Ok(Stream::new(channel, early, self))
    }

    pub(crate) fn is_open(&self) -> bool {
        let is_carried = match &self.carrier {
            Carrier::Socket { .. } => true,
            Carrier::Jump(jump) => jump.is_open(),
        };
        is_carried && !self.handle.is_closed() && !self.has_ended.load(Ordering::Relaxed)
    }
}

async fn granted(channel: &mut Channel<Msg>, early: &mut Vec<u8>, what: &str) -> Result<()> {
    loop {
        match channel.wait().await {
            Some(ChannelMsg::Success) => return Ok(()),
            Some(ChannelMsg::Failure) => return Err(DeviceError::broken(format!("the SSH server refused {what}"))),
            Some(ChannelMsg::Data { data }) if early.len() + data.len() <= MAX_EARLY => early.extend_from_slice(&data),
            Some(ChannelMsg::Data { .. } | ChannelMsg::Close) | None => {
                return Err(DeviceError::broken(format!("the SSH server did not answer the request for {what}")));
            }
            Some(_) => {}
        }
    }
}

pub(crate) fn failed(error: russh::Error) -> DeviceError {
    use russh::Error::{Disconnect, HUP, IO, RecvError, SendError, Version};
    DeviceError::broken(match error {
        Disconnect | HUP | SendError | RecvError => "the SSH server closed the connection".into(),
        IO(why) if why.kind() == std::io::ErrorKind::UnexpectedEof => "the SSH server closed the connection".into(),
        Version => "what answers there does not speak SSH 2".into(),
        other => format!("SSH failed: {}", tame(&other.to_string())),
    })
}

/// Answers russh's questions about one connection.
pub(crate) struct Client {
    /// Used up by the first key exchange.
    known: Option<KnownHosts>,
    has_ended: Arc<AtomicBool>,
}

#[derive(Debug)]
pub(crate) enum Failure {
    Ssh(russh::Error),
    HostKey(DeviceError),
}

impl From<russh::Error> for Failure {
    fn from(error: russh::Error) -> Self {
        Self::Ssh(error)
    }
}

impl client::Handler for Client {
    type Error = Failure;

    async fn check_server_key(&mut self, key: &PublicKeyOrCertificate) -> Result<bool, Failure> {
        let (PublicKeyOrCertificate::PublicKey { key, .. }, Some(known)) = (key, self.known.take()) else {
            return Ok(false);
        };
        let key = key.clone();
        blocking(move || known.check(&key)).await.map(|()| true).map_err(Failure::HostKey)
    }

    async fn channel_eof(&mut self, _: ChannelId, _: &mut client::Session) -> Result<(), Failure> {
        self.has_ended.store(true, Ordering::Relaxed);
        Ok(())
    }

    async fn channel_close(&mut self, channel: ChannelId, session: &mut client::Session) -> Result<(), Failure> {
        self.channel_eof(channel, session).await
    }
}
