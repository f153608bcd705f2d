//! The course of an update, whatever carries the image.

use std::path::Path;
use std::time::Duration;

use sylvite_common::capability::Capabilities;
use sylvite_common::function::Result;
use sylvite_common::{Map, map};
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::{Image, Order};

/// The waits between two questions for the version double from the first to the second.
const PAUSES: (Duration, Duration) = (Duration::from_millis(200), Duration::from_secs(5));

/// What is updated.
pub trait Target: Sync {
    fn version(&self) -> impl Future<Output = Result<String>> + Send;

    fn install(&self, image: &Image, limit: Duration) -> impl Future<Output = Result<Delivery>> + Send;

    /// A private folder, if the image is needed as a file.
    fn folder(&self) -> Option<&Path> {
        None
    }

    /// Fails while it is in the middle of something that a restart would spoil.
    fn is_free(&self) -> Result<()> {
        Ok(())
    }

    /// Fails once this process may no longer talk to it.
    fn is_ours(&self) -> Result<()> {
        Ok(())
    }
}

pub enum Delivery {
    /// The new version is to show by itself.
    Taken,
    /// The device went away before it had said so, for this reason. Only its version can tell.
    Unanswered(String),
    /// It runs after a reboot, which this job cannot outlive.
    Staged,
}

pub(crate) struct Outcome {
    pub result: bool,
    pub comment: String,
    pub old: Option<String>,
    pub new: Option<String>,
    pub is_sent: bool,
    pub staged: Option<String>,
}

/// Carries out `firmware.update`. An error means that nothing was sent.
pub async fn update(place: &dyn Capabilities, target: &impl Target, order: &Order) -> Result<Map> {
    Ok(run(place, target, order).await?.into())
}

pub(crate) async fn run(place: &dyn Capabilities, target: &impl Target, order: &Order) -> Result<Outcome> {
    let (wanted, limit, wait) = (&order.version.0, order.timeout()?, order.wait()?);
    let old = match target.version().await {
        Ok(version) => Some(version),
        Err(_) if order.force => None,
        Err(why) => return Err(format!("Cannot read the version, so nothing was sent: {why}").into()),
    };
    let is_there = old.as_ref() == Some(wanted);
    let mut outcome = Outcome::unchanged(old, format!("Version {wanted} is already installed"));
    if is_there && !order.force {
        return Ok(outcome);
    }
    target.is_free()?;
    let image = Image::fetch(place, order, target.folder()).await?;
    // The fetch may have taken long.
    target.is_free()?;
    let delivery = target.install(&image, limit).await;
    drop(image);

    outcome.is_sent = true;
    (outcome.result, outcome.comment, outcome.new) = match delivery {
        Err(why) => (false, format!("The update failed: {why}"), None),
        Ok(Delivery::Unanswered(why)) if is_there => (false, format!("The update may have failed: {why}"), None),
        Ok(Delivery::Staged) => {
            outcome.staged = Some(wanted.clone());
            return Ok(outcome);
        }
        Ok(delivery) => {
            let doubt = if let Delivery::Unanswered(why) = delivery { format!(" ({why})") } else { String::new() };
            let sent = format!("The image was sent{doubt}, but within {wait:?}");
            match await_version(target, wanted, wait).await {
                Ok(new) if new == *wanted => (true, format!("Version {wanted} is installed"), Some(new)),
                Ok(new) => (false, format!("{sent} the version was {new} and not {wanted}"), Some(new)),
                Err(why) => (false, format!("{sent} the version could not be read: {why}"), None),
            }
        }
    };
    if let Some(grains) = place.grains().filter(|_| outcome.result) {
        _ = grains.refresh(false).await.inspect_err(|why| tracing::warn!("the grains are as before the update: {why}"));
    }
    Ok(outcome)
}

/// The last answer. A device may report its old version for a while before it restarts.
async fn await_version(target: &impl Target, wanted: &str, wait: Duration) -> Result<String> {
    let (deadline, mut pause, mut last) = (Instant::now() + wait, PAUSES.0, Err("it did not answer".into()));
    while let Ok(answer) = timeout_at(deadline, target.version()).await {
        last = answer;
        if last.as_deref().is_ok_and(|it| it == wanted) {
            break;
        }
        target.is_ours()?;
        sleep_until(deadline.min(Instant::now() + pause)).await;
        if Instant::now() >= deadline {
            break;
        }
        pause = (pause * 2).min(PAUSES.1);
    }
    last
}

impl Outcome {
    pub fn unchanged(version: Option<String>, comment: String) -> Self {
        Self { result: true, comment, old: version.clone(), new: version, is_sent: false, staged: None }
    }
}

impl From<Outcome> for Map {
    fn from(Outcome { result, comment, old, new, is_sent, staged }: Outcome) -> Self {
        let mut fields = map! { "result" => result, "comment" => comment, "old" => old, "new" => new };
        fields.extend(map! { "sent" => is_sent, "verified" => result && staged.is_none() });
        fields.extend(staged.map(|version| ("staged".into(), version.into())));
        fields
    }
}
