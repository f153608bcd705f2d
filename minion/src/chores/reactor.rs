//! A minion's own reactor, which hears its events and beacons and needs no master.

use std::sync::Arc;

use sylvite_common::capability::{BoxFuture, Capabilities};
use sylvite_common::event::{Cause, Event};
use sylvite_common::lock;
use sylvite_reactor::{Action, Actor, Reactor};

use crate::home::Home;
use crate::place::Place;

struct Here(Arc<Home>);

pub(super) fn start(home: &Arc<Home>) {
    if !home.config.reactor.rules.is_empty() {
        lock(&home.reactor)
            .get_or_insert_with(|| Reactor::start(&home.config.reactor, Arc::new(Here(home.clone()))).into());
    }
}

impl Actor for Here {
    fn place(&self) -> BoxFuture<'_, Arc<dyn Capabilities>> {
        Box::pin(async { Arc::new(Place::without_job(&self.0)) as _ })
    }

    fn act(&self, action: Action, cause: Cause) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async {
            let Action::Caller(call) = action else {
                return Err("on a minion, a reaction can only be `caller`".into());
            };
            let outcome = self.0.call(call, Some(cause)).await;
            if outcome.failed { Err(outcome.value.masked().unpack().py_str()) } else { Ok(()) }
        })
    }

    fn report(&self, event: Event) {
        let (home, tag) =
            (self.0.clone(), event.tag.replacen("sylvite", &format!("salt/minion/{}", self.0.config.id), 1));
        tokio::spawn(async move { home.send_event(Event { tag, ..event }).await });
    }
}
