//! As much of ZeroMQ's wire as it takes to see where a message ends.
//!
//! libzmq keeps every frame of a message until the last, however many there are, and a frame for as long as its sender
//! likes. So a master lets it see only messages that are whole and within the limits.

use super::ClassicError;
use super::pieces::Framing;

const GREETING: usize = 64;
const MAX_FRAMES: usize = 4;

/// For a command, and for a frame before the last. libzmq keeps the first command for as long as the connection lasts,
/// and those frames go back with the reply, so neither counts against the budget for large messages.
const MAX_ASIDE: usize = 512;

const MORE: u8 = 1;
const LONG: u8 = 2;
const COMMAND: u8 = 4;

#[derive(Default)]
pub(super) struct Zmtp {
    greeted: usize,
    /// Whether the command that ends the handshake has passed. libzmq takes any first frame for it.
    is_ready: bool,
}

impl Framing for Zmtp {
    fn measure(&mut self, bytes: &[u8]) -> Result<usize, ClassicError> {
        if self.greeted < GREETING {
            return self.greet(bytes);
        } else if !self.is_ready && bytes.first().is_some_and(|flags| flags & COMMAND == 0) {
            return Err(ClassicError::Protocol("a message comes before the handshake's end"));
        }
        let len = measure_frames(bytes)?;
        self.is_ready |= len <= bytes.len();
        Ok(len)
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
        if flags & (COMMAND | MORE) != 0 && len > MAX_ASIDE {
            return Err(ClassicError::TooLarge(MAX_ASIDE));
        }
        at = (at + head).saturating_add(len);
        if flags & MORE == 0 {
            return Ok(at);
        }
    }
    Err(ClassicError::Protocol("a message has too many frames"))
}

/// A frame of under 256 bytes that others follow.
pub(super) fn leading_frame(text: &str) -> Vec<u8> {
    [&[MORE, text.len() as u8], text.as_bytes()].concat()
}

pub(super) fn is_command(piece: &[u8]) -> bool {
    piece.first().is_some_and(|flags| flags & COMMAND != 0)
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::classic::pieces::tests::{cut_up, seeded};

    fn greeting() -> Vec<u8> {
        [&b"\xff\0\0\0\0\0\0\0\0\x7f\x03\x00NULL"[..], &[0; 48]].concat()
    }

    fn frame(flags: u8, body: &[u8]) -> Vec<u8> {
        match u8::try_from(body.len()) {
            Ok(len) => [&[flags, len], body].concat(),
            Err(_) => [&[flags | LONG][..], &(body.len() as u64).to_be_bytes(), body].concat(),
        }
    }

    fn handshake() -> Vec<u8> {
        [greeting(), frame(COMMAND, b"\x05READY")].concat()
    }

    #[test]
    fn what_libzmq_would_keep_is_refused() {
        let check = |start: &[u8], rest: &[u8], why: &str| {
            let error = cut_up(Zmtp::default(), &[start, rest].concat(), 7).unwrap_err().to_string();
            assert!(error.contains(why), "{error}");
        };
        check(&[], b"GET / HTTP/1.1", "does not speak ZeroMQ");
        check(&greeting()[..10], &[1], "does not speak ZeroMQ");
        check(&greeting(), &frame(0, b"\x05READY"), "before the handshake's end");
        check(&greeting(), &frame(COMMAND, &[0; MAX_ASIDE + 1])[..9], "larger than");
        check(&handshake(), &frame(MORE, &[0; MAX_ASIDE + 1])[..9], "larger than");
        check(&handshake(), &frame(MORE, b"").repeat(MAX_FRAMES), "too many frames");
        check(&handshake(), &[frame(MORE, b""), frame(COMMAND, b"")].concat(), "a command is part");
        check(&handshake(), &frame(COMMAND | MORE, b""), "a command is part");
    }

    #[test]
    fn a_subscription_is_not_small_talk() {
        assert!(is_small_talk(&frame(COMMAND, b"\x04PING\0\0")));
        assert!(!is_small_talk(&frame(COMMAND, b"\x09SUBSCRIBE")) && !is_small_talk(&frame(0, b"\x04PING")));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn messages_are_found_however_the_stream_is_cut(
            shapes in prop::collection::vec((0..MAX_FRAMES, 0..600usize), 1..6),
            step in 1..300usize,
        ) {
            let message = |(before, len)| [frame(MORE, b"way").repeat(before), frame(0, &vec![MORE; len])].concat();
            let messages: Vec<_> = shapes.into_iter().map(message).collect();
            let pieces = cut_up(Zmtp::default(), &[handshake(), messages.concat()].concat(), step).unwrap();
            let (first, rest) = pieces.split_at(pieces.len() - messages.len());
            prop_assert_eq!((first.concat(), rest), (handshake(), &messages[..]));
        }

        #[test]
        fn noise_gives_the_same_result_however_it_is_cut(
            noise in prop::collection::vec(prop_oneof![4 => 0..8u8, 1 => Just(0xff)], 0..200),
            step in 1..20usize,
        ) {
            let greeted = || Zmtp { greeted: GREETING, is_ready: true };
            prop_assert_eq!(cut_up(greeted(), &noise, step).ok(), cut_up(greeted(), &noise, 200).ok());
        }
    }
}
