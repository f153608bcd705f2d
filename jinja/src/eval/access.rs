//! `a.b` and `a['b']`. The first tries Python's attributes before keys, and the second keys first.

use std::rc::{Rc, Weak};

use super::{Run, Thing};
use crate::error::Result;
use crate::limits::spend;
use crate::methods;
use crate::object::{Object, Seq, What, did_you_mean};
use crate::syntax::{Expr, Kind};

/// A longer key is cut in a message.
const MAX_SHOWN: usize = 100;

impl Run<'_> {
    pub fn attribute(&self, owner: &Object, name: &Object) -> Result<Object> {
        self.member(owner, name, false, None)
    }

    pub fn item(&self, owner: &Object, key: &Object) -> Result<Object> {
        self.member(owner, key, true, None)
    }

    pub(super) fn member(
        &self,
        owner: &Object,
        key: &Object,
        key_first: bool,
        written: Option<&Expr>,
    ) -> Result<Object> {
        let by_key = || match owner.defined()? {
            Object::Dict(_) if matches!(key, Object::Dict(_) | Object::Seq(Seq::List, _)) => Ok(None),
            Object::Dict(dict) => dict.get(key),
            _ => spend(owner.cost()).map(|()| key.as_int().and_then(|index| owner.at(index))),
        };
        let by_name = || key.as_str().map_or(Ok(None), |name| self.python_attribute(owner, name));
        let found = match if key_first { by_key()? } else { by_name()? } {
            None if key_first => by_name()?,
            None => by_key()?,
            found => found,
        };
        found.map_or_else(|| absence(owner, key, written).map(|what| self.missing(what)), Ok)
    }

    pub fn python_attribute(&self, owner: &Object, name: &str) -> Result<Option<Object>> {
        if let Some(method) = methods::find(owner, name) {
            return Ok(Some(Thing::Builtin(method, owner.clone()).into()));
        }
        let thing = match owner {
            Object::Namespace(dict) => return Ok(dict.named(name)),
            Object::Seq(Seq::Tuple, _) if owner.length()? == 2 => {
                return Ok(["grouper", "list"].iter().position(|it| *it == name).and_then(|at| owner.at(at as i128)));
            }
            Object::Thing(thing) => thing,
            _ => return Ok(None),
        };
        Ok(match (&**thing, name) {
            (Thing::Module(module), _) => module.scope.own(name),
            (Thing::Loop(state), _) => self.loop_attribute(state, name)?,
            (Thing::Salt(module), _) => {
                let name = if module.is_empty() { name.to_owned() } else { format!("{module}.{name}") };
                Some(if self.host.has(&name) { Thing::Salt(name).into() } else { self.missing(What::Function(name)) })
            }
            (Thing::Blocks(frame), _) => Some(Thing::Block(name.into(), 0, frame.clone()).into()),
            (Thing::Cycler(items, at), "current") => items.at(at.get() as i128),
            (Thing::Macro(it, _), "name") => Some(Object::from(&*it.name)),
            (Thing::Macro(it, _), "arguments") => Some(Seq::Tuple.of(it.params.iter().map(|(name, _)| &**name))),
            (Thing::Macro(it, _), "catch_varargs") => Some(it.varargs.into()),
            (Thing::Macro(it, _), "catch_kwargs") => Some(it.kwargs.into()),
            (Thing::Macro(it, _), "caller") => Some(it.caller.into()),
            _ => None,
        })
    }
}

fn absence(owner: &Object, key: &Object, written: Option<&Expr>) -> Result<What> {
    let (key, spelled) = (key.text()?.chars().take(MAX_SHOWN).collect::<String>(), written.and_then(spelling));
    let name = spelled.as_ref().map_or_else(|| format!("this {}", owner.kind()), |it| format!("`{it}`"));
    Ok(match owner {
        Object::Dict(dict) | Object::Namespace(dict) => What::Key(name, key, Rc::downgrade(dict)),
        Object::Thing(_) => What::Key(name, key, Weak::new()),
        _ => {
            let name = if spelled.is_some() { format!("{name} ({})", owner.kind()) } else { name };
            let advice = did_you_mean(&key, methods::names(owner));
            What::Said(format!("{name} has no `{key}`{advice}"))
        }
    })
}

/// A name with its attributes, as the template has it.
fn spelling(expr: &Expr) -> Option<String> {
    match &*expr.kind {
        Kind::Name(name) => Some(name.to_string()),
        Kind::Attribute(owner, name) => Some(format!("{}.{}", spelling(owner)?, name.as_str()?)),
        Kind::Item(owner, key) => match &*key.kind {
            Kind::Constant(key) => Some(format!("{}[{}]", spelling(owner)?, key.repr().ok()?)),
            _ => Some(format!("{}[{}]", spelling(owner)?, spelling(key)?)),
        },
        _ => None,
    }
}
