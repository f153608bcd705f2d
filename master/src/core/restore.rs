//! The core as the last run left it.

use std::collections::HashMap;
use std::sync::Arc;

use sylvite_common::MinionId;
use sylvite_common::config::MasterConfig;
use sylvite_common::id::Epoch;
use sylvite_store::{Journal, Seq, Table};
use sylvite_topology::Saved;
use sylvite_transport::keys::PublicKey;

use super::cursors::Cursors;
use super::holds::Shelf;
use super::pools::Pools;
use super::{Core, Mark};
use crate::ServerError;
use crate::pools::Inventory;

impl Core {
    /// Whatever the keys and the config no longer allow is left out, and deleted from the store.
    pub fn restore(
        config: Arc<MasterConfig>,
        journal: Arc<Journal>,
        keys: HashMap<MinionId, Option<PublicKey>>,
        inventories: Vec<(String, Inventory)>,
    ) -> Result<Self, ServerError> {
        let mut core = Self {
            pools: Pools::new(&config, &journal)?,
            config,
            journal: journal.clone(),
            census: Default::default(),
            keys,
            sessions: Default::default(),
            broadcast: None,
            linked: Default::default(),
            marks: Default::default(),
            talkers: Default::default(),
            open: Default::default(),
            unstored: Default::default(),
            shelf: Shelf::restore(journal.clone())?,
            holds_changed: Default::default(),
            doubts_arose: Default::default(),
            closed: Default::default(),
            moments: Default::default(),
            uplinks: Default::default(),
            name: Epoch(fastrand::u64(..)),
        };
        for (pool, inventory) in inventories {
            core.set_inventory(&pool, &inventory).map_err(ServerError::Inventory)?;
        }
        journal.each(Table::Syndics, |name, mark| core.restore_syndic(name, mark))?;
        journal.each(Table::Members, |name, saved| core.restore_member(name, saved))?;
        journal.each(Table::Linked, |name, linked| match core.keys.get_key_value(name) {
            Some((id, _)) => _ = core.linked.insert(id.clone(), linked),
            None => journal.batch().set(Table::Linked, name, None::<&()>),
        })?;
        journal.each(Table::Talkers, |name, mark| {
            match name.parse().ok().filter(|_| core.census.member(name).is_some()) {
                Some(id) => _ = core.talkers.insert(id, super::happenings::Talker::new(mark)),
                None => journal.batch().set(Table::Talkers, name, None::<&()>),
            }
        })?;
        for (id, key) in std::mem::take(&mut core.keys) {
            core.handle_key(&id, Some(key));
        }
        core.restore_cursors()?;
        core.end_withdrawn();
        core.withdraw_from_unknown();
        core.pass_on();
        Ok(core)
    }

    fn restore_cursors(&mut self) -> Result<(), ServerError> {
        /// One number is the cursor of a region with one master above.
        #[derive(serde::Deserialize)]
        #[serde(untagged)]
        enum Stored {
            One(Seq),
            Each(Cursors),
        }
        let mut found = None;
        self.journal.each(Table::Cursors, |_, stored| found = Some(stored))?;
        self.uplinks.read = self.journal.head();
        self.uplinks.cursors = match found {
            Some(Stored::Each(cursors)) => cursors,
            Some(Stored::One(cursor)) => Cursors::starting_at(cursor),
            None if self.config.is_region => Cursors::starting_at(self.journal.head()),
            None => return Ok(()),
        };
        self.save_cursors();
        Ok(())
    }

    fn restore_syndic(&mut self, name: &str, mark: Mark) {
        let accepted = self.keys.get_key_value(name).map(|(id, _)| id.clone());
        match accepted.and_then(|id| Some((self.syndic_scope(&id).ok()?, id))) {
            Some((scope, id)) => {
                self.census.add_branch(&id, scope);
                self.marks.insert(id, mark);
            }
            None => self.journal.batch().set(Table::Syndics, name, None::<&Mark>),
        }
    }

    fn restore_member(&mut self, name: &str, saved: Saved) {
        let Ok(id) = name.parse::<MinionId>() else { return };
        self.census.restore(&id, saved);
        let is_minion = self.keys.contains_key(&id) && self.pools.of_proxy(&id).is_none();
        if self.census.holds(None, &id) && !is_minion && !self.pools.has_device(&id) {
            self.census.key_removed(&id);
        }
    }
}
