//! The functions that every template has.

use std::cell::Cell;

use super::{Frame, Thing};
use crate::builtin::{Builtin, Input, Table, ok};
use crate::error::{Result, fail};
use crate::limits::{MAX_RANGE, spend};
use crate::object::{Dict, Entries, Object, Seq};
use crate::{methods, salt};

static GLOBALS: Table = Table::new(&[&[
    Builtin("range", "*", range),
    Builtin("dict", "* **", |it| filled(it, false).map(Object::Dict)),
    Builtin("odict", "* **", |it| filled(it, true).map(Object::Dict)),
    Builtin("namespace", "* **", |it| filled(it, false).map(Object::Namespace)),
    Builtin("cycler", "*", |it| ok(Thing::Cycler(Seq::Tuple.of(it.rest()), Cell::new(0)))),
    Builtin("joiner", "sep", |it| ok(Thing::Joiner(it.or("sep", ", ").text()?.into(), Cell::new(false)))),
    Builtin("raise", "msg", |it| fail!("{}", &*it.need("msg")?.text()?)),
    Builtin("ifelse", "* tgt_type minion_id", if_else),
    Builtin("show_full_context", "", |it| ok(&it.this)),
]]);

pub fn get(name: &str, frame: &Frame) -> Option<Object> {
    let builtin = GLOBALS.get(name)?;
    let owner = if name == "show_full_context" { data_in(frame) } else { Object::None };
    Some(Thing::Builtin(builtin, owner).into())
}

fn data_in(frame: &Frame) -> Object {
    let data =
        frame.scope.visible().into_iter().filter(|(_, it)| !matches!(it, Object::Thing(_) | Object::Undefined(_)));
    data.map(|(name, value)| (Object::from(&*name), value)).collect::<Entries>().into()
}

fn range(it: &Input) -> Result<Object> {
    let narrow =
        |it: &Object| i64::try_from(it.int()?).map(i128::from).map_err(|_| "a range cannot go that far".into());
    let (start, stop, step) = match it.rest().iter().map(narrow).collect::<Result<Vec<_>>>()?[..] {
        [stop] => (0, stop, 1),
        [start, stop] => (start, stop, 1),
        [start, stop, step] if step != 0 => (start, stop, step),
        _ => fail!("`range` takes an end, or a start, an end and a step that is not 0"),
    };
    let count = ((stop - start + step - step.signum()) / step).max(0);
    if count > MAX_RANGE as i128 {
        fail!("a range has at most {MAX_RANGE} numbers");
    }
    spend(count as usize / 4).map(|()| Seq::Range.of((0..count).map(|index| start + index * step)))
}

fn filled(it: &Input, is_ordered: bool) -> Result<std::rc::Rc<Dict>> {
    let dict = Dict::new(Entries::new(), is_ordered);
    methods::update(&dict, &it.args).map(|()| dict)
}

/// Targets and their values, then the value for when none matches.
fn if_else(it: &Input) -> Result<Object> {
    let (pairs, [otherwise]) = it.rest().as_chunks::<2>() else { fail!("`ifelse` takes an odd number of arguments") };
    let function = format!("match.{}", it.str_or("tgt_type", "compound")?);
    for [target, value] in pairs {
        let args = crate::builtin::Args::of([target].into_iter().chain(it.some("minion_id")).cloned().collect());
        if if let Object::Bool(flag) = target { *flag } else { salt::call(it.run, &function, args)?.is_true()? } {
            return ok(value);
        }
    }
    ok(otherwise)
}
