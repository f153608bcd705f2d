//! Shares the minions out among waves.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use sylvite_common::MinionId;

use super::spec::Step;

const MAX_WAVES: usize = 1000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wave {
    pub ids: Vec<MinionId>,
    /// How many of the first were connected when the rollout began. Only they are waited for.
    pub present: usize,
    /// The syndic that all are behind, in a step that goes by regions.
    pub region: Option<MinionId>,
    /// The rollout pauses after it.
    pub hold: bool,
}

pub struct Candidate {
    pub id: MinionId,
    pub region: Option<MinionId>,
    pub connected: bool,
}

impl Wave {
    pub fn awaited(&self) -> &[MinionId] {
        self.ids.get(..self.present).unwrap_or(&self.ids)
    }
}

/// Each step comes with the ids that its own target matches, if it has one. It takes from those that are left, the
/// connected first, so that a canary is not one that is down. The last step goes on until it has nobody.
pub fn divide(mut left: Vec<Candidate>, steps: &[(Step, Option<HashSet<MinionId>>)]) -> Result<Vec<Wave>, String> {
    let (total, mut waves) = (left.len(), Vec::new());
    for (index, (step, only)) in steps.iter().enumerate() {
        let mut own;
        (own, left) = left.into_iter().partition(|it| only.as_ref().is_none_or(|only| only.contains(&it.id)));
        if own.is_empty() && only.is_some() {
            return Err(format!("waves.{index}.tgt: it matches none of the minions that are left"));
        }
        let region = |it: &Candidate| it.region.clone().filter(|_| step.by_region);
        own.sort_by_cached_key(|it| (region(it), !it.connected, it.id.clone()));
        let size = |whole: usize| step.size.map_or(usize::MAX, |size| size.of(whole).max(1));
        if !step.by_region && index + 1 < steps.len() {
            left.extend(own.split_off(size(total).min(own.len())));
        }
        for group in own.chunk_by(|a, b| region(a) == region(b)) {
            waves.extend(group.chunks(size(if step.by_region { group.len() } else { total })).map(|members| Wave {
                ids: members.iter().map(|it| it.id.clone()).collect(),
                present: members.iter().filter(|it| it.connected).count(),
                region: region(&members[0]),
                hold: step.hold,
            }));
        }
    }
    match left.iter().map(|it| &it.id).min() {
        Some(id) => Err(format!("waves: {} of the minions, such as {id}, would be in no wave", left.len())),
        None if waves.len() > MAX_WAVES => {
            Err(format!("waves: there would be {}, and the most is {MAX_WAVES}", waves.len()))
        }
        None => Ok(waves),
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::rollouts::spec::tests::spec;

    /// An id's letter is its region, and `h` the master's own. One with `!` after it is down.
    pub fn divided(ids: &str, steps: Vec<Step>) -> Result<Vec<Wave>, String> {
        let candidate = |word: &str| Candidate {
            id: word.trim_end_matches('!').parse().unwrap(),
            region: word[..1].parse().ok().filter(|_| !word.starts_with('h')),
            connected: !word.ends_with('!'),
        };
        let all = || ids.split(' ').map(candidate);
        let matched = |step: Step| {
            let matcher = step.target.as_ref().map(|it| it.compile().unwrap());
            (step, matcher.map(|matcher| all().map(|it| it.id).filter(|id| matcher.matches_id(id.as_str())).collect()))
        };
        divide(all().collect(), &steps.into_iter().map(matched).collect::<Vec<_>>())
    }

    fn shown(ids: &str, waves: &str) -> String {
        let wave = |wave: &Wave| wave.ids.iter().map(MinionId::as_str).collect::<Vec<_>>().join(" ");
        let waves = divided(ids, spec(&format!("waves: {waves}")).unwrap().steps);
        waves.map_or_else(|why| why, |waves| waves.iter().map(wave).collect::<Vec<_>>().join(" | "))
    }

    #[test]
    fn every_minion_is_in_one_wave() {
        for (waves, expected) in [
            ("", "e2 | h1 | e3 e4 e1 | w1 w2"),
            ("3", "e2 e3 e4 | h1 w1 w2 | e1"),
            ("1%, 50%, 100%", "e2 | e3 e4 h1 | w1 w2 e1"),
            ("[99, 1, region]", "e2 e3 e4 h1 w1 w2 e1"),
            ("[{by: region, size: 50%}]", "h1 | e2 e3 | e4 e1 | w1 | w2"),
            ("[{tgt: 'w*', size: 1}, {tgt: '[hw]*', by: region}, {}]", "w1 | h1 | w2 | e2 e3 e4 e1"),
            ("[1, {tgt: 'w*'}]", "waves: 4 of the minions, such as e1, would be in no wave"),
            ("[]", "waves: 7 of the minions, such as e1, would be in no wave"),
            ("[1, {tgt: e2}, 9]", "waves.1.tgt: it matches none of the minions that are left"),
        ] {
            assert_eq!(shown("w2 w1 e1! e2 e3 e4 h1", waves), expected, "{waves}");
        }
        let many: Vec<_> = (0..=MAX_WAVES).map(|number| format!("h{number}")).collect();
        assert_eq!(shown(&many.join(" "), "1"), "waves: there would be 1001, and the most is 1000");
    }
}
