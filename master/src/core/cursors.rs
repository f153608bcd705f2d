//! How far each master above has the journal, and which of them gets the events.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sylvite_common::id::Epoch;
use sylvite_store::Seq;

/// The masters of a cluster share a store, and so a cursor.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Cursors {
    readers: Vec<Reader>,
    /// From after each place in the journal, events are for this reader alone, so that each sets off one reaction.
    turns: Vec<(Seq, u64)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Reader {
    number: u64,
    addresses: BTreeSet<String>,
    store: Option<Epoch>,
    cursor: Seq,
}

/// The parts of the journal whose events are one reader's.
#[derive(Default)]
pub(crate) struct Share(Vec<(Seq, bool)>);

impl Cursors {
    /// For a region that has yet to meet a master above.
    pub fn starting_at(cursor: Seq) -> Self {
        Self { readers: vec![Reader { number: 0, addresses: BTreeSet::new(), store: None, cursor }], turns: Vec::new() }
    }

    /// `None` if there has never been a master above.
    pub fn lowest(&self) -> Option<Seq> {
        self.readers.iter().map(|reader| reader.cursor).min()
    }

    /// Returns the reader's number and its cursor. Those that are no longer `listed` are forgotten.
    pub fn meet(&mut self, address: &str, listed: &[String], store: Option<Epoch>, head: Seq) -> (u64, Seq) {
        let by_store = self.readers.iter().position(|it| store.is_some() && it.store == store);
        let known = by_store.or_else(|| self.readers.iter().position(|it| it.addresses.contains(address)));
        let mut reader = known.map(|at| self.readers.remove(at)).unwrap_or_else(|| Reader {
            number: self.readers.iter().map(|it| it.number + 1).max().unwrap_or(0),
            addresses: BTreeSet::new(),
            store,
            cursor: self.lowest().unwrap_or(head),
        });
        reader.store = store;
        self.readers.iter_mut().for_each(|it| it.addresses.retain(|it| it != address && listed.contains(it)));
        self.readers.retain(|it| !it.addresses.is_empty());
        reader.addresses.insert(address.to_owned());
        let met = (reader.number, reader.cursor);
        self.readers.push(reader);
        for (_, owner) in self.turns.iter_mut().filter(|turn| self.readers.iter().all(|it| it.number != turn.1)) {
            *owner = met.0;
        }
        met
    }

    /// Returns whether that is news.
    pub fn advance(&mut self, number: u64, cursor: Seq) -> bool {
        let Some(reader) = self.readers.iter_mut().find(|it| it.number == number && it.cursor != cursor) else {
            return false;
        };
        reader.cursor = cursor;
        let passed = self.turns.iter().filter(|turn| Some(turn.0) <= self.lowest()).count();
        self.turns.drain(..passed.saturating_sub(1));
        true
    }

    /// The events after `read`, which no reader has come to, are for this one.
    pub fn give_turn(&mut self, number: u64, read: Seq) {
        self.turns.pop_if(|turn| turn.0 >= read);
        match self.turns.last() {
            None => self.turns.push((0, number)),
            Some(turn) if turn.1 != number => self.turns.push((read, number)),
            Some(_) => {}
        }
    }

    pub fn share(&self, number: u64) -> Share {
        Share(self.turns.iter().map(|&(after, owner)| (after, owner == number)).collect())
    }
}

impl Share {
    pub fn has(&self, seq: Seq) -> bool {
        self.0.iter().rfind(|turn| turn.0 < seq).is_none_or(|turn| turn.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_has_one_cursor_and_each_event_one_reader() {
        let (mut cursors, listed) = (Cursors::starting_at(5), ["a1", "a2", "b"].map(String::from));
        let (a, _) = cursors.meet("a1", &listed, Some(Epoch(1)), 99);
        cursors.give_turn(a, 7);
        let (b, from) = cursors.meet("b", &listed, Some(Epoch(2)), 99);
        cursors.advance(a, 10);
        assert_eq!((from, cursors.meet("a2", &listed, Some(Epoch(1)), 99)), (5, (a, 10)));

        cursors.give_turn(b, 20);
        cursors.give_turn(a, 30);
        let owners = |cursors: &Cursors, seq| [a, b].map(|reader| cursors.share(reader).has(seq));
        assert_eq!([6, 20, 21, 30, 31].map(|seq| owners(&cursors, seq)[0]), [true, true, false, false, true]);
        assert!((6..40).all(|seq| owners(&cursors, seq)[0] != owners(&cursors, seq)[1]));

        cursors.meet("a1", &listed[..2], Some(Epoch(1)), 99);
        assert!(cursors.lowest() == Some(10) && cursors.share(a).has(25));
    }
}
