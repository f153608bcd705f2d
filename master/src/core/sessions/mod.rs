//! The links to the nodes directly below this master.

mod attaching;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use sylvite_common::MinionId;
use sylvite_store::Table;
use sylvite_topology::Sender;
use sylvite_transport::keys::PublicKey;
use sylvite_transport::link::{Answer, Dispatch, Down, Question, Role, Sibling};
use sylvite_transport::local::Gap;
use tokio::sync::oneshot;

use super::orders::{Lifeline, Mailbox};
use super::{Bulletin, Core, Mark};

/// One link of a verified key. Every handler takes the sender's id from this, never from a message.
#[derive(Clone)]
pub(crate) struct Peer {
    id: MinionId,
    role: Role,
    serial: u64,
    /// It spares each return a search among the sessions.
    lifeline: Option<Lifeline>,
}

/// What the core wants of a link. A link ends when its mailbox is dropped.
pub(crate) enum Order {
    /// The deadline is still on this master's clock.
    Job(Arc<(Dispatch, Bytes)>),
    Say(Box<Down>),
    Ask(Box<Ask>),
}

pub(crate) struct Ask {
    pub question: Question,
    pub within: Duration,
    /// Gets the link's round-trip time too.
    pub reply: oneshot::Sender<(Answer, Option<Duration>)>,
}

#[derive(Default)]
pub(super) struct Sessions {
    minions: HashMap<MinionId, Session>,
    syndics: HashMap<MinionId, Session>,
    proxies: HashMap<MinionId, Session>,
    callers: HashMap<MinionId, Vec<Session>>,
    /// That of the newest.
    pub serial: u64,
}

struct Session {
    serial: u64,
    /// Whose key it was opened with: the node's own, or for a device its proxy's.
    key_of: MinionId,
    /// `None` for a peer that hears only the broadcast.
    mailbox: Option<Mailbox>,
    /// Its peer can follow this master to a new key.
    follows: bool,
    /// Its peer knows the questions `examine` and `retell`.
    diagnoses: bool,
    /// And `trace` and `backlog`.
    traces: bool,
    is_metered: bool,
    sibling: Option<Box<Sibling>>,
}

impl Session {
    /// An order for a link that has just ended is dropped, and the end of the link accounts for it.
    /// Returns false if it has no link to take orders.
    fn order(&self, order: Order) -> bool {
        self.mailbox.as_ref().map(|mailbox| mailbox.send(order)).is_some()
    }
}

impl Peer {
    pub fn id(&self) -> &MinionId {
        &self.id
    }

    pub fn role(&self) -> Role {
        self.role
    }

    pub(super) fn sender(&self) -> Sender<'_> {
        (self.role == Role::Syndic).then_some(&self.id)
    }
}

impl Sessions {
    /// False once the link has been replaced or its key has gone, though its task may not have noticed.
    pub fn is_current(&self, peer: &Peer) -> bool {
        if let Some(lifeline) = &peer.lifeline {
            return lifeline.holds();
        }
        let is_it = |session: &Session| session.serial == peer.serial;
        match peer.role {
            Role::Caller => self.callers.get(&peer.id).is_some_and(|callers| callers.iter().any(is_it)),
            role => self.of_daemon(&peer.id, role).is_some_and(is_it),
        }
    }

    /// Whether the daemon has a session that is no newer than this one.
    pub fn is_as_old(&self, id: &MinionId, role: Role, serial: u64) -> bool {
        self.of_daemon(id, role).is_some_and(|session| session.serial <= serial)
    }

    /// Returns false for one that only the broadcast reaches.
    pub fn order_minion(&self, id: &MinionId, order: Order) -> bool {
        self.minions.get(id).is_none_or(|session| session.order(order))
    }

    pub fn order_syndic(&self, id: &MinionId, order: Order) -> bool {
        self.syndics.get(id).is_none_or(|session| session.order(order))
    }

    pub fn order_proxy(&self, id: &MinionId, order: Order) {
        self.proxies.get(id).map(|session| session.order(order));
    }

    fn of_daemon(&self, id: &MinionId, role: Role) -> Option<&Session> {
        match role {
            Role::Minion => self.minions.get(id),
            Role::Syndic => self.syndics.get(id),
            Role::Proxy => self.proxies.get(id),
            Role::Caller => None,
        }
    }

    /// The keys of connected daemons that would not know this master by a new key.
    pub fn stragglers(&self) -> impl Iterator<Item = &MinionId> {
        let daemons = [&self.minions, &self.syndics, &self.proxies].into_iter().flat_map(HashMap::values);
        daemons.filter(|session| !session.follows).map(|session| &session.key_of)
    }

    pub fn tell_syndics(&self, message: &Down) {
        self.syndics.keys().for_each(|id| _ = self.order_syndic(id, Order::Say(Box::new(message.clone()))));
    }
}

impl Core {
    pub fn is_current(&self, peer: &Peer) -> bool {
        self.sessions.is_current(peer)
    }

    pub fn is_accepted(&self, id: &MinionId, key: &PublicKey) -> bool {
        self.keys.get(id).is_some_and(|accepted| accepted.as_ref() == Some(key))
    }

    /// The id's accepted key is now this, or for `None` it has none. Links on any other key end.
    pub fn handle_key(&mut self, id: &MinionId, key: Option<Option<PublicKey>>) {
        if self.keys.get(id) == key.as_ref() {
            return;
        }
        self.drop_sessions_on_key(id);
        if self.keys.contains_key(id) {
            self.forget_link(id);
            self.post(Bulletin::KeyGone(id.clone()));
        }
        let Some(key) = key else {
            self.keys.remove(id);
            self.forget_talker(id);
            self.withdraw_all(id);
            self.census.key_removed(id);
            if self.pools.has_device(id) {
                self.census.minion_seen(id);
            }
            if self.marks.remove(id).is_some() {
                self.journal.batch().set(Table::Syndics, id.as_str(), None::<&Mark>);
            }
            return;
        };
        self.keys.insert(id.clone(), key);
        if let Ok(Some(scope)) = self.syndic_scope(id) {
            self.census.add_branch(id, Some(scope));
        }
        if self.pools.of_proxy(id).is_none() {
            self.census.key_accepted(id);
        }
    }

    fn drop_sessions_on_key(&mut self, id: &MinionId) {
        if self.pools.of_proxy(id).is_some() {
            let devices = self.sessions.minions.iter().filter(|(_, session)| session.key_of == *id);
            devices.map(|(device, _)| device.clone()).collect::<Vec<_>>().iter().for_each(|it| self.drop_minion(it));
        }
        self.drop_minion(id);
        self.drop_syndic(id);
        self.drop_proxy(id);
        self.drop_callers(id);
    }

    pub fn detach(&mut self, peer: &Peer) {
        match peer.role {
            _ if !self.sessions.is_current(peer) => {}
            Role::Minion => self.drop_minion(&peer.id),
            Role::Syndic => self.drop_syndic(&peer.id),
            Role::Proxy => self.drop_proxy(&peer.id),
            Role::Caller => {
                let mut callers = self.sessions.callers.remove(&peer.id).unwrap_or_default();
                callers.retain(|session| session.serial != peer.serial);
                self.sessions.callers.extend((!callers.is_empty()).then(|| (peer.id.clone(), callers)));
            }
        }
    }

    pub fn has_session(&self, id: &MinionId, role: Role) -> bool {
        self.sessions.of_daemon(id, role).is_some()
    }

    pub fn can_examine(&self, id: &MinionId, role: Role) -> bool {
        self.sessions.of_daemon(id, role).is_some_and(|session| session.diagnoses)
    }

    pub fn why_untraceable(&self, syndic: &MinionId) -> Option<Gap> {
        match self.sessions.syndics.get(syndic) {
            None => Some(Gap::Down),
            Some(Session { mailbox: None, .. }) => Some(Gap::SaltsWire),
            Some(session) => (!session.traces).then_some(Gap::Older),
        }
    }

    /// Whether the syndic can be asked for its backlog, at no cost to anyone.
    pub fn may_poll(&self, syndic: &MinionId) -> bool {
        self.sessions.syndics.get(syndic).is_some_and(|session| session.traces && !session.is_metered)
    }

    /// The reply is dropped if the syndic or the minion is not connected.
    pub fn ask(&self, id: &MinionId, role: Role, ask: Ask) {
        self.sessions.of_daemon(id, role).map(|session| session.order(Order::Ask(Box::new(ask))));
    }

    fn drop_proxy(&mut self, id: &MinionId) {
        self.sessions.proxies.remove(id);
        self.pools.of_proxy_mut(id).into_iter().for_each(|pool| pool.handle_disconnect(id));
    }

    pub(super) fn drop_callers(&mut self, id: &MinionId) {
        self.sessions.callers.remove(id);
    }

    pub(super) fn drop_minion(&mut self, id: &MinionId) {
        if self.sessions.minions.remove(id).is_some() {
            self.census.minion_down(id);
            self.handle_minion_lost(id);
        }
    }

    pub(super) fn drop_syndic(&mut self, id: &MinionId) {
        if self.sessions.syndics.remove(id).is_some() {
            self.census.branch_down(id);
            self.handle_syndic_lost(id);
        }
    }
}
