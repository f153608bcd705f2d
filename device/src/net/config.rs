//! Reading and changing a device's config.

use std::path::PathBuf;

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
    let mark = |(name, text): (Value, Value)| (name, device.marked(text.py_str()));
    envelope(read.await.map(|configs| configs.into_iter().map(mark).collect::<Map>().into()))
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
) -> Map {
    let text = source_text(filename, text).await;
    let loaded_config = text.as_ref().ok().filter(|_| debug).cloned().unwrap_or_default();
    let changed = async {
        let text = text?;
        configure(device, move |config| Box::pin(async move { change(config, &text, replace, test, commit).await }))
            .await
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
        Err(error) => (false, error.to_string(), String::new(), None),
    };
    let mut returned = map! {
        "result" => result,
        "comment" => comment,
        "already_configured" => result && diff.is_empty(),
        "diff" => device.marked(diff),
        "loaded_config" => device.marked(loaded_config),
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

/// Returns the diff. The candidate stays only if it differs and the caller asked for that.
async fn change(config: &mut dyn Configure, text: &str, replace: bool, test: bool, commit: bool) -> Result<String> {
    let attempt = async {
        config.load(text, replace).await?;
        let diff = config.compare().await?;
        if test || diff.is_empty() {
            config.discard().await.map_err(DeviceError::broken)?;
        } else if commit {
            config.commit().await?;
        }
        Ok(diff)
    };
    let result = attempt.await;
    discard_after_failure(config, result).await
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
    envelope(configure(device, |config| config.compare()).await.map(|diff| device.marked(diff)))
}

/// Commits the candidate that was kept.
#[function("net.commit", example = "salt sw1 net.commit")]
pub async fn commit(device: &Device) -> Map {
    let committed = device.call(|connection| {
        Box::pin(async move {
            let is_kept = connection.holds_candidate();
            let config = configurable(connection)?;
            if !is_kept {
                return Err(DeviceError::invalid(
                    "no candidate is kept: none was loaded, or it expired or lost its connection",
                ));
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
    envelope(configure(device, |config| config.discard()).await.map(Value::from))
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
