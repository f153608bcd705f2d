//! Who may start a session, and in whose place.

use sylvite_common::MinionId;
use sylvite_common::config::Scope;
use sylvite_store::Table;
use sylvite_topology::KeyMark;
use sylvite_transport::link::{Down, Hello, Refusal, Role};

use super::{Order, Peer, Session};
use crate::core::Core;
use crate::core::orders::{Mailbox, Orders, mailbox};
use crate::events;
use crate::keys::Verified;

/// How many `salt-call`s of one host may be connected at once.
const MAX_CALLERS: usize = 64;

impl Core {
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
        Some(Peer { id: id.clone(), role, serial: session.serial, lifeline: None })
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
        let (serial, key_of, lifeline) =
            (self.sessions.serial, who.id().clone(), mailbox.as_ref().map(Mailbox::lifeline));
        let session = Session { serial, key_of, mailbox, follows, diagnoses, traces, is_metered, sibling };
        match role {
            Role::Minion => self.attach_minion(id, session)?,
            Role::Syndic => self.attach_syndic(id, session)?,
            Role::Caller => self.attach_caller(id, who.key().mark(), session)?,
            Role::Proxy => self.attach_proxy(id, session)?,
        }
        Ok(Peer { id: id.clone(), role, serial, lifeline })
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
    pub(in crate::core) fn syndic_scope(&self, id: &MinionId) -> Result<Option<Scope>, Refusal> {
        match &self.config.syndics {
            _ if !self.config.order_masters => Err(Refusal::new("it takes no syndics without `order_masters: True`")),
            Some(scopes) => match scopes.get(id) {
                Some(scope) => Ok(Some(scope.clone())),
                None => Err(Refusal::new(format!("{id} is not listed under `syndics` in its config"))),
            },
            None => Ok(None),
        }
    }
}
