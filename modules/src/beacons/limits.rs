//! The limits of a minion's beacons, at their figures and one beyond.

use std::sync::{Arc, Mutex};

use sylvite_common::beacon::{Found, Kind, Order, Pace, Sensor};
use sylvite_common::capability::{BoxFuture, Capabilities, Events};
use sylvite_common::function::Result;
use sylvite_common::testing::{Nowhere, at_limit_async};
use sylvite_common::{Map, Value, map};

use super::{BeaconSet, Setting};

#[tokio::test]
async fn their_number() {
    at_limit_async(256, "at most 256 beacons", async |n| {
        let beacon = |number| (Value::from(format!("b{number}")), Value::List(Vec::new()));
        let opts = map! { "beacons" => (1..n).map(beacon).collect::<Map>() };
        let place = || Arc::new(Nowhere) as Arc<dyn Capabilities>;
        let setting = Setting { opts: &opts, pillar: Arc::default(), kinds: &[], subject: None, place: &place };
        BeaconSet::default().obey(&setting, Order::Set { name: "last".into(), config: Value::List(Vec::new()) }).await
    })
    .await;
}

/// Keeps the problems that are reported.
#[derive(Default)]
pub(super) struct Bus(pub Mutex<Vec<String>>);

impl Capabilities for Bus {
    fn events(&self) -> Option<&dyn Events> {
        Some(self)
    }
}

impl Events for Bus {
    fn send(&self, tag: String, data: Map) -> BoxFuture<'_, Result<(), String>> {
        self.fire(tag, data)
    }

    fn fire(&self, _: String, data: Map) -> BoxFuture<'_, Result<(), String>> {
        self.0.lock().unwrap().extend(data.get("error").map(Value::py_str));
        Box::pin(async { Ok(()) })
    }
}

struct Stuck;

impl Sensor for Stuck {
    fn pace(&self) -> Pace {
        Pace::Told
    }

    fn look<'a>(&'a mut self, _: &'a dyn Capabilities, _: &'a mut Found) -> BoxFuture<'a, Result<()>> {
        Box::pin(std::future::pending())
    }
}

#[tokio::test(start_paused = true)]
async fn those_that_run_and_the_wait_for_them() {
    const KINDS: &[Kind] = &[Kind { name: "stuck", make: |_| Ok(Box::new(Stuck)) }];
    at_limit_async(256, "at most 256 beacons", async |n| {
        let beacon = |number| (Value::from(format!("b{number}")), Value::from(map! { "beacon_module" => "stuck" }));
        let (opts, bus) = (map! { "beacons" => (0..n).map(beacon).collect::<Map>() }, Arc::new(Bus::default()));
        let place = || bus.clone() as Arc<dyn Capabilities>;
        let setting = Setting { opts: &opts, pillar: Arc::default(), kinds: KINDS, subject: None, place: &place };
        let (set, start) = (BeaconSet::default(), tokio::time::Instant::now());
        set.review(&setting);
        set.obey(&setting, Order::List).await?;
        assert_eq!(start.elapsed().as_secs(), 5);
        bus.0.lock().unwrap().pop().map_or(Ok(()), Err)
    })
    .await;
}
