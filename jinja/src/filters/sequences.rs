//! Jinja2's filters for lists and dicts.

use crate::builtin::{Args, Builtin, Input, ok};
use crate::error::{Result, fail};
use crate::limits::{fits, spend};
use crate::methods::text;
use crate::object::{Object, Seq};
use crate::syntax::Operator;

pub const FILTERS: &[Builtin] = &[
    Builtin("length count", "", |it| ok(it.this.length()?)),
    Builtin("list", "", |it| ok(it.this.items()?)),
    Builtin("first", "", |it| pick(it, |_| 0)),
    Builtin("last", "", |it| pick(it, |count| count - 1)),
    Builtin("random", "", |it| pick(it, |count| fastrand::usize(..count))),
    Builtin("reverse", "", reverse),
    Builtin("items", "", |it| {
        Ok(Seq::Generator.of(if it.this.is_undefined() { Vec::new() } else { pairs(&it.this)? }))
    }),
    Builtin("join", "d attribute", join),
    Builtin("sort", "reverse case_sensitive attribute", sort),
    Builtin("dictsort", "case_sensitive by reverse", sort_dict),
    Builtin("groupby", "attribute default case_sensitive", group),
    Builtin("sum", "attribute start", |it| {
        attributes(it)?.iter().try_fold(it.or("start", 0usize), |sum, item| sum.operate(Operator::Add, item))
    }),
    Builtin("batch", "linecount fill_with", batch),
    Builtin("slice", "slices fill_with", columns),
    Builtin("map", "* **", map),
    Builtin("select", "*", |it| select(it, None, true)),
    Builtin("reject", "*", |it| select(it, None, false)),
    Builtin("selectattr", "attribute *", |it| select(it, Some(it.need("attribute")?), true)),
    Builtin("rejectattr", "attribute *", |it| select(it, Some(it.need("attribute")?), false)),
];

fn pick(it: &Input, index: fn(usize) -> usize) -> Result<Object> {
    let mut items = it.this.items()?;
    Ok(if items.is_empty() {
        Object::undefined("the sequence is empty")
    } else {
        items.swap_remove(index(items.len()))
    })
}

fn reverse(it: &Input) -> Result<Object> {
    match &it.this {
        Object::Str(_) | Object::Markup(_) => it.this.slice([None, None, Some(-1)]),
        Object::Seq(Seq::Generator, _) => Ok(Seq::List.of(it.this.items()?.into_iter().rev())),
        _ => Ok(Seq::Generator.of(it.this.items()?.into_iter().rev())),
    }
}

fn pairs(dict: &Object) -> Result<Vec<Object>> {
    Ok(dict.dict()?.snapshot()?.into_iter().map(|(key, value)| Object::pair(key, value)).collect())
}

/// Follows a path such as `address.0.city`.
fn follow(it: &Input, item: &Object, path: Option<&Object>, default: Option<&Object>) -> Result<Object> {
    let step = |owner: Object, key: Object| {
        let found = it.run.item(&owner, &key)?;
        spend(1).map(|()| default.filter(|_| found.is_undefined()).cloned().unwrap_or(found))
    };
    let key = |step: &str| step.parse::<usize>().map_or_else(|_| step.into(), Object::from);
    match path.map(|path| (path, path.as_str())) {
        None => ok(item),
        Some((_, Some(text))) => text.split('.').map(key).try_fold(item.clone(), step),
        Some((key, None)) => step(item.clone(), key.clone()),
    }
}

/// The items, or what the argument `attribute` names in each.
fn attributes(it: &Input) -> Result<Vec<Object>> {
    it.this.items()?.iter().map(|item| follow(it, item, it.some("attribute"), None)).collect()
}

fn folded(it: &Input, key: Object) -> Result<Object> {
    match key.as_str() {
        Some(text) if !it.flag("case_sensitive")? => spend(1 + key.cost()).and_then(|()| ok(text.to_lowercase())),
        _ => Ok(key),
    }
}

fn join(it: &Input) -> Result<Object> {
    let texts = attributes(it)?.iter().map(|item| item.text().map(Object::from)).collect::<Result<Vec<_>>>()?;
    ok(text::join(&it.or("d", "").text()?, &texts)?)
}

fn sort(it: &Input) -> Result<Object> {
    let paths: Vec<Option<Object>> = match it.some("attribute").and_then(Object::as_str) {
        Some(text) => text.split(',').map(|path| Some(path.into())).collect(),
        None => vec![it.some("attribute").cloned()],
    };
    let part = |item: &Object, path: &Option<Object>| folded(it, follow(it, item, path.as_ref(), None)?);
    let key = |item: &Object| ok(paths.iter().map(|path| part(item, path)).collect::<Result<Vec<_>>>()?);
    ok(Object::sort_by(it.this.items()?, it.flag("reverse")?, key)?)
}

fn sort_dict(it: &Input) -> Result<Object> {
    let side = ["key", "value"].iter().position(|by| it.str_or("by", "key").is_ok_and(|it| it == *by));
    let side = side.ok_or("`by` must be `key` or `value`")? as i128;
    ok(Object::sort_by(pairs(&it.this)?, it.flag("reverse")?, |pair| folded(it, pair.at(side).unwrap_or_default()))?)
}

fn group(it: &Input) -> Result<Object> {
    let name = |item: &Object| follow(it, item, Some(it.need("attribute")?), it.some("default"));
    let keyed =
        it.this.items()?.into_iter().map(|item| Ok((folded(it, name(&item)?)?, item))).collect::<Result<_>>()?;
    let sorted = Object::sort(keyed, false)?;
    let one =
        |run: &[(Object, Object)]| Ok(Object::pair(name(&run[0].1)?, Seq::List.of(run.iter().map(|(_, item)| item))));
    ok(sorted.chunk_by(|a, b| a.0 == b.0).map(one).collect::<Result<Vec<_>>>()?)
}

fn count(it: &Input, name: &str) -> Result<usize> {
    match it.size_or(name, 0)? {
        0 => fail!("`{name}` must be at least 1"),
        count => fits(count.saturating_mul(4 * size_of::<Object>())).map(|()| count),
    }
}

fn filled(it: &Input, row: &[Object], length: usize) -> Object {
    Seq::List.of(row.iter().chain(it.some("fill_with").into_iter().cycle()).take(length))
}

fn batch(it: &Input) -> Result<Object> {
    let size = count(it, "linecount")?;
    Ok(Seq::Generator.of(it.this.items()?.chunks(size).map(|row| filled(it, row, size))))
}

fn columns(it: &Input) -> Result<Object> {
    let (items, count) = (it.this.items()?, count(it, "slices")?);
    let (least, longer) = (items.len() / count, items.len() % count);
    let start = |index: usize| index * least + index.min(longer);
    Ok(Seq::Generator.of((0..count).map(|index| filled(it, &items[start(index)..start(index + 1)], least + 1))))
}

/// Jinja2 lets these filters pass over anything false, such as `None`.
fn items_if_any(it: &Input) -> Result<Vec<Object>> {
    if it.this.is_true()? { it.this.items() } else { Ok(Vec::new()) }
}

fn map(it: &Input) -> Result<Object> {
    let one = |item: &Object| match it.rest() {
        [] => follow(it, item, Some(it.need("attribute")?), it.some("default")),
        [name, rest @ ..] => {
            super::filter(name.str()?)?.call(it.run, item.clone(), Args { positional: rest.to_vec(), ..it.others() })
        }
    };
    Ok(Seq::Generator.of(items_if_any(it)?.iter().map(one).collect::<Result<Vec<_>>>()?))
}

fn select(it: &Input, path: Option<&Object>, wanted: bool) -> Result<Object> {
    let passes = |item: &Object| match (follow(it, item, path, None)?, it.rest()) {
        (value, []) => value.is_true(),
        (value, [name, rest @ ..]) => super::test(name.str()?)?.call(it.run, value, Args::of(rest.to_vec()))?.is_true(),
    };
    Ok(Seq::Generator.of(Object::from(items_if_any(it)?).retained(|item| Ok(passes(item)? == wanted))?))
}
