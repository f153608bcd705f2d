//! Decides whether a key is let in, and keeps the core in step with the key files.

use std::collections::BTreeSet;
use std::sync::Arc;

use sylvite_common::config::HashType;
use sylvite_common::{MinionId, lock, map};
use sylvite_transport::keys::{PublicKey, fingerprint};
use sylvite_transport::link::Refusal;
use sylvite_transport::local::{Key, KeyAction, KeyReport, KeyState};

use super::folder::Folders;
use crate::core::Core;
use crate::doctor::Kind;
use crate::events;
use crate::master::{Asker, Master};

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

impl Verified {
    /// For a peer that has shown that it holds the key.
    pub fn if_accepted(core: &Core, id: &MinionId, key: &PublicKey) -> Option<Self> {
        core.is_accepted(id, key).then(|| Self { id: id.clone(), key: key.clone() })
    }

    pub fn id(&self) -> &MinionId {
        &self.id
    }

    pub fn key(&self) -> &PublicKey {
        &self.key
    }
}

impl Master {
    /// Judges a key that has just been shown, and files it if it is new.
    pub async fn decide(self: &Arc<Self>, id: &MinionId, key: &PublicKey, from: &str) -> Decision {
        if let accepted @ Decision::Accepted(_) = self.review(id, key) {
            return accepted;
        }
        let (own_id, own_key, own_from) = (id.clone(), key.clone(), from.to_owned());
        let filed = self.with_folders(move |master, folders| {
            let filed = master.gate.file(folders, &own_id, &own_key).map_err(|error| error.to_string());
            if let Ok((state, Some(by))) = filed {
                let act = if state == KeyState::Accepted { "accept" } else { "reject" };
                master.fire(events::key_changed_by(&own_id, act, by, Some(&own_from)));
            }
            master.reconcile(folders, &own_id);
            filed.map(|(state, _)| state)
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
        self.sightings.note(Kind::Knocked, id, from, act);
        if self.gate.may_make_noise() {
            tracing::info!(%id, from, "the key of {id}, from {from}, is not accepted ({act})");
            self.fire(events::auth_from(id, key, act, from));
        }
        decision
    }

    /// Holds a new policy against the keys of the peers that wait, since those do not ask again. It blocks.
    pub fn review_waiting_keys(&self) {
        let folders = lock(&self.gate.folders);
        for id in self.gate.watched() {
            let waiting = folders.read(KeyState::Pending, &id).ok().flatten().and_then(|pem| PublicKey::from_pem(&pem));
            match waiting.map(|key| self.gate.file(&folders, &id, &key)) {
                Some(Ok((state, Some(by)))) => {
                    let act = if state == KeyState::Accepted { "accept" } else { "reject" };
                    self.fire(events::key_changed_by(&id, act, by, None));
                    self.reconcile(&folders, &id);
                }
                Some(Err(why)) => self.gate.complain(format_args!("cannot file the key of {id}: {why}")),
                _ => {}
            }
        }
    }

    /// Judges a key by what is already known.
    pub fn review(&self, id: &MinionId, key: &PublicKey) -> Decision {
        let state = self.gate.state(id);
        if let Some(who) = self.with(|core| Verified::if_accepted(core, id, key)) {
            return Decision::Accepted(who);
        }
        match state {
            Some(KeyState::Rejected) => Decision::Refused(rejected()),
            Some(_) => Decision::Pending,
            None => Decision::Refused(Refusal::new("the key has been deleted")),
        }
    }

    /// The files that the id has, each with its key if it holds one.
    pub async fn keys_of(self: &Arc<Self>, id: &MinionId) -> Vec<(KeyState, Option<PublicKey>)> {
        let id = id.clone();
        let read = self.with_folders(move |_, folders| {
            let file = |state| {
                Some((state, folders.read(state, &id).transpose()?.ok().and_then(|pem| PublicKey::from_pem(&pem))))
            };
            KeyState::ALL.into_iter().filter_map(file).collect()
        });
        read.await.unwrap_or_default()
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
    pub async fn change_keys_for(self: &Arc<Self>, who: &Asker, action: KeyAction, keys: Vec<Key>) -> KeyReport {
        let who = who.clone();
        let change = self.with_folders(move |master, folders| {
            let report = folders.change(action, keys);
            for key in &report.keys {
                master.fire(events::key_changed(&key.id, action, &who));
                master.record_key(&who, action, key.id.as_str(), &key.pem);
                master.reconcile(folders, &key.id);
            }
            report
        });
        change.await.unwrap_or_default()
    }

    /// Accepts a key that no minion has shown yet. Returns false if the id has one, and that is not to be replaced.
    pub async fn preseed_key(
        self: &Arc<Self>,
        who: Asker,
        id: MinionId,
        key: PublicKey,
        replace: bool,
    ) -> Result<bool, String> {
        let filed = self.with_folders(move |master, folders| {
            let has = |state| folders.read(state, &id).map(|pem| pem.is_some()).map_err(|error| error.to_string());
            if has(KeyState::Rejected)? {
                return Err(format!("{id} has a rejected key, which would outweigh this one; delete it first"));
            } else if has(KeyState::Accepted)? && !replace {
                return Ok(false);
            }
            folders.write(KeyState::Accepted, &id, &key).map_err(|error| error.to_string())?;
            master.fire(events::key_changed(&id, KeyAction::Accept, &who));
            master.record_key(&who, KeyAction::Accept, id.as_str(), &key.pem());
            master.reconcile(folders, &id);
            Ok(true)
        });
        filed.await.unwrap_or_else(|| Err("the master is stopping".into()))
    }

    /// Has the audit trail say who changed a key, here or in a region.
    pub fn record_key(&self, who: &Asker, action: KeyAction, name: &str, pem: &str) {
        let facts =
            map! { "act" => events::act_of(action), "id" => name, "finger" => fingerprint(pem, HashType::Sha256) };
        self.access.audit.record("key", who.described().into_iter().chain(facts).collect());
    }

    /// The files of these ids have changed; for `None`, any may have.
    pub async fn handle_key_files(self: &Arc<Self>, ids: Option<BTreeSet<MinionId>>) {
        let reread = self.with_folders(|master, folders| match ids.map_or_else(|| master.gate.all_ids(folders), Ok) {
            Ok(ids) => ids.iter().for_each(|id| master.notice_change(folders, id)),
            Err(error) => tracing::error!("{error}"),
        });
        reread.await;
    }

    /// The master's own changes are known by the time that their files are noticed, so any other is somebody else's.
    pub(super) fn notice_change(&self, folders: &Folders, id: &MinionId) {
        let standing = || (self.gate.state(id), self.with(|core| core.accepted_key(id).cloned()));
        let before = standing();
        self.reconcile(folders, id);
        let act = match standing() {
            now if now == before => return,
            (Some(KeyState::Accepted), _) => "accept",
            (Some(KeyState::Rejected), _) => "reject",
            (Some(_), _) => "pend",
            (None, _) => "delete",
        };
        self.fire(events::key_changed_by(id, act, "a change in pki_dir", None));
    }

    pub(super) fn reconcile(&self, folders: &Folders, id: &MinionId) {
        self.share_keys(id);
        let accepted = self.gate.reread(folders, id);
        self.with(|core| core.handle_key(id, accepted));
        self.gate.wake(id);
    }

    /// `None` if the runtime is shutting down. Work whose caller has gone by the time its turn comes is skipped.
    /// In a cluster, it ends when the store has the changes.
    pub(super) async fn with_folders<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &Folders) -> T + Send + 'static,
    ) -> Option<T> {
        let (master, (reply, result)) = (self.clone(), tokio::sync::oneshot::channel());
        tokio::task::spawn_blocking(move || {
            let folders = lock(&master.gate.folders);
            (!reply.is_closed()).then(|| reply.send(work(&master, &folders)))
        });
        let result = result.await.ok();
        if self.mirror.is_some() {
            self.journal.flush().await;
        }
        result
    }
}

fn rejected() -> Refusal {
    Refusal { rejected: true, ..Refusal::new("it has rejected this key") }
}
