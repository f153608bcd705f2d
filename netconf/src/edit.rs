//! What `edit-config` would make of a config, worked out without the device's schema.
//!
//! Which elements are list entries, and what their keys are, is a guess unless the profile says. A wrong guess shows an
//! entry as changed where it is added, or the reverse. It never hides a change, and the device gets the edit as written.

use std::collections::HashMap;

use crate::xml::{self, Element};

/// By the name of a list, the names of its keys.
pub(crate) type Keys = HashMap<String, Vec<String>>;

/// A first leaf whose name, or the last word of it, is one of these is taken for a key.
const KEY_WORDS: &[&str] = &["name", "id", "index", "ip", "address", "prefix", "key", "identifier", "number"];

/// An edit that a device would refuse.
#[derive(Debug, PartialEq)]
pub(crate) struct Conflict {
    pub tag: &'static str,
    pub element: String,
}

pub(crate) fn apply(config: &mut Vec<Element>, edits: &[Element], keys: &Keys) -> Result<(), Conflict> {
    for edit in edits {
        let conflict = |tag| Err(Conflict { tag, element: edit.name.clone() });
        let is_repeated =
            [&**config, edits].iter().any(|all| all.iter().filter(|it| it.is_like(edit)).nth(1).is_some());
        let found = find(config, edit, is_repeated, keys);
        match (edit.attribute("operation").unwrap_or("merge"), found) {
            ("create", Some(_)) => return conflict("data-exists"),
            ("delete", None) => return conflict("data-missing"),
            ("remove", None) => {}
            ("delete" | "remove", Some(index)) => _ = config.remove(index),
            ("merge" | "replace", Some(index)) => update(&mut config[index], edit, keys)?,
            ("merge" | "replace" | "create", None) => {
                let mut added = Element { namespace: edit.namespace.clone(), ..Element::new(&edit.name) };
                update(&mut added, edit, keys)?;
                let after_its_kind = config.iter().rposition(|it| it.is_like(edit)).map_or(config.len(), |at| at + 1);
                config.insert(after_its_kind, added);
            }
            _ => return conflict("bad-attribute"),
        }
        if let Some(place) = edit.attribute("insert") {
            // Where it lands is not worked out, but the diff has to show that something moves.
            let moved = find(config, edit, is_repeated, keys).map(|index| &mut config[index].attributes);
            moved.into_iter().for_each(|attributes| attributes.push(("insert".into(), place.into())));
        }
    }
    Ok(())
}

fn update(element: &mut Element, edit: &Element, keys: &Keys) -> Result<(), Conflict> {
    if value(element) != value(edit) {
        let is_used = |name: &str| name.strip_prefix("xmlns:").is_some_and(|it| edit.text.contains(&format!("{it}:")));
        element.attributes = edit.attributes.iter().filter(|(name, _)| is_used(name)).cloned().collect();
        element.text = edit.text.clone();
    }
    if edit.attribute("operation") == Some("replace") {
        element.children.clear();
    }
    apply(&mut element.children, &edit.children, keys)
}

/// The element that the edit is meant for.
pub(crate) fn find(config: &[Element], edit: &Element, is_repeated: bool, keys: &Keys) -> Option<usize> {
    let mut alike = config.iter().enumerate().filter(|(_, it)| it.is_like(edit));
    let agree = |it: &Element, leaf: &Element| it.child(&leaf.name).is_some_and(|own| value(own) == value(leaf));
    let found = match (keys.get(&edit.name), edit.children.first()) {
        (_, None) if !edit.text.is_empty() && (is_repeated || keys.contains_key(&edit.name)) => {
            alike.find(|(_, it)| value(it) == value(edit))
        }
        (Some(names), _) => {
            alike.find(|(_, it)| names.iter().filter_map(|it| edit.child(it)).all(|key| agree(it, key)))
        }
        // OpenConfig's `config` containers start with a copy of their entry's key.
        (None, Some(first)) if first.is_leaf() && (is_repeated || (is_key(first) && edit.name != "config")) => {
            let agreeing =
                |it: &Element| edit.children.iter().take_while(|leaf| leaf.is_leaf() && agree(it, leaf)).count();
            alike.filter(|(_, it)| agree(it, first)).max_by_key(|(_, it)| agreeing(it))
        }
        (None, _) => alike.next(),
    };
    found.map(|(index, _)| index)
}

pub(crate) fn is_key(leaf: &Element) -> bool {
    leaf.name.rsplit('-').next().is_some_and(|word| KEY_WORDS.contains(&word))
}

/// An identity is the same under any prefix.
fn value(leaf: &Element) -> (&str, &str) {
    let text = leaf.text.trim();
    let prefix = text.split_once(':').filter(|(_, rest)| !rest.contains(':')).map(|(prefix, _)| prefix);
    let declared = leaf.attributes.iter().find(|(name, _)| prefix.is_some() && name.strip_prefix("xmlns:") == prefix);
    declared.map_or(("", text), |(_, namespace)| (namespace, xml::local(text)))
}
