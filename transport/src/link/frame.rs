//! Frames: a header of four bytes, then a piece of one message.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::LinkError;

pub(super) const HEADER: usize = 4;

/// With its header, a full frame fills one TLS record.
pub(super) const MAX_PAYLOAD: usize = (16 << 10) - HEADER;

const MAX_CONTROL_MESSAGE: usize = 256;
pub const MAX_MAIN_MESSAGE: usize = 32 << 20;
pub const MAX_BULK_MESSAGE: usize = 272 << 20;

/// Smaller messages gain little from compression, and larger ones would hold up their thread.
pub(super) const COMPRESSIBLE: std::ops::RangeInclusive<usize> = 256..=4 << 20;

/// Deep enough for a report of the deepest tree. Values are checked apart, without recursion through serde.
const MAX_MESSAGE_DEPTH: usize = 80;

const LAST: u8 = 1;
const COMPRESSED: u8 = 2;

/// Messages keep their order within a lane. A lane is sent only when those before it have nothing to send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lane {
    Control,
    Main,
    Bulk,
}

impl Lane {
    pub(super) const ALL: [Self; 3] = [Self::Control, Self::Main, Self::Bulk];

    pub(super) fn max_message(self) -> usize {
        match self {
            Self::Control => MAX_CONTROL_MESSAGE,
            Self::Main => MAX_MAIN_MESSAGE,
            Self::Bulk => MAX_BULK_MESSAGE,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    pub(super) lane: Lane,
    pub(super) last: bool,
    pub(super) compressed: bool,
    pub(super) len: usize,
}

impl Header {
    pub(super) fn parse([lane, flags, high, low]: [u8; HEADER]) -> Result<Self, LinkError> {
        let lane = *Lane::ALL.get(usize::from(lane)).ok_or(LinkError::Protocol("a frame is on an unknown lane"))?;
        let len = u16::from_be_bytes([high, low]).into();
        if flags & !(LAST | COMPRESSED) != 0 {
            return Err(LinkError::Protocol("a frame has an unknown flag"));
        }
        if !(1..=MAX_PAYLOAD).contains(&len) {
            return Err(LinkError::Protocol("a frame is empty or too long"));
        }
        Ok(Self { lane, last: flags & LAST != 0, compressed: flags & COMPRESSED != 0, len })
    }

    pub(super) fn bytes(self) -> [u8; HEADER] {
        let [high, low] = (self.len as u16).to_be_bytes();
        [self.lane as u8, (u8::from(self.last) * LAST) | (u8::from(self.compressed) * COMPRESSED), high, low]
    }
}

/// Fields go by name, so that a later release can add one without breaking an earlier one.
pub fn encode(message: &impl Serialize) -> Result<Vec<u8>, LinkError> {
    let mut bytes = Vec::with_capacity(128);
    rmp_serde::encode::write_named(&mut bytes, message).map_err(std::io::Error::other)?;
    Ok(bytes)
}

/// Ignores any body.
pub(super) fn decode<M: DeserializeOwned>(bytes: &[u8]) -> Result<M, LinkError> {
    let mut decoder = rmp_serde::Deserializer::from_read_ref(bytes);
    decoder.set_max_depth(MAX_MESSAGE_DEPTH);
    M::deserialize(&mut decoder).map_err(malformed)
}

/// Returns the message and how many bytes it took, at the cost of a copy of each of its parts.
pub(super) fn decode_head<M: DeserializeOwned>(bytes: &[u8]) -> Result<(M, usize), LinkError> {
    let mut decoder = rmp_serde::Deserializer::new(std::io::Cursor::new(bytes));
    decoder.set_max_depth(MAX_MESSAGE_DEPTH);
    Ok((M::deserialize(&mut decoder).map_err(malformed)?, decoder.position() as usize))
}

fn malformed(error: rmp_serde::decode::Error) -> LinkError {
    LinkError::Malformed(error.to_string().chars().take(200).collect())
}

pub(super) fn compress(bytes: &[u8]) -> Option<Vec<u8>> {
    zstd::bulk::compress(bytes, 1).ok().filter(|smaller| smaller.len() < bytes.len())
}

/// The sender must state the size, which is checked before anything is allocated.
pub(super) fn decompress(bytes: &[u8]) -> Result<Vec<u8>, LinkError> {
    let stated = zstd::zstd_safe::get_frame_content_size(bytes).ok().flatten();
    let size = stated.and_then(|size| usize::try_from(size).ok()).filter(|size| size <= COMPRESSIBLE.end());
    let size = size.ok_or(LinkError::Protocol("a compressed message is too large or does not state its size"))?;
    zstd::bulk::decompress(bytes, size).map_err(|_| LinkError::Protocol("a compressed message is damaged"))
}
