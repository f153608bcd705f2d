//! `extend` and `exclude`.

use sylvite_common::glob::Glob;
use sylvite_common::{Map, Value};

use super::high::{High, field, key_of};
use super::{Errors, is_private, is_requisite};

impl High {
    /// An extension from an excluded file is left out with it.
    pub(super) fn apply_extends(&mut self) -> Errors {
        let mut errors = Errors::new();
        for (name, body, at) in std::mem::take(&mut self.extends) {
            let body = Value::from(body);
            let (sls, saltenv) = (field(&body, "__sls__"), field(&body, "__env__"));
            let target = self.extended_by(&name, &body).and_then(|index| Some(self.states.get_index(index)?.0.clone()));
            match target {
                _ if self.is_excluded(None, &sls) => {}
                Some(id) => {
                    if let (Some(Value::Map(states)), Value::Map(body)) = (self.states.get_mut(&id), body) {
                        extend(states, *body);
                    }
                }
                None => errors.push(format!(
                    "Cannot extend ID '{}' in '{saltenv}:{sls}'. It is not part of the high state: is an include \
                     missing, or the ID mistyped? {at}",
                    name.py_str()
                )),
            }
        }
        errors
    }

    /// The state of that id, or else the only one of the same module that has that name.
    fn extended_by(&self, name: &Value, body: &Value) -> Option<usize> {
        self.states.get_index_of(name).or_else(|| {
            let (module, _) = super::high::modules(body).next()?;
            let has_name = |state: &Value| {
                let arguments = state.as_map().and_then(|state| state.get(module)).and_then(Value::as_list);
                arguments.unwrap_or_default().iter().any(|argument| argument.get("name") == Some(name))
            };
            let mut named = self.states.values().enumerate().filter(|(_, state)| has_name(state));
            named.next().filter(|_| named.next().is_none()).map(|(index, _)| index)
        })
    }

    pub(super) fn is_excluded(&self, id: Option<&str>, sls: &str) -> bool {
        self.excludes.iter().any(|exclude| match (exclude.as_str(), exclude.get("sls"), exclude.get("id")) {
            (Some(pattern), ..) => Glob::new(pattern).matches(sls),
            (_, Some(pattern), _) => Glob::new(&pattern.py_str()).matches(sls),
            (.., excluded) => id.is_some() && excluded.map(Value::py_str).as_deref() == id,
        })
    }
}

fn extend(states: &mut Map, extension: Map) {
    for (module, more) in extension.into_iter().filter(|(module, _)| !is_private(module)) {
        match (states.get_mut(&module), more) {
            (Some(Value::List(arguments)), Value::List(more)) => more.into_iter().for_each(|it| set(arguments, it)),
            (_, more) => _ = states.insert(module, more),
        }
    }
}

/// Requisites add up. Anything else, the function too, takes the place of what was there.
fn set(arguments: &mut Vec<Value>, new: Value) {
    let key = key_of(&new).map(str::to_owned);
    let is_same = |old: &Value| match key.as_deref() {
        Some("name") => matches!(key_of(old), Some("name" | "names")),
        Some(key) => key_of(old) == Some(key),
        None => old.as_str().is_some() && new.as_str().is_some(),
    };
    let Some(old) = arguments.iter_mut().find(|old| is_same(old)) else { return arguments.push(new) };
    if let Some(key) = key.filter(|key| is_requisite(key) && !key.ends_with("_in"))
        && let Value::Map(map) = old
        && let (Some(Value::List(items)), Some(Value::List(more))) = (map.get_mut(key.as_str()), new.get(&key))
    {
        items.extend_from_slice(more);
    } else {
        *old = new;
    }
}
