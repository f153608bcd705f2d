//! The limits of a minion's beacons, at their figures and one beyond.

use std::sync::Arc;

use sylvite_common::beacon::Order;
use sylvite_common::capability::Capabilities;
use sylvite_common::testing::at_limit_async;
use sylvite_common::{Map, Value, map};

use super::{BeaconSet, Setting};

struct Nowhere;

impl Capabilities for Nowhere {}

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
