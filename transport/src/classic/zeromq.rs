//! ZeroMQ, as a node below a master. A socket lasts for one connection, so that its loss is noticed.

use std::net::{IpAddr, SocketAddr};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::{SinkExt, Stream, StreamExt};
use sylvite_common::lock;
use tmq::{AsZmqSocket, Context, FromZmqSocket, Multipart, SocketBuilder};

use super::{ClassicError, MAX_MESSAGE};
use crate::net::{KEEPALIVE_PROBES, KEEPALIVE_SECONDS};

/// The topic that all listen to under `zmq_filtering`.
const EVERYONE: &str = "broadcast";

/// Events of a monitor: `CLOSED`, `DISCONNECTED` and the three ways in which a handshake fails; and its success.
const ENDED: u16 = 0x0080 | 0x0200 | 0x0800 | 0x2000 | 0x4000;
const SHOOK_HANDS: u16 = 0x1000;

/// A context holds 1,023 sockets, and each of ours takes three.
const PER_CONTEXT: u64 = 256;

pub(super) struct Watched<S: AsZmqSocket> {
    socket: S,
    monitor: tmq::pair::Pair,
    name: String,
}

pub(super) type Dealer = Watched<tmq::dealer::Dealer>;
pub(super) type Subscriber = Watched<tmq::subscribe::Subscribe>;

impl Dealer {
    pub async fn connect(to: SocketAddr, source: Option<IpAddr>) -> Result<Self, ClassicError> {
        Self::open(tmq::dealer, Ok, to, source).await
    }

    /// With the empty frame that a REQ socket puts first.
    pub async fn send(&mut self, bytes: Vec<u8>) -> Result<(), ClassicError> {
        Ok(self.socket.send(vec![Vec::new(), bytes]).await?)
    }
}

impl Subscriber {
    /// `topic` is its own under `zmq_filtering`.
    pub async fn connect(to: SocketAddr, source: Option<IpAddr>, topic: Option<&str>) -> Result<Self, ClassicError> {
        let subscribe = |socket: tmq::subscribe::SubscribeWithoutTopic| {
            let mut socket = socket.subscribe(topic.unwrap_or_default().as_bytes())?;
            topic.map(|_| socket.subscribe(EVERYONE.as_bytes())).transpose()?;
            Ok(socket)
        };
        Self::open(tmq::subscribe, subscribe, to, source).await
    }
}

impl<S: AsZmqSocket + Stream<Item = tmq::Result<Multipart>> + Unpin> Watched<S> {
    async fn open<T: FromZmqSocket<T>>(
        kind: fn(&Context) -> SocketBuilder<T>,
        finish: impl FnOnce(T) -> tmq::Result<S>,
        to: SocketAddr,
        source: Option<IpAddr>,
    ) -> Result<Self, ClassicError> {
        let mut watched = {
            let (context, name) = place();
            let builder = (kind(&context).set_linger(0).set_reconnect_ivl(-1).set_ipv6(to.is_ipv6()))
                .set_maxmsgsize(MAX_MESSAGE as i64)
                .set_tcp_keepalive(1)
                .set_tcp_keepalive_idle(KEEPALIVE_SECONDS.into())
                .set_tcp_keepalive_intvl(KEEPALIVE_SECONDS.into())
                .set_tcp_keepalive_cnt(KEEPALIVE_PROBES.into())
                .monitor(&name, (ENDED | SHOOK_HANDS).into());
            let monitor = tmq::pair(&context).set_linger(0).connect(&name)?;
            let source = source.map(|source| format!("{};", SocketAddr::new(source, 0))).unwrap_or_default();
            Self { socket: finish(builder.connect(&format!("tcp://{source}{to}"))?)?, monitor, name }
        };
        let event = watched.monitor.next().await.transpose()?;
        match event.as_ref().and_then(|frames| frames.iter().next()?.first_chunk()) {
            Some(event) if u16::from_ne_bytes(*event) == SHOOK_HANDS => Ok(watched),
            _ => Err(ClassicError::Protocol("it does not speak ZeroMQ on that port; is its `transport` another?")),
        }
    }

    /// The last frame of the next message. Safe to cancel.
    pub async fn next(&mut self) -> Result<Vec<u8>, ClassicError> {
        tokio::select! {
            biased;
            Some(frames) = self.socket.next() => Ok(frames?.pop_back().map(|it| it.to_vec()).unwrap_or_default()),
            _ = self.monitor.next() => Err(ClassicError::Closed),
        }
    }
}

/// libzmq's thread would wait for ever to report an event to a monitor that has gone, so it is told to report none.
impl<S: AsZmqSocket> Drop for Watched<S> {
    fn drop(&mut self) {
        _ = self.socket.get_socket().monitor(&format!("{}-ended", self.name), 0);
    }
}

/// A context with room, and a name for a monitor.
fn place() -> (Context, String) {
    static MADE: AtomicU64 = AtomicU64::new(0);
    static CURRENT: Mutex<Option<Context>> = Mutex::new(None);
    let (number, mut current) = (MADE.fetch_add(1, Ordering::Relaxed), lock(&CURRENT));
    current.take_if(|_| number.is_multiple_of(PER_CONTEXT));
    (current.get_or_insert_with(Context::new).clone(), format!("inproc://monitor-{number}"))
}
