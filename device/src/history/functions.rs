//! `history.*`: saves, shows, compares and restores the versions of a device's config.

use sylvite_common::beacon::try_call;
use sylvite_common::capability::Capabilities;
use sylvite_common::function::{Function, Kwargs, Result};
use sylvite_common::history::Order;
use sylvite_common::job::Call;
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::function;

use super::{ask, keep, text};
use crate::net::change::Hider;
use crate::states::CONFIRMING;
use crate::{Device, unified_diff};

pub const FUNCTIONS: &[Function] = functions![save, list, show, diff, restore];

/// Saves the running config, unless it is the newest version already. Returns `version`, and whether it is `new`.
#[function("history.save", example = "salt '*' history.save label='before the move'")]
async fn save(place: &dyn Capabilities, #[default("saved")] label: String) -> Result<Value> {
    Ok(keep(place, &running(place).await?, &label).await?)
}

/// Lists the versions of the device's config, oldest first.
#[function("history.list", example = "salt sw1 history.list", read_only)]
async fn list(place: &dyn Capabilities) -> Result<Value> {
    Ok(ask(place, Order::List).await?)
}

/// Returns one version, with its secrets masked.
#[function("history.show", example = "salt sw1 history.show 12", read_only)]
async fn show(
    place: &dyn Capabilities,
    device: &Device,
    /// A number, a label, -1 for the newest and -2 for the one before it, or `running`.
    #[default("-1")]
    version: String,
) -> Result<Value> {
    Ok(Hider::new(place, device).diff(&config(place, &version).await?))
}

/// Returns the diff between two versions, with its secrets masked. It is empty if they are equal.
#[function("history.diff", example = "salt sw1 history.diff 11 12", read_only)]
async fn diff(
    place: &dyn Capabilities,
    device: &Device,
    /// As in `history.show`.
    #[default("-1")]
    old: String,
    #[default("running")] new: String,
) -> Result<Value> {
    let (old, new) = (config(place, &old).await?, config(place, &new).await?);
    let diff = tokio::task::spawn_blocking(move || unified_diff(&old, &new)).await.map_err(|why| why.to_string())?;
    Ok(Hider::new(place, device).diff(&diff))
}

/// Replaces the device's config with a version. It takes `test`, `allow_empty` and the timers and checks of `net.load_config`.
#[function("history.restore", example = "salt sw1 history.restore 11 confirm=True")]
async fn restore(
    place: &dyn Capabilities,
    /// As in `history.show`.
    version: String,
    options: Kwargs,
) -> Result<Value> {
    let is_taken =
        |name: &str| ["test", "allow_empty", "commit_in", "commit_at"].contains(&name) || CONFIRMING.contains(&name);
    let mut kwargs: Map = options.0;
    kwargs.retain(|name, _| !name.py_str().starts_with("__"));
    if let Some(name) = kwargs.keys().map(Value::py_str).find(|name| !is_taken(name)) {
        return Err(format!("history.restore takes no argument `{name}`").into());
    }
    kwargs.extend(map! { "text" => Value::secret(config(place, &version).await?), "replace" => true });
    try_call(place, &Call { kwargs, ..Call::new("net.load_config") }).await
}

async fn config(place: &dyn Capabilities, version: &str) -> Result<String> {
    let order = match version.parse::<i64>() {
        _ if version == "running" => return running(place).await,
        Ok(number @ 0..) => Some(Order::Read(number.unsigned_abs())),
        Ok(back) => {
            let all = ask(place, Order::List).await?;
            let found = all.as_list().and_then(|all| all.iter().nth_back((back.unsigned_abs() - 1).try_into().ok()?));
            found.and_then(|it| it.get("version")?.as_int()?.try_into().ok()).map(Order::Read)
        }
        Err(_) => Some(Order::Labelled(version.into())),
    };
    let missing = || format!("the history has no version `{version}`: history.list shows those that it has");
    Ok(text(ask(place, order.ok_or_else(missing)?).await?).ok_or_else(missing)?)
}

async fn running(place: &dyn Capabilities) -> Result<String> {
    let read = try_call(place, &Call { args: vec!["running".into()], ..Call::new("net.config") }).await?;
    let config = read.get("out").and_then(|it| it.get("running")).cloned().and_then(text);
    Ok(config.ok_or_else(|| read.get("comment").unwrap_or(&read).py_str())?)
}
