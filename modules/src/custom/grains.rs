//! The grains that the user's modules compute.

use std::collections::BTreeSet;

use sylvite_common::capability::{Capabilities, Host};
use sylvite_common::function::Result;
use sylvite_common::job::Call;
use sylvite_common::{Map, Value, map};
use sylvite_render::Place;

use super::Custom;
use super::program::Program;
use super::shelf::{Kind, PROGRAM, Shelf};
use super::worker::LOADING;

impl Custom {
    /// Lays them over the core grains. A module that fails is logged, and costs only its own.
    pub async fn grains(&self, place: &dyn Capabilities, mut grains: Map) -> Result<Map> {
        let shelf = place.host().and_then(|host| Shelf::of(host.opts(), Kind::Grains)).unwrap_or_default();
        if shelf.files.is_empty() && self.0.pool.device().is_none() {
            return Ok(grains);
        }
        self.on_thread(place, move |this, place| {
            let opts = place.get::<dyn Host>()?.opts();
            let add = |grains: &mut Map, source: &str, found: Result<Vec<Value>>| match found {
                Ok(found) => {
                    found.into_iter().filter_map(Value::into_map).for_each(|it| crate::grains::lay(grains, it, opts))
                }
                Err(why) => tracing::error!("{source} gives no grains: {why}"),
            };
            add(&mut grains, "the proxy module", this.of_device(place));
            for path in shelf.files.values().flatten().filter(|it| !it.ends_with(PROGRAM)).collect::<BTreeSet<_>>() {
                let task = map! { "do" => "grains", "path" => path, "so_far" => grains.clone() };
                let found = this.0.pool.perform(place, task, LOADING).map(|it| it.get("value").cloned());
                add(
                    &mut grains,
                    path,
                    found.map(|it| it.and_then(|it| Some(it.as_list()?.to_vec())).unwrap_or_default()),
                );
            }
            for program in Program::all(&shelf) {
                let call = |name: &String| program.call(place, &Call::new(name));
                add(
                    &mut grains,
                    program.module,
                    program.functions(place).and_then(|all| all.keys().map(call).collect()),
                );
            }
            Ok(grains)
        })
        .await
    }

    fn of_device(&self, place: &Place) -> Result<Vec<Value>> {
        let Some(device) = self.0.pool.device() else { return Ok(Vec::new()) };
        match self.find(place, Kind::Proxy, &format!("{}.grains", device.name()), false)? {
            Some(_) => Ok(vec![self.ask_device(place, "grains")?.value]),
            None => Ok(Vec::new()),
        }
    }
}
