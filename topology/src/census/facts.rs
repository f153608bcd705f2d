//! Grains and pillars as the census holds them: minions are much alike, so each distinct value is kept once, and packed.

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;

use sylvite_common::{Map, Packed, Value};

/// A map whose list of keys and whose values are shared with other minions.
#[derive(Clone, Debug, PartialEq)]
pub struct Facts {
    keys: Arc<Vec<Value>>,
    values: Box<[Arc<Packed>]>,
}

#[derive(Default)]
pub(super) struct Sharing {
    keys: Interner<Vec<Value>>,
    values: Interner<Packed>,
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
    /// What `map` was made from.
    sources: Vec<Arc<Packed>>,
    map: Map,
}

impl Facts {
    pub fn iter(&self) -> impl Iterator<Item = (&Value, &Packed)> {
        self.keys.iter().zip(self.values.iter().map(|value| &**value))
    }

    pub fn to_map(&self) -> Map {
        self.iter().map(|(key, value)| (key.clone(), value.unpack())).collect()
    }
}

impl Sharing {
    pub fn share(&mut self, map: Map) -> Facts {
        // No target can name such a key, and since keys are not packed, one could take a hundred times its size.
        let is_plain = |(key, _): &(Value, Value)| !matches!(key, Value::List(_) | Value::Map(_) | Value::Secret(_));
        let (keys, values): (Vec<Value>, Vec<Value>) = map.into_iter().filter(is_plain).unzip();
        let values = values.iter().map(|it| self.values.intern(Packed::new(it))).collect();
        Facts { keys: self.keys.intern(keys), values }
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
        Self { is_wanted, places: Default::default(), sources: Vec::new(), map: Map::new() }
    }

    pub fn of(&mut self, facts: Option<&Facts>) -> &Map {
        let Some(Facts { keys, values }) = facts else {
            self.forget();
            return &self.map;
        };
        if !Arc::ptr_eq(&self.places.0, keys) {
            self.forget();
            self.places = (keys.clone(), (0..keys.len()).filter(|at| (self.is_wanted)(&keys[*at])).collect());
        }
        let wanted = self.places.1.iter().map(|at| Arc::as_ptr(&values[*at]));
        if !wanted.eq(self.sources.iter().map(Arc::as_ptr)) {
            self.forget();
            self.sources.extend(self.places.1.iter().map(|at| values[*at].clone()));
            self.map.extend(self.places.1.iter().map(|at| (keys[*at].clone(), values[*at].unpack())));
        }
        &self.map
    }

    fn forget(&mut self) {
        self.sources.clear();
        self.map.clear();
    }
}
