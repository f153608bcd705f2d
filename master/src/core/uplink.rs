//! The core's side of the links to the masters above.

use std::sync::Arc;

use sylvite_common::id::Epoch;
use sylvite_store::{Seq, Table};
use sylvite_topology::MAX_TIERS;
use sylvite_transport::link::{Down, LinkError};
use tokio::sync::Notify;

use super::Core;
use super::cursors::{Cursors, Share};

/// The name under which the cursors are stored.
const CURSORS: &str = "syndic";

#[derive(Default)]
pub(super) struct Uplinks {
    links: Vec<Uplink>,
    pub cursors: Cursors,
    /// No link has looked at the journal beyond this.
    pub read: Seq,
    serial: u64,
}

impl Uplinks {
    pub fn count(&self) -> usize {
        self.links.len()
    }
}

struct Uplink {
    number: u64,
    /// Wakes the link's task to send what it has now.
    hurry: Arc<Notify>,
    reader: u64,
    place: usize,
    above: Vec<Epoch>,
}

/// The master above at the other end of a new link.
pub(crate) struct Upper {
    /// All that the syndic has, and which of them it is.
    pub masters: Vec<String>,
    pub place: usize,
    pub store: Option<Epoch>,
}

impl Core {
    /// Takes the place of any other link to the same store. Returns its number, and where in the journal to go on from.
    pub fn attach_uplink(
        &mut self,
        hurry: &Arc<Notify>,
        upper: &Upper,
        above: Vec<Epoch>,
    ) -> Result<(u64, Seq), LinkError> {
        self.check_lineage(&above)?;
        let address = upper.masters.get(upper.place).ok_or(LinkError::Protocol("it named no master"))?;
        let (reader, cursor) = self.uplinks.cursors.meet(address, &upper.masters, upper.store, self.journal.head());
        self.hurry_uplinks();
        let old = self.uplinks.links.extract_if(.., |it| it.reader == reader || it.place == upper.place);
        old.for_each(|it| self.census.stop_telling(it.number));

        self.uplinks.serial += 1;
        let number = self.uplinks.serial;
        self.uplinks.links.push(Uplink { number, hurry: hurry.clone(), reader, place: upper.place, above });
        self.census.start_telling(number);
        self.handle_uplinks_changed();
        Ok((number, cursor))
    }

    pub fn handle_above(&mut self, number: u64, above: Vec<Epoch>) -> Result<(), LinkError> {
        self.check_lineage(&above)?;
        if let Some(uplink) = self.uplinks.links.iter_mut().find(|it| it.number == number && it.above != above) {
            uplink.above = above;
            self.sessions.tell_syndics(&Down::Above(self.lineage()));
        }
        Ok(())
    }

    pub fn is_uplink(&self, number: u64) -> bool {
        self.reader_of(number).is_some()
    }

    pub fn detach_uplink(&mut self, number: u64) {
        if self.is_uplink(number) {
            self.uplinks.links.retain(|it| it.number != number);
            self.census.stop_telling(number);
            self.handle_uplinks_changed();
        }
    }

    /// The link is about to read the journal up to `head`.
    pub fn share_of(&mut self, number: u64, head: Seq) -> Option<Share> {
        self.uplinks.read = self.uplinks.read.max(head);
        Some(self.uplinks.cursors.share(self.reader_of(number)?))
    }

    pub fn set_cursor(&mut self, number: u64, cursor: Seq) {
        if self.reader_of(number).is_some_and(|reader| self.uplinks.cursors.advance(reader, cursor)) {
            self.save_cursors();
        }
    }

    /// How far every master above has acknowledged the journal, if there has ever been one.
    pub fn cursor(&self) -> Option<Seq> {
        self.uplinks.cursors.lowest()
    }

    pub(super) fn save_cursors(&self) {
        self.journal.batch().set(Table::Cursors, CURSORS, Some(&self.uplinks.cursors));
    }

    pub(super) fn hurry_uplinks(&self) {
        self.uplinks.links.iter().for_each(|it| it.hurry.notify_one());
    }

    pub(super) fn hurry_census(&self) {
        self.uplinks.links.iter().filter(|it| self.census.has_untold(it.number)).for_each(|it| it.hurry.notify_one());
    }

    /// The masters from the top down to this one.
    pub(super) fn lineage(&self) -> Vec<Epoch> {
        let mut names = Vec::new();
        for name in self.uplinks.links.iter().flat_map(|it| &it.above).chain([&self.name]) {
            names.extend((!names.contains(name)).then_some(*name));
        }
        names
    }

    fn reader_of(&self, number: u64) -> Option<u64> {
        self.uplinks.links.iter().find(|it| it.number == number).map(|it| it.reader)
    }

    /// Events go to the first master that is there.
    fn handle_uplinks_changed(&mut self) {
        if let Some(first) = self.uplinks.links.iter().min_by_key(|it| it.place) {
            self.uplinks.cursors.give_turn(first.reader, self.uplinks.read);
        }
        self.save_cursors();
        self.sessions.tell_syndics(&Down::Above(self.lineage()));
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
