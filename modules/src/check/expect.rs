//! What a return must be to pass.

use serde::{Deserialize, Serialize};
use sylvite_common::job::Outcome;
use sylvite_common::target::{Matcher, Target};
use sylvite_common::value::traverse;
use sylvite_common::{Map, Value, map};

/// Of a reason for failing, in characters. The job cache has the whole return.
const MAX_REASON: usize = 200;

/// All that is given must hold. With nothing but a path, what it leads to must be true.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expect {
    /// Keys and indexes, with colons between. `*` stands for every item.
    path: Option<String>,
    /// One of the items that the path leads to is enough.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    any: bool,
    equals: Option<Value>,
    contains: Option<Value>,
    matches: Option<String>,
    at_least: Option<f64>,
    at_most: Option<f64>,
}

/// An [`Expect`] that is ready for use.
pub struct Judge {
    expect: Expect,
    pattern: Option<Matcher>,
}

impl Expect {
    /// As a user writes it: a map, or a value to equal.
    pub fn read(written: &Value) -> Result<Judge, String> {
        let long =
            if written.as_map().is_some() { written.clone() } else { map! { "equals" => written.clone() }.into() };
        let expect: Self = sylvite_common::value::from_value(&long).map_err(|why| why.to_string())?;
        if expect == Self::default() && *written != Value::Null {
            Err("it expects nothing".into())
        } else {
            expect.compile()
        }
    }

    pub fn compile(&self) -> Result<Judge, String> {
        let anywhere = |pattern: &String| {
            // Alone first, so that an error quotes what was written, and no bracket can close ours.
            Target::Pcre(pattern.clone()).compile()?;
            Target::Pcre(format!("(?s:.*?)(?:{pattern})")).compile()
        };
        let pattern = self.matches.as_ref().map(anywhere).transpose().map_err(|why| why.to_string())?;
        Ok(Judge { expect: self.clone(), pattern })
    }
}

impl Judge {
    /// The error is the reason, and holds no secret.
    pub fn judge(&self, outcome: &Outcome) -> Result<(), String> {
        let why = self.fault(outcome.retcode, outcome.read()?);
        why.map_or(Ok(()), |why| Err(why.trim().replace('\n', " ").chars().take(MAX_REASON).collect()))
    }

    fn fault(&self, retcode: i32, value: Value) -> Option<String> {
        if retcode != 0 {
            let comment = || value.get("comment").filter(|it| it.is_truthy()).map(|it| it.masked().py_str());
            let code = || format!("retcode {retcode}: {}", value.masked().py_str());
            return Some(failed_state(&value).or_else(comment).unwrap_or_else(code));
        }
        let path = self.expect.path.as_deref();
        let (whole, mut found) = (map! { "return" => value }, Vec::new());
        find(&whole, "", &path.map_or("return".into(), |path| format!("return:{path}")), &mut found);
        let mut faults = found.iter().map(|(place, item)| {
            let place = place.strip_prefix("return:");
            item.as_ref()
                .map_or_else(|| place.map(|it| format!("the return has no {it}")), |it| self.fault_of(place, it))
        });
        match faults.next() {
            None => Some(format!("the return has nothing at {}", path.unwrap_or_default())),
            Some(first) if self.expect.any => first.filter(|_| faults.all(|it| it.is_some())),
            Some(first) => first.or_else(|| faults.flatten().next()),
        }
    }

    fn fault_of(&self, path: Option<&str>, found: &Value) -> Option<String> {
        let Expect { equals, contains, matches, at_least, at_most, .. } = &self.expect;
        let (seen, text) = (found.exposed(), found.exposed().py_str());
        let number = text.trim().parse::<f64>().ok();
        let tests = [
            equals.as_ref().map(|it| (is_like(&seen, it), it.py_repr())),
            contains.as_ref().map(|it| (holds(&seen, it), format!("something with {} in it", it.py_repr()))),
            self.pattern.as_ref().zip(matches.as_ref()).map(|(it, as_written)| {
                (it.matches_id(&text), format!("a match for {}", Value::from(as_written).py_repr()))
            }),
            at_least.map(|it| (number.is_some_and(|number| number >= it), format!("at least {it}"))),
            at_most.map(|it| (number.is_some_and(|number| number <= it), format!("at most {it}"))),
        ];
        let got = || found.masked().py_repr();
        if tests.iter().all(Option::is_none) {
            let is_good = if path.is_some() { seen.is_truthy() } else { seen != false.into() };
            return (!is_good).then(|| format!("{} is {}", path.unwrap_or("the return"), got()));
        }
        let at = path.filter(|_| path != self.expect.path.as_deref()).map(|it| format!("{it}: ")).unwrap_or_default();
        tests.into_iter().flatten().find(|it| !it.0).map(|(_, wanted)| format!("{at}expected {wanted}, got {}", got()))
    }
}

/// Each place that the path stands for, with what is there.
fn find(within: &Map, before: &str, path: &str, found: &mut Vec<(String, Option<Value>)>) {
    let starred = path.split_once(":*:").or_else(|| Some((path.strip_suffix(":*")?, "")));
    let (start, rest) = starred.unwrap_or((path, ""));
    let items: Map = match (traverse(within, start, ":"), starred) {
        (Some(Value::Map(items)), Some(_)) => Map::clone(items),
        (Some(Value::List(items)), Some(_)) => {
            items.iter().enumerate().map(|(at, it)| (at.into(), it.clone())).collect()
        }
        (item, _) => return found.push((join(before, path), item.filter(|_| starred.is_none()).cloned())),
    };
    for (key, item) in items {
        // A key may have colons of its own, as an IPv6 address does.
        let (place, rest) = (format!("{}:{}", join(before, start), key.py_str()), format!("return:{rest}"));
        find(&map! { "return" => item }, &place, rest.trim_end_matches(':'), found);
    }
}

fn join(before: &str, path: &str) -> String {
    if before.is_empty() { path.into() } else { format!("{before}{}", path.trim_start_matches("return")) }
}

/// A command prints text where YAML reads a number.
fn is_like(seen: &Value, wanted: &Value) -> bool {
    seen == wanted || seen.py_str() == wanted.py_str()
}

fn holds(seen: &Value, wanted: &Value) -> bool {
    match seen {
        Value::List(items) => items.iter().any(|item| is_like(item, wanted)),
        Value::Map(map) => map.keys().any(|key| is_like(key, wanted)),
        other => other.py_str().contains(&wanted.py_str()),
    }
}

/// The first to fail, if the value is that of a state run.
fn failed_state(value: &Value) -> Option<String> {
    let failed = value.as_map()?.values().filter(|it| it.get("result") == Some(&false.into()));
    let first = failed.min_by_key(|it| it.get("__run_num__").and_then(Value::as_int))?.masked();
    Some(format!("state {} failed: {}", first.get("__id__")?.py_str(), first.get("comment")?.py_str()))
}

#[cfg(test)]
mod tests {
    use sylvite_common::value::from_value;
    use sylvite_common::yaml::load;

    use super::*;

    fn judged(expect: &str, value: Value, retcode: i32) -> String {
        let judge = from_value::<Expect>(&load(expect).unwrap()).unwrap().compile().unwrap();
        judge.judge(&Outcome { retcode, ..Outcome::success(&value) }).err().unwrap_or_default()
    }

    #[test]
    fn a_return_passes_or_is_told_why_not() {
        for (expect, value, why) in [
            ("{}", "''", ""),
            ("{}", "False", "the return is False"),
            ("equals: 200", "'200'", ""),
            ("equals: False", "False", ""),
            ("{path: 'a:0', equals: 1}", "a: [2]", "expected 1, got 2"),
            ("path: b", "a: 1", "the return has no b"),
            ("path: a", "a: 0", "a is 0"),
            ("path: '*:*:up'", "{a: [{up: 1}], b: [{up: 1}, {up: 0}]}", "b:1:up is 0"),
            ("path: 'a:*:up'", "a: {'::1': {up: 1}, '::2': {}}", "the return has no a:::2:up"),
            ("path: 'a:*'", "a: []", "the return has nothing at a:*"),
            ("path: 'a:*'", "a: 1", "the return has no a:*"),
            ("{path: '*', at_most: 2}", "[1, 3]", "1: expected at most 2, got 3"),
            ("{path: '*', equals: 3, any: True}", "[1, 3]", ""),
            ("{path: '*', equals: 4, any: True}", "[1, 3]", "0: expected 4, got 1"),
            ("contains: b", "[a, bb]", "expected something with 'b' in it, got ['a', 'bb']"),
            ("contains: b", "abc", ""),
            (r"matches: '(?i)UP \d+$'", r#""a\nup 3""#, ""),
            ("matches: ^up", "setup", "expected a match for '^up', got 'setup'"),
            ("{at_least: 1, at_most: 2}", "'1.5'", ""),
            ("{at_least: 1, at_most: 2}", "3", "expected at most 2, got 3"),
            ("at_most: 2", "nan", "expected at most 2, got 'nan'"),
        ] {
            assert_eq!(judged(expect, load(value).unwrap(), 0), why, "{expect} on {value}");
        }
    }

    #[test]
    fn a_failure_is_never_made_good_and_its_reason_holds_no_secret() {
        assert_eq!(judged("contains: ok", "not ok".into(), 1), "retcode 1: not ok");
        let states =
            "{b: {result: False, __run_num__: 2}, a: {result: False, __run_num__: 1, __id__: x, comment: why}}";
        assert_eq!(judged("{}", load(states).unwrap(), 2), "state x failed: why");
        assert_eq!(judged("equals: a", Value::secret("a"), 0), "");
        assert_eq!(judged("equals: a", Value::secret("hunter2"), 0), "expected 'a', got '**********'");
        assert_eq!(judged("{}", "x".repeat(999).into(), 1).len(), MAX_REASON);
    }
}
