//! Reading a device's config, and what can be done with a candidate that was kept.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use sylvite_common::capability::Capabilities;
use sylvite_common::{Map, Value, lock};
use sylvite_macros::function;

use super::change::{Hider, Turn, jid, record};
use super::envelope;
use crate::{BoxFuture, Configure, Connection, Datastore, Device, DeviceError, Result};

/// The configs around a commit, each from when it was read: the one before matters most if the commit cuts the line.
#[derive(Clone, Default)]
pub(super) struct Versions(Arc<Mutex<Vec<(&'static str, String)>>>);

const STORES: [(&str, Datastore); 3] =
    [("running", Datastore::Running), ("candidate", Datastore::Candidate), ("startup", Datastore::Startup)];

/// Returns the running, candidate and startup configs as text; empty where the device has none or `source` is another.
#[function("net.config", example = "salt '*' net.config source=running", read_only)]
pub async fn config(device: &Device, source: Option<String>) -> Map {
    let source = source.filter(|name| name != "all");
    if let Some(name) = source.as_ref().filter(|name| STORES.iter().all(|(it, _)| it != name)) {
        return envelope(Err(DeviceError::invalid(format!(
            "the source is running, candidate or startup, not {name:?}"
        ))));
    }
    let read = configure(device, move |config| {
        Box::pin(async move {
            let mut configs = Map::new();
            for (name, store) in STORES {
                let is_wanted = source.as_deref().is_none_or(|it| it == name);
                configs.insert(name.into(), if is_wanted { config.read(store).await? } else { String::new() }.into());
            }
            Ok(configs)
        })
    });
    // A config can hold the very password that the proxy logs in with.
    envelope(read.await.map(|configs| device.marked(configs)))
}

/// Told once, so that nobody goes on to commit the second half of a change without the first.
pub(super) fn check_not_lost(lost: &AtomicBool) -> Result<()> {
    let why = "the candidate that was kept has expired or lost its connection: load it again";
    if lost.swap(false, Ordering::Relaxed) { Err(DeviceError::invalid(why)) } else { Ok(()) }
}

/// If even discarding fails, the connection is dropped, which lets go of whatever it holds.
pub(super) async fn discard_after_failure<T>(config: &mut dyn Configure, result: Result<T>) -> Result<T> {
    match result {
        Err(error) if !matches!(error, DeviceError::Broken(_)) => match config.discard().await {
            Ok(()) => Err(error),
            Err(second) => Err(DeviceError::broken(format!("{error}; and then discarding failed: {second}"))),
        },
        other => other,
    }
}

/// Returns the diff between the running config and the candidate that was kept.
#[function("net.compare_config", example = "salt sw1 net.compare_config", read_only)]
pub async fn compare_config(place: &dyn Capabilities, device: &Device) -> Map {
    let lost = device.lost_candidate.clone();
    let compared =
        configure(device, move |config| Box::pin(async move { check_not_lost(&lost).and(config.compare().await) }));
    envelope(compared.await.map(|diff| Hider::new(place, device).diff(&diff)))
}

/// Commits the candidate that was kept.
#[function("net.commit", example = "salt sw1 net.commit")]
pub async fn commit(place: &dyn Capabilities, device: &Device) -> Map {
    let lost = device.lost_candidate.clone();
    recorded(place, device, move |connection, versions| {
        Box::pin(async move {
            check_not_lost(&lost)?;
            let is_kept = connection.holds_candidate();
            let config = configurable(connection)?;
            if !is_kept {
                return Err(DeviceError::invalid("no candidate is kept"));
            }
            let result = commit_between_reads(config, &versions).await;
            discard_after_failure(config, result).await
        })
    })
    .await
}

/// Discards the candidate that was kept.
#[function("net.discard_config", example = "salt sw1 net.discard_config")]
pub async fn discard_config(device: &Device) -> Map {
    let discarded = async {
        let _turn = Turn::take(device).await?;
        device.desk.check_unstaged()?;
        let discarded = configure(device, |config| config.discard()).await;
        device.lost_candidate.store(false, Ordering::Relaxed);
        discarded
    };
    envelope(discarded.await.map(Value::from))
}

/// Undoes the last commit.
#[function("net.rollback", example = "salt sw1 net.rollback")]
pub async fn rollback(place: &dyn Capabilities, device: &Device) -> Map {
    recorded(place, device, |connection, versions| {
        Box::pin(async move {
            if connection.holds_candidate() {
                return Err(DeviceError::invalid("a candidate is kept: commit or discard it first"));
            }
            let config = configurable(connection)?;
            let result = between_reads(config, &versions, |config| config.rollback()).await;
            discard_after_failure(config, result).await
        })
    })
    .await
}

/// Makes a commit when no other change is under way, and keeps its versions in the history.
async fn recorded(
    place: &dyn Capabilities,
    device: &Device,
    work: impl for<'c> FnOnce(&'c mut dyn Connection, Versions) -> BoxFuture<'c, Result<()>> + Send,
) -> Map {
    let committed = async {
        let (mut turn, versions) = (Turn::take(device).await?, Versions::default());
        turn.check_free().await?;
        let done = device.call(|connection| work(connection, versions.clone())).await;
        versions.record(place, device, &jid(place)).await;
        done.map(|()| Value::Null)
    };
    envelope(committed.await)
}

pub(super) async fn commit_between_reads(config: &mut dyn Configure, versions: &Versions) -> Result<()> {
    between_reads(config, versions, |config| config.commit()).await
}

async fn between_reads(
    config: &mut dyn Configure,
    versions: &Versions,
    commit: for<'c> fn(&'c mut dyn Configure) -> BoxFuture<'c, Result<()>>,
) -> Result<()> {
    config.check_none_waits().await?;
    versions.add("before", config.read(Datastore::Running).await?);
    commit(config).await?;
    // As a refusal, it would be reported as a config that was discarded.
    let unread = |why| DeviceError::broken(format!("the device accepted the commit, and then: {why}"));
    config.read(Datastore::Running).await.map(|after| versions.add("after", after)).map_err(unread)
}

impl Versions {
    fn add(&self, when: &'static str, config: String) {
        lock(&self.0).push((when, config));
    }

    pub async fn record(&self, place: &dyn Capabilities, device: &Device, jid: &str) {
        let all = std::mem::take(&mut *lock(&self.0));
        let Some(change) = all.first().map(|_| device.desk.next_id(jid)) else { return };
        for (when, config) in all {
            record(place, device, &config, when, &change).await;
        }
    }
}

pub(super) async fn configure<T: Send + 'static>(
    device: &Device,
    work: impl for<'c> FnOnce(&'c mut dyn Configure) -> BoxFuture<'c, Result<T>> + Send + 'static,
) -> Result<T> {
    device.call(move |connection| Box::pin(async move { work(configurable(connection)?).await })).await
}

pub(super) fn configurable(connection: &mut dyn Connection) -> Result<&mut dyn Configure> {
    connection.configure().ok_or_else(|| DeviceError::unsupported("read or change its config"))
}
