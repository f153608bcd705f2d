//! Reading and changing a device's config.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use sylvite_common::function::Unsupported;
use sylvite_common::{Map, Value, map};
use sylvite_macros::function;

use super::{details, envelope};
use crate::{BoxFuture, Configure, Connection, Datastore, Device, DeviceError, Result};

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

/// Merges config into the device, or replaces its config, and commits at once unless told otherwise.
#[function("net.load_config", example = "salt sw1 net.load_config text='ntp server 192.0.2.1' test=True")]
#[expect(clippy::too_many_arguments, reason = "they are Salt's, in Salt's order")]
pub async fn load_config(
    device: &Device,
    /// A file on the proxy's host. It wins over `text`.
    filename: Option<PathBuf>,
    text: Option<String>,
    /// Show the diff, and change nothing.
    #[default(false)]
    test: bool,
    /// If False, the candidate stays for `net.commit` or `net.discard_config`, until `candidate_timeout`.
    #[default(true)]
    commit: bool,
    /// Return what was loaded.
    #[default(false)]
    debug: bool,
    #[default(false)] replace: bool,
    #[default(())] _commit_in: Unsupported,
    #[default(())] _commit_at: Unsupported,
    #[default(())] _revert_in: Unsupported,
    #[default(())] _revert_at: Unsupported,
    /// There are no `salt://` files, so only Salt's default is taken.
    #[default("base")]
    saltenv: String,
) -> Map {
    let other_saltenv = || Err(DeviceError::invalid("there are no salt:// files, so `saltenv` can only be base"));
    let text = if saltenv == "base" { source_text(filename, text).await } else { other_saltenv() };
    let loaded_config = text.as_ref().ok().filter(|_| debug).cloned().unwrap_or_default();
    let (lost, is_sent) = (device.lost_candidate.clone(), Arc::new(AtomicBool::new(false)));
    let committing = is_sent.clone();
    let changed = async {
        let text = text?;
        let change = device.call(move |connection| {
            Box::pin(async move {
                check_not_lost(&lost)?;
                if test && connection.holds_candidate() {
                    return Err(DeviceError::invalid(
                        "a test would discard the candidate that is kept: commit or discard it first",
                    ));
                }
                change(configurable(connection)?, &text, replace, test, commit.then_some(&committing)).await
            })
        });
        change.await
    };
    let (result, comment, diff, failure) = match changed.await {
        Ok(diff) if diff.is_empty() && test => {
            (true, "Already configured.\nConfiguration discarded.".into(), diff, None)
        }
        Ok(diff) if diff.is_empty() => (true, "Already configured.".into(), diff, None),
        Ok(diff) => (true, if test { "Configuration discarded." } else { "" }.into(), diff, None),
        Err(error @ DeviceError::Refused { .. }) => {
            (false, format!("{error}\nConfiguration discarded."), "".into(), Some(error))
        }
        Err(error @ DeviceError::Broken(_)) if is_sent.load(Ordering::Relaxed) => {
            (false, format!("{error}\nThe change may have been applied, in part or whole."), String::new(), None)
        }
        Err(error) => (false, error.to_string(), String::new(), None),
    };
    let mut returned = map! {
        "result" => result,
        "comment" => comment,
        "already_configured" => result && diff.is_empty(),
        "diff" => device.marked(diff),
        "loaded_config" => device.marked(if result { loaded_config } else { String::new() }),
    };
    returned.extend(failure.and_then(details));
    returned
}

async fn source_text(filename: Option<PathBuf>, text: Option<String>) -> Result<String> {
    let text = match filename {
        Some(path) if !path.is_absolute() => {
            return Err(DeviceError::invalid(format!(
                "{} is not an absolute path on the proxy's host",
                path.display()
            )));
        }
        Some(path) => {
            let unreadable =
                |why: &dyn std::fmt::Display| DeviceError::invalid(format!("cannot read {}: {why}", path.display()));
            let file = path.clone();
            let read = tokio::task::spawn_blocking(move || sylvite_common::files::read_text(&file)).await;
            read.map_err(|why| unreadable(&why))?.map_err(|why| unreadable(&why))?
        }
        None => text.unwrap_or_default().replace("\r\n", "\n"),
    };
    if text.trim().is_empty() {
        Err(DeviceError::invalid("there is no config to load: give `filename` or `text`"))
    } else {
        Ok(text)
    }
}

/// Returns the diff. The candidate stays only if it differs and is neither tested nor committed.
/// `commit` is raised when the commit begins.
async fn change(
    config: &mut dyn Configure,
    text: &str,
    replace: bool,
    test: bool,
    commit: Option<&AtomicBool>,
) -> Result<String> {
    let attempt = async {
        config.load(text, replace).await?;
        let diff = config.compare().await?;
        if test || diff.is_empty() {
            config.discard().await.map_err(DeviceError::broken)?;
        } else if let Some(is_sent) = commit {
            is_sent.store(true, Ordering::Relaxed);
            config.commit().await?;
        }
        Ok(diff)
    };
    let result = attempt.await;
    discard_after_failure(config, result).await
}

/// Told once, so that nobody goes on to commit the second half of a change without the first.
fn check_not_lost(lost: &AtomicBool) -> Result<()> {
    let why = "the candidate that was kept has expired or lost its connection: load it again";
    if lost.swap(false, Ordering::Relaxed) { Err(DeviceError::invalid(why)) } else { Ok(()) }
}

/// If even discarding fails, the connection is dropped, which lets go of whatever it holds.
async fn discard_after_failure<T>(config: &mut dyn Configure, result: Result<T>) -> Result<T> {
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
pub async fn compare_config(device: &Device) -> Map {
    let lost = device.lost_candidate.clone();
    let compared =
        configure(device, move |config| Box::pin(async move { check_not_lost(&lost).and(config.compare().await) }));
    envelope(compared.await.map(|diff| device.marked(diff)))
}

/// Commits the candidate that was kept.
#[function("net.commit", example = "salt sw1 net.commit")]
pub async fn commit(device: &Device) -> Map {
    let lost = device.lost_candidate.clone();
    let committed = device.call(move |connection| {
        Box::pin(async move {
            check_not_lost(&lost)?;
            let is_kept = connection.holds_candidate();
            let config = configurable(connection)?;
            if !is_kept {
                return Err(DeviceError::invalid("no candidate is kept"));
            }
            let result = config.commit().await;
            discard_after_failure(config, result).await
        })
    });
    envelope(committed.await.map(Value::from))
}

/// Discards the candidate that was kept.
#[function("net.discard_config", example = "salt sw1 net.discard_config")]
pub async fn discard_config(device: &Device) -> Map {
    let discarded = configure(device, |config| config.discard()).await;
    device.lost_candidate.store(false, Ordering::Relaxed);
    envelope(discarded.map(Value::from))
}

/// Undoes the last commit.
#[function("net.rollback", example = "salt sw1 net.rollback")]
pub async fn rollback(device: &Device) -> Map {
    let undone = device.call(|connection| {
        Box::pin(async move {
            if connection.holds_candidate() {
                return Err(DeviceError::invalid("a candidate is kept: commit or discard it first"));
            }
            let config = configurable(connection)?;
            let result = config.rollback().await;
            discard_after_failure(config, result).await
        })
    });
    envelope(undone.await.map(Value::from))
}

async fn configure<T: Send + 'static>(
    device: &Device,
    work: impl for<'c> FnOnce(&'c mut dyn Configure) -> BoxFuture<'c, Result<T>> + Send + 'static,
) -> Result<T> {
    device.call(move |connection| Box::pin(async move { work(configurable(connection)?).await })).await
}

fn configurable(connection: &mut dyn Connection) -> Result<&mut dyn Configure> {
    connection.configure().ok_or_else(|| DeviceError::unsupported("read or change its config"))
}
