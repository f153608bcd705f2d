//! Runs tags.

use super::{Frame, Run, Thing};
use crate::Output;
use crate::builtin::Args;
use crate::error::{Result, fail};
use crate::object::Object;
use crate::syntax::{Applied, Expr, Statement, Tag, Target};

/// How a body ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Next,
    Break,
    Continue,
}

impl Run<'_> {
    pub(super) fn statements(&self, body: &[Statement], frame: &Frame, out: &mut Output) -> Result<Flow> {
        for statement in body {
            let flow = self.step(statement.line, || self.statement(statement, frame, out))?;
            if flow != Flow::Next {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn statement(&self, statement: &Statement, frame: &Frame, out: &mut Output) -> Result<Flow> {
        let line = statement.line;
        match &statement.kind {
            Tag::Text(text) => out.push(text, line, true)?,
            Tag::Print(_) if out.is_muted => {}
            Tag::Print(value) => self.print(&self.eval(value, frame)?, line, out)?,
            Tag::Do(value) => drop(self.eval(value, frame)?),
            Tag::If(branches, otherwise) => {
                return self.statements(self.branch(branches, frame)?.unwrap_or(otherwise), frame, out);
            }
            Tag::For(tag) => return self.for_loop(tag, &self.eval(&tag.items, frame)?, 0, frame, out),
            Tag::Break => return Ok(Flow::Break),
            Tag::Continue => return Ok(Flow::Continue),
            Tag::Set(target, value) => assign(target, self.eval(value, frame)?, frame)?,
            Tag::Capture { target, filters, body } => match (self.filtered_body(body, filters, frame)?, target) {
                (Err(flow), _) => return Ok(flow),
                (Ok(value), Some(target)) => assign(target, value, frame)?,
                (Ok(value), None) => self.print_block(&value, line, out)?,
            },
            Tag::With(assignments, body) => return self.statements(body, &self.with(assignments, frame)?, out),
            Tag::Macro(it) => frame.scope.set(&it.name, Thing::Macro(it.clone(), self.capture(frame)?).into()),
            Tag::Call { callee, args, caller } => {
                let mut args: Args = self.arguments(args, frame)?;
                args.named.push(("caller".into(), Thing::Macro(caller.clone(), self.capture(frame)?).into()));
                self.print_block(&self.call(&self.eval(callee, frame)?, args)?, line, out)?;
            }
            Tag::Include { name, ignore_missing, with_context } => {
                let included = self.include(&self.eval(name, frame)?, *ignore_missing, *with_context, frame)?;
                out.push(&included.text, line, false)?;
            }
            Tag::Import { name, target, format, with_context } => {
                frame.scope.set(target, self.import_as(&self.eval(name, frame)?, *format, *with_context, frame)?);
            }
            Tag::From { name, names, with_context } => {
                self.import_names(&self.eval(name, frame)?, names, *with_context, frame)?
            }
            Tag::Load(format, target, body) => assign(target, self.load(*format, body, frame)?, frame)?,
            Tag::Extends(name) => self.extend(&self.eval(name, frame)?, frame).map(|()| out.is_muted = true)?,
            Tag::Block(_) if out.is_muted => {}
            Tag::Block(block) => out.push(&self.block(&block.name, 0, block.scoped, frame)?.text, line, false)?,
            Tag::Autoescape(flag, body) => {
                let before = self.autoescape.replace(self.eval(flag, frame)?.is_true()?);
                let flow = self.statements(body, &frame.inner(), out);
                self.autoescape.set(before);
                return flow;
            }
            Tag::Group(body) => return self.statements(body, frame, out),
        }
        Ok(Flow::Next)
    }

    fn print(&self, value: &Object, line: usize, out: &mut Output) -> Result<()> {
        if let Some(shield) = self.shield() {
            return out.push(&shield.print(value)?, line, false);
        }
        out.push(&if self.autoescape.get() { value.escaped()? } else { value.printed()? }, line, false)
    }

    fn print_block(&self, value: &Object, line: usize, out: &mut Output) -> Result<()> {
        if self.shield().is_some() { self.print(value, line, out) } else { out.push(&value.text()?, line, false) }
    }

    fn branch<'t>(&self, branches: &'t [(Expr, Vec<Statement>)], frame: &Frame) -> Result<Option<&'t [Statement]>> {
        for (condition, body) in branches {
            if self.holds(condition, frame)? {
                return Ok(Some(body));
            }
        }
        Ok(None)
    }

    fn with(&self, assignments: &[(Target, Expr)], frame: &Frame) -> Result<Frame> {
        let inner = frame.inner();
        assignments.iter().try_for_each(|(target, value)| assign(target, self.eval(value, frame)?, &inner))?;
        Ok(inner)
    }

    /// What the body prints, unless it leaves a loop.
    fn filtered_body(&self, body: &[Statement], filters: &[Applied], frame: &Frame) -> Result<Result<Object, Flow>> {
        let (inner, mut out) = (frame.inner(), Output::default());
        match self.statements(body, &inner, &mut out)? {
            Flow::Next => {
                filters.iter().try_fold(self.printed(&out), |it, filter| self.apply(filter, it, &inner)).map(Ok)
            }
            flow => Ok(Err(flow)),
        }
    }
}

pub fn assign(target: &Target, value: Object, frame: &Frame) -> Result<()> {
    match target {
        Target::Name(name) => frame.scope.set(name, value),
        Target::Attribute(owner, name) => match frame.scope.get(owner) {
            Some(Object::Namespace(namespace)) => namespace.insert(Object::from(&**name), value)?,
            _ => fail!("`{owner}` is not a namespace(); for a dict, write `do {owner}.update({name}=...)`"),
        },
        Target::Several(targets) => {
            targets
                .iter()
                .zip(value.unpack(targets.len())?)
                .try_for_each(|(target, item)| assign(target, item, frame))?;
        }
    }
    Ok(())
}
