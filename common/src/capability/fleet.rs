//! What a function can say to, and ask of, the rest of the fleet.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::BoxFuture;
use crate::event::Event;
use crate::job::Call;
use crate::target::Target;
use crate::{Map, Packed, Value};

pub trait Events: Send + Sync + 'static {
    /// To the master, and so to every tier above. `data` is the whole of the event, but for its `id` and `_stamp`. On
    /// a master, and where there is none, it is [`Self::fire`].
    fn send(&self, tag: String, data: Map) -> BoxFuture<'_, Result<(), String>>;

    /// To the listeners of this node alone.
    fn fire(&self, tag: String, data: Map) -> BoxFuture<'_, Result<(), String>>;
}

pub trait Fleet: Send + Sync + 'static {
    fn ask(&self, errand: Errand) -> BoxFuture<'_, Result<Value, Rebuff>>;
}

/// What a master does on a minion's behalf.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Errand {
    /// From `salt-call`, which keeps nothing and so waits until the master's disk has it.
    Event(Event),
    /// A map from names to values, which with `clear` takes the place of all others.
    MineSet {
        entries: Packed,
        clear: bool,
    },
    MineDelete(String),
    /// Answered by `{name: {id: value}}`.
    MineGet {
        target: Target,
        names: Vec<String>,
    },
    /// Answered by `{id: {ret, out?}}` for those that have returned in time. `depth` is that of the job that asks.
    Publish {
        target: Target,
        call: Call,
        timeout: Duration,
        depth: u8,
    },
    /// Answered by what the runner returns.
    Runner {
        call: Call,
        timeout: Duration,
        depth: u8,
    },
    /// For the minion's own master, and only one whose welcome offers it. It is forbidden where none is kept.
    History(crate::history::Order),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Rebuff {
    /// Nothing was done, because no rule allows it.
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    Failed(String),
}

impl From<String> for Rebuff {
    fn from(why: String) -> Self {
        Self::Failed(why)
    }
}

impl From<Rebuff> for crate::function::Error {
    fn from(rebuff: Rebuff) -> Self {
        Self::new(rebuff.to_string())
    }
}
