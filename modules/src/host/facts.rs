//! What decides which of several back ends a host gets.

use sylvite_common::Value;
use sylvite_common::capability::{Grains, Host};
use sylvite_render::Place;

/// It is empty if there is no such grain.
pub fn grain(place: &Place, name: &str) -> String {
    place.get::<dyn Grains>().ok().and_then(|it| it.current().get(name).map(Value::py_str)).unwrap_or_default()
}

/// The name of Salt's module that the `providers` option gives for `pkg` or `service`.
pub fn provider(place: &Place, module: &str) -> Option<String> {
    place.get::<dyn Host>().ok()?.opts().get("providers")?.get(module).map(Value::py_str)
}
