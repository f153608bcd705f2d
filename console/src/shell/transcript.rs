//! What a console has said since something was last typed. It has no socket and no clock.

use std::sync::Arc;

use sylvite_device::{DeviceError, MAX_REPLY, Result};

use super::dialect::{Dialect, matches};
use super::screen::Screen;
use crate::text::{Unsolicited, brief};

/// A longer line is never a prompt, and only this much of one is searched for the start of a log message.
const MAX_PROMPT: usize = 512;

const MAX_LINE: usize = 1 << 20;

/// A name that is cut shorter than this is another name.
const MIN_CUT_NAME: usize = 10;

pub struct Transcript {
    dialect: Arc<Dialect>,
    screen: Screen,
    /// The part of the echo that is still to come, last byte first. The output starts on the line after it.
    echo: Option<Vec<u8>>,
    /// It ends with a line that is not blank.
    output: Vec<u8>,
    /// The blank lines that follow the output.
    blanks: usize,
    received: usize,
    keeps_log: bool,
    /// A log message has pushed the line that was showing up the screen.
    follows_log: bool,
    unsolicited: Unsolicited,
    /// No command is under way.
    is_idle: bool,
    /// The device's name, as its prompt has it.
    pub name: String,
}

/// What the console is waiting at.
#[derive(Clone, Debug, PartialEq)]
pub enum Sight {
    Prompt(Prompt),
    Pager,
    PagerEnd,
    Username,
    Password,
    Question,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prompt {
    pub mode: Mode,
    pub name: String,
    /// All but the name, such as `(config-if)#`.
    pub context: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mode {
    #[default]
    User,
    Enabled,
    Config,
}

impl Transcript {
    pub fn new(dialect: Arc<Dialect>, unsolicited: Unsolicited) -> Self {
        let (screen, output, name) = Default::default();
        Self {
            dialect,
            screen,
            echo: None,
            output,
            blanks: 0,
            received: 0,
            keeps_log: false,
            follows_log: false,
            unsolicited,
            is_idle: false,
            name,
        }
    }

    /// Forgets all that was said. If `echo` is given, so is all that comes before it, such as a late reply.
    pub fn restart(&mut self, echo: Option<&[u8]>) {
        self.keeps_log = echo.is_some_and(|it| matches(&self.dialect.shows_log, &String::from_utf8_lossy(it)));
        let visible = |echo: &[u8]| echo.iter().rev().copied().filter(u8::is_ascii_graphic).collect();
        self.echo = echo.filter(|_| self.dialect.echo).map(visible);
        self.screen.only_appends = self.echo.is_some();
        (self.output, self.blanks, self.received) = (Vec::new(), 0, 0);
        self.forget_line();
    }

    pub fn forget_line(&mut self) {
        self.screen.take();
        self.follows_log = false;
    }

    /// What comes between commands. Listeners hear each line of it, whether or not it looks like a log message.
    pub fn handle_unasked(&mut self, bytes: &[u8]) -> Result<()> {
        self.is_idle = true;
        let handled = self.handle(bytes);
        self.is_idle = false;
        handled
    }

    pub fn handle(&mut self, bytes: &[u8]) -> Result<()> {
        self.received += bytes.len();
        if self.received > MAX_REPLY {
            return Err(DeviceError::broken(format!("the reply is longer than {} MiB", MAX_REPLY >> 20)));
        }
        for &byte in bytes {
            if let Some(line) = self.screen.handle(byte) {
                self.add_line(line);
            }
        }
        if self.screen.width() > MAX_LINE {
            return Err(DeviceError::broken(format!("a line is longer than {} MiB", MAX_LINE >> 20)));
        }
        Ok(())
    }

    fn add_line(&mut self, mut line: Vec<u8>) {
        if let Some(start) = self.log_start(&line) {
            self.unsolicited.push(&String::from_utf8_lossy(&line.split_off(start)));
            // Most devices start a new line for a message.
            if line.is_empty() {
                self.blanks = self.blanks.saturating_sub(1);
            }
            self.follows_log = true;
            if self.echo.is_some() || !self.is_own_prompt(&line) {
                return self.screen.resume(line);
            }
        } else if !line.is_empty() {
            self.follows_log = false;
            if self.is_idle {
                self.unsolicited.tell(&String::from_utf8_lossy(&line));
            }
        }
        let Some(echo) = &mut self.echo else { return self.add_output(&line) };
        // A line editor adds spaces and redraws, so it is enough that the characters come in order.
        line.iter().for_each(|byte| _ = echo.pop_if(|next| next == byte));
        self.echo.take_if(|echo| echo.is_empty());
        self.screen.only_appends = self.echo.is_some();
    }

    fn add_output(&mut self, line: &[u8]) {
        if line.is_empty() {
            self.blanks += 1;
            return;
        }
        let breaks = if self.output.is_empty() { 0 } else { self.blanks + 1 };
        self.output.extend(std::iter::repeat_n(&b'\n', breaks).chain(line));
        self.blanks = 0;
    }

    fn log_start(&self, line: &[u8]) -> Option<usize> {
        let pattern = self.dialect.unsolicited.as_ref().filter(|_| !self.keeps_log || self.echo.is_some())?;
        Some(pattern.find(line[..line.len().min(MAX_PROMPT)].utf8_chunks().next()?.valid())?.start)
    }

    pub fn sight(&self) -> Option<Sight> {
        let (line, dialect) = (self.showing()?, &self.dialect);
        let others = [
            (&dialect.pager, Sight::Pager),
            (&dialect.pager_end, Sight::PagerEnd),
            (&dialect.username_prompt, Sight::Username),
            (&dialect.password_prompt, Sight::Password),
            (&dialect.questions, Sight::Question),
        ];
        let other = || others.into_iter().find(|(pattern, _)| matches(pattern, &line)).map(|(_, sight)| sight);
        self.prompt(&line).map(Sight::Prompt).or_else(other)
    }

    /// The unfinished line, once the echo is over.
    pub fn showing(&self) -> Option<String> {
        let line =
            if self.screen.line().is_empty() && self.follows_log { self.last_line() } else { self.screen.line() };
        (self.echo.is_none() && (1..MAX_PROMPT).contains(&line.len())).then(|| String::from_utf8_lossy(line).into())
    }

    /// The last finished line that is not blank.
    pub fn last_line(&self) -> &[u8] {
        self.output.rsplit(|byte| *byte == b'\n').next().unwrap_or_default()
    }

    fn prompt(&self, line: &str) -> Option<Prompt> {
        let prompts = &self.dialect.prompts;
        let all = [(&prompts.config, Mode::Config), (&prompts.enabled, Mode::Enabled), (&prompts.user, Mode::User)];
        all.into_iter().find_map(|(pattern, mode)| {
            let groups = pattern.as_ref()?.regex().captures(line).ok()??;
            let name = groups.get(1).map_or("", |it| it.as_str());
            Some(Prompt { mode, name: name.into(), context: line.replacen(name, "", 1) })
        })
    }

    /// Some devices shorten their name to make room for the mode.
    pub fn is_own(&self, prompt: &Prompt) -> bool {
        prompt.name == self.name || (prompt.name.len() >= MIN_CUT_NAME && self.name.starts_with(&prompt.name))
    }

    fn is_own_prompt(&self, line: &[u8]) -> bool {
        let prompt = || self.prompt(str::from_utf8(line.trim_ascii_end()).ok()?);
        line.len() < MAX_PROMPT && prompt().is_some_and(|it| self.is_own(&it))
    }

    /// Grows with everything but log messages, which must not keep a console from seeming quiet.
    pub fn progress(&self) -> usize {
        self.output.len()
    }

    pub fn awaits_echo(&self) -> bool {
        self.echo.is_some()
    }

    /// Whether there has been nothing but log messages and repeated prompts.
    pub fn is_uneventful(&self) -> bool {
        let mut lines = self.output.split(|byte| *byte == b'\n').chain([self.screen.line()]);
        lines.all(|line| line.is_empty() || self.is_own_prompt(line))
    }

    /// The end of what was said, to match a banner.
    pub fn tail(&self) -> String {
        let tail = &self.output[self.output.len().saturating_sub(4096)..];
        let line = self.screen.line();
        String::from_utf8_lossy(&[tail, b"\n", &line[..line.len().min(MAX_PROMPT)]].concat()).into()
    }

    /// The last few lines, for an error.
    pub fn last_words(&self) -> String {
        let tail = self.tail();
        let lines: Vec<&str> = tail.lines().filter(|line| !line.is_empty()).collect();
        brief(&lines[lines.len().saturating_sub(3)..].join(" "))
    }

    /// The output without its prompts, after which it starts afresh.
    pub fn finish(&mut self) -> Vec<u8> {
        while !self.output.is_empty() && self.is_own_prompt(self.last_line()) {
            let start = self.output.len() - self.last_line().len();
            self.output.truncate(self.output[..start].trim_ascii_end().len());
        }
        let output = std::mem::take(&mut self.output);
        self.restart(None);
        output
    }
}
