//! The storage behind objects, which counts towards the limit on memory.

use std::cell::{Ref, RefCell};
use std::ops::Deref;
use std::rc::Rc;

use indexmap::IndexMap;

use super::Object;
use crate::error::Result;
use crate::limits::{self, Weight};

const ITEM_BYTES: usize = size_of::<Object>();
const ENTRY_BYTES: usize = 3 * ITEM_BYTES;
/// What an allocation costs beside its content.
const OVERHEAD: usize = 64;

pub struct Held<T: ?Sized>(Rc<T>);

pub type Text = Held<str>;

impl<'a, T: ?Sized> From<&'a T> for Held<T>
where
    Rc<T>: From<&'a T>,
{
    fn from(content: &'a T) -> Self {
        limits::hold(OVERHEAD + size_of_val(content));
        Self(content.into())
    }
}

impl<T: ?Sized> Clone for Held<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: ?Sized> Deref for Held<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: ?Sized> Drop for Held<T> {
    fn drop(&mut self) {
        if Rc::strong_count(&self.0) == 1 {
            limits::release(OVERHEAD + size_of_val(&*self.0));
        }
    }
}

pub struct List {
    items: RefCell<Vec<Object>>,
    weight: Weight,
}

impl List {
    pub fn new(items: Vec<Object>) -> Self {
        Self { weight: Weight::new(OVERHEAD + items.len() * ITEM_BYTES), items: RefCell::new(items) }
    }

    /// No template may run while this is held.
    pub fn items(&self) -> Ref<'_, Vec<Object>> {
        self.items.borrow()
    }

    /// The change must not look into any object, which might be this list.
    pub fn change<T>(&self, change: impl FnOnce(&mut Vec<Object>) -> T) -> Result<T> {
        let result = change(&mut self.items.borrow_mut());
        let bytes = self.items().len() * ITEM_BYTES;
        self.weight.raise_to(OVERHEAD + bytes);
        limits::fits(bytes).map(|()| result)
    }
}

impl Drop for List {
    fn drop(&mut self) {
        limits::drop_flat(self.items.take());
    }
}

pub type Entries = IndexMap<Object, Object>;

pub struct Dict {
    entries: RefCell<Entries>,
    /// Python's `OrderedDict`, whose keys the `yaml` filter does not sort.
    pub is_ordered: bool,
    weight: Weight,
}

impl Dict {
    pub fn new(entries: Entries, is_ordered: bool) -> Rc<Self> {
        let weight = Weight::new(2 * OVERHEAD + entries.len() * ENTRY_BYTES);
        Rc::new(Self { entries: RefCell::new(entries), is_ordered, weight })
    }

    /// No template may run while this is held.
    pub fn entries(&self) -> Ref<'_, Entries> {
        self.entries.borrow()
    }

    pub fn snapshot(&self) -> Result<Entries> {
        limits::spend(self.entries().len() / 2).map(|()| self.entries().clone())
    }

    pub fn get(&self, key: &Object) -> Result<Option<Object>> {
        Ok(self.entries().get(key.as_key()?).cloned())
    }

    pub fn named(&self, name: &str) -> Option<Object> {
        self.entries().get(name).cloned()
    }

    pub fn insert(&self, key: Object, value: Object) -> Result<()> {
        key.as_key()?;
        self.entries.borrow_mut().insert(key, value);
        self.weight.raise_to(2 * OVERHEAD + self.entries().len() * ENTRY_BYTES);
        Ok(())
    }

    pub fn remove(&self, key: &Object) -> Result<Option<Object>> {
        key.as_key()?;
        limits::spend(self.entries().len() / 16)?;
        Ok(self.entries.borrow_mut().shift_remove(key))
    }

    pub fn clear(&self) {
        self.entries.take();
    }

    /// Takes the entries of a dict, or a list of pairs.
    pub fn update(&self, from: &Object) -> Result<()> {
        if let Some(other) = from.as_dict() {
            return other.snapshot()?.into_iter().try_for_each(|(key, value)| self.insert(key, value));
        }
        from.items()?
            .iter()
            .try_for_each(|pair| pair.unpack(2).and_then(|it| self.insert(it[0].clone(), it[1].clone())))
    }
}

impl Drop for Dict {
    fn drop(&mut self) {
        limits::drop_flat(self.entries.take());
    }
}
