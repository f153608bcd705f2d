//! Gives an agent's beacons what they need of it, and takes the orders of `beacons.*`.

use std::sync::Arc;

use sylvite_common::Value;
use sylvite_common::beacon::Order;
use sylvite_common::capability::{Beacons, BoxFuture, Capabilities};
use sylvite_modules::Setting;

use crate::control::{Answer, Request};
use crate::home::Home;
use crate::place::Place;

pub(super) fn review(home: &Arc<Home>, has_pillar: bool) {
    if has_pillar || home.config.opts.get("beacons_before_connect").is_some_and(Value::is_truthy) {
        home.beacons.review(&setting(home, &|| Arc::new(Place::without_job(home))));
    }
}

pub(crate) async fn obey(home: &Arc<Home>, order: Order) -> Result<Value, String> {
    home.beacons.obey(&setting(home, &|| Arc::new(Place::without_job(home))), order).await
}

fn setting<'a>(home: &'a Home, place: &'a (dyn Fn() -> Arc<dyn Capabilities> + Sync)) -> Setting<'a> {
    let subject = home.body.subject().or_else(|| Some(home.body.proxy_module()?)).as_ref().map(Arc::downgrade);
    Setting { opts: home.body.host().opts(), pillar: home.pillar(), kinds: home.body.beacons(), subject, place }
}

impl Beacons for Place {
    fn ask(&self, order: Order) -> BoxFuture<'_, Result<Value, String>> {
        Box::pin(async {
            match self.control(Request::Beacons(order)).await? {
                Some(Answer::Beacons(answer)) => Ok(answer),
                _ => Err("Beacons belong to this host's minion, which is not running".into()),
            }
        })
    }
}
