//! The core's side of the link to the master above.

use std::sync::Arc;

use sylvite_common::id::Epoch;
use sylvite_store::{Seq, Table};
use sylvite_topology::MAX_TIERS;
use sylvite_transport::link::{Down, LinkError};
use tokio::sync::Notify;

use super::Core;

/// The name under which the syndic's place in the journal is stored.
pub(super) const CURSOR: &str = "syndic";

pub(super) struct Uplink {
    /// Wakes the link's task to send what it has now, and is how that task is known.
    hurry: Arc<Notify>,
    above: Vec<Epoch>,
}

impl Core {
    /// Takes the place of any other uplink. Returns where in the journal to go on from.
    pub fn attach_uplink(&mut self, hurry: &Arc<Notify>, above: Vec<Epoch>) -> Result<Seq, LinkError> {
        self.check_lineage(&above)?;
        self.hurry_uplink();
        self.uplink = Some(Uplink { hurry: hurry.clone(), above });
        self.sessions.tell_syndics(&Down::Above(self.lineage()));
        self.census.start_telling();
        let cursor = self.cursor.unwrap_or(self.journal.head());
        self.set_cursor(cursor);
        Ok(cursor)
    }

    pub fn handle_above(&mut self, above: Vec<Epoch>) -> Result<(), LinkError> {
        self.check_lineage(&above)?;
        if let Some(uplink) = self.uplink.as_mut().filter(|uplink| uplink.above != above) {
            uplink.above = above;
            self.sessions.tell_syndics(&Down::Above(self.lineage()));
        }
        Ok(())
    }

    pub fn is_uplink(&self, hurry: &Arc<Notify>) -> bool {
        self.uplink.as_ref().is_some_and(|uplink| Arc::ptr_eq(&uplink.hurry, hurry))
    }

    pub fn detach_uplink(&mut self, hurry: &Arc<Notify>) {
        if self.is_uplink(hurry) {
            self.uplink = None;
            self.census.stop_telling();
            self.sessions.tell_syndics(&Down::Above(self.lineage()));
        }
    }

    pub fn set_cursor(&mut self, cursor: Seq) {
        if self.cursor.replace(cursor) != Some(cursor) {
            self.journal.batch().set(Table::Cursors, CURSOR, Some(&cursor));
        }
    }

    pub(super) fn hurry_uplink(&self) {
        if let Some(uplink) = &self.uplink {
            uplink.hurry.notify_one();
        }
    }

    /// The masters from the top down to this one.
    pub(super) fn lineage(&self) -> Vec<Epoch> {
        self.uplink.iter().flat_map(|uplink| &uplink.above).copied().chain([self.name]).collect()
    }

    fn check_lineage(&self, above: &[Epoch]) -> Result<(), LinkError> {
        if above.contains(&self.name) {
            Err(LinkError::Refused("this master is already above that one, so the link would close a loop".into()))
        } else if above.len() > MAX_TIERS {
            Err(LinkError::Refused(format!("a tree has at most {MAX_TIERS} tiers of syndics")))
        } else {
            Ok(())
        }
    }
}
