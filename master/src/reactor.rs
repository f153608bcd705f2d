//! The master's reactor: it hears the journal, and acts as the master's own user.

use std::sync::Arc;
use std::time::Duration;

use sylvite_common::capability::{BoxFuture, Capabilities};
use sylvite_common::event::{Cause, Event};
use sylvite_common::job::Outcome;
use sylvite_common::{Map, Value, lock};
use sylvite_reactor::{Action, Actor, Cue, Reactor};
use sylvite_render::Overlay;
use sylvite_store::Seq;
use sylvite_transport::local::{Progress, Publish};

use crate::events::{Heard, Listener};
use crate::master::{Asker, Master};
use crate::publish::Run;
use crate::runners;

/// Salt's name for the reactor as the user of a runner, whose own events set off no reaction.
const USER: &str = "Reactor";

struct Here(Arc<Master>);

impl Master {
    pub fn reactor(self: &Arc<Self>) -> Arc<Reactor> {
        let start = || Arc::new(Reactor::start(&self.config().reactor, Arc::new(Here(self.clone()))));
        lock(&self.reactor).get_or_insert_with(start).clone()
    }

    /// Without a rule it reads nothing, until one is added.
    pub async fn react(self: Arc<Self>, mut cursor: Seq) {
        if self.config().reactor.rules.is_empty() {
            cursor =
                self.first_rule.subscribe().wait_for(Option::is_some).await.ok().and_then(|it| *it).unwrap_or(cursor);
        }
        let (reactor, mut listener) = (self.reactor(), Listener::after(&self.journal, cursor));
        loop {
            match listener.next(&|tag| reactor.wants(tag)).await {
                Ok(all) => {
                    for Heard { event, minion, .. } in all.into_iter().filter(|it| !is_the_reactors(it)) {
                        reactor.offer(&Cue { event, minion });
                    }
                    tokio::task::yield_now().await;
                }
                Err(error) => {
                    tracing::error!("the reactor cannot read the journal: {error}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }

    /// This host, with its grains and the master's files and fleet.
    pub async fn place_for(self: &Arc<Self>, who: Asker) -> Overlay {
        let grains = runners::Runner::new(self, who.clone(), None).own_grains().await;
        let mut place = Overlay::new(self.host_for(who), Arc::default(), Map::new());
        place.minion = grains.ok();
        place.files = Some(self.files().files.clone());
        place
    }
}

fn is_the_reactors(Heard { event, minion, .. }: &Heard) -> bool {
    let is_of_call = minion.is_none() && (event.tag.starts_with("salt/run/") || event.tag.starts_with("salt/wheel/"));
    is_of_call && event.data.unpack().get("user").and_then(Value::as_str) == Some(USER)
}

impl Actor for Here {
    fn place(&self) -> BoxFuture<'_, Arc<dyn Capabilities>> {
        Box::pin(async { Arc::new(self.0.place_for(Asker::user(USER)).await) as _ })
    }

    fn act(&self, action: Action, cause: Cause) -> BoxFuture<'_, Result<(), String>> {
        let (master, who) = (&self.0, Asker { cause: Some(Box::new(cause)), ..Asker::user(USER) });
        Box::pin(async move {
            match action {
                Action::Local { target, call, timeout, metadata } => {
                    let request = Publish::new(target, vec![call], timeout.unwrap_or(master.config().timeout));
                    let who = Asker { user: crate::local::own_name(), ..who };
                    let mut run = Run::start(master, who, Publish { metadata, ..request }).await?;
                    if run.next().await? == Progress::Done {
                        Err("no minion matches its target".into())
                    } else {
                        Ok(())
                    }
                }
                Action::Runner(call) => verdict(runners::run(master, who, &call, None).await.1),
                Action::Wheel(call) => verdict(runners::wheel(master, &who, &call).await.1),
                Action::Caller(call) => {
                    verdict(sylvite_modules::registry().call(&master.place_for(who).await, &call).await)
                }
            }
        })
    }

    fn report(&self, event: Event) {
        self.0.fire(event);
    }
}

fn verdict(outcome: Outcome) -> Result<(), String> {
    if outcome.failed { Err(outcome.value.masked().unpack().py_str()) } else { Ok(()) }
}
