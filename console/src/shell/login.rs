//! Gets from wherever a console was left to a prompt. It only decides what to type.

use sylvite_device::{DeviceError, Password, Result};

use super::dialect::Dialect;
use super::transcript::{Prompt, Sight, Transcript};

/// As many times as a device asks for a password before it gives up.
const MAX_BLANKS: usize = 3;

#[derive(Default)]
pub struct Credentials {
    pub username: Option<String>,
    pub password: Option<Password>,
    pub enable_password: Option<Password>,
}

#[derive(Default)]
pub struct Login {
    last: Typed,
    has_sent_password: bool,
    blanks: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Typed {
    #[default]
    Other,
    Username,
    Marker,
}

pub enum Step {
    Type(String),
    /// Type this, and ignore all that comes before its echo.
    Mark(String),
    Done(Prompt),
}

impl Login {
    /// Called when the console has gone quiet. The password is tried once, so that no account gets locked.
    pub fn next(&mut self, seen: &Transcript, dialect: &Dialect, who: &Credentials) -> Result<Step> {
        let line = |text: &str| Step::Type(format!("{text}{}", dialect.newline));
        let lacks = |what| DeviceError::broken(format!("the console asks for a {what}, and `{what}` is not set"));
        let last = std::mem::take(&mut self.last);
        Ok(match seen.sight() {
            Some(Sight::Prompt(prompt)) if last == Typed::Marker => Step::Done(prompt),
            // It may be a line of a banner, or the end of a late reply with more prompts to follow.
            Some(Sight::Prompt(_)) => {
                self.last = Typed::Marker;
                Step::Mark(dialect.comment.as_ref().map_or(String::new(), |it| format!("{it} {:x}", fastrand::u64(..))))
            }
            Some(Sight::Username | Sight::Password) if self.has_sent_password => {
                return Err(DeviceError::broken(format!("the login was refused: {}", seen.last_words())));
            }
            Some(Sight::Username) => {
                self.last = Typed::Username;
                line(who.username.as_ref().ok_or_else(|| lacks("username"))?)
            }
            // Somebody else gave the name that it wants a password for.
            Some(Sight::Password) if last != Typed::Username && who.username.is_some() && self.blanks < MAX_BLANKS => {
                self.blanks += 1;
                line("")
            }
            Some(Sight::Password) => {
                self.has_sent_password = true;
                line(who.password.as_ref().ok_or_else(|| lacks("password"))?.expose())
            }
            // Some consoles page even the empty answer to the marker.
            Some(Sight::Pager | Sight::PagerEnd) => {
                self.last = last;
                Step::Type(dialect.pager_quit.clone())
            }
            Some(Sight::Question) | None => match dialect.banners.iter().find(|it| it.when.is_in(&seen.tail())) {
                Some(banner) => Step::Type(banner.send.clone()),
                // A bare Enter would run a half-typed line, or confirm a reload.
                None => line(&format!("{}{}", dialect.interrupt, dialect.erase)),
            },
        })
    }

    /// Whether the device may be asking a server about us, and is not to be interrupted soon.
    pub fn is_under_way(&self) -> bool {
        self.has_sent_password || self.last == Typed::Username
    }
}
