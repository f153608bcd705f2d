//! Other templates: `import`, `include`, `extends`, and Salt's tags that load data.

use std::collections::HashMap;
use std::rc::Rc;

use super::{Frame, Module, Run, Scope, Thing};
use crate::Output;
use crate::error::{Error, Result, fail};
use crate::limits::{self, MAX_CALL_DEPTH};
use crate::object::{Object, What, did_you_mean};
use crate::salt::{self, normalize_path};
use crate::syntax::{Format, Name, Statement, Template};

pub struct Imports {
    templates: HashMap<String, Rc<Template>>,
    /// Those that were imported without context, which run once.
    modules: HashMap<String, Rc<Module>>,
    /// The file that was first read last. Salt has `tpldir` follow it, for imports without context.
    latest: Option<String>,
    /// Where a relative name is looked for first.
    dir: Option<String>,
}

impl Imports {
    pub fn new(globals: &Scope) -> Self {
        let dir = globals.get("tpldir").and_then(|dir| dir.as_str().map(String::from));
        Self { templates: HashMap::new(), modules: HashMap::new(), latest: None, dir }
    }
}

fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or(".", |(folder, _)| folder)
}

impl Run<'_> {
    fn find(&self, name: &str, frame: &Frame) -> Result<Option<Rc<Template>>> {
        limits::spend(20)?;
        if !name.starts_with("./") && !name.starts_with("../") {
            let is_new = !self.imports.borrow().templates.contains_key(name);
            if is_new {
                let mut imports = self.imports.borrow_mut();
                (imports.latest, imports.dir) = (Some(name.to_owned()), Some(folder(name).to_owned()));
            }
            return self.read(name);
        }
        // Salt looks only beside the latest file, which need not be the importing one.
        let dir = self.imports.borrow().dir.clone();
        for dir in dir.as_deref().into_iter().chain([folder(&frame.template.path)]) {
            if let Some(template) = self.read(&format!("{dir}/{name}"))? {
                self.imports.borrow_mut().latest = Some(name.to_owned());
                return Ok(Some(template));
            }
        }
        Ok(None)
    }

    fn read(&self, name: &str) -> Result<Option<Rc<Template>>> {
        if let Some(known) = self.imports.borrow().templates.get(name) {
            return Ok(Some(known.clone()));
        }
        let path = normalize_path(name);
        if path == ".." || path.starts_with("../") {
            return Ok(None);
        }
        limits::spend(500)?;
        let Some(text) = self.host.load(&path)? else { return Ok(None) };
        let template = self.engine.template(&path, &text, self.syntax, false)?;
        self.imports.borrow_mut().templates.insert(name.to_owned(), template.clone());
        Ok(Some(template))
    }

    fn require(&self, name: &Object, frame: &Frame) -> Result<Rc<Template>> {
        self.find(name.str()?, frame)?.ok_or_else(|| not_found(name))
    }

    /// The names that a template has without context.
    fn bare_scope(&self) -> Rc<Scope> {
        let (scope, imports) = (Scope::within(&self.globals), self.imports.borrow());
        if let Some(file) = &imports.latest {
            let dir = imports.dir.as_deref().unwrap_or(".");
            scope.set(&"tplfile".into(), file.as_str().into());
            scope.set(&"tpldir".into(), dir.into());
            scope.set(&"tpldot".into(), if dir == "." { String::new() } else { dir.replace('/', ".") }.into());
        }
        scope
    }

    fn module(&self, template: Rc<Template>, with_context: bool, frame: &Frame) -> Result<Rc<Module>> {
        if let Some(known) = self.imports.borrow().modules.get(&template.path).filter(|_| !with_context) {
            return Ok(known.clone());
        }
        let scope = Scope::within(&if with_context { Scope::of(frame.scope.visible()) } else { self.bare_scope() });
        let (output, path) = (self.template(&template, &scope)?, template.path.clone());
        let module = Rc::new(Module { scope, template, output });
        if !with_context {
            self.imports.borrow_mut().modules.insert(path, module.clone());
        }
        Ok(module)
    }

    pub(super) fn import_as(
        &self,
        name: &Object,
        format: Option<Format>,
        with_context: bool,
        frame: &Frame,
    ) -> Result<Object> {
        let module = self.module(self.require(name, frame)?, with_context, frame)?;
        match format {
            Some(format) => self.read_data(format, &module.output).map_err(|error| error.leaving(&module.template)),
            None => Ok(Thing::Module(module).into()),
        }
    }

    pub(super) fn import_names(
        &self,
        name: &Object,
        names: &[(Name, Name)],
        with_context: bool,
        frame: &Frame,
    ) -> Result<()> {
        let module = self.module(self.require(name, frame)?, with_context, frame)?;
        for (theirs, ours) in names {
            let found = module.scope.own(theirs);
            frame.scope.set(ours, found.unwrap_or_else(|| self.missing(not_set(&module, theirs))));
        }
        Ok(())
    }

    pub(super) fn include(
        &self,
        name: &Object,
        ignore_missing: bool,
        with_context: bool,
        frame: &Frame,
    ) -> Result<Output> {
        for name in if name.as_str().is_some() { vec![name.clone()] } else { name.items()? } {
            if let Some(template) = self.find(name.str()?, frame)? {
                let outer = if with_context { frame.scope.clone() } else { self.bare_scope() };
                return self.template(&template, &Scope::within(&outer));
            }
        }
        if ignore_missing { Ok(Output::default()) } else { Err(not_found(name)) }
    }

    pub(super) fn extend(&self, name: &Object, frame: &Frame) -> Result<()> {
        let (parent, mut templates) = (self.require(name, frame)?, frame.family.templates.borrow_mut());
        if templates.len() >= MAX_CALL_DEPTH {
            fail!("templates extend each other more than {MAX_CALL_DEPTH} deep");
        }
        templates.push(parent);
        Ok(())
    }

    pub(super) fn load(&self, format: Format, body: &[Statement], frame: &Frame) -> Result<Object> {
        let mut out = Output::default();
        self.statements(body, &frame.inner(), &mut out)?;
        self.read_data(format, &out)
    }

    fn read_data(&self, format: Format, out: &Output) -> Result<Object> {
        limits::spend(out.text.len() / 4)?;
        let read = salt::read(format, &out.text).map_err(|(line, message)| {
            let lines = out.source_lines();
            Error::from(message).at(lines.get(line.saturating_sub(1)).or(lines.last()).copied().unwrap_or(1))
        })?;
        self.shield().map_or_else(|| Ok(read.clone()), |shield| shield.adopt_data(&read))
    }
}

fn not_found(name: &Object) -> Error {
    name.text().map_or_else(|error| error, |name| format!("there is no template `{}`", &*name).into())
}

fn not_set(module: &Module, name: &str) -> What {
    let known = module.scope.visible();
    let advice = did_you_mean(name, known.iter().map(|(name, _)| &**name));
    What::Said(format!("{} does not set `{name}`{advice}", module.template.path))
}
