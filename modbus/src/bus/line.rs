//! One request and its reply, with the timing that keeps them paired.

use std::collections::HashMap;

use sylvite_device::DeviceError;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::Member;
use super::framing::{Framing, MAX_NOISE};
use super::wire::{Mode, Wire};
use crate::pdu::Request;

const FRAME: usize = 256;

pub struct Line {
    wire: Wire,
    mode: Mode,
    framing: Framing,
    /// When the line was last heard. It lies ahead while a reply is due, in case that call is dropped.
    busy_until: Instant,
    /// RTU units that may still answer an earlier request.
    left_alone: HashMap<u8, Instant>,
}

pub enum Failure {
    Silence,
    /// The line is still good.
    Call(DeviceError),
    Wire(String),
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::Wire(error.to_string())
    }
}

impl Line {
    pub fn new(wire: Wire, mode: Mode) -> Self {
        let framing = Framing::new(mode != Mode::Tcp);
        Self { wire, mode, framing, busy_until: Instant::now(), left_alone: HashMap::new() }
    }

    pub fn left_alone_until(&self, unit: u8) -> Option<Instant> {
        self.left_alone.get(&unit).copied().filter(|until| *until > Instant::now())
    }

    pub async fn exchange(&mut self, member: &Member, request: &Request, pdu: &[u8]) -> Result<Vec<u8>, Failure> {
        self.await_silence(member).await?;
        // Reads too: a bus has one master, and a second one's frames would spoil the first one's writes.
        member.fence.check().map_err(Failure::Call)?;
        let reply_length = match request {
            Request::Identify { .. } => FRAME,
            _ => request.bytes_expected().unwrap_or(3) + 5,
        };
        let deadline = Instant::now() + member.reply_timeout + self.mode.time_for(pdu.len() + 3 + reply_length);
        if self.framing.is_rtu {
            self.busy_until = deadline;
            self.left_alone.insert(member.unit, deadline + member.late_wait);
        }
        let frame = self.framing.begin(member.unit, pdu, request.bytes_expected());
        timeout_at(deadline, self.wire.write(frame)).await.map_err(|_| Failure::Wire("it takes no bytes".into()))??;
        let reply = timeout_at(deadline, self.reply()).await;
        self.busy_until = Instant::now();
        let reply = reply.map_err(|_| match self.framing.instead() {
            Some(what) => Failure::Call(DeviceError::broken(format!("{request} got {what}"))),
            None => Failure::Silence,
        })??;
        self.left_alone.remove(&member.unit);
        Ok(reply)
    }

    async fn reply(&mut self) -> Result<Vec<u8>, Failure> {
        let mut buffer = [0; FRAME];
        loop {
            let bytes = self.wire.read(&mut buffer).await?;
            if let Some(reply) = self.framing.handle(bytes).map_err(|why| self.unreadable(why))? {
                return Ok(reply);
            }
            tokio::task::yield_now().await;
        }
    }

    /// RTU finds its place again at the next silence. TCP cannot.
    fn unreadable(&self, why: &str) -> Failure {
        if self.framing.is_rtu { Failure::Call(DeviceError::broken(why)) } else { Failure::Wire(why.into()) }
    }

    async fn await_silence(&mut self, member: &Member) -> Result<(), Failure> {
        let give_up = self.busy_until.max(Instant::now()) + member.gap + member.reply_timeout;
        loop {
            let quiet_at = self.busy_until + member.gap.max(self.mode.gap());
            if quiet_at > Instant::now() {
                sleep_until(quiet_at).await;
            }
            if !self.discard_waiting()? || !self.framing.is_rtu {
                return Ok(());
            }
            if Instant::now() > give_up {
                return Err(self.unreadable("the line is flooded, and never falls silent"));
            }
        }
    }

    /// Drops what arrived while no reply was awaited, and says whether there was any.
    pub fn discard_waiting(&mut self) -> Result<bool, Failure> {
        let mut buffer = [0; MAX_NOISE];
        let bytes = self.wire.read_waiting(&mut buffer)?;
        if !self.framing.is_rtu {
            self.framing.handle(bytes).map_err(|why| self.unreadable(why))?;
        } else if !bytes.is_empty() {
            self.busy_until = self.busy_until.max(Instant::now());
        }
        Ok(!bytes.is_empty())
    }
}
