//! What filters, tests, methods and global functions have in common: a row in a table, and Python's arguments.

use crate::error::{Result, fail};
use crate::eval::Run;
use crate::limits;
use crate::object::{Object, Text};
use crate::syntax::Name;

/// Its names, its parameters and its work. Both are words with spaces between. A parameter `*` takes any more
/// positional arguments, and `**` any more named ones.
pub struct Builtin(pub &'static str, pub &'static str, pub fn(&Input) -> Result<Object>);

#[derive(Clone, Default)]
pub struct Args {
    pub positional: Vec<Object>,
    pub named: Vec<(Name, Object)>,
}

pub struct Input<'a> {
    pub run: &'a Run<'a>,
    /// What is filtered or tested, or whose method it is.
    pub this: Object,
    pub args: Args,
    params: &'static str,
}

/// The result of a builtin that cannot fail.
pub fn ok(result: impl Into<Object>) -> Result<Object> {
    Ok(result.into())
}

impl Args {
    pub fn of(positional: Vec<Object>) -> Self {
        Self { positional, named: Vec::new() }
    }

    pub fn named(&self, name: &str) -> Option<&Object> {
        self.named.iter().find(|(given, _)| **given == *name).map(|(_, value)| value)
    }
}

impl Builtin {
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.0.split(' ')
    }

    fn params(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.1.split_ascii_whitespace()
    }

    /// Why the arguments do not fit, if they do not.
    pub fn misfit(&self, args: &Args) -> Option<String> {
        let (name, given) = (self.names().next().unwrap_or_default(), args.positional.len());
        let takes = |more| self.params().any(|param| param == more);
        let most = self.params().take_while(|param| !param.starts_with('*')).count();
        if given > most && !takes("*") {
            return Some(format!("`{name}` takes at most {most} arguments, not {given}"));
        }
        args.named.iter().find_map(|(named, _)| match self.params().position(|param| param == &**named) {
            Some(position) if position < given.min(most) => Some(format!("`{name}` is given `{named}` twice")),
            None if !takes("**") => Some(format!("`{name}` has no argument `{named}`")),
            _ => None,
        })
    }

    pub fn call(&self, run: &Run, this: Object, args: Args) -> Result<Object> {
        if let Some(why) = (!args.positional.is_empty() || !args.named.is_empty()).then(|| self.misfit(&args)).flatten()
        {
            return Err(why.into());
        }
        limits::spend(1 + this.cost() + args.positional.iter().map(Object::cost).sum::<usize>())?;
        let result = (self.2)(&Input { run, this, args, params: self.1 })?;
        limits::fits(result.as_str().map_or(0, str::len)).and_then(|()| limits::spend(result.cost())).map(|()| result)
    }
}

/// Tables of builtins, with an index by name that is made when it is first needed.
pub struct Table {
    parts: &'static [&'static [Builtin]],
    index: std::sync::OnceLock<std::collections::HashMap<&'static str, &'static Builtin>>,
}

impl Table {
    pub const fn new(parts: &'static [&'static [Builtin]]) -> Self {
        Self { parts, index: std::sync::OnceLock::new() }
    }

    pub fn get(&self, name: &str) -> Option<&'static Builtin> {
        self.index.get_or_init(|| self.all().collect()).get(name).copied()
    }

    pub fn all(&self) -> impl Iterator<Item = (&'static str, &'static Builtin)> + use<> {
        self.parts.iter().copied().flatten().flat_map(|builtin| builtin.names().map(move |name| (name, builtin)))
    }
}

impl Input<'_> {
    /// The text of what is filtered.
    pub fn text(&self) -> Result<Text> {
        self.this.text()
    }

    pub fn given(&self, name: &str) -> Option<&Object> {
        let position = self.params.split(' ').take_while(|it| !it.starts_with('*')).position(|it| it == name);
        position.and_then(|it| self.args.positional.get(it)).or_else(|| self.args.named(name))
    }

    pub fn need(&self, name: &str) -> Result<&Object> {
        self.given(name).map_or_else(|| fail!("the argument `{name}` is missing"), Ok)
    }

    /// An argument, unless it is absent or `None`.
    pub fn some(&self, name: &str) -> Option<&Object> {
        self.given(name).filter(|it| !it.is_none())
    }

    pub fn or(&self, name: &str, default: impl Into<Object>) -> Object {
        self.given(name).cloned().unwrap_or_else(|| default.into())
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        self.flag_or(name, false)
    }

    pub fn flag_or(&self, name: &str, default: bool) -> Result<bool> {
        self.given(name).map_or(Ok(default), Object::is_true)
    }

    pub fn str(&self, name: &str) -> Result<&str> {
        self.need(name)?.str()
    }

    pub fn str_or<'a>(&'a self, name: &str, default: &'a str) -> Result<&'a str> {
        self.some(name).map_or(Ok(default), Object::str)
    }

    pub fn int_or(&self, name: &str, default: i128) -> Result<i128> {
        self.some(name).map_or(Ok(default), Object::int)
    }

    /// A count or a width. A negative one is 0.
    pub fn size_or(&self, name: &str, default: usize) -> Result<usize> {
        Ok(usize::try_from(self.int_or(name, default as i128)?.max(0)).unwrap_or(usize::MAX))
    }

    /// How often to do something: a negative number, or none, is without end.
    pub fn times(&self, name: &str) -> Result<usize> {
        Ok(usize::try_from(self.int_or(name, -1)?).unwrap_or(usize::MAX))
    }

    /// The positional arguments that `*` took.
    pub fn rest(&self) -> &[Object] {
        let declared = self.params.split(' ').take_while(|it| !it.starts_with('*')).count();
        self.args.positional.get(declared..).unwrap_or_default()
    }

    /// What `*` and `**` took.
    pub fn others(&self) -> Args {
        let named = self.args.named.iter().filter(|(name, _)| self.params.split(' ').all(|it| it != &**name));
        Args { positional: self.rest().to_vec(), named: named.cloned().collect() }
    }
}
