//! The master's own keys, which can change while it runs.

use std::sync::Arc;

use sylvite_common::{lock, map};
use sylvite_transport::keys::{KeyError, MasterKeys};
use sylvite_transport::link::{Acceptor, LinkError};

use crate::events;
use crate::master::Master;

/// How many ids an error lists.
const MAX_NAMED: usize = 10;

pub(crate) struct Own {
    pub keys: Arc<MasterKeys>,
    pub acceptor: Acceptor,
}

impl Own {
    pub(super) fn new(keys: MasterKeys) -> Result<Arc<Self>, LinkError> {
        Ok(Arc::new(Self { acceptor: Acceptor::for_master(&keys)?, keys: Arc::new(keys) }))
    }
}

impl Master {
    /// It blocks.
    pub fn rotate_own_key(&self, by: &str) -> Result<(), String> {
        let (_turn, signing) = (lock(&self.gate.changing_own), &self.config().key_signing);
        if self.gate.own().keys.overlap() {
            return Err("the last rotation is not over: retire its old key first".into());
        } else if signing.is_on && signing.is_stored {
            return Err("under `master_use_pubkey_signature` the master cannot have a new key signed".into());
        }
        self.show(MasterKeys::rotate(&self.config()), "rotate_master", by)
    }

    /// It blocks.
    pub fn retire_own_key(&self, by: &str, force: bool) -> Result<(), String> {
        let (_turn, stragglers) = (lock(&self.gate.changing_own), self.with(|core| core.stragglers()));
        if !self.gate.own().keys.overlap() {
            return Err("there is no old key, since no rotation is under way".into());
        } else if !force && !stragglers.is_empty() {
            let named: Vec<_> = stragglers.iter().take(MAX_NAMED).map(|id| id.as_str()).collect();
            let (count, named) = (stragglers.len(), named.join(", "));
            return Err(format!(
                "the old key is kept for those that may not follow to the new one ({count}: {named}); force retires it all the same"
            ));
        }
        self.show(MasterKeys::retire(&self.config()), "retire_master", by)
    }

    fn show(&self, keys: Result<MasterKeys, KeyError>, act: &str, by: &str) -> Result<(), String> {
        let own = Own::new(keys.map_err(|error| error.to_string())?).map_err(|error| error.to_string())?;
        let finger = own.keys.newest.pair.public().finger();
        self.gate.own.send_replace(own);
        if self.mirror.is_some() {
            tracing::warn!("the other masters cannot take this one's place until they have its files `master*`");
            self.journal.batch().set(sylvite_store::Table::Notes, crate::cluster::MASTER_KEY, Some(&finger));
        }
        let data = map! { "result" => true, "act" => act, "id" => "master.pub", "by" => by, "finger" => finger };
        self.fire(events::now("salt/key", data));
        Ok(())
    }
}
