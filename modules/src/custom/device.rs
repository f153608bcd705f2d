//! A device that one of the user's proxy modules drives.

use std::any::Any;
use std::sync::Mutex;

use sylvite_common::capability::{Capabilities, Extensions};
use sylvite_common::function::{Function, Reply, Result};
use sylvite_common::{Map, Value, functions};
use sylvite_macros::function;
use sylvite_render::Place;

use super::shelf::{Kind, Shelf};
use super::worker::Worker;
use super::{Custom, falls_back};

/// Its one process outlasts jobs, which take turns at it.
pub struct ProxyModule {
    pub(super) settings: Map,
    pub(super) worker: Mutex<Option<Worker>>,
}

impl ProxyModule {
    /// What such a device has beside the portable functions.
    pub const FUNCTIONS: &[Function] = functions![ping];

    /// `settings` are the device's `proxy` map. `None` if no module can serve its `proxytype`.
    pub fn find(opts: &Map, settings: &Map) -> Option<Self> {
        let device = Self { settings: settings.clone(), worker: Mutex::default() };
        let is_own = Shelf::of(opts, Kind::Proxy).is_some_and(|shelf| !shelf.paths(&device.name()).is_empty());
        (is_own || falls_back(opts)).then_some(device)
    }

    /// Fetches every module that it may need.
    pub async fn sync(place: &dyn Capabilities) -> Result<()> {
        Place::of(place)?.run(|place| super::sync::all(&place, None, &Default::default()).map(drop)).await?
    }

    pub(super) fn name(&self) -> String {
        self.settings.get("proxytype").map(Value::py_str).unwrap_or_default()
    }
}

/// Returns whether the device answers.
#[function("test.ping", example = "salt '*' test.ping", read_only)]
fn ping(place: &Place, extensions: &dyn Extensions) -> Result<Reply> {
    (extensions as &dyn Any).downcast_ref::<Custom>().ok_or("It has no proxy module")?.ask_device(place, "ping")
}
