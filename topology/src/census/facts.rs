//! Grains and pillars as the census holds them: minions are much alike, so each distinct value is kept once.

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;

use sylvite_common::{Map, Value};

/// A map whose list of keys and whose values are shared with other minions.
#[derive(Clone, Debug, PartialEq)]
pub struct Facts {
    keys: Arc<Vec<Value>>,
    values: Box<[Arc<Value>]>,
}

#[derive(Default)]
pub(super) struct Sharing {
    keys: Interner<Vec<Value>>,
    values: Interner<Value>,
}

struct Interner<T> {
    known: HashSet<Arc<T>>,
    /// What nobody uses any more is dropped when the set has grown to this.
    sweep_at: usize,
}

/// Reads the few keys that a target looks at, from one minion after another.
pub(crate) struct Excerpt<F> {
    is_wanted: F,
    /// The list of keys that was seen last, and the places of the wanted ones in it.
    places: (Arc<Vec<Value>>, Vec<usize>),
    map: Map,
}

impl Facts {
    pub fn iter(&self) -> impl Iterator<Item = (&Value, &Value)> {
        self.keys.iter().zip(self.values.iter().map(|value| &**value))
    }

    pub fn to_map(&self) -> Map {
        self.iter().map(|(key, value)| (key.clone(), value.clone())).collect()
    }
}

impl Sharing {
    pub fn share(&mut self, map: Map) -> Facts {
        let (keys, values): (Vec<Value>, Vec<Value>) = map.into_iter().unzip();
        Facts { keys: self.keys.intern(keys), values: values.into_iter().map(|it| self.values.intern(it)).collect() }
    }
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { known: HashSet::new(), sweep_at: 0 }
    }
}

impl<T: Eq + Hash> Interner<T> {
    fn intern(&mut self, item: T) -> Arc<T> {
        if let Some(known) = self.known.get(&item) {
            return known.clone();
        }
        if self.known.len() >= self.sweep_at {
            self.known.retain(|known| Arc::strong_count(known) > 1);
            self.sweep_at = self.known.len() * 2 + 16;
        }
        let item = Arc::new(item);
        self.known.insert(item.clone());
        item
    }
}

impl<F: Fn(&Value) -> bool> Excerpt<F> {
    pub fn new(is_wanted: F) -> Self {
        Self { is_wanted, places: Default::default(), map: Map::new() }
    }

    pub fn of(&mut self, facts: Option<&Facts>) -> &Map {
        self.map.clear();
        let Some(Facts { keys, values }) = facts else { return &self.map };
        if !Arc::ptr_eq(&self.places.0, keys) {
            self.places = (keys.clone(), (0..keys.len()).filter(|at| (self.is_wanted)(&keys[*at])).collect());
        }
        self.map.extend(self.places.1.iter().map(|at| (keys[*at].clone(), Value::clone(&values[*at]))));
        &self.map
    }
}
