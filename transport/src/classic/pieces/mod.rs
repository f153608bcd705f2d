//! Cuts a stream into whole messages, within limits on their size, their time and the memory of all together.

use std::sync::Arc;
use std::time::Duration;

use rmp::Marker;
use tokio::net::tcp::OwnedReadHalf;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use super::{ClassicError, MAX_ENVELOPE_ITEMS};

/// What any connection may hold without drawing on the budget.
pub(super) const SMALL: usize = 64 << 10;

/// From a message's first byte to its last.
const MESSAGE_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) trait Framing {
    /// How many bytes the message at the start takes at least. It is whole if that many are there.
    fn measure(&mut self, bytes: &[u8]) -> Result<usize, ClassicError>;
}

pub(super) struct Pieces<F> {
    socket: OwnedReadHalf,
    framing: F,
    most: usize,
    /// An idle connection holds no buffer.
    buffer: Vec<u8>,
    due: Option<Instant>,
    /// A permit for each byte of a large message, which is held until the next message is asked for.
    budget: Option<Arc<Semaphore>>,
    held: Option<OwnedSemaphorePermit>,
}

impl<F: Framing> Pieces<F> {
    pub fn new(socket: OwnedReadHalf, framing: F, most: usize, budget: Option<Arc<Semaphore>>) -> Self {
        Self { socket, framing, most, buffer: Vec::new(), due: None, budget, held: None }
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<Vec<u8>, ClassicError> {
        loop {
            let len = self.framing.measure(&self.buffer)?;
            if len > self.most {
                return Err(ClassicError::TooLarge(self.most));
            } else if len <= self.buffer.len() {
                let rest = self.buffer.split_off(len);
                self.due = None;
                return Ok(std::mem::replace(&mut self.buffer, rest));
            }
            self.charge()?;
            if self.buffer.is_empty() {
                self.socket.readable().await?;
            } else {
                let due = *self.due.get_or_insert_with(|| Instant::now() + MESSAGE_TIMEOUT);
                timeout_at(due, self.socket.readable()).await??;
            }
            self.read()?;
            tokio::task::consume_budget().await;
        }
    }

    fn read(&mut self) -> Result<(), ClassicError> {
        let mut space = [0; 16 << 10];
        match self.socket.try_read(&mut space) {
            Ok(0) => return Err(ClassicError::Closed),
            Ok(len) => self.buffer.extend_from_slice(&space[..len]),
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// Only what has arrived counts, so a claim of a length takes nothing from others.
    fn charge(&mut self) -> Result<(), ClassicError> {
        let Some(budget) = self.budget.as_ref().filter(|_| self.buffer.len() > SMALL) else {
            self.held = None;
            return Ok(());
        };
        let more = self.buffer.len().saturating_sub(self.held.as_ref().map_or(0, OwnedSemaphorePermit::num_permits));
        let permits = budget.clone().try_acquire_many_owned(more as u32).map_err(|_| ClassicError::Busy)?;
        match &mut self.held {
            Some(held) => held.merge(permits),
            None => self.held = Some(permits),
        }
        Ok(())
    }
}

/// Salt's TCP transport: one MessagePack value after another, with no length before them.
#[derive(Default)]
pub(super) struct MessagePack {
    /// Where the next item starts.
    at: usize,
    seen: usize,
    /// How many items the lists and maps so far have announced.
    announced: usize,
}

impl Framing for MessagePack {
    fn measure(&mut self, bytes: &[u8]) -> Result<usize, ClassicError> {
        while self.seen <= self.announced {
            let Some((len, items)) = bytes.get(self.at..).and_then(item) else {
                return Ok(self.at.max(bytes.len()) + 1);
            };
            (self.at, self.seen) = (self.at.saturating_add(len), self.seen + 1);
            self.announced = self.announced.saturating_add(items);
            if self.announced > MAX_ENVELOPE_ITEMS {
                return Err(sylvite_common::value::PackError::TooMany.into());
            }
        }
        Ok(if self.at <= bytes.len() { std::mem::take(self).at } else { self.at })
    }
}

/// The bytes that the first item takes itself, and how many items it holds. `None` until its head is there.
fn item(bytes: &[u8]) -> Option<(usize, usize)> {
    use Marker::*;
    let number = |width| Some(bytes.get(1..=width)?.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte)));
    let blob = |width: usize, extra: usize| Some((number(width)?.saturating_add(1 + width + extra), 0));
    let holder = |width: usize, each: usize| Some((1 + width, number(width)?.saturating_mul(each)));
    match Marker::from_u8(*bytes.first()?) {
        Null | True | False | FixPos(_) | FixNeg(_) | Reserved => Some((1, 0)),
        U8 | I8 => Some((2, 0)),
        U16 | I16 | FixExt1 => Some((3, 0)),
        FixExt2 => Some((4, 0)),
        U32 | I32 | F32 => Some((5, 0)),
        FixExt4 => Some((6, 0)),
        U64 | I64 | F64 => Some((9, 0)),
        FixExt8 => Some((10, 0)),
        FixExt16 => Some((18, 0)),
        FixStr(len) => Some((1 + usize::from(len), 0)),
        Str8 | Bin8 => blob(1, 0),
        Str16 | Bin16 => blob(2, 0),
        Str32 | Bin32 => blob(4, 0),
        Ext8 => blob(1, 1),
        Ext16 => blob(2, 1),
        Ext32 => blob(4, 1),
        FixArray(len) => Some((1, len.into())),
        FixMap(len) => Some((1, 2 * usize::from(len))),
        Array16 => holder(2, 1),
        Array32 => holder(4, 1),
        Map16 => holder(2, 2),
        Map32 => holder(4, 2),
    }
}

#[cfg(test)]
pub(super) mod tests;
