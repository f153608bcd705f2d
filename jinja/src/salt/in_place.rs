//! The functions that change their arguments, or return the very objects that they were given or that `pillar` holds.
//!
//! Formulas rely on both, and neither survives a call by value, so these are answered here. A call with other
//! arguments than those listed goes to the function itself.

use sylvite_common::glob::Glob;

use super::call_host;
use super::nested::{joined, traverse, update};
use crate::builtin::{Args, Builtin, Input, Table, ok};
use crate::error::{Result, fail};
use crate::object::{Entries, Object};

static FUNCTIONS: Table = Table::new(&[&[
    Builtin("pillar.get pillar.fetch", "key default merge merge_nested_lists delimiter", pillar_get),
    Builtin("grains.get grains.fetch", "key default delimiter", |it| get(it, "grains")),
    Builtin("config.get", "key default delimiter merge", config_get),
    Builtin("grains.filter_by", "lookup_dict grain merge default base", |it| {
        filter_by(it, "grains", it.or("grain", "os_family"))
    }),
    Builtin("pillar.filter_by", "lookup_dict pillar merge default base", |it| {
        filter_by(it, "pillar", it.or("pillar", ()))
    }),
    Builtin("defaults.merge", "dest src merge_lists in_place convert_none", merge_defaults),
    Builtin("defaults.update", "dest defaults merge_lists in_place convert_none", update_defaults),
    Builtin("defaults.deepcopy", "source", |it| it.need("source")?.deep_copy()),
    Builtin("slsutil.update", "dest upd recursive_update merge_lists", update_dict),
    Builtin("slsutil.merge", "obj_a obj_b strategy renderer merge_lists", |it| {
        merge(it, it.need("obj_a")?, it.need("obj_b")?)
    }),
    Builtin("slsutil.merge_all", "lst strategy renderer merge_lists", |it| {
        it.need("lst")?.items()?.iter().try_fold(empty(), |all, next| merge(it, &all, next))
    }),
]]);

pub fn find(name: &str, args: &Args) -> Option<&'static Builtin> {
    FUNCTIONS.get(name).filter(|function| function.misfit(args).is_none())
}

fn by_value(it: &Input) -> Result<Object> {
    call_host(it.run, it.this.str()?, &it.args)
}

fn empty() -> Object {
    Entries::new().into()
}

fn shared(it: &Input, name: &str) -> Object {
    it.run.engine.shared(name).unwrap_or_else(empty)
}

fn option(it: &Input, name: &str) -> Result<bool> {
    shared(it, "opts").dict()?.named(name).unwrap_or_default().is_true()
}

fn look_up(it: &Input, data: &Object) -> Result<Option<Object>> {
    traverse(data, it.need("key")?, it.str_or("delimiter", ":")?)
}

fn get(it: &Input, name: &str) -> Result<Object> {
    Ok(look_up(it, &shared(it, name))?.unwrap_or_else(|| it.or("default", "")))
}

fn pillar_get(it: &Input) -> Result<Object> {
    let (found, merges) = (look_up(it, &shared(it, "pillar"))?, it.flag("merge")?);
    match (found, it.given("default")) {
        (Some(found @ Object::Dict(_)), Some(default @ Object::Dict(_))) if merges => {
            let lists = it.some("merge_nested_lists").map_or_else(|| option(it, "pillar_merge_lists"), Object::is_true);
            update(default.deep_copy()?, &found, lists?)
        }
        (Some(found), Some(default)) if merges && found.as_list().and(default.as_list()).is_some() => {
            joined(default, &found)
        }
        (Some(found), _) => Ok(found),
        (None, Some(default)) if merges => default.deep_copy(),

        (None, _) => Ok(it.or("default", "")),
    }
}

fn config_get(it: &Input) -> Result<Object> {
    let [opts, grains, pillar] = ["opts", "grains", "pillar"].map(|name| shared(it, name));
    let master = pillar.dict()?.named("master").filter(|it| it.as_dict().is_some()).unwrap_or_else(empty);
    let mut sources = vec![opts, grains, pillar, master];
    if let Some(strategy) = it.some("merge") {
        let (overwrites, lists) = (strategy.as_str() == Some("overwrite"), option(it, "pillar_merge_lists")?);
        sources = vec![sources.iter().rev().try_fold(empty(), |all, next| combine(&all, next, overwrites, lists))?];
    }
    match sources.iter().find_map(|source| look_up(it, source).transpose()).transpose()? {
        Some(found) if found.as_str().is_some_and(|text| text.starts_with("sdb://")) => by_value(it),
        found => Ok(found.unwrap_or_else(|| it.or("default", ""))),
    }
}

fn filter_by(it: &Input, source: &str, key: Object) -> Result<Object> {
    let lookup = it.need("lookup_dict")?.dict()?;
    let candidates = match traverse(&shared(it, source), &key, ":")? {
        Some(list) if list.as_list().is_some() => list.items()?,
        found => found.into_iter().collect(),
    };
    let matched = candidates.iter().find_map(|candidate| entry_for(&lookup.entries(), candidate).transpose());
    let mut result = matched.transpose()?.or(lookup.get(&it.or("default", "default"))?).unwrap_or_default();
    match it.some("base").map(|base| lookup.get(base)).transpose()?.flatten() {
        Some(base) if result.is_none() => result = base,
        Some(base @ Object::Dict(_)) => result = update(base.deep_copy()?, &result, false)?,
        _ => {}
    }
    match it.or("merge", ()) {
        merge if !merge.is_true()? => Ok(result),
        merge if result.is_none() => merge.dict().map(drop).map(|()| merge),
        merge => update(result, &merge.deep_copy()?, false),
    }
}

fn entry_for(lookup: &Entries, candidate: &Object) -> Result<Option<Object>> {
    let text = candidate.text()?;
    for (pattern, entry) in lookup {
        let pattern = pattern.text()?;
        if *pattern == *text || (pattern.contains(['*', '?', '[']) && Glob::new(&pattern).matches(&text)) {
            return Ok(Some(entry.clone()).filter(|entry| !entry.is_none()));
        }
    }
    Ok(None)
}

/// An argument, with `None` as an empty dict unless `convert_none` is off.
fn or_empty(it: &Input, value: &Object) -> Result<Object> {
    Ok(if value.is_none() && it.flag_or("convert_none", true)? { empty() } else { value.clone() })
}

fn destination(it: &Input) -> Result<Object> {
    match it.need("dest")? {
        dest if !it.flag_or("in_place", true)? => or_empty(it, dest)?.deep_copy(),
        Object::None => fail!("cannot merge into None in place"),
        dest => ok(dest),
    }
}

fn merge_defaults(it: &Input) -> Result<Object> {
    update(destination(it)?, &or_empty(it, it.need("src")?)?, it.flag("merge_lists")?)
}

fn update_defaults(it: &Input) -> Result<Object> {
    let (nodes, defaults) = (destination(it)?, or_empty(it, it.need("defaults")?)?);
    for (name, own) in nodes.dict()?.snapshot()? {
        nodes
            .dict()?
            .insert(name, update(defaults.deep_copy()?, &or_empty(it, &own)?, it.flag_or("merge_lists", true)?)?)?;
    }
    Ok(nodes)
}

fn update_dict(it: &Input) -> Result<Object> {
    let (dest, over) = (it.need("dest")?, it.need("upd")?);
    if it.flag_or("recursive_update", true)? {
        return update(dest.clone(), over, it.flag("merge_lists")?);
    }
    over.dict().and(dest.dict())?.update(over).and_then(|()| ok(dest))
}

fn merge(it: &Input, base: &Object, over: &Object) -> Result<Object> {
    match it.str_or("strategy", "smart")? {
        "list" | "aggregate" => {
            let args = vec![base.clone(), over.clone(), it.or("strategy", ())];
            call_host(it.run, "slsutil.merge", &Args::of(args))
        }
        strategy => combine(base, over, strategy == "overwrite", strategy != "none" && it.flag("merge_lists")?),
    }
}

fn combine(base: &Object, over: &Object, overwrites: bool, merge_lists: bool) -> Result<Object> {
    if overwrites {
        for (key, value) in over.dict()?.snapshot()? {
            if base.contains(&key)? {
                base.dict()?.insert(key, value)?;
            }
        }
    }
    update(base.deep_copy()?, over, merge_lists)
}
