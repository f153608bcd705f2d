//! Serves Salt's minions and syndics: it turns their loads into the core's messages, and keeps their time.

mod auth;
mod behind;
mod errands;
mod files;
mod follow;
mod keyring;
#[cfg(test)]
mod limits;
mod presence;
mod requests;
mod retries;

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};

use keyring::Keyring;
use sylvite_common::config::ClassicMaster;
use sylvite_common::job::Job;
use sylvite_common::target::Target;
use sylvite_common::{Jid, MinionId, Value, lock, map};
use sylvite_transport::classic::request::{BAD_LOAD, Envelope};
use sylvite_transport::classic::{ClassicError, Handler, Ports, Publication, Publisher, loads};
use sylvite_transport::keys::MasterKey;
use sylvite_transport::link::Role;
use tokio::sync::{Notify, Semaphore, mpsc};

use crate::core::Bulletin;
use crate::events;
use crate::master::Master;

/// How many requests to authenticate may wait. ZeroMQ's outlast their connections, so nothing else bounds them.
const MAX_KNOCKS: usize = 16_384;

/// How many items the large loads that are open may hold together. An item takes up to about 64 bytes.
const MAX_OPEN_ITEMS: usize = 16 << 20;

#[derive(Clone)]
pub(crate) struct Classic(Arc<Shared>);

pub(crate) struct Shared {
    master: Arc<Master>,
    config: ClassicMaster,
    publisher: Publisher,
    keyring: Mutex<Keyring>,
    /// Turns at the RSA work that anyone can ask for.
    signing: Semaphore,
    knocks: Semaphore,
    items: Semaphore,
    heard: Mutex<Heard>,
    /// Has the prober look for those who may have come.
    look: Notify,
}

#[derive(Default)]
struct Heard {
    jobs: HashMap<Jid, follow::Followed>,
    /// By the jid of a `saltutil.find_job`: who has answered, and whether it is running the job.
    questions: HashMap<Jid, mpsc::UnboundedSender<(MinionId, bool)>>,
    /// Syndics below a Salt syndic, whose master lists their keys among its minions.
    nested: HashSet<MinionId>,
    /// The returns of jobs that minions have published as peers.
    unfetched: std::collections::VecDeque<(MinionId, Jid, sylvite_common::Packed)>,
    /// The next probe is to reach minions that are not known here.
    should_discover: bool,
}

impl std::ops::Deref for Classic {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Classic {
    /// Serves for as long as the runtime lasts.
    pub fn start(master: Arc<Master>, config: ClassicMaster, ports: Ports, threads: usize) -> Result<(), ClassicError> {
        let (classic, publications) = Self::new(master, config, threads)?;
        let dir = classic.master.config().node.cachedir.join("sylvite");
        ports.serve(&classic.config, &dir, Arc::new(classic.clone()), publications)?;
        classic.adopt_syndics();
        tokio::spawn(classic.clone().obey(classic.master.with(|core| core.open_broadcast())));
        tokio::spawn(classic.clone().rotate_regularly());
        tokio::spawn(classic.clone().follow_own_key());
        tokio::spawn(classic.probe());
        Ok(())
    }

    fn new(
        master: Arc<Master>,
        config: ClassicMaster,
        threads: usize,
    ) -> Result<(Self, mpsc::UnboundedReceiver<Publication>), ClassicError> {
        let (publisher, publications) = mpsc::unbounded_channel();
        let (keyring, signing) = (Mutex::new(Keyring::new(&master.gate.own().keys.elder)?), Semaphore::new(threads));
        let ((heard, look), [knocks, items]) = (Default::default(), [MAX_KNOCKS, MAX_OPEN_ITEMS].map(Semaphore::new));
        let classic =
            Self(Arc::new(Shared { master, config, publisher, keyring, signing, knocks, items, heard, look }));
        Ok((classic, publications))
    }

    async fn obey(self, mut bulletins: mpsc::UnboundedReceiver<Bulletin>) {
        while let Some(bulletin) = bulletins.recv().await {
            match bulletin {
                Bulletin::Job(announced) => self.send_job(*announced),
                Bulletin::KeyGone(id) => self.shut_out(&id),
            }
        }
    }

    fn shut_out(&self, id: &MinionId) {
        let mut keyring = self.keyring();
        if keyring.remove(id) && self.config.rotate_aes_key {
            self.rotate(&mut keyring);
        }
    }

    async fn rotate_regularly(self) {
        let Some(every) = self.config.publish_session else { return };
        loop {
            tokio::time::sleep(every).await;
            let mut keyring = self.keyring();
            keyring.end_sessions();
            self.rotate(&mut keyring);
        }
    }

    /// The shared key carries a signature, which must be by the key that is shown.
    async fn follow_own_key(self) {
        let mut own = self.master.gate.own.subscribe();
        while own.changed().await.is_ok() {
            if !own.borrow_and_update().keys.overlap() {
                let mut keyring = self.keyring();
                keyring.end_sessions();
                self.rotate(&mut keyring);
            }
        }
    }

    /// Salt's minions cannot follow a succession.
    fn key(&self) -> Arc<MasterKey> {
        self.master.gate.own.borrow().keys.elder.clone()
    }

    fn rotate(&self, keyring: &mut Keyring) {
        keyring.retire_shared();
        self.master.fire(events::now("key", map! { "rotate_aes_key" => true }));
    }

    /// Returns the generation of the key that it went under, unless it could not be sent.
    fn publish(&self, job: &Job, target: &Target, minions: Vec<MinionId>, syndics: Vec<MinionId>) -> Option<u64> {
        let (load, mut keyring) = (loads::publication(job, target)?, self.keyring());
        let key = self.key();
        let signer = self.config.publish_signing.map(|hash| (&key.pair, hash));
        let sealed = keyring
            .next_serial(&key)
            .and_then(|(serial, shared)| loads::seal_publication(load, serial, &shared.key, signer));
        let envelope = sealed.inspect_err(|error| tracing::error!("cannot publish job {}: {error}", job.jid)).ok()?;
        self.publisher.send(Publication { envelope, minions, syndics }).ok()?;
        Some(keyring.generation())
    }

    fn keyring(&self) -> MutexGuard<'_, Keyring> {
        lock(&self.keyring)
    }

    fn heard(&self) -> MutexGuard<'_, Heard> {
        lock(&self.heard)
    }
}

impl Handler for Classic {
    async fn handle(&self, envelope: Value, from: SocketAddr) -> Option<Value> {
        let from = from.to_string();
        let result = match Envelope::read(envelope) {
            Ok(Envelope::Knock(knock)) => {
                // A minion that gets no reply asks again.
                let _place = self.knocks.try_acquire().ok()?;
                Box::pin(self.authenticate(*knock, &from)).await
            }
            Ok(Envelope::Sealed(sealed)) => Box::pin(self.serve(sealed)).await,
            Err(error) => Err(error),
        };
        Some(result.unwrap_or_else(|error| {
            match error {
                // It is how every minion finds that its key has been replaced.
                ClassicError::Unreadable => tracing::debug!("refused a request from {from}: {error}"),
                _ => self.master.gate.complain(format_args!("refused a request from {from}: {error}")),
            }
            BAD_LOAD.into()
        }))
    }

    fn identify(&self, envelope: &Value) -> Option<MinionId> {
        let shared = self.keyring().shared(&self.key()).ok()?;
        let (id, is_signed_by) = shared.subscriber(envelope)?;
        let who = self.keyring().holder(&id)?;
        is_signed_by(who.key()).then_some(id)
    }

    fn handle_subscriber(&self) {
        self.look.notify_one();
    }

    fn handle_unsubscribed(&self, id: &MinionId) {
        self.master.with(|core| [Role::Minion, Role::Syndic].map(|role| core.detach_broadcast(id, role)));
    }
}
