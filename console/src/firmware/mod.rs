//! Firmware over the wire: the lines that enter a loader, XMODEM or YMODEM, and the lines that follow.

#[cfg(test)]
mod fuzz;
mod modem;
mod port;

use std::time::Duration;

use modem::{CANCEL, Protocol, Sender};
use port::Port;
use serde::Deserialize;
use sylvite_common::{Map, Value};
use sylvite_device::{Connection, DeviceError, Pattern, Profile, Result, fill};
use sylvite_firmware::{Delivery, Image};
use tokio::time::Instant;

use crate::raw::lend_wire;
use crate::request::word;
use crate::text::{Seconds, brief, section};

const REPLY_TIMEOUT: Duration = Duration::from_secs(30);

/// A profile's `firmware`, with a call's arguments over it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Loader {
    method: Protocol,
    #[serde(default)]
    before: Vec<Step>,
    #[serde(default)]
    after: Vec<Step>,
    /// Leaves the loader after a failure.
    #[serde(default)]
    recover: Vec<Step>,
    errors: Option<Pattern>,
    newline: Option<String>,
    reply_timeout: Option<Seconds>,
}

/// Its parts are done in this order.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    /// A line.
    send: Option<String>,
    /// Text with no line ending.
    keys: Option<String>,
    expect: Option<Pattern>,
    timeout: Option<f64>,
    pause: Option<Seconds>,
}

impl Loader {
    pub fn read(profile: &Profile, how: Map) -> Result<Self> {
        let mut loader: Self = section("firmware", &how.into())?;
        let usual = if profile.driver == crate::LINE.name { "\n" } else { "\r" };
        loader.newline.get_or_insert(profile.options.get("newline").and_then(Value::as_str).unwrap_or(usual).into());
        for step in loader.steps() {
            if step.timeout.is_some_and(|it| !(0.001..=3600.0).contains(&it)) {
                return Err(DeviceError::invalid("firmware: a step's `timeout` is 0.001 to 3600 seconds"));
            }
            loader.keys(step, &Image::stand_ins()).map_err(|why| DeviceError::invalid(format!("firmware: {why}")))?;
        }
        Ok(loader)
    }

    pub(crate) fn check(profile: &Profile) -> Result<()> {
        profile.firmware_method().map_or(Ok(()), |how| Self::read(profile, how).map(drop))
    }

    pub async fn send(&self, connection: &mut dyn Connection, image: &Image) -> Result<Delivery> {
        let args = image.placeholders();
        // A line that cannot be typed must show before the device is in its loader.
        self.steps().try_for_each(|step| self.keys(step, &args).map(drop))?;
        let mut port = Port::new(lend_wire(connection).await?);
        let mut sent = self.load(&mut port, image, &args).await;
        if sent.is_err()
            && let Err(why) = self.run(&mut port, &self.recover, &args).await
        {
            sent = sent.map_err(|error| error.map_text(&|text| format!("{text}; `recover` failed too: {why}")));
        }
        self.leave(port, &sent).await;
        sent
    }

    /// Words that the device has answered need no time to reach it.
    async fn leave(&self, port: Port<'_>, sent: &Result<Delivery>) {
        if !(matches!(sent, Ok(Delivery::Taken)) && self.after.last().is_some_and(|it| it.expect.is_some())) {
            port.finish(self.patience()).await;
        }
    }

    async fn load(&self, port: &mut Port<'_>, image: &Image, args: &Map) -> Result<Delivery> {
        self.run(port, &self.before, args).await?;
        if let Err(why) = Sender::new(port, self.patience()).send(self.method, image).await {
            // If the wire is gone, so is the transfer.
            _ = port.write(CANCEL).await;
            return Err(why);
        }
        match self.run(port, &self.after, args).await {
            // A USB port vanishes when its board restarts.
            Err(DeviceError::Broken(why)) => Ok(Delivery::Unanswered(why)),
            done => done.map(|()| Delivery::Taken),
        }
    }

    async fn run(&self, port: &mut Port<'_>, steps: &[Step], args: &Map) -> Result<()> {
        for step in steps {
            let keys = self.keys(step, args)?;
            if !keys.is_empty() {
                port.drain()?;
                port.write(keys.as_bytes()).await?;
            }
            if let Some(pattern) = &step.expect {
                self.expect(port, pattern, step.timeout.map_or(self.patience(), Duration::from_secs_f64)).await?;
            }
            tokio::time::sleep(step.pause.map(|it| it.0).unwrap_or_default()).await;
        }
        Ok(())
    }

    /// It stops at the end of the line that matches, or of what has arrived, and leaves the rest for what comes next.
    async fn expect(&self, port: &mut Port<'_>, pattern: &Pattern, patience: Duration) -> Result<()> {
        let deadline = Instant::now() + patience;
        while let Some(byte) = port.read(deadline).await? {
            if byte != b'\n' && !port.is_caught_up() {
                continue;
            }
            let heard = port.heard().replace('\r', "");
            if let Some(error) = self.errors.as_ref().and_then(|errors| errors.find(&heard)) {
                return Err(DeviceError::refused(format!("the device said: {}", brief(heard[error.start..].trim()))));
            } else if pattern.is_in(&heard) {
                port.forget();
                return Ok(());
            }
        }
        let (pattern, words) = (pattern.regex().as_str(), port.last_words());
        Err(DeviceError::refused(format!("`{pattern}` did not come within {patience:?}{words}")))
    }

    fn keys(&self, step: &Step, args: &Map) -> Result<String> {
        let line = step.send.as_ref().map(|line| format!("{line}{}", self.newline.as_deref().unwrap_or_default()));
        fill(&(line.unwrap_or_default() + step.keys.as_deref().unwrap_or_default()), args, word)
    }

    fn steps(&self) -> impl Iterator<Item = &Step> {
        self.before.iter().chain(&self.after).chain(&self.recover)
    }

    fn patience(&self) -> Duration {
        self.reply_timeout.map_or(REPLY_TIMEOUT, |it| it.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_unanswered_words_are_waited_for() {
        let (taken, failed) = (|| Ok(Delivery::Taken), Err(DeviceError::refused("no")));
        for (after, sent, millis) in [
            ("[{send: save, expect: ok}]", taken(), 0),
            ("[{send: save, expect: ok}]", failed, 250),
            ("[{send: save, expect: ok}, {send: boot}]", taken(), 250),
            ("[]", taken(), 250),
        ] {
            let written = sylvite_common::yaml::load(&format!("{{method: xmodem, after: {after}}}")).unwrap();
            let ((mut wire, _far), start) = (crate::wire::limits::after(&[]).await, Instant::now());
            section::<Loader>("firmware", &written).unwrap().leave(Port::new(&mut wire), &sent).await;
            assert_eq!(start.elapsed().as_millis(), millis, "{after}");
        }
    }
}
