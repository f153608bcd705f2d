//! The arguments that every update has.

use std::time::Duration;

use sylvite_common::Value;
use sylvite_common::function::{FromArg, Result};
use sylvite_macros::FromArgs;

pub(crate) const DEFAULT_WAIT: f64 = 300.0;

#[derive(FromArgs)]
pub struct Order {
    /// The image, under `salt://`.
    pub source: String,
    /// Its SHA-256 or SHA-512, or a file of such hashes under `salt://`.
    pub source_hash: String,
    /// What the device must report afterwards. If it does already, nothing is sent.
    pub version: Version,
    /// A detached signature of the image, under `salt://`.
    pub(crate) signature: Option<String>,
    /// The key for that, in PEM: the text, a file under `salt://`, or a path on the minion or proxy.
    pub(crate) public_key: Option<String>,
    /// Send it whatever version the device has, or if that cannot be read.
    #[default(false)]
    pub(crate) force: bool,
    /// Seconds for sending and installing.
    #[default(3600.0)]
    timeout: f64,
    /// Seconds for the device to report the version afterwards.
    #[default(DEFAULT_WAIT)]
    wait: f64,
    pub(crate) saltenv: Option<String>,
}

pub struct Version(pub String);

impl FromArg for Version {
    fn from_arg(value: Value) -> Result<Self, String> {
        match value.exposed() {
            Value::Float(_) => Err("must be in quotes, since YAML reads 1.10 as the number 1.1".into()),
            value => match String::from_arg(value)?.trim() {
                text if text.is_empty() || text.contains(char::is_control) => Err("must be one line of text".into()),
                text => Ok(Self(text.to_owned())),
            },
        }
    }
}

impl Order {
    pub(crate) fn timeout(&self) -> Result<Duration> {
        seconds("timeout", self.timeout)
    }

    pub(crate) fn wait(&self) -> Result<Duration> {
        seconds("wait", self.wait)
    }
}

pub(crate) fn seconds(name: &str, count: f64) -> Result<Duration> {
    let span = (0.1..=86_400.0).contains(&count).then(|| Duration::from_secs_f64(count));
    Ok(span.ok_or_else(|| format!("`{name}` must be 0.1 to 86400 seconds"))?)
}
