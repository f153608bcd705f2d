//! A master's two classic ports: one for requests, and one that it publishes on.

#[cfg(test)]
mod limits;
mod places;
mod tcp;
#[cfg(feature = "zeromq")]
mod zeromq;

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use places::{Places, Port};
use sylvite_common::config::{ClassicMaster, Transport};
use sylvite_common::{MinionId, Value};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

use super::{ClassicError, id_of};
use crate::net;

/// What all large messages together may take while they arrive, and again while they are handled.
const BUDGET: usize = 512 << 20;

/// A peer that takes nothing for this long is cut off.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);

pub trait Handler: Send + Sync + 'static {
    /// The reply, if there is to be one. Only a sealed one is bytes, and that vouches for the id in the envelope.
    fn handle(&self, envelope: Value, from: SocketAddr) -> impl Future<Output = Option<Value>> + Send;

    /// Who a TCP subscriber has shown itself to be.
    fn identify(&self, envelope: &Value) -> Option<MinionId>;

    /// Somebody has begun to listen.
    fn handle_subscriber(&self);

    /// The last TCP connection on which this id listened has closed.
    fn handle_unsubscribed(&self, id: &MinionId);
}

pub struct Publication {
    pub envelope: Value,
    /// Who should get it. Where the transport cannot choose, everyone does.
    pub minions: Vec<MinionId>,
    pub syndics: Vec<MinionId>,
}

/// Publications leave in order, and one for a subscriber that is far behind is dropped.
pub type Publisher = mpsc::UnboundedSender<Publication>;

pub struct Ports {
    pub requests: TcpListener,
    pub publications: TcpListener,
    /// The process's limit. The connections of each port may take a quarter.
    pub open_files: usize,
}

impl Ports {
    /// Serves for as long as the runtime lasts. `dir` is a private folder for ZeroMQ's sockets.
    pub fn serve(
        self,
        config: &ClassicMaster,
        dir: &Path,
        handler: Arc<impl Handler>,
        publications: mpsc::UnboundedReceiver<Publication>,
    ) -> Result<(), ClassicError> {
        if config.transport == Transport::Tcp {
            tcp::serve(self, handler, publications);
            return Ok(());
        }
        #[cfg(feature = "zeromq")]
        return zeromq::serve(self, config.zmq_filtering, dir, handler, publications);
        #[cfg(not(feature = "zeromq"))]
        return Err((dir, ClassicError::NoZeroMq).1);
    }
}

/// Gives each connection a task, while there are places.
fn each_connection<F: Future<Output = Result<(), ClassicError>> + Send + 'static>(
    listener: TcpListener,
    port: Port,
    places: Places,
    serve: impl Fn(TcpStream, SocketAddr) -> F + Send + 'static,
) {
    tokio::spawn(async move {
        let mut was_full = false;
        loop {
            let (socket, from) = net::accept(&listener).await;
            let Some(mut place) = net::keep_alive(&socket).ok().and_then(|()| places.take(port, from)) else {
                if !std::mem::replace(&mut was_full, true) {
                    tracing::error!("turned {from} away, since Salt's minions have their share of `max_open_files`");
                }
                continue;
            };
            let served = serve(socket, from);
            tokio::spawn(async move {
                let result = tokio::select! {
                    result = served => result,
                    _ = &mut place.lost => Err(ClassicError::GaveWay),
                };
                drop(place);
                match result {
                    Ok(()) | Err(ClassicError::Closed) => {}
                    Err(error) => tracing::debug!("closed the classic connection from {from}: {error}"),
                }
            });
        }
    });
}

async fn reply_to(envelope: Value, from: SocketAddr, handler: &impl Handler, places: &Places) -> Option<Value> {
    let id = id_of(&envelope);
    let reply = handler.handle(envelope, from).await?;
    if let (Ok(id), Value::Bytes(_)) = (id, &reply) {
        places.vouch(from, id);
    }
    Some(reply)
}

async fn write(socket: &mut (impl AsyncWrite + Unpin), bytes: &[u8]) -> Result<(), ClassicError> {
    for chunk in bytes.chunks(super::pieces::SMALL) {
        tokio::time::timeout(WRITE_TIMEOUT, socket.write_all(chunk)).await??;
    }
    Ok(())
}
