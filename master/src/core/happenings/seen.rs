//! Which of a minion's events a master has had. Through twin syndics, later ones can pass earlier ones.

use serde::{Deserialize, Serialize};
use sylvite_common::id::Epoch;

/// Beyond these, the oldest gap counts as seen, and the oldest epoch is forgotten.
const MAX_GAPS: usize = 16;
const MAX_EPOCHS: usize = 2;

#[derive(Default, Serialize, Deserialize)]
pub(in crate::core) struct Seen {
    journal: Option<Epoch>,
    /// The highest so far.
    serial: u64,
    /// Serials that were passed: those between each pair.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    gaps: Vec<(Epoch, u64, u64)>,
    /// The highest of the epochs before.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    earlier: Vec<(Epoch, u64)>,
}

impl Seen {
    /// Returns whether it is news. What comes from the minion itself is in order, and leaves no gap to be filled.
    pub fn take(&mut self, epoch: Epoch, serial: u64, may_have_passed: bool) -> bool {
        if self.journal != Some(epoch) {
            let known = self.earlier.extract_if(.., |it| it.0 == epoch).last();
            self.earlier.extend(self.journal.map(|it| (it, self.serial)));
            self.earlier.drain(..self.earlier.len().saturating_sub(MAX_EPOCHS));
            (self.journal, self.serial) = (Some(epoch), known.map_or(0, |it| it.1));
        }
        if serial > self.serial {
            self.gaps.extend(may_have_passed.then_some((epoch, self.serial, serial)));
            self.serial = serial;
        } else if let Some(at) = self.gaps.iter().position(|it| it.0 == epoch && it.1 < serial && serial < it.2) {
            let (_, after, before) = self.gaps[at];
            self.gaps.splice(at..=at, [(epoch, after, serial), (epoch, serial, before)]);
        } else {
            return false;
        }
        self.gaps.retain(|(_, after, before)| before - after > 1);
        self.gaps.drain(..self.gaps.len().saturating_sub(MAX_GAPS));
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn news(may_have_passed: bool, numbers: &[(u64, u64)]) -> Vec<(u64, u64)> {
        let mut seen = Seen::default();
        numbers.iter().copied().filter(|it| seen.take(Epoch(it.0), it.1, may_have_passed)).collect()
    }

    #[test]
    fn an_event_that_was_passed_is_taken_once() {
        let numbers = [(1, 5), (1, 8), (1, 6), (1, 6), (2, 1), (1, 7), (1, 8), (1, 5), (2, 1), (1, 7)];
        assert_eq!(news(true, &numbers), [(1, 5), (1, 8), (1, 6), (2, 1), (1, 7)]);
        assert_eq!(news(false, &numbers), [(1, 5), (1, 8), (2, 1)]);
    }

    #[test]
    fn a_gap_that_is_forgotten_lets_no_repeat_in() {
        let numbers = Vec::from_iter((1..100).map(|serial| (1, 2 * serial)));
        assert_eq!(news(true, &[&numbers[..], &numbers, &[(1, 3)]].concat()), numbers);
    }
}
