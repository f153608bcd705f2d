//! Works out the value of an expression.

use std::rc::Rc;

use super::{Frame, Run, Thing, globals};
use crate::builtin::Args;
use crate::error::Result;
use crate::limits::{fits, spend};
use crate::methods;
use crate::object::{Entries, Object, Seq, What};
use crate::syntax::{Applied, Arguments, Comparison, Expr, Kind, Name};

impl Run<'_> {
    pub(super) fn eval(&self, expr: &Expr, frame: &Frame) -> Result<Object> {
        self.step(expr.line, || self.value_of(&expr.kind, frame))
    }

    pub(super) fn holds(&self, condition: &Expr, frame: &Frame) -> Result<bool> {
        self.eval(condition, frame)?.is_true().map_err(|error| error.at(condition.line))
    }

    fn value_of(&self, kind: &Kind, frame: &Frame) -> Result<Object> {
        let eval = |expr| self.eval(expr, frame);
        match kind {
            Kind::Constant(value) => Ok(self.own(value.clone())),
            Kind::Name(name) => self.lookup(name, frame),
            Kind::List(items) => self.all(items, frame).map(Object::from),
            Kind::Tuple(items) => self.all(items, frame).map(|items| Seq::Tuple.of(items)),
            Kind::Dict(entries) => self.dict(entries, frame),
            Kind::Attribute(owner, name) => self.member(&eval(owner)?, name, false, Some(owner)),
            Kind::Item(owner, key) => self.member(&eval(owner)?, &eval(key)?, true, Some(owner)),
            Kind::Slice(owner, bounds) => self.slice(&eval(owner)?, bounds, frame),
            Kind::Call(callee, args) => self.call_expression(callee, args, frame),
            Kind::Filter(value, applied) | Kind::Test(value, applied) => self.apply(applied, eval(value)?, frame),
            Kind::Not(value) => self.holds(value, frame).map(|it| (!it).into()),
            Kind::Negative(value) => eval(value)?.negated(),
            Kind::Positive(value) => eval(value)?.negated()?.negated(),
            Kind::And(left, right) => eval(left).and_then(|left| if left.is_true()? { eval(right) } else { Ok(left) }),
            Kind::Or(left, right) => eval(left).and_then(|left| if left.is_true()? { Ok(left) } else { eval(right) }),
            Kind::Binary(operator, left, right) => {
                let parts = [eval(left)?, eval(right)?];
                self.made_of(&parts, parts[0].operate(*operator, &parts[1])?)
            }
            Kind::Concat(parts) => self.concatenate(parts, frame),
            Kind::Compare(first, others) => self.compare(eval(first)?, others, frame).map(Object::from),
            Kind::Conditional { condition, then, .. } if self.holds(condition, frame)? => eval(then),
            Kind::Conditional { otherwise: Some(otherwise), .. } => eval(otherwise),
            Kind::Conditional { .. } => Ok(What::Said("an `if` was false and has no `else`".into()).into_object(true)),
        }
    }

    fn made_of(&self, parts: &[Object], whole: Object) -> Result<Object> {
        match self.shield().filter(|_| whole.as_str().is_some()) {
            Some(shield) => shield.joined(parts, "", whole),
            None => Ok(whole),
        }
    }

    fn lookup(&self, name: &Name, frame: &Frame) -> Result<Object> {
        match frame.scope.get(name).or_else(|| globals::get(name, frame)) {
            Some(value) => Ok(value),
            None if **name == *"self" => Ok(Thing::Blocks(self.capture(frame)?).into()),
            None => Ok(self.missing(What::Name(name.clone(), Rc::downgrade(&frame.scope)))),
        }
    }

    pub(super) fn missing(&self, what: What) -> Object {
        what.into_object(self.syntax.allow_undefined)
    }

    fn all(&self, items: &[Expr], frame: &Frame) -> Result<Vec<Object>> {
        items.iter().map(|item| self.eval(item, frame)).collect()
    }

    fn dict(&self, entries: &[(Expr, Expr)], frame: &Frame) -> Result<Object> {
        let entry = |(key, item): &_| Ok((self.eval(key, frame)?.as_key()?.clone(), self.eval(item, frame)?));
        entries.iter().map(entry).collect::<Result<Entries>>().map(Object::from)
    }

    fn slice(&self, owner: &Object, bounds: &[Option<Expr>; 3], frame: &Frame) -> Result<Object> {
        let bound = |index: usize| match bounds[index].as_ref().map(|it| self.eval(it, frame)).transpose()? {
            None | Some(Object::None) => Ok(None),
            Some(bound) => bound.int().map(Some),
        };
        owner.slice([bound(0)?, bound(1)?, bound(2)?])
    }

    fn concatenate(&self, parts: &[Expr], frame: &Frame) -> Result<Object> {
        let (parts, mut out) = (self.all(parts, frame)?, String::new());
        let escapes = self.autoescape.get() && parts.iter().any(|part| matches!(part, Object::Markup(_)));
        for part in &parts {
            out.push_str(&if escapes { part.escaped()? } else { part.text()? });
            fits(out.len())?;
        }
        spend(out.len() / 1024)?;
        self.made_of(&parts, if escapes { Object::Markup(out.as_str().into()) } else { out.into() })
    }

    fn compare(&self, mut left: Object, others: &[(Comparison, Expr)], frame: &Frame) -> Result<bool> {
        for (comparison, right) in others {
            let right = self.eval(right, frame)?;
            let holds = match (comparison, &right) {
                (Comparison::In | Comparison::NotIn, Object::Thing(thing)) if matches!(**thing, Thing::Salt(_)) => {
                    self.item(&right, &left)?.is_undefined() == (*comparison == Comparison::NotIn)
                }
                _ => left.compare(*comparison, &right)?,
            };
            if !holds {
                return Ok(false);
            }
            left = right;
        }
        Ok(true)
    }

    pub(super) fn apply(&self, applied: &Applied, value: Object, frame: &Frame) -> Result<Object> {
        let (builtin, args) = (applied.builtin.as_ref().map_err(String::clone)?, self.arguments(&applied.args, frame)?);
        let Some(shield) = self.shield() else { return builtin.call(self, value, args) };
        shield.filter(builtin.0, &value, args.positional.first(), |input| builtin.call(self, input, args.clone()))
    }

    fn call_expression(&self, callee: &Expr, args: &Arguments, frame: &Frame) -> Result<Object> {
        let Kind::Attribute(written, name) = &*callee.kind else {
            return self.call(&self.eval(callee, frame)?, self.arguments(args, frame)?);
        };
        let owner = self.eval(written, frame)?;
        match methods::find(&owner, name.str()?) {
            Some(method) => method.call(self, owner, self.arguments(args, frame)?),
            None => self.call(&self.member(&owner, name, false, Some(written))?, self.arguments(args, frame)?),
        }
    }

    pub(super) fn arguments(&self, written: &Arguments, frame: &Frame) -> Result<Args> {
        let mut args = Args::of(self.all(&written.positional, frame)?);
        if let Some(more) = &written.more_positional {
            args.positional.extend(self.eval(more, frame)?.items()?);
        }
        for (name, value) in &written.named {
            args.named.push((name.clone(), self.eval(value, frame)?));
        }
        if let Some(more) = &written.more_named {
            for (name, value) in self.eval(more, frame)?.dict()?.snapshot()? {
                args.named.push((name.str()?.into(), value));
            }
        }
        Ok(args)
    }
}
