//! The links to the nodes directly below this master.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use sylvite_common::MinionId;
use sylvite_common::config::Scope;
use sylvite_store::Table;
use sylvite_topology::{KeyMark, Sender};
use sylvite_transport::keys::PublicKey;
use sylvite_transport::link::{Answer, Dispatch, Down, Hello, Question, Refusal, Role, Sibling};
use sylvite_transport::local::Gap;
use tokio::sync::oneshot;

use super::orders::{Mailbox, Orders, mailbox};
use super::{Bulletin, Core, Mark};
use crate::events;
use crate::keys::Verified;

/// How many `salt-call`s of one host may be connected at once.
const MAX_CALLERS: usize = 64;

/// One link of a verified key. Every handler takes the sender's id from this, never from a message.
#[derive(Clone)]
pub(crate) struct Peer {
    id: MinionId,
    role: Role,
    serial: u64,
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

    /// Starts the session of a link. It takes the place of any other of the same id and role.
    pub fn attach(&mut self, who: &Verified, hello: &Hello) -> Result<(Peer, Orders), Refusal> {
        let (mailbox, orders) = mailbox();
        let peer = self.start_session(who, hello.role, Some((hello, mailbox)))?;
        self.remember_link(who.id(), hello.role);
        Ok((peer, orders))
    }

    /// The session of a peer that has no link, which is started if there is none. It never displaces a link.
    pub fn attach_broadcast(&mut self, who: &Verified, role: Role) -> Result<Peer, Refusal> {
        self.check_broadcast(who)?;
        let has_link = self.sessions.of_daemon(who.id(), role).is_some_and(|session| session.mailbox.is_some());
        if has_link || (role != Role::Caller && !self.may_broadcast_to(who.id(), role)) {
            return Err(Refusal::new(format!("it has met this master by link as a {role}")));
        }
        self.broadcast_peer(who.id(), role).map_or_else(|| self.start_session(who, role, None), Ok)
    }

    pub fn check_broadcast(&self, who: &Verified) -> Result<(), Refusal> {
        self.speaks_for(who, Role::Minion, None)?;
        self.why_not_classic(who.id()).map_or(Ok(()), |why| Err(Refusal::new(why)))
    }

    pub fn broadcast_peer(&self, id: &MinionId, role: Role) -> Option<Peer> {
        let session = self.sessions.of_daemon(id, role).filter(|session| session.mailbox.is_none())?;
        Some(Peer { id: id.clone(), role, serial: session.serial })
    }

    pub fn detach_broadcast(&mut self, id: &MinionId, role: Role) {
        self.broadcast_peer(id, role).inspect(|peer| self.detach(peer));
    }

    fn start_session(&mut self, who: &Verified, role: Role, link: Option<(&Hello, Mailbox)>) -> Result<Peer, Refusal> {
        let (hello, mailbox) = link.unzip();
        let id = self.speaks_for(who, role, hello.and_then(|it| it.device.as_ref()))?;
        let (follows, sibling) = hello.map_or((false, None), |it| (it.follows, it.sibling.clone()));
        let known = self.sessions.of_daemon(id, role).and_then(|it| it.sibling.as_ref());
        if sibling.as_ref().zip(known).is_some_and(|(new, known)| new.would_double(known)) {
            return Err(Refusal { twice: true, ..Refusal::new("it has a link of this daemon's already") });
        }
        if role == Role::Minion && hello.is_some() && id == who.id() {
            self.census.minion_keyed(id, who.key().mark()).map_err(Refusal::new)?;
        }
        self.sessions.serial += 1;
        let (diagnoses, traces, is_metered) = hello.map(|it| (it.diagnoses, it.traces, it.metered)).unwrap_or_default();
        let (serial, key_of) = (self.sessions.serial, who.id().clone());
        let session = Session { serial, key_of, mailbox, follows, diagnoses, traces, is_metered, sibling };
        match role {
            Role::Minion => self.attach_minion(id, session)?,
            Role::Syndic => self.attach_syndic(id, session)?,
            Role::Caller => self.attach_caller(id, who.key().mark(), session)?,
            Role::Proxy => self.attach_proxy(id, session)?,
        }
        Ok(Peer { id: id.clone(), role, serial: self.sessions.serial })
    }

    /// A device of an inventory is spoken for by the proxy that holds its lease, and by no key of its own.
    fn speaks_for<'a>(
        &self,
        who: &'a Verified,
        role: Role,
        device: Option<&'a MinionId>,
    ) -> Result<&'a MinionId, Refusal> {
        let holds = |device| self.pools.of_proxy(who.id()).and_then(|pool| pool.holder(device)) == Some(who.id());
        match device {
            _ if !self.is_accepted(who.id(), who.key()) => Err(Refusal::new("the key is no longer accepted")),
            Some(device) if role == Role::Minion && holds(device) => Ok(device),
            Some(device) => Err(Refusal::new(format!("{} does not hold the lease of {device}", who.id()))),
            None if self.pools.has_device(who.id()) => Err(Refusal::new("the id is that of a device in an inventory")),
            None if role == Role::Minion && self.pools.of_proxy(who.id()).is_some() => {
                Err(Refusal { other_role: true, ..Refusal::new("the id is that of a proxy in its `proxy_pools`") })
            }
            None => Ok(who.id()),
        }
    }

    fn attach_proxy(&mut self, id: &MinionId, session: Session) -> Result<(), Refusal> {
        if self.pools.of_proxy(id).is_none() {
            return Err(Refusal { other_role: true, ..Refusal::new(format!("{id} is in none of its `proxy_pools`")) });
        }
        self.drop_proxy(id);
        self.sessions.proxies.insert(id.clone(), session);
        Ok(())
    }

    /// The minion counts as connected when its grains follow.
    fn attach_minion(&mut self, id: &MinionId, session: Session) -> Result<(), Refusal> {
        self.census.check_holder(None, id).map_err(Refusal::new)?;
        if let Some(old) = self.sessions.minions.get(id) {
            if old.mailbox.is_some() {
                tracing::warn!(
                    "minion {id} has connected again, so its old link is closed; do two hosts have its key?"
                );
            }
        } else if let Some(most) = self.config.max_minions.filter(|most| self.sessions.minions.len() >= *most) {
            return Err(Refusal::new(format!("it has its max_minions of {most}")));
        }
        self.drop_minion(id);
        self.census.minion_seen(id);
        self.sessions.minions.insert(id.clone(), session);
        Ok(())
    }

    fn attach_syndic(&mut self, id: &MinionId, session: Session) -> Result<(), Refusal> {
        let scope = self.syndic_scope(id)?;
        self.drop_syndic(id);
        self.census.add_branch(id, scope);
        if session.mailbox.is_some() {
            self.census.branch_up(id)
        } else {
            self.census.branch_heard(id)
        }
        let mark = self.marks.entry(id.clone()).or_default();
        self.journal.batch().set(Table::Syndics, id.as_str(), Some(mark));
        self.sessions.syndics.insert(id.clone(), session);
        self.sessions.order_syndic(id, Order::Say(Box::new(Down::Above(self.lineage()))));
        Ok(())
    }

    /// The key is known as a syndic's, though that has yet to connect.
    pub fn expect_syndic(&mut self, id: &MinionId) {
        if let (true, Ok(scope)) = (self.keys.contains_key(id), self.syndic_scope(id)) {
            self.census.add_branch(id, scope);
        }
    }

    fn attach_caller(&mut self, id: &MinionId, key: KeyMark, session: Session) -> Result<(), Refusal> {
        // A syndic's own host may be a minion of its region, and one that has moved may bring returns.
        if !self.census.holds(Some(id), id) && !self.census.has_key(id, key) {
            self.census.check_holder(None, id).map_err(Refusal::new)?;
        }
        let callers = self.sessions.callers.entry(id.clone()).or_default();
        if callers.len() >= MAX_CALLERS {
            return Err(Refusal::new(format!("{MAX_CALLERS} salt-call commands of this minion are connected")));
        }
        callers.push(session);
        Ok(())
    }

    /// Fires the events of a daemon's start, once it can be sent jobs.
    pub fn announce(&self, peer: &Peer, hello: &Hello) {
        let mut batch = self.journal.batch();
        events::started(&peer.id, hello).for_each(|entry| _ = batch.append(entry));
    }

    /// What the id may speak for as a syndic; `None` for anything.
    pub(super) fn syndic_scope(&self, id: &MinionId) -> Result<Option<Scope>, Refusal> {
        match &self.config.syndics {
            _ if !self.config.order_masters => Err(Refusal::new("it takes no syndics without `order_masters: True`")),
            Some(scopes) => match scopes.get(id) {
                Some(scope) => Ok(Some(scope.clone())),
                None => Err(Refusal::new(format!("{id} is not listed under `syndics` in its config"))),
            },
            None => Ok(None),
        }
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
