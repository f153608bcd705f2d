//! What happens on a master, under Salt's tags.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Map, Packed};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub tag: String,
    /// A map that holds `_stamp`.
    pub data: Packed,
}

impl Event {
    pub fn new(tag: impl Into<String>, mut data: Map, at: Timestamp) -> Self {
        data.insert("_stamp".into(), at.strftime("%Y-%m-%dT%H:%M:%S.%6f").to_string().into());
        Self { tag: tag.into(), data: Packed::new(&data.into()) }
    }
}
