//! The methods of lists, tuples, sets and dicts.

use crate::builtin::{Args, Builtin, Input, ok};
use crate::error::{Result, fail};
use crate::limits::spend;
use crate::object::{Dict, Entries, Object, Seq};

pub const SEQUENCE: &[Builtin] = &[
    Builtin("count", "value", |it| ok(it.this.retained(|item| item.equals(it.need("value")?))?.len())),
    Builtin("index", "value start", |it| index(it, it.size_or("start", 0)?).map(Object::from)),
];

pub const LIST: &[Builtin] = &[
    Builtin("append", "value", |it| it.need("value").and_then(|value| change(it, |items| items.push(value.clone())))),
    Builtin("extend", "values", |it| {
        it.need("values")?.items().and_then(|more| change(it, |items| items.extend(more)))
    }),
    Builtin("insert", "index value", insert),
    Builtin("pop", "index", pop),
    Builtin("remove", "value", |it| index(it, 0).and_then(|at| shift(it, |items| drop(items.remove(at))))),
    Builtin("reverse", "", |it| shift(it, |items| items.reverse())),
    Builtin("clear", "", |it| change(it, Vec::clear)),
    Builtin("copy", "", |it| ok(it.this.items()?)),
    Builtin("sort", "key reverse", sort),
];

pub const SET: &[Builtin] = &[
    Builtin("union", "other", |it| {
        ok(Seq::Set.of(Object::distinct([it.this.items()?, it.need("other")?.items()?].concat())?))
    }),
    Builtin("intersection", "other", |it| ok(Seq::Set.of(shared(it, true)?))),
    Builtin("difference", "other", |it| ok(Seq::Set.of(shared(it, false)?))),
    Builtin("issubset", "other", |it| ok(shared(it, false)?.is_empty())),
    Builtin("isdisjoint", "other", |it| ok(shared(it, true)?.is_empty())),
];

pub const DICT: &[Builtin] = &[
    Builtin("get", "key default", |it| {
        ok(it.this.dict()?.get(it.need("key")?)?.unwrap_or_else(|| it.or("default", ())))
    }),
    Builtin("items", "", |it| ok(Seq::Items.of(entries(it)?.into_iter().map(|(key, item)| Object::pair(key, item))))),
    Builtin("keys", "", |it| ok(Seq::Keys.of(it.this.items()?))),
    Builtin("values", "", |it| ok(Seq::Values.of(entries(it)?.into_values()))),
    Builtin("update", "* **", |it| update(it.this.dict()?, &it.args).map(Object::from)),
    Builtin("pop", "key default", pop_key),
    Builtin("popitem", "", pop_entry),
    Builtin("setdefault", "key default", set_default),
    Builtin("copy", "", |it| ok(Object::Dict(Dict::new(entries(it)?, it.this.dict()?.is_ordered)))),
    Builtin("clear", "", |it| it.this.dict().map(|dict| dict.clear()).map(Object::from)),
    Builtin("fromkeys", "keys value", from_keys),
];

fn change(it: &Input, change: impl FnOnce(&mut Vec<Object>)) -> Result<Object> {
    it.this.list()?.change(change).map(Object::from)
}

/// A change that moves all items.
fn shift(it: &Input, work: impl FnOnce(&mut Vec<Object>)) -> Result<Object> {
    spend(it.this.length()? / 64).and_then(|()| change(it, work))
}

fn index(it: &Input, start: usize) -> Result<usize> {
    let (value, items) = (it.need("value")?, it.this.items()?);
    let found = value.position_in(items.get(start..).unwrap_or_default())?;
    found.map_or_else(|| fail!("{} is not in the {}", value.repr()?, it.this.kind()), |at| Ok(start + at))
}

fn insert(it: &Input) -> Result<Object> {
    let (index, value, length) = (it.need("index")?.int()?, it.need("value")?, it.this.length()? as i128);
    let at = (if index < 0 { index + length } else { index }).clamp(0, length) as usize;
    shift(it, |items| items.insert(at, value.clone()))
}

fn pop(it: &Input) -> Result<Object> {
    let (index, length) = (it.int_or("index", -1)?, it.this.length()? as i128);
    let Some(item) = it.this.at(index) else { fail!("a list of {length} items has none at {index} to pop") };
    let at = index.rem_euclid(length);
    spend((length - at) as usize / 64)?;
    change(it, |items| drop(items.remove(at as usize))).map(|_| item)
}

fn sort(it: &Input) -> Result<Object> {
    let key =
        |item: &Object| it.some("key").map_or_else(|| ok(item), |key| it.run.call(key, Args::of(vec![item.clone()])));
    let sorted = Object::sort_by(it.this.items()?, it.flag("reverse")?, key)?;
    change(it, |items| *items = sorted)
}

fn shared(it: &Input, is_in_both: bool) -> Result<Vec<Object>> {
    it.this.retained(|item| Ok(it.need("other")?.contains(item)? == is_in_both))
}

fn entries(it: &Input) -> Result<Entries> {
    it.this.dict()?.snapshot()
}

/// Takes arguments as Python's `dict()` does.
pub fn update(dict: &Dict, args: &Args) -> Result<()> {
    match &args.positional[..] {
        [] => {}
        [from] => dict.update(from)?,
        _ => fail!("expected one dict, or named arguments"),
    }
    args.named.iter().try_for_each(|(name, value)| dict.insert(Object::from(&**name), value.clone()))
}

fn pop_key(it: &Input) -> Result<Object> {
    let key = it.need("key")?;
    let found = it.this.dict()?.remove(key)?.or_else(|| it.given("default").cloned());
    found.map_or_else(|| fail!("the dict has no key {} to pop", key.repr()?), Ok)
}

fn pop_entry(it: &Input) -> Result<Object> {
    let dict = it.this.dict()?;
    let key = dict.entries().keys().next_back().cloned().ok_or("the dict is empty")?;
    ok(Object::pair(&key, dict.remove(&key)?))
}

fn set_default(it: &Input) -> Result<Object> {
    let (dict, key) = (it.this.dict()?, it.need("key")?);
    if dict.get(key)?.is_none() {
        dict.insert(key.clone(), it.or("default", ()))?;
    }
    ok(dict.get(key)?)
}

fn from_keys(it: &Input) -> Result<Object> {
    let entry = |key: Object| Ok((key.as_key()?.clone(), it.or("value", ())));
    ok(it.need("keys")?.items()?.into_iter().map(entry).collect::<Result<Entries>>()?)
}
