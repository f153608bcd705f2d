//! Whether the data on a device is what was declared, apart from what has no meaning.

use std::collections::BTreeSet;

use sylvite_common::json::Json;
use sylvite_common::{Map, Value};

use crate::unified_diff;

/// What has a meaning.
#[derive(Default)]
pub(super) struct Likeness {
    /// The device may have nothing else.
    pub is_whole: bool,
    /// YANG data, where names and identities have modules, and numbers may be text. Otherwise it is plain JSON.
    pub is_yang: bool,
    /// XML gives an identity any prefix, and cannot tell a list of one from its entry.
    pub is_xml: bool,
    pub modules: BTreeSet<String>,
    /// The lists whose order counts in YANG data, or does not count in JSON.
    pub unusual: Vec<String>,
    /// Names that are not compared.
    pub ignored: Vec<String>,
}

impl Likeness {
    pub fn holds(&self, wanted: &Value, found: &Value) -> bool {
        self.agree("", wanted, found)
    }

    /// Of what differs, with no secret masked yet.
    pub fn diff(&self, wanted: Option<&Value>, found: Option<&Value>) -> String {
        let found =
            found.map(|found| wanted.map_or_else(|| found.clone(), |wanted| self.as_declared("", wanted, found)));
        let dump = |value: Option<&Value>| value.map(|it| Json { indent: Some(2), ..Json::default() }.dump(it) + "\n");
        unified_diff(&dump(found.as_ref()).unwrap_or_default(), &dump(wanted).unwrap_or_default())
    }

    fn agree(&self, name: &str, wanted: &Value, found: &Value) -> bool {
        match (wanted, found) {
            _ if self.is_yang && is_empty_leaf(wanted) => is_empty_leaf(found),
            (Value::Map(wanted), Value::Map(found)) => self.maps_agree(wanted, found),
            (Value::Map(wanted), _) if self.is_xml && is_empty_leaf(found) => self.maps_agree(wanted, &Map::new()),
            (Value::List(_), _) | (_, Value::List(_)) if self.is_yang => {
                self.lists_agree(name, items(wanted), items(found))
            }
            (Value::List(wanted), Value::List(found)) => self.lists_agree(name, wanted, found),
            (Value::Map(_), _) | (_, Value::Map(_)) => false,
            _ if self.is_yang => self.leaves_agree(wanted, found),
            (Value::Int(whole), Value::Float(other)) | (Value::Float(other), Value::Int(whole)) => {
                *whole as f64 == *other
            }
            _ => wanted == found,
        }
    }

    fn maps_agree(&self, wanted: &Map, found: &Map) -> bool {
        let agrees = |(name, wanted): (&Value, &Value)| match self.child(found, name) {
            _ if self.ignores(name) => true,
            Some(found) => self.agree(self.plain(name), wanted, found),
            None if self.is_yang => wanted.as_list().is_some_and(<[Value]>::is_empty),
            // Null removes a member.
            None => *wanted == Value::Null,
        };
        wanted.iter().all(agrees) && self.extras(wanted, found).next().is_none()
    }

    /// A YANG list is merged into, while a JSON one is replaced.
    fn lists_agree(&self, name: &str, wanted: &[Value], found: &[Value]) -> bool {
        if self.is_yang && !self.is_whole {
            let is_at =
                |at: usize, it| found[at.min(found.len())..].iter().chain(found).any(|own| self.agree(name, it, own));
            return wanted.iter().enumerate().all(|(at, it)| is_at(at, it));
        } else if wanted.len() != found.len() {
            return false;
        } else if self.unusual.iter().any(|it| local(it) == name || it == name) == self.is_yang {
            return wanted.iter().zip(found).all(|(wanted, found)| self.agree(name, wanted, found));
        }
        let mut left: Vec<&Value> = found.iter().rev().collect();
        wanted
            .iter()
            .all(|it| left.iter().rposition(|own| self.agree(name, it, own)).map(|at| left.remove(at)).is_some())
    }

    fn leaves_agree(&self, wanted: &Value, found: &Value) -> bool {
        let (own, found) = (lexical(wanted), lexical(found));
        let (own, found) = (own.trim(), found.trim());
        let is_identity = |text: &str| text.split_once(':').is_some_and(|(module, _)| self.modules.contains(module));
        match wanted {
            _ if own == found => true,
            Value::Int(_) if !found.contains('.') => found.parse::<i128>().ok() == wanted.as_int(),
            Value::Int(_) | Value::Float(_) => found.parse::<f64>().is_ok_and(|it| own.parse() == Ok(it)),
            _ if is_identity(own) => {
                local(own) == found || (self.is_xml && !is_identity(found) && local(own) == local(found))
            }
            _ => is_identity(found) && local(found) == own,
        }
    }

    /// What the device has, written as the declaration is wherever the two agree.
    fn as_declared(&self, name: &str, wanted: &Value, found: &Value) -> Value {
        match (wanted, found) {
            _ if self.agree(name, wanted, found) => wanted.clone(),
            (Value::Map(wanted), Value::Map(found)) => {
                let declared = wanted.iter().filter_map(|(name, it)| match self.child(found, name) {
                    _ if self.ignores(name) => Some((name.clone(), it.clone())),
                    own => Some((name.clone(), self.as_declared(self.plain(name), it, own?))),
                });
                let extras = self.extras(wanted, found).map(|(name, it)| (name.clone(), it.clone()));
                declared.chain(extras).collect::<Map>().into()
            }
            (Value::List(wanted), Value::List(found)) => {
                let first = |it: &Value| it.as_map()?.first().map(|(key, it)| Map::from([(key.clone(), it.clone())]));
                let by_key = Self { is_yang: self.is_yang, ..Self::default() };
                let entry = |own: &Value| {
                    let is_its = |it: &&Value| {
                        first(it).map_or_else(|| self.agree(name, it, own), |key| by_key.holds(&key.into(), own))
                    };
                    let declared = wanted.iter().find(is_its).map(|it| self.as_declared(name, it, own));
                    declared.or_else(|| (self.is_whole || !self.is_yang).then(|| own.clone()))
                };
                found.iter().filter_map(entry).collect()
            }
            _ => found.clone(),
        }
    }

    /// What the device has and must not. Names with `@` are notes about others.
    fn extras<'a>(&self, wanted: &Map, found: &'a Map) -> impl Iterator<Item = (&'a Value, &'a Value)> {
        let counts = |name: &Value| self.is_whole && !self.ignores(name) && !name.py_str().contains('@');
        found.iter().filter(move |(name, _)| counts(name) && self.child(wanted, name).is_none())
    }

    fn child<'a>(&self, map: &'a Map, name: &Value) -> Option<&'a Value> {
        let by_plain = || map.iter().find(|it| self.is_yang && self.plain(it.0) == self.plain(name)).map(|it| it.1);
        map.get(&*name.py_str()).or_else(by_plain)
    }

    fn ignores(&self, name: &Value) -> bool {
        self.ignored.iter().any(|it| it == self.plain(name) || name.as_str() == Some(it))
    }

    fn plain<'a>(&self, name: &'a Value) -> &'a str {
        let name = name.as_str().unwrap_or_default();
        if self.is_yang { local(name) } else { name }
    }
}

/// Without its module.
pub(super) fn local(name: &str) -> &str {
    name.split_once(':').map_or(name, |(_, local)| local)
}

/// As YANG writes a leaf.
pub(super) fn lexical(leaf: &Value) -> String {
    match leaf {
        Value::Null => String::new(),
        Value::Bool(it) => it.to_string(),
        Value::Float(it) => it.to_string(),
        other => other.py_str(),
    }
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_list().unwrap_or(std::slice::from_ref(value))
}

/// JSON writes the type `empty` as `[null]`.
fn is_empty_leaf(value: &Value) -> bool {
    matches!(items(value), [only] if *only == Value::Null || only.as_str() == Some(""))
}

#[cfg(test)]
mod tests {
    use sylvite_common::yaml::load;

    use super::*;

    #[test]
    fn only_what_has_a_meaning_differs() {
        let yang = || Likeness { is_yang: true, modules: ["m".into()].into(), ..Likeness::default() };
        let (xml, whole) = (Likeness { is_xml: true, ..yang() }, Likeness { is_whole: true, ..yang() });
        let (ordered, json) = (Likeness { is_whole: true, unusual: vec!["l".into()], ..yang() }, Likeness::default());
        let loose = Likeness { unusual: vec!["l".into()], ignored: vec!["pw".into()], ..Likeness::default() };
        for (likeness, wanted, found, holds) in [
            (
                &xml,
                "{'m:a': 1, b: true, c: ' x', d: 1.5, e: [null]}",
                "{a: '1', b: 'true', c: x, d: '1.50', e: ''}",
                true,
            ),
            (&xml, "{t: 'm:eth', l: [{k: 1}]}", "{t: 'p:eth', l: {k: '1', more: x}}", true),
            (&xml, "{t: 'site-a:up'}", "{t: 'site-b:up'}", false),
            (&xml, "{n: 9007199254740993}", "{n: '9007199254740992'}", false),
            (&xml, "{l: [{k: 1, v: a}]}", "{l: [{k: '1', v: b}, {k: '2', v: a}]}", false),
            (&whole, "{l: [a, b], t: 'm:x'}", "{l: [b, a], t: x, '@': {}}", true),
            (&whole, "{t: 'm:x'}", "{t: 'other:x'}", false),
            (&whole, "{l: [a, a]}", "{l: [a, b]}", false),
            (&whole, "{a: 1}", "{a: 1, b: 2}", false),
            (&ordered, "{l: [a, b]}", "{l: [b, a]}", false),
            (&json, "{a: 1, gone: null, m: {b: x}}", "{a: 1.0, m: {b: x, c: y}, d: 2}", true),
            (&json, "{a: 1}", "{a: '1'}", false),
            (&json, "{l: [a, b]}", "{l: [b, a]}", false),
            (&loose, "{l: [a, b], pw: x}", "{l: [b, a], pw: null}", true),
        ] {
            assert_eq!(likeness.holds(&load(wanted).unwrap(), &load(found).unwrap()), holds, "{wanted} in {found}");
        }
    }
}
