//! What minions ask of their master besides files and pillar: the mine, a device's history, and jobs and runners as a peer.

mod above;
#[cfg(test)]
mod limits;
mod mine;
mod peer;

use std::sync::Arc;

pub(crate) use above::{Forwarded, Upward};
use sylvite_common::capability::{BoxFuture, Capabilities, Errand, Events, Fleet, Rebuff};
use sylvite_common::event::Event;
use sylvite_common::history::History;
use sylvite_common::{Map, MinionId, Packed, Value};
use sylvite_transport::link::{Down, Role};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::core::Peer;
use crate::master::{Asker, Master};
use crate::runners;

/// All devices of a transaction save at once, and each save holds a thread while it waits for the disk.
static HISTORY_WORK: Semaphore = Semaphore::const_new(16);

/// The errands of one link. Each has a task of its own, so that the link goes on meanwhile.
#[derive(Default)]
pub(crate) struct Errands(JoinSet<Down>);

/// The fleet as the master's own functions see it. No rule limits them.
pub(crate) struct OwnFleet(pub Arc<Master>, pub Asker);

/// A minion that the sender of an errand is, or may speak for.
struct Client {
    id: MinionId,
    is_own: bool,
}

impl Errands {
    /// `by` is the minion that a syndic asks for. Returns the answer if there is one at once.
    pub fn take(
        &mut self,
        master: &Arc<Master>,
        peer: &Peer,
        number: u64,
        by: Option<MinionId>,
        errand: Errand,
    ) -> Option<Down> {
        let most = if peer.role() == Role::Syndic { 4096 } else { 64 };
        if self.0.len() >= most {
            let why = format!("more than {most} requests wait on this link");
            return Some(Down::Errand { number, answer: Box::new(Err(why.into())) });
        }
        let (master, peer) = (master.clone(), peer.clone());
        // What has begun is finished, whatever becomes of the link.
        let work = tokio::spawn(async move { master.run_errand(&peer, by, errand).await });
        self.0.spawn(async move {
            let answer = work.await.unwrap_or_else(|error| Err(error.to_string().into()));
            Down::Errand { number, answer: Box::new(answer.map(|value| Packed::new(&value))) }
        });
        None
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Down {
        match self.0.join_next().await {
            Some(Ok(answer)) => answer,
            _ => std::future::pending().await,
        }
    }
}

impl Master {
    pub async fn run_errand(
        self: &Arc<Self>,
        peer: &Peer,
        by: Option<MinionId>,
        errand: Errand,
    ) -> Result<Value, Rebuff> {
        let client = self.client(peer, by)?;
        match errand {
            Errand::MineGet { target, names } => {
                self.read_mine(Some(&client.id), &target, names).await.map(Value::from)
            }
            Errand::Publish { target, call, timeout, depth } => {
                self.publish_for(&client.id, depth, target, call, timeout).await
            }
            Errand::Runner { call, timeout, depth } => self.run_for(&client.id, depth, call, timeout).await,
            _ if !client.is_own => Err(Rebuff::Forbidden("only a minion's own master takes that".into())),
            Errand::MineSet { entries, clear } => self.set_mine(&client.id, &entries, clear).map(|()| true.into()),
            Errand::MineDelete(name) => {
                self.edit_mine(&client.id, |mine| mine.shift_remove(name.as_str()).is_some()).map(Value::from)
            }
            Errand::History(order) => {
                let _room = HISTORY_WORK.acquire().await;
                let history = History::of(&self.config().node.cachedir, &client.id);
                let obeyed = tokio::task::spawn_blocking(move || history.obey(order)).await;
                self.share_folder(crate::cluster::Folder::History(client.id)).await;
                Ok(obeyed.map_err(|error| error.to_string())??)
            }
            Errand::Event(event) => {
                tokio::time::sleep(self.with(|core| core.pause_for(&client.id))).await;
                self.with(|core| core.take_event(&client.id, Event { number: None, ..event }));
                self.journal.commit(self.journal.head()).await.map_err(|error| error.to_string())?;
                Ok(true.into())
            }
        }
    }

    fn client(&self, peer: &Peer, by: Option<MinionId>) -> Result<Client, Rebuff> {
        let client = self.with(|core| match (peer.role(), by) {
            _ if !core.is_current(peer) => None,
            (Role::Minion | Role::Caller, None) => Some(Client { id: peer.id().clone(), is_own: true }),
            (Role::Syndic, Some(id)) => core.census.holds(Some(peer.id()), &id).then_some(Client { id, is_own: false }),
            _ => None,
        });
        client.ok_or_else(|| Rebuff::Forbidden(format!("{} may not ask in that name", peer.id())))
    }
}

impl Capabilities for OwnFleet {
    fn fleet(&self) -> Option<&dyn Fleet> {
        Some(self)
    }

    fn events(&self) -> Option<&dyn Events> {
        Some(self)
    }
}

impl Fleet for OwnFleet {
    fn ask(&self, errand: Errand) -> BoxFuture<'_, Result<Value, Rebuff>> {
        let Self(master, asker) = self;
        Box::pin(async move {
            match errand {
                Errand::MineGet { target, names } => master.read_mine(None, &target, names).await.map(Value::from),
                Errand::Publish { target, call, timeout, .. } => {
                    peer::collect(master, asker.clone(), target, call, timeout).await
                }
                Errand::Runner { call, timeout, .. } => {
                    peer::value_of(runners::run(master, asker.clone(), &call, Some(timeout)).await.1)
                }
                Errand::Event(_) | Errand::MineSet { .. } | Errand::MineDelete(_) | Errand::History(_) => {
                    Err(Rebuff::Failed("only a minion can do that".into()))
                }
            }
        })
    }
}

impl Events for OwnFleet {
    fn send(&self, tag: String, data: Map) -> BoxFuture<'_, Result<(), String>> {
        self.fire(tag, data)
    }

    fn fire(&self, tag: String, data: Map) -> BoxFuture<'_, Result<(), String>> {
        let event = self.1.event(tag, data);
        Box::pin(async { crate::events::from_user(event).map(|event| _ = self.0.fire(event)) })
    }
}
