//! Jinja as Salt's users write it: Python's values, Jinja2's tags, filters and tests, and Salt's own.
//!
//! It reads no file and calls no function itself: a [`Host`] does. It needs a stack of 256 MiB to reach its limits.

mod builtin;
mod error;
mod eval;
mod filters;
mod limits;
mod methods;
mod object;
mod output;
mod salt;
mod shield;
mod syntax;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

pub use error::{Error, Site};
pub use filters::wrap;
pub use limits::stop_when;
use object::Object;
pub use output::Output;
pub use salt::{format_time, normalize_path, takes_no_shell};
pub use shield::{Provenance, Shield};
use sylvite_common::job::Call;
use sylvite_common::{Map, Value};
pub use syntax::Syntax;
use syntax::{Name, Template};

/// Past this many templates, all are forgotten and parsed anew.
const MAX_CACHED: usize = 10_000;

/// What a template reaches outside itself.
pub trait Host {
    /// The text of a template to import, or `None` if there is none.
    fn load(&self, path: &str) -> Result<Option<Rc<str>>, String>;

    /// Whether there is a function of this name, or a module if the name has no dot.
    fn has(&self, name: &str) -> bool;

    fn call(&self, call: &Call) -> Result<Value, String>;
}

pub struct Request<'a> {
    pub path: &'a str,
    pub text: &'a str,
    /// Names and their values. Later maps override earlier ones, and all override the engine's data.
    pub context: &'a [&'a Map],
    pub syntax: &'a Syntax,
}

/// Keeps parsed templates and shared data from one render to the next.
#[derive(Default)]
pub struct Engine {
    data: RefCell<Vec<(Name, Object)>>,
    templates: RefCell<HashMap<String, Rc<Template>>>,
    patterns: salt::Patterns,
    pub shield: Shield,
    /// Whether templates print through the shield.
    pub is_shielded: bool,
}

impl Engine {
    /// Gives every template a name such as `pillar`. As in Salt, what one template changes in it, the next one sees.
    /// The `yaml` filter sorts the keys of its maps unless they are `ordered`.
    pub fn share(&self, name: &str, map: &Map, ordered: bool) {
        let mut data = self.data.borrow_mut();
        data.retain(|(known, _)| **known != *name);
        data.push((name.into(), Object::from_map(map, ordered)));
    }

    pub fn render(&self, host: &dyn Host, request: &Request) -> Result<Output, Error> {
        let template = self.template(request.path, request.text, request.syntax, true)?;
        let mut names = self.data.borrow().clone();
        for (name, value) in request.context.iter().copied().flatten() {
            names.push((name.py_str().into(), Object::from_value(value, true)));
        }
        let mut output = eval::Run::new(self, host, &template, names).finish(&template)?;
        if request.text.ends_with('\n') {
            output.text.push('\n');
        }
        Ok(output)
    }

    fn shared(&self, name: &str) -> Option<Object> {
        self.data.borrow().iter().find(|(known, _)| **known == *name).map(|(_, data)| data.clone())
    }

    fn template(&self, path: &str, source: &str, syntax: &Syntax, is_main: bool) -> Result<Rc<Template>, Error> {
        let header = Syntax::header(source).filter(|_| is_main);
        let mut own = None;
        if let Some((_, options)) = &header {
            own.insert(syntax.clone()).set(options);
        }
        let syntax = own.as_ref().unwrap_or(syntax);
        let mut templates = self.templates.borrow_mut();
        let is_same = |it: &&Rc<Template>| header.is_none() && it.source == source && it.syntax == *syntax;
        if let Some(known) = templates.get(path).filter(is_same) {
            return Ok(known.clone());
        }
        let (text, first_line) = header.as_ref().map_or((source, 1), |(text, _)| (text, 2));
        let template = Rc::new(Template::parse(path, source, text, first_line, syntax)?);
        if templates.len() >= MAX_CACHED {
            templates.clear();
        }
        if header.is_none() {
            templates.insert(path.to_owned(), template.clone());
        }
        Ok(template)
    }
}
