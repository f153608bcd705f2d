//! Runs a parsed template.

mod access;
mod calls;
mod expressions;
mod globals;
mod imports;
mod loops;
mod scope;
mod statements;

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

pub use scope::Scope;

use crate::Shield;
use crate::builtin::Builtin;
use crate::error::{Result, fail};
use crate::limits::{self, MAX_CALL_DEPTH, MAX_RUN_DEPTH};
use crate::object::Object;
use crate::syntax::{Macro, Name, Syntax, Template};
use crate::{Engine, Host, Output};

/// One render, with all that it imports.
pub struct Run<'a> {
    pub engine: &'a Engine,
    pub host: &'a dyn Host,
    syntax: &'a Syntax,
    globals: Rc<Scope>,
    imports: RefCell<imports::Imports>,
    /// A scope and the macros in it hold each other, so these are emptied at the end.
    captured: RefCell<Vec<Weak<Scope>>>,
    calls: Cell<usize>,
    depth: Cell<usize>,
    pub autoescape: Cell<bool>,
}

/// Where a statement runs.
#[derive(Clone)]
pub struct Frame {
    scope: Rc<Scope>,
    template: Rc<Template>,
    family: Rc<Family>,
}

/// A template and those that it extends, the child first, with the scope that they share.
struct Family {
    templates: RefCell<Vec<Rc<Template>>>,
    top: Rc<Scope>,
}

/// The objects that are not data.
pub enum Thing {
    Macro(Rc<Macro>, Frame),
    /// A global function, or a method with its owner.
    Builtin(&'static Builtin, Object),
    Module(Rc<Module>),
    Loop(loops::Loop),
    /// `salt`, if the name is empty, or one of its modules or functions.
    Salt(String),
    /// Its items, and the index of the current one.
    Cycler(Object, Cell<usize>),
    /// Its separator, and whether it has been called.
    Joiner(Object, Cell<bool>),
    /// A block as the templates of a family from this index on define it.
    Block(Name, usize, Frame),
    /// `self`
    Blocks(Frame),
}

pub struct Module {
    scope: Rc<Scope>,
    template: Rc<Template>,
    pub output: Output,
}

impl Thing {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Macro(..) => "macro",
            Self::Builtin(..) | Self::Salt(_) | Self::Joiner(..) | Self::Block(..) => "function",
            Self::Module(_) | Self::Blocks(_) => "template",
            Self::Loop(_) => "loop",
            Self::Cycler(..) => "cycler",
        }
    }
}

impl Frame {
    fn inner(&self) -> Self {
        Self { scope: Scope::within(&self.scope), template: self.template.clone(), family: self.family.clone() }
    }
}

impl<'a> Run<'a> {
    pub fn new(engine: &'a Engine, host: &'a dyn Host, main: &'a Template, mut names: Vec<(Name, Object)>) -> Self {
        limits::reset();
        names.insert(0, ("salt".into(), Thing::Salt(String::new()).into()));
        let globals = Scope::of(names);
        Self {
            engine,
            host,
            syntax: &main.syntax,
            imports: RefCell::new(imports::Imports::new(&globals)),
            globals,
            captured: RefCell::default(),
            calls: Cell::new(0),
            depth: Cell::new(0),
            autoescape: Cell::new(false),
        }
    }

    pub fn finish(self, main: &Rc<Template>) -> Result<Output> {
        let output = self.template(main, &Scope::within(&self.globals));
        self.captured.take().iter().filter_map(Weak::upgrade).for_each(|scope| scope.clear());
        output
    }

    /// Runs a template, and then each that it extends.
    fn template(&self, template: &Rc<Template>, scope: &Rc<Scope>) -> Result<Output> {
        let family = Rc::new(Family { templates: RefCell::new(vec![template.clone()]), top: scope.clone() });
        let mut out = Output::default();
        for index in 0.. {
            let Some(template) = family.templates.borrow().get(index).cloned() else { break };
            let frame = Frame { scope: scope.clone(), template, family: family.clone() };
            out.is_muted = false;
            self.within(&frame, || self.statements(&frame.template.body, &frame, &mut out))?;
        }
        Ok(out)
    }

    /// Runs a macro, a block or a template, and has an error name the file of that.
    fn within<T>(&self, frame: &Frame, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // The template itself is the first.
        if self.calls.get() > MAX_CALL_DEPTH {
            fail!("macros, imports and includes nest more than {MAX_CALL_DEPTH} deep");
        }
        self.calls.update(|it| it + 1);
        let result = work();
        self.calls.update(|it| it - 1);
        result.map_err(|error| error.leaving(&frame.template))
    }

    /// One statement or expression.
    fn step<T>(&self, line: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let depth = self.depth.replace(self.depth.get() + 1);
        let result = if depth < MAX_RUN_DEPTH {
            limits::spend(1).and_then(|()| work())
        } else {
            Err(format!("tags and expressions run more than {MAX_RUN_DEPTH} deep").into())
        };
        self.depth.set(depth);
        result.map_err(|error| error.at(line))
    }

    /// A frame that an object will keep.
    fn capture(&self, frame: &Frame) -> Result<Frame> {
        let (mut captured, scope) = (self.captured.borrow_mut(), Rc::downgrade(&frame.scope));
        if captured.last().is_none_or(|last| !last.ptr_eq(&scope)) {
            captured.push(scope);
        }
        limits::spend(20).map(|()| frame.clone())
    }

    /// What a macro or a block has printed, as a value.
    fn printed(&self, out: &Output) -> Object {
        self.own(if self.autoescape.get() {
            Object::Markup(out.text.as_str().into())
        } else {
            out.text.as_str().into()
        })
    }

    fn shield(&self) -> Option<&Shield> {
        self.engine.is_shielded.then_some(&self.engine.shield)
    }

    /// A value that the template has made itself.
    fn own(&self, value: Object) -> Object {
        self.shield().map(|shield| shield.adopt(&value)).unwrap_or(value)
    }
}
