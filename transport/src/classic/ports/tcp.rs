//! Salt's TCP transport, as a master.

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bytes::Bytes;
use sylvite_common::value::pack_salt;
use sylvite_common::{MinionId, Value, lock};
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, mpsc};

use super::{BUDGET, Handler, Places, Port, Ports, Publication, each_connection, reply_to, write};
use crate::classic::client::{frame, unframe};
use crate::classic::pieces::{MessagePack, Pieces};
use crate::classic::{ClassicError, MAX_MESSAGE};

/// All that a subscriber may say at once.
const MAX_FROM_SUBSCRIBER: usize = 4096;

/// How many publications may wait for one subscriber. With more, its connection is closed.
const MAX_BEHIND: usize = 1000;

/// Salt's minion authenticates between connecting and saying who it is.
const IDENTIFY_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Default)]
struct Subscribers(Mutex<HashMap<MinionId, Vec<mpsc::Sender<Bytes>>>>);

pub(super) fn serve(ports: Ports, handler: Arc<impl Handler>, mut publications: mpsc::UnboundedReceiver<Publication>) {
    let (budget, subscribers) = (Arc::new(Semaphore::new(BUDGET)), Arc::new(Subscribers::default()));
    let (own, listed) = (handler.clone(), subscribers.clone());
    let places = Places::new(ports.open_files / 4);
    each_connection(ports.publications, Port::Publications, places.clone(), move |socket, _| {
        feed(socket, handler.clone(), listed.clone())
    });
    each_connection(ports.requests, Port::Requests, places.clone(), move |socket, from| {
        answer(socket, from, own.clone(), places.clone(), budget.clone())
    });
    tokio::spawn(async move {
        while let Some(publication) = publications.recv().await {
            subscribers.send(&publication);
        }
    });
}

async fn answer(
    socket: TcpStream,
    from: SocketAddr,
    handler: Arc<impl Handler>,
    places: Places,
    budget: Arc<Semaphore>,
) -> Result<(), ClassicError> {
    let (reader, mut writer) = socket.into_split();
    let mut pieces = Pieces::new(reader, MessagePack::default(), MAX_MESSAGE, Some(budget));
    loop {
        let (head, body) = unframe(&pieces.next().await?)?;
        if let Some(reply) = Box::pin(reply_to(body, from, &*handler, &places)).await {
            write(&mut writer, &frame(head, reply)).await?;
        }
    }
}

async fn feed(socket: TcpStream, handler: Arc<impl Handler>, all: Arc<Subscribers>) -> Result<(), ClassicError> {
    let (reader, mut writer) = socket.into_split();
    let mut pieces = Pieces::new(reader, MessagePack::default(), MAX_FROM_SUBSCRIBER, None);
    let (_, hello) = unframe(&tokio::time::timeout(IDENTIFY_TIMEOUT, pieces.next()).await??)?;
    let id = handler.identify(&hello).ok_or(ClassicError::Unreadable)?;
    let mut queue = all.join(&id);
    handler.handle_subscriber();
    let relay = async move {
        loop {
            tokio::select! {
                bytes = queue.recv() => write(&mut writer, &bytes.ok_or(ClassicError::Busy)?).await?,
                piece = pieces.next() => drop(piece?),
            }
        }
    };
    let result = relay.await;
    if all.prune(&id) {
        handler.handle_unsubscribed(&id);
    }
    result
}

impl Subscribers {
    fn join(&self, id: &MinionId) -> mpsc::Receiver<Bytes> {
        let (sender, queue) = mpsc::channel(MAX_BEHIND);
        self.lock().entry(id.clone()).or_default().push(sender);
        queue
    }

    fn send(&self, Publication { envelope, minions, syndics }: &Publication) {
        // Salt 3008 reads only a body that is packed a second time, and 3006 reads either.
        let bytes = Bytes::from(frame(sylvite_common::Map::new().into(), Value::Bytes(pack_salt(envelope))));
        let mut all = self.lock();
        for id in minions.iter().chain(syndics).collect::<HashSet<_>>() {
            all.get_mut(id).into_iter().for_each(|queues| queues.retain(|queue| queue.try_send(bytes.clone()).is_ok()));
        }
    }

    /// Returns whether the id has no connection left.
    fn prune(&self, id: &MinionId) -> bool {
        let mut all = self.lock();
        all.get_mut(id).into_iter().for_each(|queues| queues.retain(|queue| !queue.is_closed()));
        all.get(id).is_some_and(Vec::is_empty) && all.remove(id).is_some()
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<MinionId, Vec<mpsc::Sender<Bytes>>>> {
        lock(&self.0)
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::{nth, up_to};

    use super::*;

    #[test]
    fn publications_that_wait() {
        let (all, id) = (Subscribers::default(), "m1".parse().unwrap());
        let queue = all.join(&id);
        let publication = Publication { envelope: Value::Null, minions: vec![id], syndics: Vec::new() };
        let is_kept = || {
            all.send(&publication);
            !queue.is_closed()
        };
        up_to(1000, nth(is_kept));
    }
}
