//! Salt's ways to merge one map over another.

use super::{Map, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strategy {
    /// Maps are merged key by key, at any depth.
    #[default]
    Recurse,
    /// A top key takes the place of the same key.
    Overwrite,
    /// As `Overwrite`, which is what it comes to in Salt without the tags of the `yamlex` renderer.
    Aggregate,
    /// A top key that both have becomes the pair of its values. New keys are left out.
    List,
    /// As `Recurse`, but lists are never joined.
    None,
}

impl Strategy {
    /// `smart` is `recurse`, since only the `yamlex` renderer makes it anything else.
    pub fn named(name: &str) -> Result<Self, String> {
        match name {
            "smart" | "recurse" => Ok(Self::Recurse),
            "overwrite" => Ok(Self::Overwrite),
            "aggregate" => Ok(Self::Aggregate),
            "list" => Ok(Self::List),
            "none" => Ok(Self::None),
            _ => Err(format!("`{name}` is not one of smart, recurse, overwrite, aggregate, list and none")),
        }
    }

    /// With `merge_lists`, a list gains the items that it lacks from a later one, and is not replaced.
    pub fn merge(self, base: &mut Map, mut over: Map, merge_lists: bool) {
        match self {
            Self::Recurse => recurse(base, over, merge_lists),
            Self::None => recurse(base, over, false),
            Self::Overwrite | Self::Aggregate => base.extend(over),
            Self::List => {
                for (key, value) in base {
                    if let Some(other) = over.swap_remove(key) {
                        *value = Value::List(vec![std::mem::take(value), other]);
                    }
                }
            }
        }
    }
}

fn recurse(base: &mut Map, over: Map, merge_lists: bool) {
    for (key, value) in over {
        match (base.entry(key).or_default(), value) {
            (Value::Map(base), Value::Map(over)) => recurse(base, *over, merge_lists),
            (Value::List(base), Value::List(mut over)) if merge_lists => {
                over.retain(|item| !base.contains(item));
                base.append(&mut over);
            }
            (slot, value) => *slot = value,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(strategy: &str, merge_lists: bool, expected: &str) {
        let map = |text| crate::yaml::load(text).unwrap().into_map().unwrap();
        let mut base = map("{a: {x: 1, l: [1, 2]}, b: 1}");
        Strategy::named(strategy).unwrap().merge(&mut base, map("{c: 3, a: {l: [2, 3]}}"), merge_lists);
        assert_eq!(Value::from(base).py_repr(), Value::from(map(expected)).py_repr());
    }

    #[test]
    fn each_strategy_keeps_what_salt_keeps() {
        check("smart", false, "{a: {x: 1, l: [2, 3]}, b: 1, c: 3}");
        check("recurse", true, "{a: {x: 1, l: [1, 2, 3]}, b: 1, c: 3}");
        check("none", true, "{a: {x: 1, l: [2, 3]}, b: 1, c: 3}");
        check("overwrite", true, "{a: {l: [2, 3]}, b: 1, c: 3}");
        check("aggregate", false, "{a: {l: [2, 3]}, b: 1, c: 3}");
        check("list", false, "{a: [{x: 1, l: [1, 2]}, {l: [2, 3]}], b: 1}");
        assert!(Strategy::named("deep").is_err());
    }
}
