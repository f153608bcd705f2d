//! Decides whether a key is let in, and keeps the core in step with the key files.

use std::collections::{BTreeSet, HashMap};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sylvite_common::MinionId;
use sylvite_common::config::MasterConfig;
use sylvite_common::files::FileError;
use sylvite_transport::keys::PublicKey;
use sylvite_transport::link::{Refusal, Time};
use sylvite_transport::local::{Key, KeyAction, KeyReport, KeyState};
use tokio::sync::watch;

use super::folder::Folders;
use super::policy;
use crate::events;
use crate::master::Master;

/// What strangers can have logged or journalled: one item in each interval, after a first burst.
const NOISE_INTERVAL: Duration = Duration::from_millis(100);
const NOISE_BURST: u32 = 10_000;

/// Only this file can make one, so a session cannot be had without an accepted key.
pub(crate) struct Verified {
    id: MinionId,
    key: PublicKey,
}

pub(crate) enum Decision {
    Accepted(Verified),
    Pending,
    Refused(Refusal),
}

pub(crate) struct Gate {
    config: Arc<MasterConfig>,
    /// Held from reading a key's files until the core knows the result. Only blocking threads take it.
    folders: Mutex<Folders>,
    known: Mutex<Known>,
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

impl Verified {
    pub fn id(&self) -> &MinionId {
        &self.id
    }

    pub fn key(&self) -> &PublicKey {
        &self.key
    }
}

impl Gate {
    pub fn new(config: Arc<MasterConfig>) -> Result<Self, FileError> {
        let folders = Folders::new(&config.node.pki_dir);
        folders.make()?;
        Ok(Self { config, folders: Mutex::new(folders), known: Mutex::default() })
    }

    /// Reads every key, and returns the accepted ones.
    pub fn scan(&self) -> Result<HashMap<MinionId, Option<PublicKey>>, FileError> {
        let folders = lock(&self.folders);
        let ids = self.all_ids(&folders)?.into_iter();
        Ok(ids.filter_map(|id| self.reread(&folders, &id).map(|key| (id, key))).collect())
    }

    pub fn waiting_keys(&self) -> usize {
        lock(&self.known).pending.len()
    }

    pub fn watch<'a>(&'a self, id: &'a MinionId) -> KeyWatch<'a> {
        KeyWatch { gate: self, id, changes: lock(&self.known).watchers.entry(id.clone()).or_default().subscribe() }
    }

    /// Logs a warning that a stranger caused, unless there have been too many.
    pub fn complain(&self, text: std::fmt::Arguments<'_>) {
        if self.may_make_noise() {
            tracing::warn!("{text}");
        }
    }

    fn may_make_noise(&self) -> bool {
        let (mut known, now) = (lock(&self.known), Time::now());
        let allowed = known.quiet_at.since(now) < NOISE_INTERVAL * NOISE_BURST;
        if allowed {
            known.quiet_at = known.quiet_at.max(now) + NOISE_INTERVAL;
        }
        allowed
    }

    /// Those on disk, and those that were when last seen.
    fn all_ids(&self, folders: &Folders) -> Result<BTreeSet<MinionId>, FileError> {
        let mut ids = BTreeSet::new();
        for state in [KeyState::Accepted, KeyState::Pending, KeyState::Rejected] {
            ids.extend(folders.ids(state)?);
        }
        let known = lock(&self.known);
        ids.extend([&known.accepted, &known.pending, &known.rejected].into_iter().flatten().cloned());
        Ok(ids)
    }

    /// A rejected file outweighs an accepted one, and a file that cannot be read lets nobody in.
    fn reread(&self, folders: &Folders, id: &MinionId) -> Accepted {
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

    /// Puts the key where it belongs. Returns that place, or why it has none.
    fn file(&self, folders: &Folders, id: &MinionId, key: &PublicKey) -> Result<KeyState, Box<dyn std::error::Error>> {
        let is_same = |pem: &str| PublicKey::from_pem(pem).as_ref() == Some(key);
        if folders.read(KeyState::Rejected, id)?.is_some() {
            return Ok(KeyState::Rejected);
        }
        let (accepted, pending) = (folders.read(KeyState::Accepted, id)?, folders.read(KeyState::Pending, id)?);
        if accepted.as_ref().or(pending.as_ref()).is_some_and(|pem| !is_same(pem)) {
            if !folders.read(KeyState::Denied, id)?.is_some_and(|pem| is_same(&pem)) {
                folders.write(KeyState::Denied, id, key)?;
            }
            return Ok(KeyState::Denied);
        }
        if accepted.is_some() {
            return Ok(KeyState::Accepted);
        }
        let state = policy::first_state(&self.config, id)?;
        let Some(pem) = pending else {
            self.check_room(state)?;
            return Ok(folders.write(state, id, key).map(|()| state)?);
        };
        if state != KeyState::Pending {
            let action = if state == KeyState::Accepted { KeyAction::Accept } else { KeyAction::Reject };
            let key = Key { state: KeyState::Pending, id: id.clone(), region: Vec::new(), pem };
            folders.change(action, vec![key]).problems.pop().map_or(Ok(()), Err)?;
        }
        Ok(state)
    }

    /// Strangers cannot fill the disk with keys.
    fn check_room(&self, state: KeyState) -> Result<(), String> {
        let (known, most) = (lock(&self.known), self.config.max_pending_keys);
        match state {
            KeyState::Pending if known.pending.len() >= most => Err(format!("max_pending_keys ({most}) are waiting")),
            KeyState::Rejected if known.rejected.len() >= most => Err(format!("{most} keys are already rejected")),
            _ => Ok(()),
        }
    }
}

impl Master {
    /// Judges a key that has just been shown, and files it if it is new.
    pub async fn decide(self: &Arc<Self>, id: &MinionId, key: &PublicKey, from: SocketAddr) -> Decision {
        if let accepted @ Decision::Accepted(_) = self.review(id, key) {
            return accepted;
        }
        let (own_id, own_key) = (id.clone(), key.clone());
        let filed = self.with_folders(move |master, folders| {
            let state = master.gate.file(folders, &own_id, &own_key).map_err(|error| error.to_string());
            master.reconcile(folders, &own_id);
            state
        });
        let (act, decision) = match filed.await.unwrap_or_else(|| Err("the master is stopping".into())) {
            Ok(KeyState::Accepted) => return self.review(id, key),
            Ok(KeyState::Pending) => ("pend", Decision::Pending),
            Ok(KeyState::Rejected) => ("reject", Decision::Refused(rejected())),
            Ok(KeyState::Denied) => {
                self.gate.complain(format_args!("denied a second key for {id}, from {from}"));
                ("denied", Decision::Refused(Refusal::new(format!("it has another key for the id {id}"))))
            }
            Err(why) => {
                self.gate.complain(format_args!("cannot file the key of {id}, from {from}: {why}"));
                ("full", Decision::Refused(Refusal::new("it takes no new keys now; its log says why")))
            }
        };
        if self.gate.may_make_noise() {
            tracing::info!("the key of {id}, from {from}, is not accepted ({act})");
            self.fire(events::auth(id, key, act));
        }
        decision
    }

    /// Judges a key by what is already known.
    pub fn review(&self, id: &MinionId, key: &PublicKey) -> Decision {
        let known = lock(&self.gate.known);
        let (is_rejected, is_filed) =
            (known.rejected.contains(id), known.pending.contains(id) || known.accepted.contains(id));
        drop(known);
        if self.with(|core| core.is_accepted(id, key)) {
            Decision::Accepted(Verified { id: id.clone(), key: key.clone() })
        } else if is_rejected {
            Decision::Refused(rejected())
        } else if is_filed {
            Decision::Pending
        } else {
            Decision::Refused(Refusal::new("the key has been deleted"))
        }
    }

    pub async fn list_keys(self: &Arc<Self>, states: &'static [KeyState]) -> KeyReport {
        match self.with_folders(move |_, folders| folders.list(states)).await {
            Some(Ok(keys)) => KeyReport { keys, problems: Vec::new() },
            failure => KeyReport {
                keys: Vec::new(),
                problems: failure.and_then(Result::err).iter().map(ToString::to_string).collect(),
            },
        }
    }

    /// When this returns, the links of keys that are no longer accepted carry nothing more.
    pub async fn change_keys(self: &Arc<Self>, action: KeyAction, keys: Vec<Key>) -> KeyReport {
        let change = self.with_folders(move |master, folders| {
            let report = folders.change(action, keys);
            for key in &report.keys {
                master.fire(events::key_changed(&key.id, action));
                master.reconcile(folders, &key.id);
            }
            report
        });
        change.await.unwrap_or_default()
    }

    /// The files of these ids have changed; for `None`, any may have.
    pub async fn handle_key_files(self: &Arc<Self>, ids: Option<BTreeSet<MinionId>>) {
        let reread = self.with_folders(|master, folders| match ids.map_or_else(|| master.gate.all_ids(folders), Ok) {
            Ok(ids) => ids.iter().for_each(|id| master.reconcile(folders, id)),
            Err(error) => tracing::error!("{error}"),
        });
        reread.await;
    }

    fn reconcile(&self, folders: &Folders, id: &MinionId) {
        let accepted = self.gate.reread(folders, id);
        self.with(|core| core.handle_key(id, accepted));
        if let Some(watchers) = lock(&self.gate.known).watchers.get(id) {
            watchers.send_replace(());
        }
    }

    /// `None` if the runtime is shutting down. Work whose caller has gone by the time its turn comes is skipped.
    async fn with_folders<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &Folders) -> T + Send + 'static,
    ) -> Option<T> {
        let (master, (reply, result)) = (self.clone(), tokio::sync::oneshot::channel());
        tokio::task::spawn_blocking(move || {
            let folders = lock(&master.gate.folders);
            (!reply.is_closed()).then(|| reply.send(work(&master, &folders)))
        });
        result.await.ok()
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

fn rejected() -> Refusal {
    Refusal { rejected: true, ..Refusal::new("it has rejected this key") }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
