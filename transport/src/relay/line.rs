//! A master's side of a relay.

use std::io;
use std::sync::Arc;

use sylvite_common::config::Upstream;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;

use super::{ANSWERS_CALL, Call, Claim, MAX_CALLS, OPENS_LINE, PATIENCE, VERSION, Verdict, converse};
use crate::keys::{MasterKeys, check_finger};
use crate::link::tls::{ALPN_RELAY, connect_speaking};
use crate::link::{DialError, LinkError, Outbound, read_greeting, write_greeting};
use crate::net;

/// The connection on which a relay tells its master of each node that comes.
pub struct Line {
    stream: Outbound,
    /// The very address that answered, since a name may stand for several relays.
    relay: Arc<Upstream>,
}

/// A node that waits at a relay.
pub struct Caller {
    pub call: Call,
    relay: Arc<Upstream>,
    _turn: tokio::sync::OwnedSemaphorePermit,
}

impl Line {
    pub async fn open(relay: &Upstream, keys: &MasterKeys) -> Result<Self, DialError> {
        let mut socket = net::connect(relay, relay.port).await.map_err(DialError::Connect)?;
        let mut exact = relay.clone();
        if relay.egress.is_none() && !relay.host.contains('%') {
            exact.host = socket.peer_addr().map_err(DialError::Connect)?.ip().to_string();
        }
        let claim = async {
            socket.write_all(OPENS_LINE).await.map_err(LinkError::from)?;
            let shaken = connect_speaking(&[ALPN_RELAY], socket, &keys.newest.pair).await;
            let (mut stream, shown) = shaken.map_err(DialError::NoRelay)?;
            relay.finger.as_deref().map(|finger| check_finger(&shown, finger)).transpose()?;
            let heartbeat_ms = relay.heartbeat.as_millis().try_into().unwrap_or(u32::MAX);
            write_greeting(&mut stream, &Claim { version: VERSION, heartbeat_ms, succession: keys.succession.clone() })
                .await?;
            read_greeting::<Verdict>(&mut stream).await?.map_err(DialError::Refused)?;
            Ok(Self { stream, relay: Arc::new(exact) })
        };
        timeout(PATIENCE, claim).await?
    }

    /// Returns why the line ended. A relay that rings more than it may is not heard.
    pub async fn serve(self, mut take: impl FnMut(Caller)) -> LinkError {
        let (Self { stream, relay }, turns) = (self, Arc::new(Semaphore::new(MAX_CALLS)));
        let (_silent, nothing) = mpsc::channel::<()>(1);
        let hear = |call| {
            if let Ok(_turn) = turns.clone().try_acquire_owned() {
                take(Caller { call, relay: relay.clone(), _turn });
            }
        };
        let Err(error) = converse(stream, relay.heartbeat, nothing, hear).await;
        error
    }
}

impl Caller {
    /// The connection to that node, which is about to start its handshake. Only the relay is ever dialled.
    pub async fn answer(self) -> io::Result<TcpStream> {
        let mut socket = net::connect(&self.relay, self.relay.port).await?;
        socket.write_all(&[&ANSWERS_CALL[..], &self.call.ticket].concat()).await?;
        Ok(socket)
    }
}
