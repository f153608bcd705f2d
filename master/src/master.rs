//! What all of a master's tasks share.

use std::sync::{Arc, Mutex, PoisonError};

use sylvite_common::config::MasterConfig;
use sylvite_common::entry::Entry;
use sylvite_common::event::Event;
use sylvite_store::{Journal, Seq};

use crate::core::{Core, Launch, Launched};
use crate::keys::Gate;
use crate::pillar::Pillars;

pub(crate) struct Master {
    pub config: Arc<MasterConfig>,
    pub journal: Arc<Journal>,
    pub gate: Gate,
    pub pillars: Pillars,
    /// Held while a job is read back from the journal.
    pub lookups: tokio::sync::Mutex<()>,
    core: Mutex<Core>,
}

impl Master {
    pub fn new(config: Arc<MasterConfig>, journal: Arc<Journal>, gate: Gate, core: Core) -> Self {
        Self {
            pillars: Pillars::new(&config),
            config,
            journal,
            gate,
            lookups: Default::default(),
            core: Mutex::new(core),
        }
    }

    /// Runs one step on the core. A step never waits, and sees no other step half done.
    pub fn with<T>(&self, step: impl FnOnce(&mut Core) -> T) -> T {
        let mut core = self.core.lock().unwrap_or_else(PoisonError::into_inner);
        let result = step(&mut core);
        core.save_census();
        result
    }

    /// Journals an event of this master's own.
    pub fn fire(&self, event: Event) -> Seq {
        self.journal.append(Entry::Event { event, minion: None, serial: 0 })
    }

    /// Records a job and sends it, and keeps its time. Returns `None` if it matches nobody.
    pub fn launch(self: &Arc<Self>, launch: Launch<'_>) -> Result<Option<Launched>, String> {
        self.journal.check().map_err(|error| format!("the master takes no jobs now, because {error}"))?;
        let (jid, deadline) = (launch.job.jid.clone(), launch.deadline);
        let Some((launched, done)) = self.with(|core| core.open_job(launch))? else { return Ok(None) };
        let (master, held_until) = (self.clone(), launched.is_held.then_some(launched.seq));
        tokio::spawn(async move {
            let release = async {
                if let Some(seq) = held_until {
                    master.journal.durable(seq).await;
                    master.with(Core::release_jobs);
                }
                std::future::pending().await
            };
            tokio::select! {
                () = release => {}
                _ = done => {}
                () = tokio::time::sleep(deadline.remaining()) => master.with(|core| core.handle_timeout(&jid)),
            }
        });
        Ok(Some(launched))
    }
}
