//! Subtree filters (RFC 6241, section 6), without attribute matches.

use crate::xml::Element;

pub(super) fn select(tree: &[Element], filters: &[Element]) -> Vec<Element> {
    let narrowed = |node: &Element| filters.iter().filter(|it| names(it, node)).find_map(|it| narrow(node, it));
    tree.iter().filter_map(narrowed).collect()
}

/// A filter with no namespace matches any. Over NETCONF 1.0 it arrives in NETCONF's own.
fn names(filter: &Element, node: &Element) -> bool {
    filter.is_like(node) || (filter.name == node.name && &*filter.namespace == crate::rpc::BASE)
}

fn narrow(node: &Element, filter: &Element) -> Option<Element> {
    let is_match = |it: &&Element| !it.text.trim().is_empty();
    let holds =
        |wanted: &Element| node.children.iter().any(|it| names(wanted, it) && it.text.trim() == wanted.text.trim());
    if !filter.children.iter().filter(is_match).all(holds) {
        return None;
    }
    if filter.children.iter().all(|it| is_match(&it)) {
        return Some(node.clone());
    }
    let children = select(&node.children, &filter.children);
    (!children.is_empty()).then(|| Element { namespace: node.namespace.clone(), children, ..Element::new(&node.name) })
}
