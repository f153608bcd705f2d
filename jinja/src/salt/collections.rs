//! Salt's filters for lists and dicts.

use super::nested::traverse;
use crate::builtin::{Builtin, Input, ok};
use crate::error::{Result, fail};
use crate::limits::{deeper, fits, spend};
use crate::object::{Dict, Entries, Object, Seq};
use crate::syntax::{Comparison, Operator};

const KEY_PATH: &str = "keys value delimiter ordered_dict";

pub const FILTERS: &[Builtin] = &[
    Builtin("traverse", "key default delimiter", |it| {
        Ok(traverse(&it.this, it.need("key")?, it.str_or("delimiter", ":")?)?.unwrap_or_else(|| it.or("default", ())))
    }),
    Builtin("sequence", "", |it| match &it.this {
        Object::Seq(Seq::List | Seq::Tuple | Seq::Set, _) | Object::Dict(_) => ok(&it.this),
        other => ok(vec![other]),
    }),
    Builtin("is_list", "", |it| ok(it.this.as_list().is_some())),
    Builtin("is_iter", "", |it| ok(is_nested(it.this.defined()?))),
    Builtin("unique", "", |it| distinct(it, it.this.items()?)),
    Builtin("union", "lst2", |it| distinct(it, [it.this.items()?, it.need("lst2")?.items()?].concat())),
    Builtin("intersect", "lst2", |it| distinct(it, it.this.retained(|item| it.need("lst2")?.contains(item))?)),
    Builtin("difference", "lst2", |it| distinct(it, lacking(&it.this, it.need("lst2")?)?)),
    Builtin("symmetric_difference", "lst2", |it| {
        distinct(it, [lacking(&it.this, it.need("lst2")?)?, lacking(it.need("lst2")?, &it.this)?].concat())
    }),
    Builtin("min", "", |it| extreme(it, Comparison::Less)),
    Builtin("max", "", |it| extreme(it, Comparison::Greater)),
    Builtin("avg", "", average),
    Builtin("flatten", "levels preserve_nulls", |it| {
        let mut flat = Vec::new();
        flatten(&it.this, it.times("levels")?, it.flag("preserve_nulls")?, 0, &mut flat).and_then(|()| ok(flat))
    }),
    Builtin("sorted_ignorecase", "", |it| {
        ok(Object::sort_by(it.this.items()?, false, |item| ok(item.str()?.to_lowercase()))?)
    }),
    Builtin("substring_in_list", "list_to_search", |it| {
        ok(!it.need("list_to_search")?.retained(|item| item.contains(&it.this))?.is_empty())
    }),
    Builtin("exactly_n_true", "amount", |it| ok(it.this.retained(Object::is_true)?.len() == it.size_or("amount", 1)?)),
    Builtin("exactly_one_true", "", |it| ok(it.this.retained(Object::is_true)?.len() == 1)),
    Builtin("compare_lists", "new", compare_lists),
    Builtin("compare_dicts", "new", compare_dicts),
    Builtin("set_dict_key_value", KEY_PATH, |it| at_key(it, |_, value| ok(value))),
    Builtin("update_dict_key_value", KEY_PATH, |it| {
        at_key(it, |old, value| {
            old.map_or_else(|| new_dict(it), Ok).and_then(|to| to.dict()?.update(value).map(|()| to))
        })
    }),
    Builtin("append_dict_key_value", KEY_PATH, |it| at_key(it, |old, value| extended(old, vec![value.clone()]))),
    Builtin("extend_dict_key_value", KEY_PATH, |it| at_key(it, |old, value| extended(old, value.items()?))),
    Builtin("random_shuffle", "seed", |it| sample(it, it.this.length()?)),
    Builtin("random_sample", "size seed", |it| sample(it, it.size_or("size", 0)?)),
    Builtin("zip", "*", |it| zip(it, |lengths| lengths.min())),
    Builtin("zip_longest", "* fillvalue", |it| zip(it, |lengths| lengths.max())),
    Builtin("compress", "selectors", |it| {
        let mut selectors = it.need("selectors")?.items()?.into_iter();
        Ok(Seq::Generator.of(it.this.retained(|_| selectors.next().unwrap_or_default().is_true())?))
    }),
    Builtin("product", "* repeat", product),
    Builtin("permutations", "r", |it| choices(it, |chosen, next| !chosen.contains(&next))),
    Builtin("combinations", "r", |it| choices(it, |chosen, next| chosen.last().is_none_or(|last| *last < next))),
    Builtin("combinations_with_replacement", "r", |it| {
        choices(it, |chosen, next| chosen.last().is_none_or(|last| *last <= next))
    }),
];

fn is_nested(value: &Object) -> bool {
    value.is_iterable() && value.as_str().is_none()
}

/// Salt gives a set for what cannot change, and a list for the rest.
fn distinct(it: &Input, items: Vec<Object>) -> Result<Object> {
    let is_fixed =
        |it: &Object| !matches!(it, Object::Seq(Seq::List | Seq::Set | Seq::Keys | Seq::Items, _) | Object::Dict(_));
    let kind = if is_fixed(&it.this) && it.given("lst2").is_none_or(is_fixed) { Seq::Set } else { Seq::List };
    Ok(kind.of(Object::distinct(items)?))
}

fn lacking(items: &Object, other: &Object) -> Result<Vec<Object>> {
    items.retained(|item| Ok(!other.contains(item)?))
}

fn extreme(it: &Input, beats: Comparison) -> Result<Object> {
    let mut items = it.this.items()?.into_iter();
    let first = items.next().ok_or("the sequence is empty")?;
    items.try_fold(first, |best, item| Ok(if item.compare(beats, &best)? { item } else { best }))
}

fn average(it: &Input) -> Result<Object> {
    let items = if is_nested(&it.this) { it.this.items()? } else { vec![it.this.clone()] };
    let sum = items.iter().try_fold(Object::Int(0), |sum, item| sum.operate(Operator::Add, item))?;
    sum.operate(Operator::Divide, &items.len().into())
}

fn flatten(items: &Object, levels: usize, keeps_nulls: bool, depth: usize, flat: &mut Vec<Object>) -> Result<()> {
    for item in items.items()? {
        if is_nested(&item) && depth < levels {
            flatten(&item, levels, keeps_nulls, deeper(depth)?, flat)?;
        } else if keeps_nulls || !(item.is_none() || matches!(item.as_str(), Some("None" | "null"))) {
            flat.push(item);
        }
    }
    fits(size_of_val(&flat[..]))
}

fn compare_lists(it: &Input) -> Result<Object> {
    let sides = [("new", lacking(it.need("new")?, &it.this)?), ("old", lacking(&it.this, it.need("new")?)?)];
    ok(sides
        .into_iter()
        .filter(|(_, items)| !items.is_empty())
        .map(|(side, it)| (side.into(), it.into()))
        .collect::<Entries>())
}

fn compare_dicts(it: &Input) -> Result<Object> {
    let (old, new, mut changes) = (it.this.dict()?, it.need("new")?.dict()?, Entries::new());
    for key in [it.need("new")?.items()?, it.this.items()?].concat() {
        let sides = match (old.get(&key)?, new.get(&key)?) {
            (Some(old), Some(new)) if old.equals(&new)? => continue,
            (Some(old), None) => [("new", "".into()), ("old", old)],
            (old, new) => [("old", old.unwrap_or_else(|| "".into())), ("new", new.into())],
        };
        changes.insert(key, Entries::from(sides.map(|(side, value)| (side.into(), value))).into());
    }
    ok(changes)
}

fn new_dict(it: &Input) -> Result<Object> {
    Ok(Object::Dict(Dict::new(Entries::new(), it.flag("ordered_dict")?)))
}

/// Replaces what is at a key such as `a:b`, and makes the dicts on the way there.
fn at_key(it: &Input, change: impl FnOnce(Option<Object>, &Object) -> Result<Object>) -> Result<Object> {
    let mut steps: Vec<_> = it.str("keys")?.split(it.str_or("delimiter", ":")?).collect();
    let (last, mut dict) = (steps.pop().unwrap_or_default(), it.this.dict()?.clone());
    for step in steps {
        let next = dict.named(step).filter(|it| it.as_dict().is_some()).map_or_else(|| new_dict(it), Ok)?;
        dict.insert(step.into(), next.clone()).and_then(|()| spend(1))?;
        dict = next.dict()?.clone();
    }
    dict.insert(last.into(), change(dict.named(last).filter(|it| !it.is_none()), it.need("value")?)?)?;
    ok(&it.this)
}

fn extended(list: Option<Object>, more: Vec<Object>) -> Result<Object> {
    let Some(list) = list else { return ok(more) };
    list.list()?.change(|items| items.extend(more)).map(|()| list)
}

fn sample(it: &Input, size: usize) -> Result<Object> {
    let seed = it.some("seed").map(Object::repr).transpose()?;
    let seed = seed.map(|text| text.bytes().fold(0u64, |hash, byte| hash.wrapping_mul(257).wrapping_add(byte.into())));
    let mut items = it.this.items()?;
    seed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed).shuffle(&mut items);
    Ok(Seq::List.of(items.get(..size).ok_or("the sample is larger than the list")?))
}

/// What is filtered and the other sequences, each as its items.
fn rows(it: &Input) -> Result<Vec<Vec<Object>>> {
    [&it.this].into_iter().chain(it.rest()).map(Object::items).collect()
}

fn zip(it: &Input, length: fn(&mut dyn Iterator<Item = usize>) -> Option<usize>) -> Result<Object> {
    let (rows, fill) = (rows(it)?, it.or("fillvalue", ()));
    let length = length(&mut rows.iter().map(Vec::len)).unwrap_or(0);
    fits(length.saturating_mul(rows.len() * size_of::<Object>()))?;
    Ok(Seq::Generator.of((0..length).map(|at| Seq::Tuple.of(rows.iter().map(|row| row.get(at).unwrap_or(&fill))))))
}

fn product(it: &Input) -> Result<Object> {
    let rows = rows(it)?;
    tuples(rows.iter().cycle().take(rows.len().saturating_mul(it.size_or("repeat", 1)?)), |_, _| true)
}

fn choices(it: &Input, may_follow: fn(&[usize], usize) -> bool) -> Result<Object> {
    let items = it.this.items()?;
    tuples(std::iter::repeat_n(&items, it.size_or("r", items.len())?), may_follow)
}

/// Every way to take one item of each row whose index may follow those that were taken before.
fn tuples<'a>(rows: impl Iterator<Item = &'a Vec<Object>>, may_follow: fn(&[usize], usize) -> bool) -> Result<Object> {
    const MAX_ROWS: usize = 100;
    let (rows, mut all): (Vec<_>, _) = (rows.take(MAX_ROWS + 1).collect(), vec![Vec::new()]);
    if rows.len() > MAX_ROWS {
        fail!("a combination has at most {MAX_ROWS} items");
    }
    for (count, row) in rows.iter().enumerate() {
        spend(all.len() * row.len()).and_then(|()| fits(all.len() * row.len() * (count + 1) * size_of::<Object>()))?;
        let longer = |chosen: &Vec<usize>| {
            (0..row.len())
                .filter(|next| may_follow(chosen, *next))
                .map(|next| [&chosen[..], &[next]].concat())
                .collect::<Vec<_>>()
        };
        all = all.iter().flat_map(longer).collect();
    }
    Ok(Seq::Generator.of(all.iter().map(|chosen| Seq::Tuple.of(rows.iter().zip(chosen).map(|(row, at)| &row[*at])))))
}
