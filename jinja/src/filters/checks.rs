//! What may follow `is`.

use crate::builtin::{Builtin, Input, ok};
use crate::error::Result;
use crate::eval::Thing;
use crate::methods::text::has_case;
use crate::object::{Object, Seq};
use crate::syntax::{Comparison, Operator};

pub const TESTS: &[Builtin] = &[
    Builtin("defined", "", |it| ok(!it.this.is_undefined())),
    Builtin("undefined", "", |it| ok(it.this.is_undefined())),
    Builtin("none", "", |it| ok(it.this.is_none())),
    Builtin("boolean", "", |it| ok(matches!(it.this, Object::Bool(_)))),
    Builtin("true", "", |it| ok(matches!(it.this, Object::Bool(true)))),
    Builtin("false", "", |it| ok(matches!(it.this, Object::Bool(false)))),
    Builtin("integer", "", |it| ok(matches!(it.this, Object::Int(_)))),
    Builtin("float", "", |it| ok(matches!(it.this, Object::Float(_)))),
    Builtin("number", "", |it| ok(it.this.as_float().is_some())),
    Builtin("string", "", |it| ok(it.this.as_str().is_some())),
    Builtin("escaped", "", |it| ok(matches!(it.this, Object::Markup(_)))),
    Builtin("mapping", "", |it| ok(it.this.as_dict().is_some())),
    Builtin("list", "", |it| ok(it.this.as_list().is_some())),
    Builtin("sequence", "", |it| ok(is_sequence(&it.this))),
    Builtin("iterable", "", |it| {
        ok(if it.this.is_undefined() { it.this.items().map(|_| true)? } else { it.this.is_iterable() })
    }),
    Builtin("callable", "", |it| ok(is_callable(&it.this))),
    Builtin("lower", "", |it| has_case(it, char::is_lowercase)),
    Builtin("upper", "", |it| has_case(it, char::is_uppercase)),
    Builtin("odd", "", |it| leaves(it, &Object::Int(2), 1)),
    Builtin("even", "", |it| leaves(it, &Object::Int(2), 0)),
    Builtin("divisibleby", "num", |it| leaves(it, it.need("num")?, 0)),
    Builtin("sameas", "other", |it| ok(it.this.is(it.need("other")?))),
    Builtin("in", "seq", |it| ok(it.need("seq")?.contains(&it.this)?)),
    Builtin("eq equalto ==", "other", |it| compare(it, Comparison::Equal)),
    Builtin("ne !=", "other", |it| compare(it, Comparison::NotEqual)),
    Builtin("lt lessthan <", "other", |it| compare(it, Comparison::Less)),
    Builtin("le <=", "other", |it| compare(it, Comparison::LessOrEqual)),
    Builtin("gt greaterthan >", "other", |it| compare(it, Comparison::Greater)),
    Builtin("ge >=", "other", |it| compare(it, Comparison::GreaterOrEqual)),
    Builtin("filter", "", |it| ok(super::filter(it.this.str()?).is_ok())),
    Builtin("test", "", |it| ok(super::test(it.this.str()?).is_ok())),
];

fn is_sequence(value: &Object) -> bool {
    match value {
        Object::Seq(kind, _) => matches!(kind, Seq::List | Seq::Tuple | Seq::Range),
        _ => value.is_iterable(),
    }
}

fn is_callable(value: &Object) -> bool {
    match value {
        Object::Thing(thing) => !matches!(**thing, Thing::Module(_) | Thing::Blocks(_) | Thing::Cycler(..)),
        // Jinja2's undefined value can be called, if only to fail.
        _ => value.is_undefined(),
    }
}

fn leaves(it: &Input, divisor: &Object, remainder: i128) -> Result<Object> {
    ok(it.this.operate(Operator::Modulo, divisor)?.equals(&remainder.into())?)
}

fn compare(it: &Input, comparison: Comparison) -> Result<Object> {
    ok(it.this.compare(comparison, it.need("other")?)?)
}
