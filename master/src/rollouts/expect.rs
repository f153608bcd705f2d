//! What a return must be for its minion to pass.

use serde::{Deserialize, Serialize};
use sylvite_common::job::Outcome;
use sylvite_common::target::{Matcher, Target};
use sylvite_common::value::traverse;
use sylvite_common::{Value, map};

/// Of a reason for failing, in characters. The job cache has the whole return.
const MAX_REASON: usize = 200;

/// All that is given must hold. With nothing but a path, what it leads to must be true.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expect {
    /// Keys and indexes, with colons between.
    path: Option<String>,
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
        let why = self.fault(outcome.retcode, outcome.value.unpack());
        why.map_or(Ok(()), |why| Err(why.trim().replace('\n', " ").chars().take(MAX_REASON).collect()))
    }

    fn fault(&self, retcode: i32, value: Value) -> Option<String> {
        let Expect { path, equals, contains, matches, at_least, at_most } = &self.expect;
        if retcode != 0 {
            return Some(
                failed_state(&value).unwrap_or_else(|| format!("retcode {retcode}: {}", value.masked().py_str())),
            );
        }
        let whole = map! { "return" => value };
        let key = path.as_ref().map_or("return".into(), |path| format!("return:{path}"));
        let Some(found) = traverse(&whole, &key, ":") else {
            return Some(format!("the return has no {}", path.as_deref().unwrap_or_default()));
        };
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
            return (!is_good).then(|| format!("{} is {}", path.as_deref().unwrap_or("the return"), got()));
        }
        tests.into_iter().flatten().find(|it| !it.0).map(|(_, wanted)| format!("expected {wanted}, got {}", got()))
    }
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
