//! How one line protocol is spoken: a profile's `options`.

use std::time::Duration;

use serde::Deserialize;
use sylvite_device::{DeviceError, Pattern, Profile, Result};

use crate::text::{Encoding, Seconds, one_line, section};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Protocol {
    /// A harmless command.
    pub ping: String,
    /// In the reply to `ping`, and to no other command.
    pub ping_reply: Option<Pattern>,
    #[serde(default)]
    pub setup: Vec<String>,
    #[serde(default = "line_feed")]
    pub newline: String,
    /// Whether the device repeats each command. If not given, it may.
    pub echo: Option<bool>,
    /// The last line of a reply. With none of this and the next two, a reply is one line.
    pub r#final: Option<Pattern>,
    /// What follows a reply, with no line ending.
    pub prompt: Option<Pattern>,
    /// The silence that ends a reply.
    pub quiet: Option<Seconds>,
    /// The last line of a reply that is a refusal.
    pub errors: Option<Pattern>,
    pub unsolicited: Option<Pattern>,
    #[serde(default)]
    pub encoding: Encoding,
    #[serde(default = "a_moment")]
    pub settle: Seconds,
}

fn line_feed() -> String {
    "\n".into()
}

fn a_moment() -> Seconds {
    Seconds(Duration::from_millis(100))
}

impl Protocol {
    pub fn of(profile: &Profile) -> Result<Self> {
        let protocol: Self = section("options", &profile.options)?;
        let checked = protocol.setup.iter().chain([&protocol.ping]).try_for_each(|it| one_line(it).map(drop));
        checked.map(|()| protocol).map_err(|why| DeviceError::invalid(format!("options: {why}")))
    }
}
