//! An agent's events, between its jobs, its link and its disk.

use std::path::{Path, PathBuf};

use sylvite_common::event::Event;
use sylvite_transport::link::{Postbox, Time};

use super::Agent;
use crate::MinionError;
use crate::disk::Format;

const EVENTS: Format = Format { name: "events", header: "sylvite-events 1\n" };

pub(super) struct Post {
    pub postbox: Postbox,
    dir: PathBuf,
    /// The one master that they go to, so that each sets off one reaction.
    master: Option<usize>,
}

impl Post {
    pub fn load(dir: &Path) -> Result<Self, MinionError> {
        Ok(Self { postbox: Postbox::new(EVENTS.read(dir)?.unwrap_or_default()), dir: dir.to_owned(), master: None })
    }

    pub fn handle_lost(&mut self, master: usize) {
        if self.master.take_if(|it| *it == master).is_some() {
            self.postbox.handle_disconnect();
        }
    }
}

impl Agent {
    pub(super) fn post_event(&mut self, event: Event) {
        self.post.postbox.push(event, Time::now());
    }

    pub(super) fn send_events(&mut self) {
        // The master knows a minion's grains before any reaction to its events can ask for them.
        if self.post.master.is_none() || self.post.postbox.is_idle() {
            self.post.master = self.lines.first_ready();
        }
        while self.post.master.is_some()
            && let Some(delivery) = self.post.postbox.poll_transmit(|| self.outbox.spare_number())
        {
            self.lines.send(self.post.master, &delivery);
        }
    }

    pub(super) async fn save_events(&mut self) {
        let (Some(events), dir) = (self.post.postbox.poll_save(), self.post.dir.clone()) else { return };
        let write = move || EVENTS.write(&dir, Some(&events).filter(|it| !it.is_empty()));
        if let Ok(Err(error)) = tokio::task::spawn_blocking(write).await {
            tracing::error!("events are kept only in memory: {error}");
        }
    }
}
