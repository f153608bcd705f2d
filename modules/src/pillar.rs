//! `pillar.*`: the data that the master holds for this minion alone.

use std::sync::Arc;

use sylvite_common::capability::{Environments, Host, Pillar, PillarWish};
use sylvite_common::function::{Error, Function, Rest, Result};
use sylvite_common::value::{Strategy, traverse};
use sylvite_common::{Map, Value, functions};
use sylvite_macros::function;

pub const FUNCTIONS: &[Function] = functions![get, items, item, ls, raw, keys, refresh];

/// Returns one value of the pillar that the minion holds, or `default`. A key such as `a:b:0` looks into maps and lists.
#[function("pillar.get", alias = "pillar.fetch", example = "salt '*' pillar.get proxy:host", read_only)]
async fn get(
    pillar: &dyn Pillar,
    host: Option<&dyn Host>,
    key: String,
    #[default("")] default: Value,
    /// Merge the value into `default`, if both are maps or both are lists.
    #[default(false)]
    merge: bool,
    /// Join the lists within those maps too. By default the `pillar_merge_lists` option says.
    merge_nested_lists: Option<bool>,
    #[default(":")] delimiter: String,
    pillarenv: Option<String>,
    saltenv: Option<String>,
) -> Result<Value> {
    let is_on = |name: &str| host.and_then(|host| host.opts().get(name)).is_some_and(Value::is_truthy);
    let all = held_or_from(pillar, Environments { pillarenv, saltenv }).await?;
    Ok(match (traverse(&all, &key, &delimiter).cloned(), default) {
        (Some(Value::Map(found)), Value::Map(mut default)) if merge => {
            Strategy::Recurse.merge(&mut default, *found, merge_nested_lists.unwrap_or(is_on("pillar_merge_lists")));
            Value::Map(default)
        }
        (Some(Value::List(mut found)), Value::List(default)) if merge => {
            found.retain(|item| !default.contains(item));
            [default, found].concat().into()
        }
        (found, default) => found.unwrap_or(default),
    })
}

async fn held_or_from(pillar: &dyn Pillar, from: Environments) -> Result<Arc<Map>> {
    if from == Environments::default() {
        return Ok(pillar.current());
    }
    Ok(pillar.compile(PillarWish { from, overrides: Map::new() }).await?)
}

/// Returns the whole pillar as the master compiles it now, or the named keys of the one that the minion holds.
#[function("pillar.items", alias = "pillar.data", example = "salt '*' pillar.items", read_only)]
async fn items(
    held: &dyn Pillar,
    keys: Rest<String>,
    /// Data to go over it.
    pillar: Option<Map>,
    pillarenv: Option<String>,
    saltenv: Option<String>,
) -> Result<Map> {
    let from = Environments { pillarenv, saltenv };
    if keys.0.is_empty() {
        Ok(Map::clone(&*held.compile(PillarWish { from, overrides: pillar.unwrap_or_default() }).await?))
    } else {
        Ok(pick(&*held_or_from(held, from).await?, &keys.0, &"".into(), ":"))
    }
}

/// Returns a map of the named keys of the pillar that the minion holds.
#[function("pillar.item", example = "salt '*' pillar.item role proxy:host", read_only)]
async fn item(
    pillar: &dyn Pillar,
    keys: Rest<String>,
    #[default("")] default: Value,
    #[default(":")] delimiter: String,
    pillarenv: Option<String>,
    saltenv: Option<String>,
) -> Result<Map> {
    Ok(pick(&*held_or_from(pillar, Environments { pillarenv, saltenv }).await?, &keys.0, &default, &delimiter))
}

fn pick(all: &Map, keys: &[String], default: &Value, delimiter: &str) -> Map {
    keys.iter().map(|key| (key.into(), traverse(all, key, delimiter).unwrap_or(default).clone())).collect()
}

/// Lists the top keys of the pillar as the master compiles it now.
#[function("pillar.ls", example = "salt '*' pillar.ls", read_only)]
async fn ls(pillar: &dyn Pillar) -> Result<Value> {
    Ok(pillar.compile(Default::default()).await?.keys().cloned().collect())
}

/// Returns the pillar that the minion holds, or one top key of it.
#[function("pillar.raw", example = "salt '*' pillar.raw", read_only)]
fn raw(pillar: &dyn Pillar, key: Option<String>) -> Value {
    let all = pillar.current();
    key.map_or_else(|| Map::clone(&all).into(), |key| all.get(key.as_str()).cloned().unwrap_or(Map::new().into()))
}

/// Lists the keys of one map in the pillar that the minion holds.
#[function("pillar.keys", example = "salt '*' pillar.keys proxy", read_only)]
fn keys(pillar: &dyn Pillar, key: String, #[default(":")] delimiter: String) -> Result<Value> {
    match traverse(&pillar.current(), &key, &delimiter) {
        Some(Value::Map(map)) => Ok(map.keys().cloned().collect()),
        Some(_) => Err(Error::Exception(format!("Pillar value in key {key} is not a dict"))),
        None => Err(Error::Exception(format!("Pillar key not found: {key}"))),
    }
}

/// Has the minion hold the pillar as the master compiles it now. It returns when that is done.
#[function("saltutil.refresh_pillar", alias = "saltutil.pillar_refresh", example = "salt '*' saltutil.refresh_pillar")]
async fn refresh(
    pillar: &dyn Pillar,
    /// It always waits, so both values do the same.
    #[default(false)]
    _wait: bool,
    /// Seconds to wait.
    #[default(30)]
    timeout: u32,
    /// No pillar is cached, so both values do the same.
    #[default(true)]
    _clean_cache: bool,
) -> Result<bool> {
    let refreshed = tokio::time::timeout(std::time::Duration::from_secs(timeout.into()), pillar.refresh()).await;
    refreshed.map_err(|_| format!("The pillar was not refreshed within {timeout} s"))??;
    Ok(true)
}
