//! How one kind of console is configured: a profile's `options.config`.

use serde::Deserialize;
use sylvite_device::{DeviceError, Pattern, Result};

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    pub running: String,
    pub startup: Option<String>,
    /// Lines of a shown config that are not config.
    pub ignore: Option<Pattern>,
    /// Starts config mode on a device where each line takes effect at once.
    pub enter: Option<String>,
    pub session: Option<SessionCommands>,
    /// Makes a commit last through a restart.
    pub save: Option<String>,
    /// In place of `save`, only for a commit that was on trial and is confirmed.
    pub save_confirmed: Option<String>,
    pub timer: Option<Timer>,
    /// With `enter`: a whole config may be loaded, by removing each line that it lacks.
    #[serde(default)]
    pub replace: bool,
    /// Lines that are not to be loaded, since they act at once or end the session.
    pub forbidden: Option<Pattern>,
    /// Lines at the top that open a section, for text that has no indentation.
    pub sections: Option<Pattern>,
    /// Matches the name of a setting that has one value, so that a new one replaces the old.
    pub single: Option<Pattern>,
    /// Lines that are not in effect unless they are shown, so that `no` changes nothing if they are not.
    pub absent_unless_shown: Option<Pattern>,
    /// Sections in which the order of the lines matters.
    pub ordered: Option<Pattern>,
    #[serde(default)]
    pub blocks: Vec<Block>,
}

/// `{name}` in each stands for the session's name.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SessionCommands {
    pub enter: String,
    /// Empties the session's config, for `replace`.
    pub clear: Option<String>,
    pub show: String,
    pub diff: String,
    pub commit: String,
    pub abort: String,
    /// Keeps what `rollback` returns to.
    pub checkpoint: Option<String>,
    pub rollback: Option<String>,
}

/// The device's own way of undoing a commit that is not confirmed.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Timer {
    /// With `{minutes}`, or `{time}` for hh:mm:ss.
    pub start: String,
    pub confirm: String,
    pub cancel: String,
    pub max_minutes: Option<u32>,
    /// A commit waits. With sessions, the line that matches has the session's name.
    pub pending: Sign,
    /// The device is set up for the timer.
    pub needs: Option<Sign>,
}

/// Something that holds if a command's output matches.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sign {
    pub show: String,
    pub pattern: Pattern,
}

/// A command of several lines.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Block {
    /// Its first group, if it has one, is the delimiter that also ends the block.
    pub start: Pattern,
    /// The line that ends a block with no delimiter.
    pub end: Option<String>,
}

impl Rules {
    pub fn can_change(&self) -> bool {
        self.enter.is_some() || self.session.is_some()
    }

    pub fn check(&self) -> Result<()> {
        let is_endless = |block: &Block| block.end.is_none() && block.start.regex().captures_len() < 2;
        let why = match &self.session {
            Some(_) if self.enter.is_some() => "give `enter` or `session`, not both",
            Some(session) if !session.enter.contains("{name}") => "session.enter needs {name}",
            _ if self
                .timer
                .as_ref()
                .is_some_and(|it| !it.start.contains("{minutes}") && !it.start.contains("{time}")) =>
            {
                "timer.start needs {minutes} or {time}"
            }
            _ if self.blocks.iter().any(is_endless) => "a block needs `end`, or a group in `start` for its delimiter",
            _ => return Ok(()),
        };
        Err(DeviceError::invalid(format!("options.config: {why}")))
    }

    pub(super) fn name_of<'l>(&self, line: &'l str) -> Option<&'l str> {
        Some(&line[..self.single.as_ref()?.find(line)?.end])
    }
}
