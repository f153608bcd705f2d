//! What happens on a master, under Salt's tags.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Map, MinionId, Packed, map};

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

/// The loads by which a minion or a syndic says that it has started. Each is the data of the event that it names.
pub fn start_events(id: &MinionId, is_syndic: bool, legacy_too: bool) -> Vec<Map> {
    let (kind, name) = if is_syndic { ("syndic", "Syndic") } else { ("minion", "Minion") };
    let time = jiff::ZonedDateTime::now();
    let (text, ts) = (format!("{name} {id} started at {}", time.strftime("%a %b %e %H:%M:%S %Y")), time.timestamp());
    let load = |tag: String| {
        map! { "id" => id, "cmd" => "_minion_event", "pretag" => (), "data" => &text, "tag" => tag, "ts" => ts.as_second() }
    };
    legacy_too
        .then(|| format!("{kind}_start"))
        .into_iter()
        .chain([format!("salt/{kind}/{id}/start")])
        .map(load)
        .collect()
}
