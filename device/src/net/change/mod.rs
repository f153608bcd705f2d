//! Changing a device's config: at once, later, or on trial until it is confirmed.
//!
//! A trial is on disk before its commit is sent, and leaves the disk only when the device is known to have kept or
//! undone it. So whatever step a proxy dies in, the next one knows what may have happened.

mod apply;
mod begin;
mod desk;
mod end;
#[cfg(test)]
mod limits;
pub(super) mod load;
pub(super) mod postponed;
mod source;
pub(super) mod steps;
mod terms;

pub(crate) use apply::OWN_CANDIDATE;
pub(crate) use desk::Desk;
pub(super) use desk::Turn;
pub(crate) use end::keep_time;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
pub(crate) use source::Hider;
use sylvite_common::capability::Capabilities;
use sylvite_common::function::FromArg;
use sylvite_common::{Value, hex};

use crate::{Configure, Datastore, Device, DeviceError, Result, history};

const MAX_ID: usize = 128;

const WEAKER: &str = "This device has no rollback timer of its own, so the proxy would have to restore its config. \
    That is weaker: it fails if the change locks the proxy out, and waits while the proxy is down.";

/// The running config at one time.
#[derive(Clone, Serialize, Deserialize)]
struct Snapshot {
    text: String,
    digest: String,
}

impl Snapshot {
    async fn take(config: &mut dyn Configure) -> Result<Self> {
        let text = config.read(Datastore::Running).await?;
        Self::of(config, text).await
    }

    async fn of(config: &mut dyn Configure, text: String) -> Result<Self> {
        let (essence, is_small) = (config.essence(), text.len() < 32 << 10);
        let work = move || {
            let digest = hex(&Sha256::digest(essence(&text)?));
            Ok(Self { text, digest })
        };
        if is_small { work() } else { tokio::task::spawn_blocking(work).await.map_err(DeviceError::invalid)? }
    }

    /// A device that undoes a change by itself needs no copy of its config on the proxy's disk.
    fn to_keep(&self, has_timer: bool) -> Self {
        Self { text: if has_timer { String::new() } else { self.text.clone() }, digest: self.digest.clone() }
    }
}

/// The name of a change. It goes into commands, labels and logs as it is.
pub struct ChangeId(String);

impl FromArg for ChangeId {
    fn from_arg(value: Value) -> Result<Self, String> {
        let id = String::from_arg(value)?;
        let is_plain = id.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-.".contains(&it));
        let wrong = || format!("must be 1 to {MAX_ID} letters, digits, `_`, `-` and `.`");
        (is_plain && (1..=MAX_ID).contains(&id.len())).then_some(Self(id)).ok_or_else(wrong)
    }
}

/// The job's id, or one like it where there is no job.
pub(super) fn jid(place: &dyn Capabilities) -> String {
    let own = place.this_job().and_then(|it| it.job()).map(|job| job.jid.to_string());
    own.unwrap_or_else(|| jiff::Timestamp::now().strftime("%Y%m%d%H%M%S%6f").to_string())
}

/// Keeps a version in the history. A device has to be open to repair while its master is not, so a failure is only logged.
pub(super) async fn record(place: &dyn Capabilities, device: &Device, config: &str, when: &str, change: &str) {
    let label = format!("{when} {change}");
    if let Err(why) = history::save(place, config, &label).await {
        tracing::warn!("{}: the config from {label} is not in the history: {why}", device.context().id);
    }
}

/// Without it, the newest version would be the config that was taken back.
async fn record_undone(place: &dyn Capabilities, device: &Device, change: &str) {
    match crate::net::config::configure(device, |config| config.read(Datastore::Running)).await {
        Ok(config) => record(place, device, &config, "undone", change).await,
        Err(why) => {
            tracing::warn!("{}: the config after undoing {change} is not in the history: {why}", device.context().id)
        }
    }
}
