//! Finds out who is listening. Salt's minion says nothing unasked, not even to a master that has restarted.

use std::time::Duration;

use sylvite_common::job::{Call, Job};
use sylvite_common::target::Target;
use sylvite_common::{Jid, Map, MinionId, Packed, Value};
use sylvite_transport::link::{LinkError, Role, Up};
use tokio::time::{sleep, timeout};

use super::Classic;
use crate::core::{Peer, unpack_grains};
use crate::keys::Verified;

const SUFFIX: &str = "probe";
const PROBE: &str = "grains.items";

/// Lets those who come together share a probe, and a subscription reach the socket that publishes.
const GATHER: Duration = Duration::from_millis(100);

/// The least time between probes of a list, and of everyone; and the most between any two.
const PAUSE: Duration = Duration::from_secs(1);
const PAUSE_AFTER_ALL: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

/// Every subscriber gets the whole of a list. Beyond this it is cheaper to ask them all.
const MAX_LISTED: usize = 512;

/// A key that has authenticated and is no minion after this long may be a syndic's.
const NEWCOMER_PATIENCE: Duration = Duration::from_secs(10);

pub(super) fn question(call: Call, target: Target) -> Job {
    let (jid, user) = (Jid::generate(Some(SUFFIX)), "sylvite".to_owned());
    Job::new(jid, target, vec![call], user)
}

impl Classic {
    /// The master's own questions are jobs to a minion, and leave no trace here. Those of a master further up come
    /// through Salt's wire as jobs like any other, and their answers must go back.
    pub(super) fn is_own_probe(&self, jid: &Jid) -> bool {
        jid.suffix() == Some(SUFFIX) && !self.master.with(|core| core.knows_job(jid))
    }

    /// Nothing is published before somebody subscribes or authenticates.
    pub(super) async fn probe(self) {
        self.look.notified().await;
        loop {
            sleep(GATHER).await;
            sleep(self.send_probe()).await;
            _ = timeout(LONGEST_PAUSE, self.look.notified()).await;
        }
    }

    /// Returns how long to leave before the next.
    fn send_probe(&self) -> Duration {
        let should_discover = std::mem::take(&mut self.heard().should_discover);
        let (unheard, mut syndics) = self.master.with(|core| {
            let syndics = core.census.syndics().map(|it| it.0).filter(|id| core.may_broadcast_to(id, Role::Syndic));
            (core.unheard(), syndics.cloned().collect::<Vec<_>>())
        });
        let (target, pause) = match unheard.len() {
            count if should_discover || count > MAX_LISTED => (Target::Glob("*".into()), PAUSE_AFTER_ALL),
            0 => return Duration::ZERO,
            _ => (Target::list_of(&unheard), PAUSE),
        };
        if self.master.config().order_masters {
            syndics.extend_from_slice(&unheard);
        }
        let job = question(Call::new(PROBE), target);
        self.publish(&job, &job.target, unheard, syndics);
        pause
    }

    pub(super) fn present(&self, id: &MinionId) -> Option<Peer> {
        self.master.with(|core| core.broadcast_peer(id, Role::Minion))
    }

    pub(super) fn look_for(&self, id: &MinionId) {
        if self.present(id).is_none() {
            self.look.notify_one();
        }
    }

    pub(super) fn discover(&self) {
        self.heard().should_discover = true;
        self.look.notify_one();
    }

    /// Salt's syndic shows itself only by passing on answers.
    pub(super) fn expect_newcomer(&self, id: &MinionId) {
        let (classic, id) = (self.clone(), id.clone());
        if self.master.with(|core| core.census.has_branch(&id) && core.may_broadcast_to(&id, Role::Syndic)) {
            self.discover();
        } else if self.master.config().order_masters {
            tokio::spawn(async move {
                sleep(NEWCOMER_PATIENCE).await;
                if classic.present(&id).is_none() && !classic.master.with(|core| core.census.has_branch(&id)) {
                    classic.discover();
                }
            });
        }
    }

    /// Returns the grains, if that is what was asked. A minion that may not give them has none.
    pub(super) fn take_answer(&self, jid: &Jid, id: &MinionId, fun: Option<&Value>, result: &Value) -> Option<Map> {
        let value = result.get("return").unwrap_or(&Value::Null);
        if let Some(asker) = self.heard().questions.get(jid) {
            _ = asker.send((id.clone(), value.as_map().is_some_and(|job| !job.is_empty())));
        }
        (fun.and_then(Value::as_str) == Some(PROBE)).then(|| value.as_map().cloned().unwrap_or_default())
    }

    /// It has just asked for its pillar, so whoever acts on the event can reach it.
    pub(super) async fn handle_minion_start(&self, who: &Verified) -> Result<(), LinkError> {
        let grains = self.keyring().swap_grains(who.id(), None);
        self.seat(who, grains).await
    }

    /// The minion has spoken. It counts as connected once its grains are known, and its pillar for targets to go by.
    pub(super) async fn seat(&self, who: &Verified, grains: Option<Packed>) -> Result<(), LinkError> {
        let Some(grains) = grains else {
            self.look_for(who.id());
            return Ok(());
        };
        let (is_new, unpacked) = (self.present(who.id()).is_none(), unpack_grains(&grains)?);
        let peer = self.attach(who, Role::Minion)?;
        if is_new {
            tracing::info!("minion {} is listening on Salt's wire", who.id());
            self.master.pillar(&peer, unpacked, Default::default(), true).await?;
        }
        self.master.with(|core| core.handle_report(&peer, Up::Grains(grains)))
    }
}
