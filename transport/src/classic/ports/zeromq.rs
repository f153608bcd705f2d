//! ZeroMQ, as a master. libzmq listens on private sockets, and each connection is checked on its way there.

use std::collections::HashSet;
use std::fs::File;
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use sylvite_common::value::pack_salt;
use tmq::{AsZmqSocket, Message, Multipart};
use tokio::net::{TcpStream, UnixStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::{BUDGET, Handler, Places, Port, Ports, Publication, each_connection, reply_to, write};
use crate::classic::pieces::{Pieces, SMALL};
use crate::classic::zmtp::{Zmtp, is_command, is_greeting, is_small_talk, leading_frame};
use crate::classic::{ClassicError, MAX_MESSAGE, SYNDICS_TOPIC, topic_of, unpack_envelope};

/// A connection takes its own, and both ends of the one to libzmq.
const FILES_EACH: usize = 3;

/// Salt's minions make one subscription, or two.
const MAX_SUBSCRIPTIONS: usize = 8;

/// Salt's longest topic has 40 bytes, and libzmq makes a node of a tree for each byte.
const MAX_FROM_SUBSCRIBER: usize = 128;

/// libzmq frees what it held for a subscriber that has gone only when its socket is used.
const TEND_EVERY: Duration = Duration::from_secs(5);

/// A socket in a folder whose own path may be too long for a socket's name.
struct Inside {
    dir: Arc<File>,
    name: &'static str,
}

impl Inside {
    fn path(&self) -> String {
        format!("/proc/self/fd/{}/{}", self.dir.as_raw_fd(), self.name)
    }

    fn endpoint(&self) -> String {
        format!("ipc://{}", self.path())
    }
}

pub(super) fn serve(
    ports: Ports,
    filtering: bool,
    dir: &Path,
    handler: Arc<impl Handler>,
    publications: mpsc::UnboundedReceiver<Publication>,
) -> Result<(), ClassicError> {
    let (context, dir) = (tmq::Context::new(), Arc::new(File::open(dir)?));
    let [asked, told] = ["requests.sock", "publications.sock"].map(|name| Inside { dir: dir.clone(), name });
    let router = tmq::router(&context).set_linger(0).set_rcvhwm(2).set_sndhwm(4).set_backlog(4096);
    let router = router.bind(&asked.endpoint())?;
    // A minion that connects again names itself as before, while its old connection may still seem alive.
    router.set_router_handover(true)?;
    let publisher = tmq::publish(&context).set_linger(0).set_backlog(4096).bind(&told.endpoint())?;
    let (places, budget) = (Places::new(ports.open_files / 4 / FILES_EACH), Arc::new(Semaphore::new(BUDGET)));
    tokio::spawn(report(answer(router, handler.clone(), places.clone())));
    tokio::spawn(report(publish(publisher, filtering, publications)));

    each_connection(ports.requests, Port::Requests, places.clone(), move |socket, from| {
        guard(socket, asked.path(), MAX_MESSAGE, Some(budget.clone()), leading_frame(&from.to_string()), || Ok(()))
    });
    each_connection(ports.publications, Port::Publications, places, move |socket, _| {
        let (handler, mut left) = (handler.clone(), MAX_SUBSCRIPTIONS);
        guard(socket, told.path(), MAX_FROM_SUBSCRIBER, None, Vec::new(), move || {
            left = left.checked_sub(1).ok_or(ClassicError::Protocol("it subscribes to too much"))?;
            handler.handle_subscriber();
            Ok(())
        })
    });
    Ok(())
}

async fn report(work: impl Future<Output = Result<(), ClassicError>>) {
    if let Err(error) = work.await {
        tracing::error!("Salt's minions are no longer served: {error}");
    }
}

/// Passes whole messages in, each after `label`, and everything out.
async fn guard(
    socket: TcpStream,
    path: String,
    most: usize,
    budget: Option<Arc<Semaphore>>,
    label: Vec<u8>,
    mut on_message: impl FnMut() -> Result<(), ClassicError>,
) -> Result<(), ClassicError> {
    let (reader, mut writer) = socket.into_split();
    let (from_inside, mut to_inside) = UnixStream::connect(path).await?.into_split();
    let inward = async {
        let (mut pieces, mut seen) = (Pieces::new(reader, Zmtp::default(), most, budget), 0);
        loop {
            let piece = pieces.next().await?;
            let is_framed = !is_greeting(&mut seen, &piece);
            let label = if is_framed && !is_command(&piece) { &label[..] } else { &[] };
            // Each write wakes libzmq's thread, so a small message takes only one.
            let (start, rest) = piece.split_at(piece.len().min(SMALL - label.len()));
            write(&mut to_inside, &[label, start].concat()).await?;
            write(&mut to_inside, rest).await?;
            if is_framed && !is_small_talk(&piece) {
                on_message()?;
            }
        }
    };
    let outward = async {
        loop {
            from_inside.readable().await?;
            let mut bytes = Vec::with_capacity(SMALL);
            match from_inside.try_read_buf(&mut bytes) {
                Ok(0) => return Ok(()),
                Err(error) if error.kind() != std::io::ErrorKind::WouldBlock => return Err(error.into()),
                _ => write(&mut writer, &bytes).await?,
            }
        }
    };
    tokio::select! {
        result = inward => result,
        result = outward => result,
    }
}

/// Reads at once whatever comes, so that nothing gathers in libzmq. Salt's minions ask one thing at a time and ask
/// again if they get no reply, so a request is dropped if its sender has another in hand, or if too much is.
async fn answer(
    mut router: tmq::router::Router,
    handler: Arc<impl Handler>,
    places: Places,
) -> Result<(), ClassicError> {
    let (budget, mut in_hand) = (Arc::new(Semaphore::new(BUDGET)), HashSet::new());
    let (replies, mut ready) = mpsc::unbounded_channel::<(Vec<u8>, Option<Multipart>)>();
    loop {
        tokio::select! {
            Some((sender, reply)) = ready.recv() => {
                in_hand.remove(&sender);
                if let Some(reply) = reply {
                    router.send(reply).await?;
                }
            }
            frames = router.next() => {
                let mut route = frames.ok_or(ClassicError::Closed)??;
                let (Some(body), Some(sender)) = (route.pop_back(), route.iter().next().map(|it| it.to_vec())) else {
                    continue;
                };
                let Some(from) = take_label(&mut route) else { continue };
                let Some(held) = hold(&budget, body.len()) else { continue };
                if !in_hand.insert(sender.clone()) {
                    continue;
                }
                let (handler, places, replies) = (handler.clone(), places.clone(), replies.clone());
                tokio::spawn(async move {
                    let envelope = unpack_envelope(&body).unwrap_or_default();
                    drop(body);
                    let reply = reply_to(envelope, from, &*handler, &places).await.map(|reply| {
                        route.push_back(pack_salt(&reply).into());
                        route
                    });
                    drop(held);
                    _ = replies.send((sender, reply));
                });
            }
        }
    }
}

fn hold(budget: &Arc<Semaphore>, bytes: usize) -> Option<OwnedSemaphorePermit> {
    budget.clone().try_acquire_many_owned(if bytes > SMALL { bytes as u32 } else { 0 }).ok()
}

/// libzmq knows only its private socket, so [`guard`] has put the sender's address before the sender's own frames.
fn take_label(route: &mut Multipart) -> Option<SocketAddr> {
    route.0.remove(1)?.as_str()?.parse().ok()
}

async fn publish(
    mut socket: tmq::publish::Publish,
    filtering: bool,
    mut publications: mpsc::UnboundedReceiver<Publication>,
) -> Result<(), ClassicError> {
    loop {
        let Publication { envelope, minions, syndics } =
            match tokio::time::timeout(TEND_EVERY, publications.recv()).await {
                Ok(Some(publication)) => publication,
                Ok(None) => return Ok(()),
                Err(_) => {
                    socket.get_socket().get_events().map_err(tmq::TmqError::from)?;
                    continue;
                }
            };
        let bytes = pack_salt(&envelope);
        if !filtering {
            socket.send(vec![bytes]).await?;
            continue;
        }
        for topic in minions.iter().map(topic_of).chain((!syndics.is_empty()).then(|| SYNDICS_TOPIC.to_owned())) {
            socket.send(vec![Message::from(topic.as_bytes()), Message::from(&bytes[..])]).await?;
        }
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::up_to;

    use super::*;

    #[test]
    fn large_messages_that_are_being_handled() {
        let budget = Arc::new(Semaphore::new(BUDGET));
        let _others = hold(&budget, 511 << 20).unwrap();
        up_to(512 << 20, |n| hold(&budget, n - (511 << 20)).is_some());
        let _rest = hold(&budget, 1 << 20).unwrap();
        up_to(64 << 10, |n| hold(&budget, n).is_some());
    }
}
