//! What happens on a master, under Salt's tags.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::id::Epoch;
use crate::{Jid, Map, MinionId, Packed, Value, map};

/// The most that an event may hold. Those that stand for jobs and returns have no such limit.
pub const MAX_EVENT: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub tag: String,
    /// A map that holds `_stamp`.
    pub data: Packed,
    /// How many reactions in a row have led to it.
    #[serde(default, skip_serializing_if = "is_first")]
    pub depth: u8,
    /// Its place among its minion's events, by which every tier knows a repeat.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub number: Option<(Epoch, u64)>,
}

/// The event that a job is the reaction to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    pub tag: String,
    pub stamp: String,
    /// Whose event it was.
    pub minion: Option<MinionId>,
    /// The file that reacted.
    pub reactor: String,
    /// How many reactions in a row have led to the job.
    pub depth: u8,
}

fn is_first(depth: &u8) -> bool {
    *depth == 0
}

impl From<&Cause> for Value {
    fn from(Cause { tag, stamp, minion, reactor, depth }: &Cause) -> Self {
        map! { "tag" => tag, "_stamp" => stamp, "id" => minion.as_ref(), "reactor" => reactor, "depth" => u32::from(*depth) }.into()
    }
}

impl Event {
    pub fn new(tag: impl Into<String>, mut data: Map, at: Timestamp) -> Self {
        data.insert("_stamp".into(), at.strftime("%Y-%m-%dT%H:%M:%S.%6f").to_string().into());
        Self { tag: tag.into(), data: Packed::new(&data.into()), depth: 0, number: None }
    }

    pub fn masked(&self) -> Self {
        Self { data: self.data.masked(), ..self.clone() }
    }

    /// What it counts for in queues and rates: one for each KiB or part of one.
    pub fn weight(&self) -> usize {
        (self.tag.len() + self.data.size()).div_ceil(1024).max(1)
    }

    pub fn check_size(&self) -> Result<(), String> {
        let fits = self.tag.len() + self.data.size() <= MAX_EVENT;
        fits.then_some(()).ok_or_else(|| format!("it is larger than {} MiB", MAX_EVENT >> 20))
    }
}

/// Refuses the tags of a master, and of other minions.
pub fn check_minions_tag(id: &MinionId, tag: &str) -> Result<(), String> {
    let is_its_own = match tag.splitn(6, '/').collect::<Vec<_>>()[..] {
        ["salt", "minion" | "syndic" | "beacon", named, ..] | ["salt", "job", _, "start", named] => {
            named == id.as_str()
        }
        ["salt", "state_result", _, named, ..] => named == id.as_str(),
        ["salt", "job", _, "prog", named, number] => named == id.as_str() && !number.contains('/'),
        ["salt", "auth" | "batch" | "cloud" | "cluster" | "engines" | "fileserver" | "job" | "key", ..] => false,
        ["salt", "netapi" | "presence" | "queue" | "reactors" | "run" | "runner" | "stats" | "wheel", ..] => false,
        ["salt", "state_result", ..] => false,
        ["syndic" | "sylvite", ..] | ["key" | "__schedule_return" | ""] => false,
        _ => tag.parse::<Jid>().is_err(),
    };
    let why = || format!("the tag {:.200} belongs to the master or to another minion", Value::from(tag).py_repr());
    is_its_own.then_some(()).ok_or_else(why)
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
