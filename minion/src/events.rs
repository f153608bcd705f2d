//! The events of a minion's jobs and beacons: to its own reactor, and to its master.

use std::time::{Duration, SystemTime};

use sylvite_common::capability::{BoxFuture, Errand, Events};
use sylvite_common::event::{Event, check_minions_tag};
use sylvite_common::{Map, lock};
use sylvite_reactor::Cue;

use crate::control::{self, Request};
use crate::home::{Home, Notice};
use crate::place::Place;

/// How much may wait for the master's acknowledgement, by [`Event::weight`].
pub(crate) const MAX_UNACKED: usize = 8192;
/// How long a sender waits for room.
const PATIENCE: Duration = Duration::from_secs(10);

impl Home {
    pub(crate) async fn send_event(&self, event: Event) -> Result<(), String> {
        if self.config.local {
            return self.fire_event(event).await;
        }
        check_minions_tag(&self.config.id, &event.tag)?;
        if !self.is_agent() {
            self.run_errand(None, Errand::Event(event.clone())).await.map_err(|why| why.to_string())?;
            return if self.config.reactor.rules.is_empty() { Ok(()) } else { self.fire_event(event).await };
        }
        self.hear(&event);
        let patience = if *self.is_linked.borrow() { PATIENCE } else { Duration::ZERO };
        let room = tokio::time::timeout(patience, self.event_room.acquire_many(event.weight() as u32)).await;
        let Ok(Ok(room)) = room else { return Err(format!("{MAX_UNACKED} events or KiB already wait for the master")) };
        room.forget();
        self.tell(Notice::Event(Box::new(event)));
        Ok(())
    }

    /// Under `salt-call` it goes to the host's minion, if that runs.
    async fn fire_event(&self, event: Event) -> Result<(), String> {
        if self.is_agent() {
            self.hear(&event);
            return Ok(());
        }
        control::ask(&self.config.node.sock_dir, &Request::Fire(event)).await.map(drop)
    }

    pub(crate) fn hear(&self, event: &Event) {
        let reactor = lock(&self.reactor).clone();
        reactor.inspect(|it| it.offer(&Cue { event: event.clone(), minion: None }));
    }
}

impl Place {
    fn event(&self, tag: String, data: Map) -> Result<Event, String> {
        let event = Event::new(tag, data, SystemTime::now().try_into().unwrap_or_default());
        event.check_size().map(|()| Event { depth: self.running.job.depth(), ..event })
    }
}

impl Events for Place {
    fn send(&self, tag: String, mut data: Map) -> BoxFuture<'_, Result<(), String>> {
        let home = &self.running.home;
        data.insert("id".into(), (&home.config.id).into());
        Box::pin(async { home.send_event(self.event(tag, data)?).await })
    }

    fn fire(&self, tag: String, data: Map) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { self.running.home.fire_event(self.event(tag, data)?).await })
    }
}
