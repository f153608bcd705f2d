//! The `grains` functions that change the grains file.

use sylvite_common::capability::{Grains, Host};
use sylvite_common::function::Result;
use sylvite_common::{Map, Value, map};
use sylvite_macros::function;

use super::edit::{self, Edit, Key};

/// Saves several grains, and returns them.
#[function("grains.setvals", example = "salt '*' grains.setvals '{role: web, rack: 7}'")]
pub async fn setvals(
    host: &dyn Host,
    minion: &dyn Grains,
    grains: Map,
    /// Removes a grain whose value is None.
    #[default(false)]
    destructive: bool,
    /// Refresh the pillar too.
    #[default(true)]
    refresh_pillar: bool,
) -> Result<Value> {
    change(host, minion, refresh_pillar, move |edit| {
        grains.iter().for_each(|(name, value)| edit.save(name.clone(), value.clone(), destructive));
        grains.into()
    })
    .await
}

/// Saves one grain under exactly this name, and returns it.
#[function("grains.setval", example = "salt '*' grains.setval roles '[web, db]'", out = "nested")]
pub async fn setval(
    host: &dyn Host,
    grains: &dyn Grains,
    key: Value,
    val: Value,
    /// Removes the grain if `val` is None.
    #[default(false)]
    destructive: bool,
    /// Refresh the pillar too.
    #[default(true)]
    refresh_pillar: bool,
) -> Result<Value> {
    setvals(host, grains, map! { key => val }, destructive, refresh_pillar).await
}

/// Saves a value at a key such as `app:port`. Returns `result`, `changes` and `comment`.
#[function("grains.set", example = "salt '*' grains.set app:port 8080")]
pub async fn set(
    host: &dyn Host,
    grains: &dyn Grains,
    key: String,
    #[default("")] val: Value,
    /// Allows a map or a list to be replaced, or to replace a plain value.
    #[default(false)]
    force: bool,
    /// Removes the key if `val` is None.
    #[default(false)]
    destructive: bool,
    #[default(":")] delimiter: String,
) -> Result<Value> {
    let key = Key::new(key, delimiter)?;
    change(host, grains, true, move |edit| {
        let (result, changes, comment) = match edit::set(edit, &key, val, force, destructive) {
            Ok(Some(changes)) => (true, changes, String::new()),
            Ok(None) => (true, Map::new(), "Grain is already set".into()),
            Err(refusal) => (false, Map::new(), refusal),
        };
        map! { "comment" => comment, "changes" => changes, "result" => result }.into()
    })
    .await
}

/// Sets a grain to None, or with `destructive` removes it. A map or a list needs `force`.
#[function("grains.delval", example = "salt '*' grains.delval role")]
pub async fn delval(
    host: &dyn Host,
    grains: &dyn Grains,
    key: String,
    #[default(false)] destructive: bool,
    #[default(false)] force: bool,
) -> Result<Value> {
    set(host, grains, key, Value::Null, force, destructive, ":".into()).await
}

/// Removes a grain. A map or a list needs `force`.
#[function("grains.delkey", example = "salt '*' grains.delkey roles force=True")]
pub async fn delkey(host: &dyn Host, grains: &dyn Grains, key: String, #[default(false)] force: bool) -> Result<Value> {
    delval(host, grains, key, true, force).await
}

/// Adds a value, or each of a list of them, to a list in the grains.
#[function("grains.append", example = "salt '*' grains.append roles cache")]
pub async fn append(
    host: &dyn Host,
    grains: &dyn Grains,
    key: String,
    val: Value,
    /// Makes a list of a grain that is not one.
    #[default(false)]
    convert: bool,
    #[default(":")] delimiter: String,
) -> Result<Value> {
    let key = Key::new(key, delimiter)?;
    change(host, grains, true, move |edit| grain_or_refusal(edit::append(edit, &key, val, convert))).await
}

/// Takes a value out of a list in the grains.
#[function("grains.remove", example = "salt '*' grains.remove roles cache")]
pub async fn remove(
    host: &dyn Host,
    grains: &dyn Grains,
    key: String,
    val: Value,
    #[default(":")] delimiter: String,
) -> Result<Value> {
    let key = Key::new(key, delimiter)?;
    change(host, grains, true, move |edit| grain_or_refusal(edit::remove(edit, &key, &val))).await
}

/// Salt returns these refusals as plain text, with retcode 0, so that adding a value twice is no failure.
fn grain_or_refusal(edited: Result<Map, String>) -> Value {
    edited.map_or_else(Value::from, Value::from)
}

async fn change(
    host: &dyn Host,
    grains: &dyn Grains,
    refresh_pillar: bool,
    apply: impl FnOnce(&mut Edit) -> Value + Send + 'static,
) -> Result<Value> {
    let (current, configured) = (grains.current(), host.opts().get("grains").and_then(Value::as_map).cloned());
    let edit = move |file: &mut Map| Ok(apply(&mut Edit::new(file, &current, &configured.unwrap_or_default())));
    let returned = host.edit_grains_file(Box::new(edit)).await?;
    grains.refresh(refresh_pillar).await?;
    Ok(returned)
}
