//! Says where keys wait.

use std::collections::BTreeMap;

use sylvite_common::MinionId;
use sylvite_transport::local::Key;

use crate::output::text::sample;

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
    use sylvite_common::Value;
    use sylvite_master::KeyNames;
    use sylvite_transport::local::KeyState;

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
            Value::from(KeyNames::new(&keys).lists(&keys, &[])).py_repr(),
            "{'minions': ['web9'], 'minions_pre': ['db1', 'east/web9', 'Web2'], 'minions_denied': ['db1']}"
        );
        assert_eq!(
            whereabouts(&keys),
            ["Waiting behind the syndic east: web9", "Waiting behind the syndic east/a: Web2"]
        );
    }
}
