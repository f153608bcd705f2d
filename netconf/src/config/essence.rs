//! A config without what has no meaning: prefixes, white space around values, and order where a model has none.
//!
//! There is no schema to say which lists are in the user's order. A list is taken for one unless it is known not to be,
//! since the other mistake would hide a change to the order of a firewall's rules.

use std::collections::HashMap;

use crate::edit::is_key;
use crate::xml::{self, Element};

/// Lists that the IETF's and OpenConfig's models leave in the system's order.
const UNORDERED: &[&str] = &[
    "address",
    "afi-safi",
    "authorized-key",
    "component",
    "group",
    "interface",
    "neighbor",
    "network-instance",
    "peer-group",
    "route",
    "static",
    "subinterface",
    "user",
    "vlan",
];

/// As XML with an element on each line. `unordered` names more lists.
pub(super) fn essence(mut config: Vec<Element>, unordered: &[String]) -> String {
    reduce(&mut config, "", unordered);
    xml::pretty(&config)
}

fn reduce(siblings: &mut [Element], parent: &str, unordered: &[String]) {
    for element in siblings.iter_mut() {
        element.text = element.text.trim().into();
        rename_prefixes(element);
        reduce(&mut element.children, &element.name, unordered);
    }
    siblings.sort_by_cached_key(|it| {
        let is_unordered =
            UNORDERED.contains(&&*it.name) || unordered.contains(&it.name) || (parent, &*it.name) == ("ntp", "server");
        // Keys come first, so that a diff's context names the entry.
        let rank = if !it.is_leaf() { 2 } else { u8::from(!is_key(it)) };
        let content = if is_unordered && !it.is_leaf() { it.to_xml() } else { String::new() };
        (rank, it.name.clone(), it.namespace.clone(), content)
    });
}

/// A prefix in a value becomes the last part of its namespace, which is the module's name.
fn rename_prefixes(element: &mut Element) {
    let mut renamed = HashMap::new();
    for (name, namespace) in &mut element.attributes {
        if let Some(prefix) = name.strip_prefix("xmlns:").filter(|it| element.text.contains(&format!("{it}:"))) {
            let module = namespace.rsplit([':', '/']).next().unwrap_or_default().to_owned();
            renamed.insert(prefix.to_owned(), module.clone());
            *name = format!("xmlns:{module}");
        }
    }
    element.attributes.sort();
    if renamed.is_empty() {
        return;
    }
    let rename = |part: &str| {
        let Some(head) = part.strip_suffix(':') else { return part.to_owned() };
        let (before, word) = head.split_at(head.trim_end_matches(xml::is_in_name).len());
        format!("{before}{}:", renamed.get(word).map_or(word, String::as_str))
    };
    element.text = element.text.split_inclusive(':').map(rename).collect();
}

/// Whether each line that was to come or go has. The device may have changed others with them.
pub(super) fn has_landed([before, wanted, after]: &[String; 3]) -> bool {
    let mut counts = HashMap::<&str, [usize; 3]>::new();
    for (at, text) in [before, wanted, after].into_iter().enumerate() {
        text.lines().for_each(|line| counts.entry(line).or_default()[at] += 1);
    }
    before != after
        && counts.values().all(|[before, wanted, after]| before.cmp(wanted) == before.cmp(after) || before == wanted)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(text: &str) -> String {
        essence(xml::parse_all(text).unwrap(), &["mine".into()])
    }

    #[test]
    fn only_what_has_no_meaning_is_left_out() {
        let list = |name: &str, order: [u8; 2]| of(&order.map(|it| format!("<{name}><id>{it}</id></{name}>")).concat());
        for (name, is_same) in [("interface", true), ("mine", true), ("rule", false)] {
            assert_eq!(list(name, [1, 2]) == list(name, [2, 1]), is_same, "{name}");
        }
        let plain = of("<a xmlns='urn:a'><b>x y</b><t xmlns:p='urn:t'>p:eth</t></a>");
        assert_eq!(of("<n:a xmlns:n='urn:a' xmlns:q='urn:t'><n:t>q:eth</n:t><n:b>\n x y\n</n:b></n:a>"), plain);
        assert_ne!(of("<a xmlns='urn:a'><b>x y</b><t xmlns:p='urn:other:t'>p:eth</t></a>"), plain);
    }

    #[test]
    fn a_commit_that_dropped_a_part_has_not_landed() {
        let landed = |after: &str| has_landed(&["old\nsame", "new\nsame", after].map(String::from));
        assert!(landed("new\nsame") && landed("new\nsame\nits own"));
        assert!(!landed("same") && !landed("old\nsame") && !landed("old\nnew\nsame"));
    }
}
