//! The master's decisions: who is connected, which jobs are open, and whose word counts for what.
//!
//! Nothing here waits. A step appends to the journal and puts orders in the mailboxes of links and callers.

mod audience;
mod broadcast;
mod cursors;
mod deliveries;
mod gauges;
mod happenings;
mod holds;
mod jobs;
#[cfg(test)]
mod limits;
mod linked;
mod moments;
mod orders;
mod pools;
mod refusal;
mod reload;
mod reports;
mod restarts;
mod restore;
mod rotation;
mod sessions;
mod uplink;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

pub(crate) use audience::{Audience, Inbox, Note, Sink, mailbox};
pub(crate) use broadcast::{Announced, Bulletin};
pub(crate) use cursors::Share;
pub(crate) use gauges::MAX_BRANCHES;
pub(crate) use holds::{Kept, Way};
pub(crate) use jobs::{Launch, Launched};
pub(crate) use moments::Moment;
pub(crate) use orders::Orders;
pub(crate) use reports::unpack_grains;
pub(crate) use restarts::allowance;
use serde::{Deserialize, Serialize};
pub(crate) use sessions::{Ask, Order, Peer};
use sylvite_common::config::MasterConfig;
use sylvite_common::id::Epoch;
use sylvite_common::{Jid, MinionId};
use sylvite_store::{Journal, Seq, Table};
use sylvite_topology::Census;
use sylvite_transport::keys::PublicKey;
use tokio::sync::Notify;
pub(crate) use uplink::Upper;

pub(crate) struct Core {
    config: Arc<MasterConfig>,
    journal: Arc<Journal>,
    pub census: Census,
    /// The accepted keys; `None` for a file that holds no key.
    keys: HashMap<MinionId, Option<PublicKey>>,
    sessions: sessions::Sessions,
    broadcast: Option<tokio::sync::mpsc::UnboundedSender<Bulletin>>,
    linked: HashMap<MinionId, linked::Linked>,
    marks: HashMap<MinionId, Mark>,
    talkers: HashMap<MinionId, happenings::Talker>,
    pools: pools::Pools,

    open: BTreeMap<Jid, jobs::Open>,
    /// What waits for the disk, each with its place in the journal and the newest session at the time.
    unstored: VecDeque<(Seq, u64, jobs::Unstored)>,
    shelf: holds::Shelf,
    pub holds_changed: Arc<Notify>,
    /// Rings when minions are to prove where they are.
    pub doubts_arose: Arc<Notify>,
    /// Jobs that nobody waits for and that may still get returns. The journal has the rest.
    closed: HashMap<Jid, deliveries::Closed>,
    pub moments: moments::Moments,

    uplinks: uplink::Uplinks,
    /// Names this run of this master among those above and below it.
    name: Epoch,
}

/// The last event that was taken from a syndic or a minion.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Mark {
    journal: Option<Epoch>,
    serial: u64,
}

impl Core {
    /// Follows every step: hands what has changed in the census to the disk, and wakes the tasks that have work.
    pub fn pass_on(&mut self) {
        if !self.unstored.is_empty() {
            self.release_jobs();
        }
        if self.census.has_unsaved() {
            let mut batch = self.journal.batch();
            self.census.take_unsaved().for_each(|(id, saved)| batch.set(Table::Members, id.as_str(), saved.as_ref()));
        }
        self.hurry_census();
        if !self.shelf.stirred.is_empty() {
            self.holds_changed.notify_one();
        }
        if self.census.has_doubts() {
            self.doubts_arose.notify_one();
        }
    }

    /// A top master's jids are plain. Any other's end in a name of its store, so no two tiers make the same.
    pub fn new_jid(&self) -> Jid {
        let needs_suffix = self.config.unique_jid || self.cursor().is_some();
        Jid::generate(needs_suffix.then(|| self.jid_suffix()).as_deref())
    }

    fn jid_suffix(&self) -> String {
        format!("{:010x}", self.journal.epoch().0 >> 24)
    }
}
