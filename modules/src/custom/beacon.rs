//! The user's own beacons. Each has a Python that lasts as long as it does, so `__context__` and globals keep.

use std::any::Any;
use std::sync::Arc;

use sylvite_common::beacon::{Config, Found, Kind as Native, Sensor};
use sylvite_common::capability::{BoxFuture, Capabilities, Host};
use sylvite_common::function::{Result, require};
use sylvite_common::value::nearest;
use sylvite_common::{Map, Value, map};

use super::shelf::{Kind, Shelf};
use super::{Custom, falls_back, limit};

pub struct Script {
    module: String,
    /// As Salt hands it over: a list of maps, which ends with `_beacon_name`.
    config: Vec<Value>,
    place: Arc<dyn Capabilities>,
    natives: &'static [Native],
    /// It has looked since it was last closed.
    is_open: bool,
}

pub fn names(opts: &Map) -> Vec<String> {
    Shelf::of(opts, Kind::Beacons).map(|shelf| shelf.files.keys().cloned().collect()).unwrap_or_default()
}

impl Script {
    pub fn new(config: &Config, place: Arc<dyn Capabilities>, natives: &'static [Native]) -> Self {
        let mut list: Vec<Value> = config.options.iter().map(|it| Map::from([it.clone()]).into()).collect();
        list.push(map! { "_beacon_name" => &config.name }.into());
        Self { module: config.kind.clone(), config: list, place, natives, is_open: false }
    }

    pub async fn validate(&self) -> Result<()> {
        self.perform("validate").await.map(drop)
    }

    fn perform(&self, step: &str) -> impl Future<Output = Result<Value>> + use<> {
        let task = map! { "do" => "beacon", "module" => &self.module, "step" => step, "config" => self.config.clone() };
        let (place, module, natives) = (self.place.clone(), self.module.clone(), self.natives);
        async move {
            let opts = require::<dyn Host>(&*place)?.opts();
            if !falls_back(opts) && !names(opts).contains(&module) {
                let advice =
                    nearest(&module, natives.iter().map(|it| it.name)).map(|it| format!("did you mean `{it}`?"));
                let advice = advice.unwrap_or_else(|| "`saltutil.sync_beacons` fetches those in `_beacons`".into());
                return Err(format!("there is no beacon `{module}` here; {advice}").into());
            }
            let custom = place.extensions().and_then(|it| (it as &dyn Any).downcast_ref::<Custom>());
            let limit = limit(opts);
            let work = move |custom: &Custom, place: &_| custom.0.pool.perform(place, task, limit);
            let mut answer = custom.ok_or("it cannot run Python here")?.on_thread(&*place, work).await?;
            Ok(answer.shift_remove("value").unwrap_or_default())
        }
    }

    fn close(&mut self) -> Option<impl Future<Output = ()> + use<>> {
        let (closing, module) =
            (std::mem::take(&mut self.is_open).then(|| self.perform("close"))?, self.module.clone());
        Some(
            async move { _ = closing.await.inspect_err(|why| tracing::warn!("cannot close the beacon {module}: {why}")) },
        )
    }
}

impl Sensor for Script {
    fn look<'a>(&'a mut self, _: &'a dyn Capabilities, found: &'a mut Found) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            let returned = self.perform("beacon").await?;
            self.is_open = true;
            let events = returned.as_list().and_then(|all| all.iter().map(|it| it.as_map().cloned()).collect());
            found.events = events.ok_or("its function `beacon` must return a list of dicts")?;
            Ok(())
        })
    }

    fn hush(&mut self) -> BoxFuture<'_, ()> {
        self.close().map_or(Box::pin(async {}), |closing| Box::pin(closing))
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        if let (Some(closing), Ok(runtime)) = (self.close(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(closing);
        }
    }
}
