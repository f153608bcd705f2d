//! What the master knows of the key files, and where a new key is filed.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sylvite_common::config::MasterConfig;
use sylvite_common::files::FileError;
use sylvite_common::{MinionId, lock};
use sylvite_transport::keys::{MasterKeys, PublicKey};
use sylvite_transport::link::Time;
use sylvite_transport::local::{Key, KeyAction, KeyState};
use tokio::sync::watch;

use super::folder::Folders;
use super::own::Own;
use super::policy;
use crate::ServerError;
use crate::live::Live;

/// What strangers can have logged or journalled: one item in each interval, after a first burst.
const NOISE_INTERVAL: Duration = Duration::from_millis(100);
const NOISE_BURST: u32 = 10_000;

pub(crate) struct Gate {
    pub config: Live<MasterConfig>,
    /// Held from reading a key's files until the core knows the result. Only blocking threads take it.
    pub(super) folders: Mutex<Folders>,
    known: Mutex<Known>,
    pub own: watch::Sender<Arc<Own>>,
    /// Held while the master's own keys change. Making one can take seconds.
    pub(super) changing_own: Mutex<()>,
}

#[derive(Default)]
struct Known {
    accepted: BTreeSet<MinionId>,
    pending: BTreeSet<MinionId>,
    rejected: BTreeSet<MinionId>,
    watchers: HashMap<MinionId, watch::Sender<()>>,
    /// The time at which the allowance of noise is whole again.
    quiet_at: Time,
}

/// Wakes a peer that waits when its id's files change.
pub(crate) struct KeyWatch<'a> {
    gate: &'a Gate,
    id: &'a MinionId,
    changes: watch::Receiver<()>,
}

/// An id's accepted key: `None` if it has none, and `Some(None)` if its file holds no key.
type Accepted = Option<Option<PublicKey>>;

impl Gate {
    pub fn new(config: Arc<MasterConfig>) -> Result<Self, ServerError> {
        let own = watch::Sender::new(Own::new(MasterKeys::load_or_create(&config)?)?);
        let folders = Folders::new(&config.node.pki_dir);
        folders.make()?;
        let config = Live::new(config);
        Ok(Self { config, folders: Mutex::new(folders), known: Mutex::default(), own, changing_own: Mutex::default() })
    }

    pub fn own(&self) -> Arc<Own> {
        self.own.borrow().clone()
    }

    /// Reads every key, and returns the accepted ones.
    pub fn scan(&self) -> Result<HashMap<MinionId, Option<PublicKey>>, FileError> {
        let folders = lock(&self.folders);
        let ids = self.all_ids(&folders)?.into_iter();
        Ok(ids.filter_map(|id| self.reread(&folders, &id).map(|key| (id, key))).collect())
    }

    /// Those with a key that is not accepted.
    pub fn unaccepted_ids(&self) -> Vec<MinionId> {
        let known = lock(&self.known);
        known.pending.iter().chain(&known.rejected).cloned().collect()
    }

    pub fn waiting_keys(&self) -> usize {
        lock(&self.known).pending.len()
    }

    pub fn watch<'a>(&'a self, id: &'a MinionId) -> KeyWatch<'a> {
        KeyWatch { gate: self, id, changes: lock(&self.known).watchers.entry(id.clone()).or_default().subscribe() }
    }

    /// The ids of the peers that wait on a connection.
    pub(super) fn watched(&self) -> Vec<MinionId> {
        lock(&self.known).watchers.keys().cloned().collect()
    }

    /// Wakes the peers that wait with this id.
    pub(super) fn wake(&self, id: &MinionId) {
        if let Some(watchers) = lock(&self.known).watchers.get(id) {
            watchers.send_replace(());
        }
    }

    /// The state of the id's key when its files were last read.
    pub(super) fn state(&self, id: &MinionId) -> Option<KeyState> {
        let known = lock(&self.known);
        let states = [
            (&known.rejected, KeyState::Rejected),
            (&known.accepted, KeyState::Accepted),
            (&known.pending, KeyState::Pending),
        ];
        states.into_iter().find(|(ids, _)| ids.contains(id)).map(|(_, state)| state)
    }

    /// Logs a warning that a stranger caused, unless there have been too many.
    pub fn complain(&self, text: std::fmt::Arguments<'_>) {
        if self.may_make_noise() {
            tracing::warn!("{text}");
        }
    }

    pub fn may_make_noise(&self) -> bool {
        lock(&self.known).may_make_noise(Time::now())
    }

    /// Those on disk, and those that were when last seen.
    pub(super) fn all_ids(&self, folders: &Folders) -> Result<BTreeSet<MinionId>, FileError> {
        let mut ids = BTreeSet::new();
        for state in [KeyState::Accepted, KeyState::Pending, KeyState::Rejected] {
            ids.extend(folders.ids(state)?);
        }
        let known = lock(&self.known);
        ids.extend([&known.accepted, &known.pending, &known.rejected].into_iter().flatten().cloned());
        Ok(ids)
    }

    /// A rejected file outweighs an accepted one, and a file that cannot be read lets nobody in.
    pub(super) fn reread(&self, folders: &Folders, id: &MinionId) -> Accepted {
        let read =
            |state| folders.read(state, id).unwrap_or_else(|error| (tracing::error!("{error}"), Some("".into())).1);
        let (rejected, pending) = (read(KeyState::Rejected).is_some(), read(KeyState::Pending).is_some());
        let accepted = read(KeyState::Accepted).filter(|_| !rejected).map(|pem| PublicKey::from_pem(&pem));
        let known = &mut *lock(&self.known);
        let states =
            [(&mut known.accepted, accepted.is_some()), (&mut known.pending, pending), (&mut known.rejected, rejected)];
        for (ids, is_in) in states {
            _ = if is_in { ids.insert(id.clone()) } else { ids.remove(id) };
        }
        accepted
    }

    /// Puts the key where it belongs. Returns that place, with the option that has just accepted or rejected it.
    pub(super) fn file(
        &self,
        folders: &Folders,
        id: &MinionId,
        key: &PublicKey,
    ) -> Result<(KeyState, Option<&'static str>), Box<dyn std::error::Error>> {
        let is_same = |pem: &str| PublicKey::from_pem(pem).as_ref() == Some(key);
        if folders.read(KeyState::Rejected, id)?.is_some() {
            return Ok((KeyState::Rejected, None));
        }
        let (accepted, pending) = (folders.read(KeyState::Accepted, id)?, folders.read(KeyState::Pending, id)?);
        if accepted.as_ref().or(pending.as_ref()).is_some_and(|pem| !is_same(pem)) {
            if !folders.read(KeyState::Denied, id)?.is_some_and(|pem| is_same(&pem)) {
                folders.write(KeyState::Denied, id, key)?;
            }
            return Ok((KeyState::Denied, None));
        }
        if accepted.is_some() {
            return Ok((KeyState::Accepted, None));
        }
        let (state, by) = policy::first_state(&self.config.get(), id)?;
        let Some(pem) = pending else {
            self.check_room(state)?;
            return Ok(folders.write(state, id, key).map(|()| (state, by))?);
        };
        if state != KeyState::Pending {
            let action = if state == KeyState::Accepted { KeyAction::Accept } else { KeyAction::Reject };
            let key = Key { state: KeyState::Pending, id: id.clone(), region: Vec::new(), pem };
            folders.change(action, vec![key]).problems.pop().map_or(Ok(()), Err)?;
        }
        Ok((state, by))
    }

    /// Strangers cannot fill the disk with keys.
    fn check_room(&self, state: KeyState) -> Result<(), String> {
        let (known, most) = (lock(&self.known), self.config.get().max_pending_keys);
        match state {
            KeyState::Pending if known.pending.len() >= most => Err(format!("max_pending_keys ({most}) are waiting")),
            KeyState::Rejected if known.rejected.len() >= most => Err(format!("{most} keys are already rejected")),
            _ => Ok(()),
        }
    }
}

impl Known {
    fn may_make_noise(&mut self, now: Time) -> bool {
        let allowed = self.quiet_at.since(now) < NOISE_INTERVAL * NOISE_BURST;
        if allowed {
            self.quiet_at = self.quiet_at.max(now) + NOISE_INTERVAL;
        }
        allowed
    }
}

impl KeyWatch<'_> {
    pub async fn next(&mut self) {
        // The sender stays for as long as there is a receiver.
        _ = self.changes.changed().await;
    }
}

impl Drop for KeyWatch<'_> {
    fn drop(&mut self) {
        let mut known = lock(&self.gate.known);
        self.changes = watch::channel(()).1;
        if known.watchers.get(self.id).is_some_and(watch::Sender::is_closed) {
            known.watchers.remove(self.id);
        }
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::{at_limit, nth, up_to};

    use super::*;

    #[test]
    fn noise() {
        let mut known = Known::default();
        for (second, most) in [(1, 10_000), (2, 10), (3, 10)] {
            up_to(most, nth(|| known.may_make_noise(Time::default() + Duration::from_secs(second))));
        }
    }

    #[test]
    fn keys_that_are_not_accepted() {
        let (config, _dir) = crate::limits::config("max_pending_keys: 3");
        crate::server::lock(&config).unwrap();
        let gate = Gate::new(config).unwrap();
        let others = |n: usize| (1..n).map(|it| format!("m{it}").parse().unwrap()).collect();
        at_limit(3, "3 keys are already rejected", |n| {
            lock(&gate.known).rejected = others(n);
            gate.check_room(KeyState::Rejected)
        });
        at_limit(3, "(3) are waiting", |n| {
            lock(&gate.known).pending = others(n);
            gate.check_room(KeyState::Pending)
        });
    }
}
