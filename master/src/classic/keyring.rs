//! The AES keys: one that all minions share, and a session key for each. None is ever stored.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use sylvite_common::{MinionId, Packed};
use sylvite_transport::classic::handshake::SharedKey;
use sylvite_transport::classic::request::Request;
use sylvite_transport::classic::{AesKey, ClassicError};
use sylvite_transport::keys::MasterKey;

use super::retries::Retries;
use crate::keys::Verified;

/// A session key serves this many requests. That bounds what is kept against repeats, with no trust in any clock.
const MAX_REQUESTS: usize = 2048;

pub(super) struct Keyring {
    /// `None` from when one is retired until the next is needed.
    shared: Option<Arc<SharedKey>>,
    generation: u64,
    serial: u64,
    holders: HashMap<MinionId, Holder>,
    hasher: RandomState,
}

/// An id that has been given keys.
struct Holder {
    who: Arc<Verified>,
    /// Of the last shared key that it was given.
    generation: u64,
    session: Option<Session>,
    retries: Retries,
    /// From its request for the pillar, until it says that it has started.
    grains: Option<Packed>,
}

struct Session {
    key: AesKey,
    nonces: HashSet<u64>,
    last_pillar: Option<u64>,
}

pub(super) struct Issued {
    pub shared: Arc<SharedKey>,
    pub session: AesKey,
    /// The generations of shared key that it has never had and never will; `None` if it is new here.
    pub skipped: Option<std::ops::Range<u64>>,
}

impl Keyring {
    pub fn new(key: &MasterKey) -> Result<Self, ClassicError> {
        let (shared, holders) = (Some(Arc::new(SharedKey::generate(key)?)), HashMap::new());
        Ok(Self { shared, generation: 0, serial: 0, holders, hasher: RandomState::new() })
    }

    pub fn generation(&self) -> u64 {
        self.generation
    }

    pub fn shared(&mut self, key: &MasterKey) -> Result<Arc<SharedKey>, ClassicError> {
        if let Some(shared) = &self.shared {
            return Ok(shared.clone());
        }
        let shared = Arc::new(SharedKey::generate(key)?);
        self.generation += 1;
        Ok(self.shared.insert(shared).clone())
    }

    pub fn next_serial(&mut self, key: &MasterKey) -> Result<(u64, Arc<SharedKey>), ClassicError> {
        self.serial += 1;
        Ok((self.serial, self.shared(key)?))
    }

    pub fn retire_shared(&mut self) {
        self.shared = None;
    }

    pub fn end_sessions(&mut self) {
        self.holders.values_mut().for_each(Holder::end_session);
    }

    /// Returns whether it had been given keys.
    pub fn remove(&mut self, id: &MinionId) -> bool {
        self.holders.remove(id).is_some()
    }

    /// A host's minion, syndic and `salt-call` all get the same session key.
    pub fn issue(&mut self, who: Arc<Verified>, key: &MasterKey) -> Result<Issued, ClassicError> {
        let (shared, generation) = (self.shared(key)?, self.generation);
        let skipped = self.holders.get(who.id()).map(|holder| holder.generation + 1..generation);
        let new = || Holder { who: who.clone(), generation, session: None, retries: Retries::default(), grains: None };
        let holder = self.holders.entry(who.id().clone()).or_insert_with(new);
        holder.generation = generation;
        let fresh = Session { key: AesKey::generate()?, nonces: HashSet::new(), last_pillar: None };
        Ok(Issued { shared, session: holder.session.get_or_insert(fresh).key.clone(), skipped })
    }

    pub fn holder(&self, id: &MinionId) -> Option<Arc<Verified>> {
        Some(self.holders.get(id)?.who.clone())
    }

    pub fn session(&self, id: &MinionId) -> Option<AesKey> {
        Some(self.holders.get(id)?.session.as_ref()?.key.clone())
    }

    /// Says whose request it is, if it is not a repeat. Salt's minion asks for its pillar again in the same words.
    pub fn admit(&mut self, request: &Request, under: &AesKey) -> Result<Arc<Verified>, ClassicError> {
        let (nonce, is_pillar) = (self.hasher.hash_one(request.nonce()), request.command() == "_pillar");
        let holder = self.holders.get_mut(request.id()).ok_or(ClassicError::Unreadable)?;
        let session = holder.session.as_mut().filter(|it| it.key == *under).ok_or(ClassicError::Unreadable)?;
        let is_retry = is_pillar && session.last_pillar == Some(nonce);
        if !session.nonces.insert(nonce) && !is_retry {
            return Err(ClassicError::Protocol("it repeats an earlier request"));
        }
        session.last_pillar = is_pillar.then_some(nonce).or(session.last_pillar);
        if session.nonces.len() >= MAX_REQUESTS {
            holder.end_session();
        }
        Ok(holder.who.clone())
    }

    pub fn retries(&mut self, id: &MinionId) -> Option<&mut Retries> {
        Some(&mut self.holders.get_mut(id)?.retries)
    }

    /// Returns those that it held.
    pub fn swap_grains(&mut self, id: &MinionId, grains: Option<Packed>) -> Option<Packed> {
        std::mem::replace(&mut self.holders.get_mut(id)?.grains, grains)
    }
}

impl Holder {
    fn end_session(&mut self) {
        if let Some(used) = self.session.take().filter(|session| !session.nonces.is_empty()) {
            self.retries.retire(used.key);
        }
    }
}
