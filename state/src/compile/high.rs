//! High data: the states as they were declared, by id.

use std::collections::{BTreeSet, HashMap};

use sylvite_common::{Map, Value, map};
use sylvite_render::Sls;

use super::{Errors, is_private};

#[derive(Clone, Default)]
pub struct High {
    /// From an id to `{MODULE: [arguments and the function], __sls__, __env__}`.
    pub(super) states: Map,
    /// Each in the same form, with where it was written.
    pub(super) extends: Vec<(Value, Map, String)>,
    pub(super) excludes: Vec<Value>,
    /// Where each id was written.
    pub(super) places: HashMap<Value, String>,
    /// Every SLS that was read, since one with no states may still be required.
    pub(super) files: BTreeSet<String>,
}

impl High {
    /// One state, as `state.single` gives it.
    pub fn single(module: &str, fun: &str, name: &str, arguments: Map) -> Self {
        let arguments = arguments.into_iter().map(|(name, value)| Map::from([(name, value)]).into());
        let body = map! { module => arguments.chain([Value::from(fun)]).collect::<Value>() };
        Self { states: map! { name => body }, ..Self::default() }
    }

    /// Returns what the file includes as well.
    pub(super) fn of_file(sls: &Sls, errors: &mut Errors) -> (Self, Vec<Value>) {
        let (mut high, mut included) = (Self { files: [sls.name.clone()].into(), ..Self::default() }, Vec::new());
        let Some(declared) = sls.value().as_map() else {
            errors.extend(sls.value().is_truthy().then(|| format!("SLS {} does not render to a dictionary", sls.name)));
            return (high, included);
        };
        for (id, body) in declared {
            let at = sls.at(&[&id.py_str()]);
            let wrong = |what, form| format!("{what} Declaration in SLS {} is not formed as a {form} {at}", sls.name);
            match (id.as_str(), body) {
                (Some("include"), Value::List(items)) => included = items.clone(),
                (Some("exclude"), Value::List(items)) => high.excludes = items.clone(),
                (Some("extend"), Value::Map(extends)) => high.add_extends(extends, sls, errors),
                (Some("include"), _) => errors.push(wrong("Include", "list")),
                (Some("exclude"), _) => errors.push(wrong("Exclude", "list")),
                (Some("extend"), _) => errors.push(wrong("Extend", "dictionary")),
                _ => match declaration(body, sls) {
                    Ok(body) => {
                        high.states.insert(id.clone(), body.into());
                        high.places.insert(id.clone(), at);
                    }
                    Err(why) => errors.push(format!("ID {} in SLS {} {why} {at}", id.py_str(), sls.name)),
                },
            }
        }
        (high, included)
    }

    fn add_extends(&mut self, extends: &Map, sls: &Sls, errors: &mut Errors) {
        for (id, body) in extends {
            let at = sls.at(&["extend", &id.py_str()]);
            match declaration(body, sls) {
                Ok(body) => self.extends.push((id.clone(), body, at)),
                Err(why) => errors.push(format!("Extension name '{}' in SLS '{}' {why} {at}", id.py_str(), sls.name)),
            }
        }
    }

    pub(super) fn merge(&mut self, other: Self, errors: &mut Errors) {
        for (id, body) in other.states {
            if let Some(first) = self.states.get(&id) {
                let [a, b] = [(first, &self.places), (&body, &other.places)].map(|(body, places)| {
                    format!("'{}:{}' {}", field(body, "__env__"), field(body, "__sls__"), places[&id])
                });
                errors.push(format!(
                    "Detected conflicting IDs, SLS IDs need to be globally unique.\n    \
                     The conflicting ID is '{}' and is found in SLS {a} and SLS {b}",
                    id.py_str()
                ));
            }
            self.states.insert(id, body);
        }
        self.places.extend(other.places);
        self.extends.extend(other.extends);
        self.excludes.extend(other.excludes);
        self.files.extend(other.files);
    }

    /// Gives an `order` to each of the first `count` ids' states that has none.
    pub(super) fn number(&mut self, count: usize, next: &mut i64) {
        let bodies = self
            .states
            .values_mut()
            .take(count)
            .filter_map(|it| if let Value::Map(map) = it { Some(map) } else { None });
        for arguments in bodies.flat_map(|body| body.values_mut()) {
            if let Value::List(arguments) = arguments
                && !arguments.iter().any(|argument| key_of(argument) == Some("order"))
            {
                arguments.push(map! { "order" => *next }.into());
                *next += 1;
            }
        }
    }

    /// Each is an SLS, or `{sls: GLOB}`, or `{id: ID}`.
    pub fn exclude(&mut self, excludes: Vec<Value>) {
        self.excludes.extend(excludes);
    }

    pub fn is_empty(&self) -> bool {
        self.states.is_empty()
    }

    pub(super) fn place_of(&self, id: &Value) -> &str {
        self.places.get(id).map_or("", String::as_str)
    }
}

impl From<High> for Value {
    fn from(High { mut states, extends, excludes, .. }: High) -> Self {
        let extends: Vec<Map> = extends.into_iter().map(|(id, body, _)| Map::from([(id, body.into())])).collect();
        states.extend((!extends.is_empty()).then(|| ("__extend__".into(), extends.into())));
        states.extend((!excludes.is_empty()).then(|| ("__exclude__".into(), excludes.into())));
        states.into()
    }
}

/// `file.managed: […]` becomes `file: […, managed]`, after any that were written that way.
fn declaration(body: &Value, sls: &Sls) -> Result<Map, String> {
    let origin = map! { "__sls__" => &sls.name, "__env__" => &sls.saltenv };
    if let Some((module, fun)) = body.as_str().and_then(|text| text.split_once('.')) {
        return Ok(origin.into_iter().chain([(module.into(), vec![fun].into())]).collect());
    }
    let (mut plain, mut dotted) = (Map::new(), Vec::new());
    for (key, arguments) in body.as_map().ok_or("is not a dictionary")? {
        match (key.as_str().filter(|_| !is_private(key)).and_then(|key| key.split_once('.')), arguments) {
            (Some((module, fun)), Value::List(items)) => dotted.push((module, [&items[..], &[fun.into()]].concat())),
            _ => _ = plain.insert(key.clone(), arguments.clone()),
        }
    }
    for (module, arguments) in dotted {
        if plain.insert(module.into(), arguments.into()).is_some() {
            return Err("contains multiple state declarations of the same type".into());
        }
    }
    origin.into_iter().for_each(|(key, value)| _ = plain.entry(key).or_insert(value));
    Ok(plain)
}

pub(super) fn field(body: &Value, name: &str) -> String {
    body.get(name).map(Value::py_str).unwrap_or_default()
}

/// The name of an argument, which is a map of one entry.
pub(super) fn key_of(argument: &Value) -> Option<&str> {
    argument.as_map()?.first()?.0.as_str()
}

/// Each module of an id, with its arguments.
pub(super) fn modules(body: &Value) -> impl Iterator<Item = (&Value, &Value)> {
    body.as_map().into_iter().flatten().filter(|(module, _)| !is_private(module))
}
