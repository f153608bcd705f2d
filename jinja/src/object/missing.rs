//! Undefined values, which say what was missing only when they are used.

use std::rc::{Rc, Weak};

use sylvite_common::value::nearest;

use super::{Dict, Object};
use crate::eval::Scope;
use crate::syntax::Name;

pub struct Missing {
    pub what: What,
    /// It prints as nothing, is false and is empty.
    pub is_quiet: bool,
}

pub enum What {
    Name(Name, Weak<Scope>),
    /// The owner as the template names it, and the key.
    Key(String, String, Weak<Dict>),
    Function(String),
    Said(String),
}

impl What {
    pub fn into_object(self, is_quiet: bool) -> Object {
        Object::Undefined(Rc::new(Missing { what: self, is_quiet }))
    }
}

impl Object {
    pub fn undefined(message: impl Into<String>) -> Self {
        What::Said(message.into()).into_object(false)
    }
}

impl Missing {
    pub fn message(&self) -> String {
        match &self.what {
            What::Name(name, scope) => {
                let known = scope.upgrade().map(|it| it.visible()).unwrap_or_default();
                format!("`{name}` is undefined{}", did_you_mean(name, known.iter().map(|(name, _)| &**name)))
            }
            What::Key(owner, key, dict) => {
                let advice = |dict: Rc<Dict>| did_you_mean(key, dict.entries().keys().filter_map(Object::as_str));
                format!("{owner} has no key `{key}`{}", dict.upgrade().map(advice).unwrap_or_default())
            }
            What::Function(name) => format!("'{name}' is not available."),
            What::Said(message) => message.clone(),
        }
    }
}

/// The end of a message, if a known name is near.
pub fn did_you_mean<'a>(found: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let others = known.into_iter().filter(|name| *name != found && name.len() < 100);
    nearest(found, others).map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}
