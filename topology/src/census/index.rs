//! Finds the few minions that a plain grain target can match, without a look at the others.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};

use sylvite_common::MinionId;
use sylvite_common::target::Clue;

use super::{Census, Member};

/// A grain is indexed from when a target first names it, in the place of the one that was named longest ago.
const MAX_GRAINS: usize = 8;

/// A minion with more words than this in one grain is a candidate for every target.
const MAX_WORDS: usize = 32;
const ANY_WORD: u64 = 0;

/// Where more than one in this many are candidates, it is quicker to walk them all.
const WORTH_WHILE: usize = 8;

#[derive(Default)]
pub(super) struct Index {
    /// The one that was used last is the last.
    grains: Vec<Indexed>,
}

struct Indexed {
    grain: String,
    hasher: RandomState,
    /// The hash of a word, with a minion that has it. `None` sorts first, and so bounds a range.
    entries: BTreeSet<(u64, Option<MinionId>)>,
}

impl Index {
    pub fn add(&mut self, id: &MinionId, member: &Member) {
        self.grains.iter_mut().for_each(|it| it.entries.extend(it.entries_of(id, member)));
    }

    pub fn remove(&mut self, id: &MinionId, member: &Member) {
        for indexed in &mut self.grains {
            indexed.entries_of(id, member).iter().for_each(|entry| _ = indexed.entries.remove(entry));
        }
    }
}

impl Indexed {
    fn entries_of(&self, id: &MinionId, member: &Member) -> Vec<(u64, Option<MinionId>)> {
        let mut words = Vec::new();
        for (_, value) in member.grains.iter().flat_map(|it| it.iter()).filter(|it| Clue::may_be(&self.grain, it.0)) {
            Clue::each_word(&value.unpack(), &mut |word| words.push(self.hasher.hash_one(word)));
        }
        let words = if words.len() > MAX_WORDS { vec![ANY_WORD] } else { words };
        words.into_iter().map(|word| (word, Some(id.clone()))).collect()
    }

    fn holders(&self, word: u64) -> impl Iterator<Item = &MinionId> {
        self.entries.range((word, None)..).take_while(move |it| it.0 == word).flat_map(|it| &it.1)
    }
}

impl Census {
    /// All that can match, in no order and perhaps twice; or `None` if they are many.
    pub(crate) fn candidates(&self, Clue { grain, words }: Clue) -> Option<Vec<MinionId>> {
        let grains = &mut self.index.borrow_mut().grains;
        let known = grains.iter().position(|it| it.grain == grain).map(|at| grains.remove(at));
        let indexed = known.unwrap_or_else(|| {
            let empty = Indexed { grain, hasher: RandomState::new(), entries: BTreeSet::new() };
            Indexed { entries: self.members().flat_map(|(id, it)| empty.entries_of(id, it)).collect(), ..empty }
        });
        let most = self.members.len() / WORTH_WHILE;
        let words = words.iter().map(|word| indexed.hasher.hash_one(word.as_str())).chain([ANY_WORD]);
        let found: Vec<_> = words.flat_map(|word| indexed.holders(word)).take(most + 1).cloned().collect();
        grains.drain(..grains.len().saturating_sub(MAX_GRAINS - 1));
        grains.push(indexed);
        (found.len() <= most).then_some(found)
    }
}

#[cfg(test)]
mod tests {
    use sylvite_common::target::{Subject, Target};
    use sylvite_common::{Map, Value};

    use super::*;
    use crate::Selection;

    fn word(dice: &mut fastrand::Rng) -> Value {
        match dice.u8(..12) {
            0 => dice.bool().into(),
            1 => dice.i32(0..3).into(),
            2 => dice.choice(["{}", "É:x", "a:B", "None"]).unwrap().into(),
            _ => format!("{}{}", dice.choice(["w", "W"]).unwrap(), dice.u8(..12)).into(),
        }
    }

    fn grain(dice: &mut fastrand::Rng) -> Value {
        match dice.u8(..60) {
            0 => (0..MAX_WORDS + 1).map(|_| word(dice)).collect(),
            1..10 => (0..dice.u8(..3)).map(|_| grain(dice)).collect(),
            10..20 => (0..dice.u8(..3)).map(|_| (word(dice), grain(dice))).collect::<Map>().into(),
            _ => word(dice),
        }
    }

    #[test]
    fn it_finds_what_a_walk_finds_while_minions_come_change_and_go() {
        let (dice, mut census, mut narrowed) = (&mut fastrand::Rng::with_seed(1), Census::default(), 0);
        for _ in 0..3000 {
            let id: MinionId = format!("m{}", dice.u8(..100)).parse().unwrap();
            match dice.u8(..10) {
                0 => census.key_removed(&id),
                _ => census.minion_up(&id, (0..8).map(|_| (word(dice), grain(dice))).collect()).unwrap(),
            }
            let expr = (0..dice.u8(2..4)).map(|_| word(dice).py_str()).collect::<Vec<_>>().join(":");
            let matcher = Target::Grain { expr: expr.clone(), delimiter: ":".into() }.compile().unwrap();
            let walked = census.members().filter(|(id, it)| {
                matcher.matches(&Subject { id: id.as_str(), grains: &it.grains().unwrap(), pillar: None, path: &[] })
            });
            let found = census.select(Selection { matcher: &matcher, above: &[], only: None });
            assert_eq!(found, walked.collect::<Vec<_>>(), "{expr}");
            narrowed += usize::from(!found.is_empty() && matcher.clue().and_then(|it| census.candidates(it)).is_some());
        }
        assert!(narrowed > 300 && census.index.borrow().grains.len() == MAX_GRAINS, "{narrowed}");
    }
}
