//! Looks into nested data by a key such as `ip_interfaces:eth0:0`.

use super::{Map, Value};
use crate::yaml::resolve_typed;

/// The item at a delimited key. In a list, a step is a key of one of its maps, or else an index (`-1` is the last).
pub fn traverse<'a>(map: &'a Map, key: &str, delimiter: &str) -> Option<&'a Value> {
    if delimiter.is_empty() {
        return in_map(map, key);
    }
    let mut steps = key.split(delimiter);
    let first = in_map(map, steps.next()?)?;
    steps.try_fold(first, step_into)
}

/// One step of [`traverse`].
pub(crate) fn step_into<'a>(parent: &'a Value, step: &str) -> Option<&'a Value> {
    match parent {
        Value::Map(map) => in_map(map, step),
        Value::List(items) => in_list(items, step),
        _ => None,
    }
}

/// A key that YAML read as a number or a boolean is found by its text.
pub(crate) fn in_map<'a>(map: &'a Map, step: &str) -> Option<&'a Value> {
    map.get(step).or_else(|| match step {
        "" => None,
        "None" => map.get(&Value::Null),
        _ => map.get(&resolve_typed(step)?),
    })
}

fn in_list<'a>(items: &'a [Value], step: &str) -> Option<&'a Value> {
    let mut maps = items.iter().filter_map(Value::as_map);
    let Ok(number) = step.trim().parse::<isize>() else { return maps.find_map(|map| map.get(step)) };
    let index = if number < 0 { items.len().checked_add_signed(number) } else { usize::try_from(number).ok() };
    maps.find_map(|map| map.get(&Value::Int(number as i128))).or_else(|| items.get(index?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_keys_and_indexes() {
        let data = crate::yaml::load("{a: {b: 1, 2: two, true: t}, l: [x, {k: v}, {0: zero}, y], 'p:q': 3}").unwrap();
        let find = |key, delimiter| traverse(data.as_map().unwrap(), key, delimiter).map(Value::py_str);
        let found = [("a:b", "1"), ("a:2", "two"), ("a:True", "t"), ("l:k", "v"), ("l:0", "zero"), ("l:-1", "y")];
        for (key, expected) in found {
            assert_eq!(find(key, ":").as_deref(), Some(expected), "{key}");
        }
        for key in ["", "a:", "a:b:c", "l:4", "l:-5", "l:3:0", "p:q"] {
            assert_eq!(find(key, ":"), None, "{key}");
        }
        assert_eq!([find("p:q", "|"), find("p:q", ""), find("l->3", "->")].map(Option::unwrap), ["3", "3", "y"]);
    }
}
