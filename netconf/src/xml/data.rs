//! XML as data.

use sylvite_common::{Map, Value};

use super::Element;

impl Element {
    /// Its children by their names, as a list where a name repeats. A leaf is its text. An attribute is `@name` in its
    /// element's map, or `leaf@name` beside a leaf, so that having one never changes a value's type.
    pub fn children_as_data(&self) -> Map {
        let mut map = Map::new();
        for child in &self.children {
            if child.is_leaf() {
                add(&mut map, &child.name, child.text.trim().into());
                child
                    .plain_attributes()
                    .for_each(|(it, value)| add(&mut map, &format!("{}@{it}", child.name), value.into()));
            } else {
                let mut inner = child.children_as_data();
                child.plain_attributes().for_each(|(it, value)| add(&mut inner, &format!("@{it}"), value.into()));
                add(&mut map, &child.name, inner.into());
            }
        }
        map
    }
}

fn add(map: &mut Map, name: &str, value: Value) {
    match map.get_mut(name) {
        None => _ = map.insert(name.into(), value),
        Some(Value::List(items)) => items.push(value),
        Some(first) => *first = Value::List(vec![std::mem::take(first), value]),
    }
}
