//! As much of ZeroMQ's wire as it takes to see where a message ends.
//!
//! libzmq keeps every frame of a message until the last, however many there are, and a frame for as long as its sender
//! likes. So a master lets it see only messages that are whole and within the limits.

use super::ClassicError;
use super::pieces::Framing;

const GREETING: usize = 64;
const MAX_FRAMES: usize = 4;

const MORE: u8 = 1;
const LONG: u8 = 2;
const COMMAND: u8 = 4;

#[derive(Default)]
pub(super) struct Zmtp {
    greeted: usize,
}

impl Framing for Zmtp {
    fn measure(&mut self, bytes: &[u8]) -> Result<usize, ClassicError> {
        if self.greeted < GREETING { self.greet(bytes) } else { measure_frames(bytes) }
    }
}

impl Zmtp {
    /// The two sides send their greetings by turns, so this one is passed on as it comes. Versions before 3 have other
    /// frames, and libzmq would follow a peer that asked for them.
    fn greet(&mut self, bytes: &[u8]) -> Result<usize, ClassicError> {
        let part = &bytes[..bytes.len().min(GREETING - self.greeted)];
        let is_right = |(at, byte): (usize, &u8)| match at {
            0 => *byte == 0xff,
            9 => byte & 1 == 1,
            10 => *byte == 3,
            _ => true,
        };
        if !(self.greeted..).zip(part).all(is_right) {
            return Err(ClassicError::Protocol("it does not speak ZeroMQ; is its `transport` another?"));
        }
        self.greeted += part.len();
        Ok(part.len().max(1))
    }
}

fn measure_frames(bytes: &[u8]) -> Result<usize, ClassicError> {
    let mut at = 0;
    for _ in 0..MAX_FRAMES {
        let Some(&flags) = bytes.get(at) else { return Ok(at.saturating_add(1)) };
        let head = if flags & LONG == 0 { 2 } else { 9 };
        let Some(len) = bytes.get(at + 1..at + head) else { return Ok(at + head) };
        if flags & COMMAND != 0 && (at > 0 || flags & MORE != 0) {
            return Err(ClassicError::Protocol("a command is part of a message"));
        }
        let len = len.iter().fold(0, |sum: usize, byte| sum.saturating_mul(256).saturating_add(usize::from(*byte)));
        at = (at + head).saturating_add(len);
        if flags & MORE == 0 {
            return Ok(at);
        }
    }
    Err(ClassicError::Protocol("a message has too many frames"))
}

/// Whether a piece after the greeting is one that libzmq deals with and does not keep.
pub(super) fn is_small_talk(piece: &[u8]) -> bool {
    let name = piece.strip_prefix(&[COMMAND]).and_then(|rest| rest.get(1..)).unwrap_or_default();
    [&b"\x05READY"[..], b"\x04PING", b"\x04PONG"].iter().any(|known| name.starts_with(known))
}

/// Counts off the greeting, whose pieces are none of the above.
pub(super) fn is_greeting(seen: &mut usize, piece: &[u8]) -> bool {
    let before = std::mem::replace(seen, seen.saturating_add(piece.len()));
    before < GREETING
}
