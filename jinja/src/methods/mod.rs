//! The methods of Python's types.

mod collections;
pub mod text;

pub use collections::update;

use sylvite_common::hex;

use crate::builtin::{Builtin, Input, Table, ok};
use crate::error::Result;
use crate::eval::Thing;
use crate::object::{Object, Seq};

static TEXT: Table = Table::new(&[text::METHODS]);
static LIST: Table = Table::new(&[collections::SEQUENCE, collections::LIST]);
static TUPLE: Table = Table::new(&[collections::SEQUENCE]);
static SET: Table = Table::new(&[collections::SET]);
static DICT: Table = Table::new(&[collections::DICT]);
static BYTES: Table = Table::new(&[&[
    Builtin("decode", "encoding errors", text::decode),
    Builtin("hex", "", |it| ok(hex(it.this.bytes()?))),
]]);
static FLOAT: Table = Table::new(&[&[Builtin("is_integer", "", |it| ok(it.this.float()?.fract() == 0.0))]]);
static INT: Table = Table::new(&[&[Builtin("bit_length", "", |it| {
    ok(i128::from(128 - it.this.int()?.unsigned_abs().leading_zeros()))
})]]);
static LOOP: Table =
    Table::new(&[&[Builtin("cycle", "*", of_loop::<true>), Builtin("changed", "*", of_loop::<false>)]]);
static CYCLER: Table = Table::new(&[&[Builtin("next", "", turn::<1>), Builtin("reset", "", turn::<0>)]]);
static SALT: Table = Table::new(&[&[Builtin("get", "key default", |it| {
    it.run.item(&it.this, it.need("key")?).map(|found| if found.is_undefined() { it.or("default", ()) } else { found })
})]]);

fn table(owner: &Object) -> Option<&'static Table> {
    Some(match owner {
        Object::Str(_) | Object::Markup(_) => &TEXT,
        Object::Seq(Seq::List, _) => &LIST,
        Object::Seq(Seq::Tuple | Seq::Range, _) => &TUPLE,
        Object::Seq(Seq::Set, _) => &SET,
        Object::Dict(_) => &DICT,
        Object::Bytes(_) => &BYTES,
        Object::Float(_) => &FLOAT,
        Object::Int(_) => &INT,
        Object::Thing(thing) => match &**thing {
            Thing::Loop(_) => &LOOP,
            Thing::Cycler(..) => &CYCLER,
            Thing::Salt(name) if name.is_empty() => &SALT,
            _ => return None,
        },
        _ => return None,
    })
}

pub fn find(owner: &Object, name: &str) -> Option<&'static Builtin> {
    table(owner)?.get(name)
}

pub fn names<'a>(owner: &Object) -> impl Iterator<Item = &'a str> + use<'a> {
    table(owner).into_iter().flat_map(Table::all).map(|(name, _)| name)
}

fn thing<'a>(it: &'a Input) -> Option<&'a Thing> {
    if let Object::Thing(thing) = &it.this { Some(thing) } else { None }
}

fn of_loop<const CYCLES: bool>(it: &Input) -> Result<Object> {
    let Some(Thing::Loop(state)) = thing(it) else { return it.this.unfit("a loop") };
    if CYCLES {
        let index = state.count.get().saturating_sub(1).checked_rem(it.rest().len()).ok_or("`cycle` needs values")?;
        return ok(&it.rest()[index]);
    }
    let now = Seq::Tuple.of(it.rest());
    ok(!state.watched.replace(now.clone()).equals(&now)?)
}

/// Moves a cycler on by one, or back to its start.
fn turn<const STEP: usize>(it: &Input) -> Result<Object> {
    let Some(Thing::Cycler(items, at)) = thing(it) else { return it.this.unfit("a cycler") };
    let next = ((at.get() + 1) * STEP).checked_rem(items.length()?).ok_or("`cycler` needs values")?;
    ok(items.at(at.replace(next) as i128).filter(|_| STEP > 0))
}
