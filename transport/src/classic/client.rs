//! A node's two connections to a Salt master, on either transport.

use std::time::Duration;

use sylvite_common::config::{Transport, Upstream};
use sylvite_common::value::pack_salt;
use sylvite_common::{Map, Value, map};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::net::tcp::OwnedWriteHalf;
use tokio::time::timeout;

use super::pieces::{MessagePack, Pieces};
use super::zeromq::{Dealer, Subscriber as Listener};
use super::{ClassicError, MAX_MESSAGE, new_nonce, unpack_envelope};
use crate::net;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A ZeroMQ server speaks first, and Salt's TCP server never does.
const DETECT_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Requester(Way<Dealer>);
pub struct Subscriber(Way<Listener>);

enum Way<Z> {
    Tcp(Pieces<MessagePack>, OwnedWriteHalf),
    ZeroMq(Z),
}

impl<Z> Way<Z> {
    fn tcp(socket: TcpStream) -> Result<Self, ClassicError> {
        net::keep_alive(&socket)?;
        let (reader, writer) = socket.into_split();
        Ok(Self::Tcp(Pieces::new(reader, MessagePack::default(), MAX_MESSAGE, None), writer))
    }
}

impl Requester {
    /// `socket` is connected to the request port. ZeroMQ makes a connection of its own to the same address.
    pub async fn open(socket: TcpStream, transport: Transport) -> Result<Self, ClassicError> {
        let is_silent = async || timeout(DETECT_TIMEOUT, socket.peek(&mut [0])).await.is_err();
        if transport == Transport::Tcp || (transport == Transport::Detect && is_silent().await) {
            return Way::tcp(socket).map(Self);
        }
        let dealer = Dealer::connect(socket.peer_addr()?, Some(socket.local_addr()?.ip()));
        Ok(Self(Way::ZeroMq(timeout(CONNECT_TIMEOUT, dealer).await??)))
    }

    /// After a failure, a late reply may still come, so the connection is of no more use.
    pub async fn exchange(&mut self, envelope: Value, patience: Duration) -> Result<Value, ClassicError> {
        let exchange = async {
            match &mut self.0 {
                Way::Tcp(pieces, writer) => {
                    writer.write_all(&frame(map! { "mid" => new_nonce()? }.into(), envelope)).await?;
                    Ok(unframe(&pieces.next().await?)?.1)
                }
                Way::ZeroMq(dealer) => {
                    dealer.send(pack_salt(&envelope)).await?;
                    unpack_envelope(&dealer.next().await?)
                }
            }
        };
        timeout(patience, exchange).await?
    }

    pub(super) fn is_tcp(&self) -> bool {
        matches!(self.0, Way::Tcp(..))
    }
}

impl Subscriber {
    /// `hello` tells the master who is listening.
    pub(super) async fn tcp(upstream: &Upstream, port: u16, hello: Value) -> Result<Self, ClassicError> {
        let mut socket = timeout(CONNECT_TIMEOUT, net::connect(upstream, port)).await??;
        socket.write_all(&frame(Map::new().into(), hello)).await?;
        Way::tcp(socket).map(Self)
    }

    /// `topic` is its own under `zmq_filtering`.
    pub(super) async fn zeromq(upstream: &Upstream, port: u16, topic: Option<String>) -> Result<Self, ClassicError> {
        let to = timeout(CONNECT_TIMEOUT, net::connect(upstream, port)).await??.peer_addr()?;
        let listener = Listener::connect(to, upstream.source_address, topic.as_deref());
        Ok(Self(Way::ZeroMq(timeout(CONNECT_TIMEOUT, listener).await??)))
    }

    /// The next publication, still sealed. Safe to cancel.
    pub async fn next(&mut self) -> Result<Value, ClassicError> {
        match &mut self.0 {
            Way::Tcp(pieces, _) => match unframe(&pieces.next().await?)?.1 {
                Value::Bytes(packed) => unpack_envelope(&packed),
                envelope => Ok(envelope),
            },
            Way::ZeroMq(listener) => unpack_envelope(&listener.next().await?),
        }
    }
}

/// A message of the TCP transport. A reply has the head of its request.
pub(super) fn frame(head: Value, body: Value) -> Vec<u8> {
    pack_salt(&map! { "head" => head, "body" => body }.into())
}

pub(super) fn unframe(bytes: &[u8]) -> Result<(Value, Value), ClassicError> {
    let mut frame = unpack_envelope(bytes)?.into_map().unwrap_or_default();
    let parts = frame.swap_remove("head").zip(frame.swap_remove("body"));
    parts.ok_or(ClassicError::Protocol("a message has no head and body"))
}
