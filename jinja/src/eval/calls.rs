//! Calls macros, blocks and functions.

use super::{Frame, Run, Scope, Thing};
use crate::builtin::Args;
use crate::error::{Result, fail};
use crate::object::{Entries, Object, Seq, What, did_you_mean};
use crate::syntax::{Macro, Name};
use crate::{Output, salt};

impl Run<'_> {
    pub fn call(&self, callee: &Object, args: Args) -> Result<Object> {
        let thing = match callee {
            Object::Thing(thing) => thing,
            // The host knows which function may be meant.
            Object::Undefined(missing) => match &missing.what {
                What::Function(name) => return salt::call(self, name, Args::default()),
                _ => return callee.unfit("something to call"),
            },
            _ => return callee.unfit("something to call"),
        };
        match &**thing {
            Thing::Macro(it, frame) => self.call_macro(it, frame, args),
            Thing::Builtin(builtin, owner) => builtin.call(self, owner.clone(), args),
            Thing::Salt(name) => salt::call(self, name, args),
            Thing::Loop(state) => self.recurse(state, &args),
            Thing::Joiner(separator, was_called) => {
                Ok(if was_called.replace(true) { separator.clone() } else { "".into() })
            }
            Thing::Block(name, from, frame) => Ok(self.printed(&self.block(name, *from, true, frame)?)),
            _ => callee.unfit("something to call"),
        }
    }

    fn call_macro(&self, it: &Macro, defined: &Frame, args: Args) -> Result<Object> {
        let (frame, mut out) = (defined.inner(), Output::default());
        let absent = bind(it, args, &frame.scope)?;
        self.within(&frame, || {
            for (name, default) in absent.into_iter().map(|index| &it.params[index]) {
                let missing = || self.missing(What::Said(format!("`{}` was not given `{name}`", it.name)));
                frame.scope.set(name, default.as_ref().map_or_else(|| Ok(missing()), |it| self.eval(it, &frame))?);
            }
            self.statements(&it.body, &frame, &mut out)
        })?;
        Ok(self.printed(&out))
    }

    /// Runs the first definition of a block among the family's templates from an index on.
    pub(super) fn block(&self, name: &Name, from: usize, is_scoped: bool, frame: &Frame) -> Result<Output> {
        let found = frame.family.templates.borrow().iter().enumerate().skip(from).find_map(|(index, template)| {
            Some((index, template.clone(), template.blocks.iter().find(|block| block.name == *name)?.clone()))
        });
        let Some((index, template, block)) = found.filter(|(_, _, block)| !block.required) else {
            fail!("no template defines the block `{name}`")
        };
        let outer = if is_scoped { &frame.scope } else { &frame.family.top };
        let base = Frame { scope: outer.clone(), template, family: frame.family.clone() };
        let (inner, mut out) = (base.inner(), Output::default());
        inner.scope.set(&"super".into(), Thing::Block(name.clone(), index + 1, self.capture(&base)?).into());
        self.within(&inner, || self.statements(&block.body, &inner, &mut out)).map(|_| out)
    }
}

/// Sets the parameters that are given, and returns the indexes of the others.
fn bind(it: &Macro, Args { positional, mut named }: Args, scope: &Scope) -> Result<Vec<usize>> {
    let (count, mut positional, mut absent) = (positional.len(), positional.into_iter(), Vec::new());
    let mut take = |name: &str| named.iter().position(|(given, _)| **given == *name).map(|at| named.remove(at).1);
    for (index, (name, _)) in it.params.iter().enumerate() {
        match positional.next().or_else(|| take(name)) {
            Some(value) => scope.set(name, value),
            None => absent.push(index),
        }
    }
    if it.caller {
        let missing = || Object::undefined(format!("`{}` was not called by a `call` tag", it.name));
        scope.set(&"caller".into(), take("caller").unwrap_or_else(missing));
    }
    if it.varargs {
        scope.set(&"varargs".into(), Seq::Tuple.of(positional));
    } else if count > it.params.len() {
        fail!("`{}` takes at most {} arguments, not {count}", it.name, it.params.len());
    }
    if it.kwargs {
        let entries: Entries = named.into_iter().map(|(name, value)| (Object::from(&*name), value)).collect();
        scope.set(&"kwargs".into(), entries.into());
    } else if let Some((name, _)) = named.first() {
        let advice = did_you_mean(name, it.params.iter().map(|(name, _)| &**name));
        fail!("`{}` takes no argument `{name}`, or has it already{advice}", it.name);
    }
    Ok(absent)
}
