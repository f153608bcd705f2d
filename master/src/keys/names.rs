//! Keys in the shapes that `salt-key` and the wheel functions give.

use std::collections::{HashMap, HashSet};

use sylvite_common::{Map, MinionId, Value};
use sylvite_transport::local::{Key, KeyState};

/// Knows which ids are in several places, and so need their region in their name.
pub struct KeyNames(HashSet<MinionId>);

impl KeyNames {
    pub fn new(all: &[Key]) -> Self {
        let mut places = HashMap::new();
        let is_elsewhere_too = |key: &&Key| **places.entry(key.id.clone()).or_insert(key.region.clone()) != key.region;
        Self(all.iter().filter(is_elsewhere_too).map(|key| key.id.clone()).collect())
    }

    pub fn of(&self, key: &Key) -> String {
        if self.0.contains(&key.id) { key.qualified_name() } else { key.id.to_string() }
    }

    /// The names in each state. A state without keys is left out, unless it is in `always`.
    pub fn lists(&self, keys: &[Key], always: &[KeyState]) -> Map {
        let states = KeyState::ALL.map(|state| (state, self.sorted(keys, state)));
        let shown = states.into_iter().filter(|(state, keys)| always.contains(state) || !keys.is_empty());
        shown.map(|(state, keys)| (state.folder().into(), keys.into_iter().map(|it| it.0).collect())).collect()
    }

    /// One fact about each key, by state and name.
    pub fn details(&self, keys: &[Key], fact: impl Fn(&str) -> String) -> Map {
        let facts =
            |state| self.sorted(keys, state).into_iter().map(|(name, key)| (name.into(), fact(&key.pem).into()));
        let states = KeyState::ALL.map(|state| (state.folder(), facts(state).collect::<Map>()));
        states.into_iter().filter(|(_, it)| !it.is_empty()).map(|(state, it)| (Value::from(state), it.into())).collect()
    }

    fn sorted<'a>(&self, keys: &'a [Key], state: KeyState) -> Vec<(String, &'a Key)> {
        let mut named: Vec<_> = keys.iter().filter(|key| key.state == state).map(|key| (self.of(key), key)).collect();
        named.sort_by_cached_key(|(name, _)| name.to_lowercase());
        named
    }
}
