//! The `syndics` option: which keys may be syndics, and for whom each may speak.

use std::collections::BTreeMap;

use super::options::Options;
use super::parse;
use crate::glob::Glob;
use crate::{MinionId, Value};

/// What one syndic may do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    pub minions: Vec<Glob>,
    /// The paths within `pillar_roots` that it may fetch.
    pub pillar: Vec<Glob>,
    /// Syndics with the same one are twins: either may speak for a minion that the other holds.
    pub region: Option<String>,
}

impl Scope {
    pub fn allows(&self, id: &MinionId) -> bool {
        self.minions.iter().any(|pattern| pattern.matches(id.as_str()))
    }

    fn read(value: &Value) -> Result<Self, String> {
        let patterns = match value {
            Value::Map(map) => {
                match map.keys().find(|key| !matches!(key.as_str(), Some("minions" | "pillar" | "region"))) {
                    Some(key) => {
                        return Err(format!("unknown key {}; expected `minions`, `pillar` or `region`", key.py_repr()));
                    }
                    None => map.get("minions").unwrap_or(&Value::Null),
                }
            }
            shorthand => shorthand,
        };
        if *patterns == Value::Null {
            return Err("expected the patterns of the minion ids that it may speak for, such as ['east-*']".into());
        }
        let globs = |value| parse::texts(value).map(|texts| texts.iter().map(|it| Glob::new(it)).collect());
        let pillar = value.get("pillar").map(globs).transpose()?.unwrap_or_default();
        Ok(Self { minions: globs(patterns)?, pillar, region: value.get("region").map(parse::text).transpose()? })
    }
}

pub(super) fn read_all(options: &mut Options) -> Option<BTreeMap<MinionId, Scope>> {
    // A bare `syndics:` allows none: removing the last entry must not open the role to every key.
    options.written.get("syndics")?;
    let what = "a map of syndic ids to patterns of minion ids";
    let entries = options.get("syndics", |value| value.as_map().cloned().ok_or_else(|| parse::expected(what, value)));
    if !options.is_on("order_masters") {
        options.warn(&["syndics"], "it has no effect without `order_masters: True`");
    }
    let read_one = |(key, value): (Value, Value)| {
        let id = parse::text(&key).and_then(|id| id.parse::<MinionId>().map_err(|error| error.to_string()));
        let entry = id.and_then(|id| Ok((id, Scope::read(&value)?)));
        entry.map_err(|why| options.error(&["syndics", &key.py_str()], why)).ok()
    };
    Some(entries.unwrap_or_default().into_iter().filter_map(read_one).collect())
}
