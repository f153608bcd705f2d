//! Nodes that are each sound, and cannot be in one fleet.

use std::collections::HashMap;
use std::hash::Hash;

use super::{Findings, Node, Role};

pub(super) fn report(nodes: &[Node], findings: &mut Findings) {
    for (first, second) in pairs(nodes, |node| Some(&node.id)) {
        findings.error(second.line, format_args!("the id {} is already used on line {}", second.id, first.line));
    }
    for (first, second) in pairs(nodes, |node| node.has(Role::Master).then(|| (host(node), node.port))) {
        let (Node { id, host, port, .. }, line) = (first, first.line);
        if *id != second.id {
            findings.error(second.line, format_args!("port {port} of {host} is already taken by {id}, on line {line}"));
        }
    }
    // Only a warning, since one address may lead to several machines.
    for role in Role::ALL {
        for (first, second) in pairs(nodes, |node| node.has(role).then(|| host(node))) {
            let is_error = first.id == second.id || (role == Role::Master && first.port == second.port);
            if !is_error {
                let (one, other, host, file) = (&first.id, &second.id, &first.host, role.name());
                let why = format!("{one} and {other} are both on {host}, which has room for one /etc/salt/{file}");
                findings.warn(second.line, why);
            }
        }
    }
}

/// Nodes that share a key, in the order of the file. A range that repeats another gives one pair, not thousands.
fn pairs<'a, K: Hash + Eq>(nodes: &'a [Node], key: impl Fn(&'a Node) -> Option<K>) -> Vec<(&'a Node, &'a Node)> {
    let mut in_order: Vec<_> = nodes.iter().collect();
    in_order.sort_by_key(|node| node.line);
    let (mut seen, mut pairs) = (HashMap::new(), Vec::new());
    for (key, node) in in_order.into_iter().filter_map(|node| Some((key(node)?, node))) {
        let first = *seen.entry(key).or_insert(node);
        pairs.extend((!std::ptr::eq(first, node)).then_some((first, node)));
    }
    pairs.dedup_by_key(|(first, second)| (first.line, second.line));
    pairs
}

fn host(node: &Node) -> String {
    let name = node.host.trim_end_matches('.').to_lowercase();
    if name == "localhost" { "127.0.0.1".into() } else { name }
}
