//! Names and their values.

use std::cell::RefCell;
use std::rc::Rc;

use crate::limits::{self, Weight};
use crate::object::Object;
use crate::syntax::Name;

const NAME_BYTES: usize = size_of::<(Name, Object)>();

pub struct Scope {
    /// A later entry hides an earlier one of the same name.
    names: RefCell<Vec<(Name, Object)>>,
    outer: Option<Rc<Scope>>,
    weight: Weight,
}

impl Scope {
    pub fn of(names: Vec<(Name, Object)>) -> Rc<Self> {
        Rc::new(Self { weight: Weight::new(names.len() * NAME_BYTES), names: RefCell::new(names), outer: None })
    }

    pub fn within(outer: &Rc<Self>) -> Rc<Self> {
        Rc::new(Self { names: RefCell::default(), outer: Some(outer.clone()), weight: Weight::default() })
    }

    fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| scope.outer.as_deref())
    }

    pub fn get(&self, name: &str) -> Option<Object> {
        self.chain().find_map(|scope| scope.own(name))
    }

    pub fn own(&self, name: &str) -> Option<Object> {
        self.names.borrow().iter().rev().find(|(known, _)| **known == *name).map(|(_, value)| value.clone())
    }

    pub fn set(&self, name: &Name, value: Object) {
        let mut names = self.names.borrow_mut();
        match names.iter_mut().rev().find(|(known, _)| known == name) {
            Some((_, slot)) => *slot = value,
            None => names.push((name.clone(), value)),
        }
        self.weight.raise_to(names.len() * NAME_BYTES);
    }

    /// All names as they are now, the outermost first.
    pub fn visible(&self) -> Vec<(Name, Object)> {
        let scopes: Vec<_> = self.chain().collect();
        scopes.iter().rev().flat_map(|scope| scope.names.borrow().clone()).collect()
    }

    pub fn clear(&self) {
        self.chain().for_each(|scope| drop(scope.names.take()));
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        limits::drop_flat((self.names.take(), self.outer.take()));
    }
}
