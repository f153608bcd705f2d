//! A bound on the memory that decoding a peer's message takes. One byte can stand for an item of a hundred.

use std::cell::Cell;

use super::{PackError, Packed, Value};

thread_local! {
    /// How many more items the message that this thread is decoding may have. Serde has no other way to pass it down.
    static LEFT: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Lets `decode` read this MessagePack if its lists and maps, with those of each [`Value`] in it, have at most `most`
/// items. A [`Packed`] stays packed, and counts as one.
pub fn bounded<T>(bytes: &[u8], most: usize, decode: impl FnOnce() -> T) -> Result<T, PackError> {
    if bytes.len() <= most {
        return Ok(decode());
    }
    let _reset = Reset(LEFT.replace(Some(most.checked_sub(super::packed::items(bytes)?).ok_or(PackError::TooMany)?)));
    Ok(decode())
}

pub(super) fn unpack(packed: &Packed) -> Result<Value, PackError> {
    if let Some(left) = LEFT.get() {
        LEFT.set(Some(left.checked_sub(packed.items()).ok_or(PackError::TooMany)?));
    }
    Ok(packed.unpack())
}

struct Reset(Option<usize>);

impl Drop for Reset {
    fn drop(&mut self) {
        LEFT.set(self.0);
    }
}
