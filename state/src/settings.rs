//! The options that bear on a run.

use std::sync::Arc;

use sylvite_common::capability::{Files, Host};
use sylvite_common::{Map, Value};
use sylvite_render::Place;

/// The minion's own, and for those that it does not set, its master's.
#[derive(Clone, Default)]
pub struct Settings {
    own: Map,
    masters: Arc<Map>,
}

impl Settings {
    pub fn of(place: &Place) -> Result<Self, String> {
        let own = place.get::<dyn Host>().map(|host| host.opts().clone()).unwrap_or_default();
        let masters = place.get::<dyn Files>().ok().map(|files| place.wait(files.options())).transpose()?;
        Ok(Self { own, masters: masters.unwrap_or_default() })
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        [&self.own, &*self.masters].into_iter().find_map(|all| all.get(name).filter(|value| **value != Value::Null))
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name).filter(|value| value.is_truthy()).map(Value::py_str)
    }

    /// A list, or one text as a list.
    pub fn texts(&self, name: &str) -> Vec<String> {
        self.get(name).map(crate::compile::one_or_many).unwrap_or_default().iter().map(Value::py_str).collect()
    }

    pub fn flag(&self, name: &str, default: bool) -> bool {
        self.get(name).map_or(default, Value::is_truthy)
    }
}
