//! The versions of a device's config. Its master keeps them, since a device may move to another proxy.
//!
//! The proxy's own disk takes them where the master keeps none or cannot be reached, and hands them over when it can.

pub(crate) mod drift;
mod functions;

use std::time::Duration;

pub use functions::FUNCTIONS;
use sylvite_common::Value;
use sylvite_common::capability::{Capabilities, Errand, Rebuff};
use sylvite_common::history::{History, MAX_CONFIG, Order};

use crate::Device;

/// A change that waits for a save may have a timer running.
const SAVE_WAIT: Duration = Duration::from_secs(3);
const READ_WAIT: Duration = Duration::from_secs(60);

/// Keeps a version under a label, such as `before ID`.
pub(crate) async fn save(place: &dyn Capabilities, config: &str, label: &str) -> Result<(), String> {
    keep(place, config, label).await.map(drop)
}

/// The newest version with this label, whole.
pub(crate) async fn labelled(place: &dyn Capabilities, label: &str) -> Result<Option<String>, String> {
    let order = Order::Labelled(label.into());
    match ask(place, order.clone()).await {
        Ok(found) => Ok(text(found)),
        Err(why) => text(on_disk(place, |it| it.obey(order)).await?).map(Some).ok_or(why),
    }
}

/// Hides the secrets in a config or a diff.
pub(crate) fn masked(device: &Device, diff: &str) -> String {
    sylvite_common::config_text::masked(&device.scrub(diff))
}

/// Returns `{version, new}`. The version is null for one that waits on the proxy's disk.
async fn keep(place: &dyn Capabilities, config: &str, label: &str) -> Result<Value, String> {
    if config.len() > MAX_CONFIG {
        return Err(format!("the history takes no config of more than {} MiB", MAX_CONFIG >> 20));
    }
    let order = Order::save(config, label, None);
    let why = match ask(place, order.clone()).await {
        Ok(saved) => return Ok(saved),
        Err(why) => why,
    };
    let saved = on_disk(place, |it| it.obey(order)).await?;
    tracing::warn!("a config waits on the proxy's disk: {why}");
    Ok(sylvite_common::map! { "version" => (), "new" => saved.get("new").cloned() }.into())
}

/// Asks the history where it is kept.
async fn ask(place: &dyn Capabilities, order: Order) -> Result<Value, String> {
    let wait = if matches!(order, Order::Save { .. }) { SAVE_WAIT } else { READ_WAIT };
    match tokio::time::timeout(wait, ask_master(place, order.clone())).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(Rebuff::Forbidden(_))) => on_disk(place, |it| it.obey(order)).await,
        Ok(Err(Rebuff::Failed(why))) => Err(format!("the master's history cannot be used: {why}")),
        Err(_) => Err(format!("the master has not answered for its history within {wait:?}")),
    }
}

/// What waits on the proxy's disk goes first, so that the versions stay in order.
async fn ask_master(place: &dyn Capabilities, order: Order) -> Result<Value, Rebuff> {
    let master = place.fleet().ok_or_else(|| Rebuff::Forbidden("there is no master".into()))?;
    while own(place)?.exists() {
        let Some((number, orders)) = on_disk(place, History::oldest).await? else { break };
        let mut labels = Vec::new();
        for order in orders {
            labels.extend(if let Order::Save { label, .. } = &order { Some(label.clone()) } else { None });
            master.ask(Errand::History(order)).await?;
        }
        on_disk(place, move |it| it.forget(number, &labels)).await?;
    }
    master.ask(Errand::History(order)).await
}

fn own(place: &dyn Capabilities) -> Result<History, String> {
    let (host, grains) = place.host().zip(place.grains()).ok_or("there is no place for a history here")?;
    Ok(History::of(host.cache_dir(), grains.id()))
}

async fn on_disk<T: Send + 'static>(
    place: &dyn Capabilities,
    work: impl FnOnce(&History) -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    let history = own(place)?;
    tokio::task::spawn_blocking(move || work(&history)).await.map_err(|error| error.to_string())?
}

fn text(found: Value) -> Option<String> {
    if let Value::Str(text) = found.exposed() { Some(text) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_versions_give_way_and_a_file_that_is_not_ours_is_left_alone() {
        let cache = tempfile::tempdir().unwrap();
        let (history, dir) =
            (History::of(cache.path(), &"sw1".parse().unwrap()), cache.path().join("sylvite/history/sw1"));
        for round in 0..104 {
            let config = if round == 0 { "first".into() } else { format!("{}", round % 2) };
            history.obey(Order::save(&config, &format!("after {round}"), None)).unwrap();
        }
        let read = |order| history.obey(order).map(text);
        assert_eq!([4, 5].map(|it| read(Order::Read(it))), [Ok(None), Ok(Some("0".into()))]);
        assert_eq!(std::fs::read_dir(&dir).unwrap().count(), 3, "the index, and each content once");

        std::fs::write(dir.join(sylvite_common::history::digest("1")), "2").unwrap();
        assert!(read(Order::Labelled("after 103".into())).unwrap_err().ends_with("is damaged"));
        std::fs::write(dir.join("index"), "sylvite-history 2\n").unwrap();
        assert!(history.obey(Order::save("new", "saved", None)).unwrap_err().contains("a format that this release"));
        assert_eq!(std::fs::read_dir(&dir).unwrap().count(), 3);
    }
}
