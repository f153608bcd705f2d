//! Gathers the reply to one command. It has no socket and no clock.

use sylvite_device::{DeviceError, MAX_REPLY, Pattern, Result};

use super::protocol::Protocol;
use crate::shell::{matches, tells_of_error};
use crate::text::Unsolicited;

const MAX_LINE: usize = 64 << 10;

/// Splits at CR, LF or both, and passes over blank lines.
#[derive(Default)]
pub struct Lines {
    pub unfinished: Vec<u8>,
}

impl Lines {
    pub fn handle(&mut self, bytes: &[u8]) -> Result<Vec<Vec<u8>>> {
        let mut lines = Vec::new();
        for &byte in bytes {
            match byte {
                b'\r' | b'\n' => lines.push(std::mem::take(&mut self.unfinished).trim_ascii_end().to_vec()),
                _ if self.unfinished.len() < MAX_LINE => self.unfinished.push(byte),
                _ => return Err(DeviceError::broken(format!("a line is longer than {} KiB", MAX_LINE >> 10))),
            }
        }
        lines.retain(|line| !line.is_empty());
        Ok(lines)
    }
}

pub struct Reply<'a> {
    protocol: &'a Protocol,
    command: &'a str,
    last: Option<&'a Pattern>,
    has_echoed: bool,
    pub text: Vec<u8>,
    pub is_error: bool,
    pub is_whole: bool,
}

impl<'a> Reply<'a> {
    /// `last` stands in for the protocol's own way of ending a reply.
    pub fn new(protocol: &'a Protocol, command: &'a str, last: Option<&'a Pattern>) -> Self {
        Self { protocol, command, last, has_echoed: false, text: Vec::new(), is_error: false, is_whole: false }
    }

    pub fn handle_line(&mut self, bytes: &[u8], unsolicited: &Unsolicited) -> Result<()> {
        let (line, protocol) = (String::from_utf8_lossy(bytes), self.protocol);
        let may_echo = protocol.echo != Some(false) && !self.has_echoed && self.text.is_empty();
        if may_echo && line.trim() == self.command.trim() {
            self.has_echoed = true;
        } else if self.is_whole || self.awaits_echo() || self.is_unsolicited(&line) {
            unsolicited.push(&line);
        } else if self.text.len() + bytes.len() >= MAX_REPLY {
            return Err(DeviceError::broken(format!("the reply is longer than {} MiB", MAX_REPLY >> 20)));
        } else {
            self.text.extend((!self.text.is_empty()).then_some(b'\n'));
            self.text.extend_from_slice(bytes);
            self.is_error |= tells_of_error(&protocol.errors, &line);
            self.is_whole = match self.last.or(protocol.r#final.as_ref()) {
                Some(last) => self.is_error || last.is_in(&line),
                None => protocol.prompt.is_none() && protocol.quiet.is_none(),
            };
        }
        Ok(())
    }

    /// Says whether the unfinished line is the prompt, which ends the reply.
    pub fn handle_unfinished(&mut self, bytes: &[u8]) -> bool {
        let is_prompt = matches(&self.protocol.prompt, String::from_utf8_lossy(bytes).trim_end());
        self.is_whole |= is_prompt && self.last.is_none() && !self.awaits_echo();
        is_prompt
    }

    fn awaits_echo(&self) -> bool {
        self.protocol.echo == Some(true) && !self.has_echoed && !self.command.trim().is_empty()
    }

    /// A modem announces `+CREG: 1` by itself, and answers `AT+CREG?` in the same words.
    fn is_unsolicited(&self, line: &str) -> bool {
        let is_asked_for = |(label, _): (&str, _)| self.command.to_uppercase().contains(&label.to_uppercase());
        let is_awaited = self.last.is_some_and(|last| last.is_in(line));
        matches(&self.protocol.unsolicited, line) && !is_awaited && !line.split_once(':').is_some_and(is_asked_for)
    }
}
