//! When and how each node was last heard of, for as long as this master runs.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use jiff::Timestamp;
use sylvite_common::{MinionId, lock};
use sylvite_transport::link::Role;

/// Of each kind, at least this many are remembered and at most twice as many.
const REMEMBERED: usize = 10_000;
const MAX_CHARS: usize = 200;

pub(crate) struct Sightings {
    pub since: Timestamp,
    /// Each kind has room of its own, so that strangers cannot push out what is known of accepted keys.
    kinds: [Mutex<Recent>; 5],
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// A link has ended.
    Lost(Role),
    /// An accepted key was not given a session in the role.
    Refused(Role),
    /// A key that is not accepted was shown.
    Knocked,
}

#[derive(Clone)]
pub(crate) struct Sighting {
    at: Timestamp,
    from: Box<str>,
    pub why: Box<str>,
}

#[derive(Default)]
struct Recent {
    new: HashMap<MinionId, Sighting>,
    old: HashMap<MinionId, Sighting>,
}

impl Default for Sightings {
    fn default() -> Self {
        Self { since: Timestamp::now(), kinds: Default::default() }
    }
}

impl Sightings {
    pub fn note(&self, kind: Kind, id: &MinionId, from: impl ToString, why: impl ToString) {
        let Some(mut recent) = self.of(kind) else { return };
        let short = |text: String| format!("{text:.MAX_CHARS$}").into();
        if recent.new.len() >= REMEMBERED {
            recent.old = std::mem::take(&mut recent.new);
        }
        let sighting = Sighting { at: Timestamp::now(), from: short(from.to_string()), why: short(why.to_string()) };
        recent.new.insert(id.clone(), sighting);
    }

    /// A refusal is past once the daemon has a session.
    pub fn handle_welcome(&self, id: &MinionId, role: Role) {
        if let Some(mut recent) = self.of(Kind::Refused(role)) {
            _ = (recent.new.remove(id), recent.old.remove(id));
        }
    }

    pub fn last(&self, kind: Kind, id: &MinionId) -> Option<Sighting> {
        let recent = self.of(kind)?;
        recent.new.get(id).or(recent.old.get(id)).cloned()
    }

    /// Some of the ids that were refused as syndics.
    pub fn refused_syndics(&self, most: usize) -> Vec<MinionId> {
        let some = |it: MutexGuard<'_, Recent>| it.new.keys().take(most).cloned().collect();
        self.of(Kind::Refused(Role::Syndic)).map(some).unwrap_or_default()
    }

    fn of(&self, kind: Kind) -> Option<MutexGuard<'_, Recent>> {
        let place = match kind {
            Kind::Lost(Role::Caller) | Kind::Refused(Role::Caller) => return None,
            Kind::Lost(role) => usize::from(role == Role::Syndic),
            Kind::Refused(role) => 2 + usize::from(role == Role::Syndic),
            Kind::Knocked => 4,
        };
        Some(lock(&self.kinds[place]))
    }
}

/// When and from where.
impl std::fmt::Display for Sighting {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "at {:.0} from {}", self.at, self.from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_strangers_is_bounded_and_pushes_out_nothing_else() {
        let (sightings, id) = (Sightings::default(), |n: usize| format!("m{n}").parse::<MinionId>().unwrap());
        sightings.note(Kind::Lost(Role::Minion), &id(0), "here", "x".repeat(5000));
        (0..5 * REMEMBERED).for_each(|n| sightings.note(Kind::Knocked, &id(n), "there", "pend"));
        let kept = (0..5 * REMEMBERED).filter(|n| sightings.last(Kind::Knocked, &id(*n)).is_some());
        assert!(kept.eq(3 * REMEMBERED..5 * REMEMBERED));
        assert_eq!(sightings.last(Kind::Lost(Role::Minion), &id(0)).unwrap().why.len(), MAX_CHARS);
    }
}
