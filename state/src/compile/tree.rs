//! Reads the SLS files that are asked for, and all that they include.

use std::collections::HashSet;

use sylvite_common::{Map, Value};
use sylvite_render::{Place, Renderer, Sls, SlsFiles, resolve_include};

use super::high::High;
use super::{Errors, Matches};
use crate::Settings;

const MAX_INCLUDE_DEPTH: usize = 200;

/// The state files of one place.
pub struct Tree<'a> {
    pub(super) place: &'a Place,
    pub(super) files: SlsFiles<'a>,
    pub(super) settings: &'a Settings,
}

struct Reading<'a> {
    tree: &'a Tree<'a>,
    seen: HashSet<(String, String)>,
    /// The `order` of the next state that has none.
    next_order: i64,
    errors: Errors,
}

impl<'a> Tree<'a> {
    pub fn new(place: &'a Place, renderer: &'a Renderer, settings: &'a Settings) -> Self {
        Self { place, files: SlsFiles::new(place, renderer), settings }
    }

    /// Names may be globs.
    pub fn high(&self, matches: &Matches) -> Result<High, Errors> {
        let mut reading = Reading { tree: self, seen: HashSet::new(), next_order: 10_000, errors: Vec::new() };
        let mut high = High::default();
        for (saltenv, pattern) in matches.iter().flat_map(|(env, names)| names.iter().map(move |it| (env, it))) {
            let missing = || format!("No matching sls found for '{pattern}' in env '{saltenv}'");
            reading.read_all(&mut high, saltenv, pattern, 0, &missing);
        }
        reading.errors.extend(high.check());
        if reading.errors.is_empty() { Ok(high) } else { Err(reading.errors) }
    }
}

impl Reading<'_> {
    fn read_all(&mut self, into: &mut High, saltenv: &str, pattern: &str, depth: usize, missing: &dyn Fn() -> String) {
        let names = match self.tree.files.expand(saltenv, pattern) {
            Ok(names) => names,
            Err(why) => return self.errors.push(why),
        };
        for name in names {
            if !self.seen.insert((saltenv.to_owned(), name.clone())) {
                continue;
            }
            match self.tree.files.render(saltenv, &name, &Map::new()) {
                Ok(Some(sls)) => {
                    let high = self.read(&sls, depth);
                    into.merge(high, &mut self.errors);
                }
                Ok(None) => self.errors.push(missing()),
                Err(why) => self.errors.push(format!("Rendering SLS '{saltenv}:{name}' failed: {why}")),
            }
        }
    }

    /// A file's own states stand before those that it includes, and are numbered after them.
    fn read(&mut self, sls: &Sls, depth: usize) -> High {
        let (mut high, included) = High::of_file(sls, &mut self.errors);
        let own = high.states.len();
        for (index, item) in included.iter().enumerate() {
            let at = sls.at(&["include", &index.to_string()]);
            match include(item, sls).and_then(|it| check_depth(depth).map(|()| it)) {
                Ok((saltenv, name)) => {
                    let missing = || {
                        format!("Specified SLS {name} in saltenv {saltenv} is not available on the salt master {at}")
                    };
                    self.read_all(&mut high, &saltenv, &name, depth + 1, &missing);
                }
                Err(why) => {
                    self.errors.push(format!("Cannot include {} in SLS '{}': {why} {at}", item.py_repr(), sls.name))
                }
            }
        }
        if self.tree.settings.flag("state_auto_order", true) {
            high.number(own, &mut self.next_order);
        }
        high
    }
}

fn check_depth(depth: usize) -> Result<(), String> {
    if depth < MAX_INCLUDE_DEPTH { Ok(()) } else { Err(format!("includes nest more than {MAX_INCLUDE_DEPTH} deep")) }
}

/// A name, or a map from an environment to a name.
fn include(item: &Value, from: &Sls) -> Result<(String, String), String> {
    let (saltenv, name) = match item.as_map().and_then(|map| map.last()) {
        Some((saltenv, name)) => (saltenv.py_str(), name),
        None => (from.saltenv.clone(), item),
    };
    Ok((saltenv, resolve_include(name.as_str().ok_or("it is not a name")?, &from.path)?))
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit;

    use super::*;

    #[test]
    fn includes() {
        at_limit(200, "more than 200 deep", |n| check_depth(n - 1));
    }
}
