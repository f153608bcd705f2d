//! Reads MessagePack that has not come over a link, which has a limit of its own.

use serde::de::DeserializeOwned;

/// More than any message has. The library's own limit is more than a thread's stack holds.
const MAX_DEPTH: usize = 128;

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, rmp_serde::decode::Error> {
    let mut decoder = rmp_serde::Deserializer::from_read_ref(bytes);
    decoder.set_max_depth(MAX_DEPTH);
    T::deserialize(&mut decoder)
}
