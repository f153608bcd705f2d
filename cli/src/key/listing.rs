//! Keys in the shapes that `salt-key` prints.

use std::collections::{BTreeMap, HashMap, HashSet};

use sylvite_common::{Map, MinionId, Value};
use sylvite_transport::local::{Key, KeyState};

use crate::output::text::sample;

/// Knows which ids are in several places, and so need their region in their name.
pub struct Names(HashSet<MinionId>);

impl Names {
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

/// A sentence for each region in which some of these keys wait.
pub fn whereabouts(keys: &[Key]) -> Vec<String> {
    let mut by_region = BTreeMap::<_, Vec<_>>::new();
    for key in keys.iter().filter(|key| !key.region.is_empty()) {
        by_region.entry(&key.region).or_default().push(&key.id);
    }
    let path = |region: &[MinionId]| region.iter().map(MinionId::as_str).collect::<Vec<_>>().join("/");
    by_region
        .iter()
        .map(|(region, ids)| format!("Waiting behind the syndic {}: {}", path(region), sample(ids, 10)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_id_in_several_places_carries_its_region() {
        let key = |state, name: &str| {
            let mut region: Vec<MinionId> = name.split('/').map(|it| it.parse().unwrap()).collect();
            Key { state, id: region.pop().unwrap(), region, pem: String::new() }
        };
        let waiting = ["east/web9", "east/a/Web2", "db1"].map(|name| key(KeyState::Pending, name));
        let keys = [&waiting[..], &[key(KeyState::Accepted, "web9"), key(KeyState::Denied, "db1")]].concat();
        assert_eq!(
            Value::from(Names::new(&keys).lists(&keys, &[])).py_repr(),
            "{'minions': ['web9'], 'minions_pre': ['db1', 'east/web9', 'Web2'], 'minions_denied': ['db1']}"
        );
        assert_eq!(
            whereabouts(&keys),
            ["Waiting behind the syndic east: web9", "Waiting behind the syndic east/a: Web2"]
        );
    }
}
