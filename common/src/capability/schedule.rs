//! A minion's schedule. Under `salt-call` it is that of the host's minion, or the saved one if that is not running.

use serde::{Deserialize, Serialize};

use super::BoxFuture;
use crate::Map;

pub trait Schedule: Send + Sync + 'static {
    /// With `offline` it is the saved file that is read or changed, and a running minion does not hear of it.
    fn ask(&self, order: ScheduleOrder, offline: bool) -> BoxFuture<'_, Result<ScheduleView, String>>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ScheduleOrder {
    Read,
    /// Each key of the minion's own entries gets this value, or for null is removed.
    Edit {
        changes: Map,
        persist: bool,
    },
    Run(String),
    Status {
        name: String,
        time_format: String,
    },
}

/// The schedule after an order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ScheduleView {
    /// From the config and from functions. They go over the pillar's.
    pub own: Map,
    pub pillar: Map,
    /// Names for times.
    pub whens: Map,
    /// The answer to [`ScheduleOrder::Status`].
    pub status: Map,
    /// Where the file is that it is saved in.
    pub dir: std::path::PathBuf,
}
