//! The driver for a protocol of commands and replies in lines, as microcontrollers and modems have.

#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod limits;
mod points;
mod protocol;
mod reply;

use std::collections::HashMap;
use std::sync::Arc;
use std::task::Waker;

use points::Points;
use protocol::Protocol;
use reply::{Lines, Reply};
use sylvite_common::{Map, Value};
use sylvite_device::{BoxFuture, Connection, Context, DeviceError, Driver, Pattern, Profile, Result, Settings};
use tokio::time::{Instant, timeout};

use crate::request;
use crate::shell::matches;
use crate::text::{Unsolicited, one_line, refusal};
use crate::wire::{Endpoint, Wire};

/// How long a ping goes unanswered before it is sent again, in multiples of the option `settle`.
const PATIENCE: u32 = 20;

/// The first pings may be spoiled by noise, or by half a line that the device already had.
const MAX_WRONG_PINGS: usize = 4;

pub struct LineDriver {
    endpoint: Endpoint,
    context: Context,
    spoken: Arc<(Protocol, Points)>,
    pub unsolicited: Unsolicited,
}

pub struct Line {
    wire: Wire,
    spoken: Arc<(Protocol, Points)>,
    lines: Lines,
    /// A reply to something earlier may be on its way.
    is_lost: bool,
    /// The answers to pings may still be on their way, since no other command has been answered.
    may_owe_pings: bool,
    pub unsolicited: Unsolicited,
}

pub fn check(profile: &Profile) -> Result<()> {
    Protocol::of(profile).and(Points::of(profile)).and_then(|_| request::check_all(profile))
}

pub fn make(settings: &mut Settings, context: Context) -> Result<Box<dyn Driver>> {
    let spoken = Arc::new((Protocol::of(&context.profile)?, Points::of(&context.profile)?));
    let endpoint = Endpoint::from_settings(settings)?;
    Ok(Box::new(LineDriver { endpoint, context, spoken, unsolicited: Unsolicited::default() }))
}

impl Driver for LineDriver {
    fn address(&self) -> String {
        self.endpoint.address()
    }

    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Connection>>> {
        Box::pin(async move {
            let wire = self.endpoint.open(self.context.fence.clone()).await?;
            let (spoken, unsolicited) = (self.spoken.clone(), self.unsolicited.clone());
            let mut line =
                Line { wire, spoken, lines: Lines::default(), is_lost: true, may_owe_pings: true, unsolicited };
            line.get_in_step().await?;
            for command in &self.spoken.0.setup {
                line.run(command).await?;
            }
            Ok(Box::new(line) as _)
        })
    }
}

impl Line {
    /// The reply, even if it is a refusal.
    pub async fn send(&mut self, command: &str, last: Option<&Pattern>) -> Result<String> {
        let (text, _) = self.ask(command, last).await?;
        // The device may have more to say than the caller waited for.
        self.is_lost |= last.is_some();
        Ok(text)
    }

    pub async fn lend_wire(&mut self) -> Result<&mut Wire> {
        self.catch_up()?;
        self.is_lost = true;
        Ok(&mut self.wire)
    }

    async fn run(&mut self, command: &str) -> Result<String> {
        let (text, is_error) = self.ask(command, None).await?;
        if is_error { Err(refusal(command, &text)) } else { Ok(text) }
    }

    /// Also says whether the reply is a refusal.
    async fn ask(&mut self, command: &str, last: Option<&Pattern>) -> Result<(String, bool)> {
        one_line(command)?;
        if self.is_lost {
            self.get_in_step().await?;
        }
        let (text, is_error) = self.exchange(command, last).await?;
        Ok((self.spoken.0.encoding.decode(text)?, is_error))
    }

    /// A device answers in order, so once it has answered a ping and gone quiet, it owes no earlier reply.
    async fn get_in_step(&mut self) -> Result<()> {
        let (protocol, mut wrong) = (&self.spoken.clone().0, 0);
        let patience = protocol.settle.0 * PATIENCE + protocol.quiet.map(|it| it.0).unwrap_or_default();
        loop {
            let Ok(answered) = timeout(patience, self.exchange(&protocol.ping, None)).await else {
                continue;
            };
            let (text, is_error) = answered?;
            self.skip_until_quiet().await?;
            let text = String::from_utf8_lossy(&text);
            if !is_error && !text.is_empty() && protocol.ping_reply.as_ref().is_none_or(|it| it.is_in(&text)) {
                (self.is_lost, self.may_owe_pings) = (false, true);
                return Ok(());
            }
            wrong += usize::from(!text.is_empty());
            if wrong == MAX_WRONG_PINGS {
                return Err(DeviceError::broken(refusal(&protocol.ping, &text)));
            }
        }
    }

    async fn exchange(&mut self, command: &str, last: Option<&Pattern>) -> Result<(Vec<u8>, bool)> {
        let protocol = &self.spoken.clone().0;
        let keys = protocol.encoding.encode(&format!("{command}{}", protocol.newline))?;
        self.catch_up()?;
        if !self.lines.unfinished.is_empty() {
            self.skip_until_quiet().await?;
        }
        self.wire.write(&keys).await?;
        let mut reply = Reply::new(protocol, command, last);
        let is_ping = command.eq_ignore_ascii_case(&protocol.ping);
        let mut quiet_since = Instant::now();
        while !reply.is_whole {
            let bytes = match protocol.quiet.filter(|_| last.is_none()) {
                Some(quiet) => self.wire.read_before(quiet_since + quiet.0).await?,
                None => Some(self.wire.read().await?),
            };
            let Some(bytes) = bytes else {
                // Silence does not prove that the reply is over.
                self.is_lost |= reply.text.is_empty() || !self.lines.unfinished.is_empty();
                break;
            };
            let length = reply.text.len();
            for line in self.lines.handle(&bytes)? {
                reply.handle_line(&line, &self.unsolicited)?;
                let is_pong = || matches(&protocol.ping_reply, &String::from_utf8_lossy(&reply.text));
                if reply.is_whole && self.may_owe_pings && !is_ping && is_pong() {
                    reply = Reply::new(protocol, command, last);
                }
            }
            if reply.handle_unfinished(&self.lines.unfinished) {
                self.lines.unfinished.clear();
            }
            if reply.text.len() != length || !self.lines.unfinished.is_empty() {
                quiet_since = Instant::now();
            }
        }
        self.may_owe_pings &= is_ping;
        Ok((reply.text, reply.is_error))
    }

    fn catch_up(&mut self) -> Result<()> {
        let backlog = self.wire.backlog(Waker::noop())?;
        self.skip(&backlog).map(drop)
    }

    /// Keeps the lines as unsolicited, and says whether any may be part of a reply.
    fn skip(&mut self, bytes: &[u8]) -> Result<bool> {
        let mut may_be_reply = false;
        for line in self.lines.handle(bytes)? {
            let line = String::from_utf8_lossy(&line);
            may_be_reply |= !matches(&self.spoken.0.unsolicited, &line);
            self.unsolicited.push(&line);
        }
        Ok(may_be_reply)
    }

    async fn skip_until_quiet(&mut self) -> Result<()> {
        let mut since = Instant::now();
        while let Some(bytes) = self.wire.read_before(since + self.spoken.0.settle.0).await? {
            if self.skip(&bytes)? || !self.lines.unfinished.is_empty() {
                since = Instant::now();
            }
        }
        self.lines.unfinished.clear();
        Ok(())
    }
}

impl Connection for Line {
    fn is_open(&mut self) -> bool {
        self.catch_up().is_ok()
    }

    fn overhear(&mut self, waker: &Waker) -> bool {
        self.wire.backlog(waker).and_then(|backlog| self.skip(&backlog)).is_ok()
    }

    fn ping(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let protocol = &self.spoken.clone().0;
            let text = self.run(&protocol.ping).await?;
            let is_right = !text.is_empty() && protocol.ping_reply.as_ref().is_none_or(|it| it.is_in(&text));
            if is_right { Ok(()) } else { self.get_in_step().await }
        })
    }

    fn fetch<'a>(&'a mut self, request: &'a Value, args: &'a Map) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move { self.run(&request::command(request, args)?).await })
    }

    fn cli<'a>(&'a mut self, command: &'a str) -> BoxFuture<'a, Result<String>> {
        Box::pin(self.run(command))
    }

    fn read_points<'a>(&'a mut self, names: &'a [String]) -> BoxFuture<'a, Result<Map>> {
        Box::pin(async move {
            let points = &self.spoken.clone().1;
            let readable = points.0.iter().filter(|(_, point)| point.read.is_some()).map(|(name, _)| name);
            let names: Vec<&String> = if names.is_empty() { readable.collect() } else { names.iter().collect() };
            let (mut values, mut replies) = (Map::new(), HashMap::new());
            for name in names {
                let (point, failed) =
                    (points.get(name)?, |why: &str| DeviceError::invalid(format!("cannot read {name}: {why}")));
                let command = point.read.as_ref().ok_or_else(|| failed("it can only be written"))?;
                // Points that share a command are of one moment.
                if !replies.contains_key(command) {
                    replies.insert(command, self.run(command).await?);
                }
                values.insert(name.into(), point.value_in(&replies[command]).map_err(|why| failed(&why))?);
            }
            Ok(values)
        })
    }

    fn write_points<'a>(&'a mut self, values: &'a Map) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let command = |(name, value): (&Value, &Value)| {
                let name = name.py_str();
                let command = self.spoken.1.get(&name)?.command(value);
                Ok((command.map_err(|why| DeviceError::invalid(format!("cannot write {name}: {why}")))?, name))
            };
            let commands: Vec<(String, String)> = values.iter().map(command).collect::<Result<_>>()?;
            let mut written = String::new();
            for (command, name) in commands {
                self.run(&command).await.map_err(|error| error.map_text(&|why| format!("{why}{written}")))?;
                written += &format!("; {name} was written");
            }
            Ok(())
        })
    }
}
