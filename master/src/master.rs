//! What all of a master's tasks share.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::errands::Upward;
use crate::sinks::Sinks;
use sylvite_common::config::MasterConfig;
use sylvite_common::entry::Entry;
use sylvite_common::event::Event;
use sylvite_common::{Jid, lock};
use sylvite_reactor::Reactor;
use sylvite_store::{Journal, Seq};
use sylvite_transport::link::{LinkError, Time};

use crate::access::Access;
pub(crate) use crate::asker::Asker;
use crate::cluster::Mirror;
use crate::core::{Core, Launch, Launched, Peer};
use crate::doctor::Sightings;
use crate::files::FileServer;
use crate::keys::Gate;
use crate::live::Live;
use crate::pillar::Pillars;
use crate::rollouts::Rollouts;
use crate::transactions::Transactions;

/// A peer that waits for the disk is not read, so after this it is refused, and keeps what it has.
pub(crate) const MAX_WAIT_FOR_DISK: Duration = Duration::from_secs(10);

pub(crate) struct Master {
    pub config: Live<MasterConfig>,
    pub journal: Arc<Journal>,
    pub gate: Gate,
    pub access: Access,
    pub files: Live<FileServer>,
    pub pillars: Live<Pillars>,
    pub rollouts: Rollouts,
    pub transactions: Transactions,
    /// Each runner that is under way holds a receiver.
    pub is_stopping: tokio::sync::watch::Sender<bool>,
    pub upward: Upward,
    pub sinks: Sinks,
    pub sightings: Sightings,
    pub budget: crate::below::Budget,
    pub volumes: crate::metrics::Volumes,
    pub views: crate::views::Memory,
    /// It holds the master, so it is taken out when the term ends.
    pub reactor: Mutex<Option<Arc<Reactor>>>,
    /// In a cluster.
    pub mirror: Option<Arc<Mirror>>,
    /// The sockets of commands that want the store to themselves.
    pub pauses: tokio::sync::mpsc::Sender<std::os::unix::net::UnixStream>,
    /// The head of the journal when a runner or a reload first gave the reactor a rule.
    pub first_rule: tokio::sync::watch::Sender<Option<Seq>>,
    /// Held while a job is read back from the journal.
    lookups: tokio::sync::Mutex<()>,
    core: Mutex<Core>,
}

impl Master {
    pub fn new(
        config: Arc<MasterConfig>,
        journal: Arc<Journal>,
        gate: Gate,
        access: Access,
        sinks: Sinks,
        rollouts: Rollouts,
        core: Core,
    ) -> Self {
        let files = FileServer::new(&config);
        Self {
            pillars: Live::new(Pillars::new(&config, files.for_pillar())),
            files: Live::new(files),
            config: Live::new(config),
            journal,
            gate,
            access,
            reactor: Mutex::default(),
            mirror: None,
            pauses: tokio::sync::mpsc::channel(1).0,
            first_rule: Default::default(),
            sinks,
            sightings: Sightings::default(),
            budget: Default::default(),
            volumes: Default::default(),
            views: Default::default(),
            rollouts,
            transactions: Transactions::default(),
            is_stopping: Default::default(),
            upward: Upward::default(),
            lookups: Default::default(),
            core: Mutex::new(core),
        }
    }

    /// As it is now. A reload replaces it, as it does the next two.
    pub fn config(&self) -> Arc<MasterConfig> {
        self.config.get()
    }

    pub fn files(&self) -> Arc<FileServer> {
        self.files.get()
    }

    pub fn pillars(&self) -> Arc<Pillars> {
        self.pillars.get()
    }

    /// Runs one step on the core. A step never waits, and neither another step nor the disk sees it half done.
    pub fn with<T>(&self, step: impl FnOnce(&mut Core) -> T) -> T {
        let mut core = lock(&self.core);
        let _whole = self.journal.step();
        let result = step(&mut core);
        core.pass_on();
        result
    }

    /// Journals an event of this master's own.
    pub fn fire(&self, event: Event) -> Seq {
        self.journal.append(crate::events::own(event))
    }

    /// Takes one entry from a node below.
    pub async fn take_entry(&self, peer: &Peer, entry: Entry) -> Result<(), LinkError> {
        let unknown = self.with(|core| match entry.jid().filter(|jid| !core.knows_job(jid)).cloned() {
            Some(jid) => Ok(Some((jid, entry))),
            None => core.handle_entry(peer, entry).map(|()| None),
        });
        let Some((jid, entry)) = unknown? else { return Ok(()) };
        Box::pin(self.recall(&jid)).await?;
        self.with(|core| core.handle_entry(peer, entry))
    }

    /// Whether the job is known, here or in the journal.
    pub async fn recall(&self, jid: &Jid) -> Result<bool, LinkError> {
        let is_known = || self.with(|core| core.knows_job(jid));
        if is_known() {
            return Ok(true);
        }
        // One at a time, so that a job which thousands return for after a restart is read once.
        let _turn = self.lookups.lock().await;
        if !is_known() {
            let stored = Box::pin(self.journal.outline(jid)).await.map_err(std::io::Error::other)?;
            self.with(|core| core.replay(&stored));
        }
        Ok(is_known())
    }

    /// For an entry of this size.
    pub async fn wait_for_room(&self, size: usize) -> Result<(), LinkError> {
        if self.journal.has_room(size) {
            return Ok(());
        }
        Box::pin(wait_for_disk(self.journal.durable(self.journal.head()))).await
    }

    /// Records a job and sends it, and keeps its time. Returns `None` if it matches nobody.
    pub fn launch(self: &Arc<Self>, launch: Launch<'_>) -> Result<Option<Launched>, String> {
        if !launch.can_await_disk() {
            self.journal.check().map_err(|error| format!("the master takes no jobs now, because {error}"))?;
        }
        let patience = launch.job.hold.as_ref().map_or(Duration::MAX, |hold| hold.timeout);
        let (jid, deadline) = (launch.job.jid.clone(), launch.deadline);
        let restarts = crate::core::allowance(&launch.job).is_some();
        let Some((launched, done)) = self.with(|core| core.open_job(launch))? else { return Ok(None) };
        let (master, stored_at) = (self.clone(), launched.waits_for_disk.then_some(launched.seq));
        tokio::spawn(async move {
            let release = async {
                if let Some(seq) = stored_at {
                    master.journal.durable(seq).await;
                    master.with(Core::release_jobs);
                }
                std::future::pending().await
            };
            let timers = async {
                tokio::time::sleep(deadline.remaining().min(patience)).await;
                master.with(|core| core.handle_timeout(&jid));
                while restarts && master.with(|core| core.is_running(&jid)) {
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    master.with(|core| core.give_up_on_absent(&jid, Time::now()));
                }
            };
            tokio::select! {
                () = release => {}
                _ = done => {}
                () = timers => {}
            }
        });
        Ok(Some(launched))
    }

    /// Sends held jobs as their minions come within reach, and ends those whose time is up.
    pub async fn keep_holds(self: Arc<Self>) {
        let changed = self.with(|core| core.holds_changed.clone());
        loop {
            let (stored_at, next) = self.with(|core| core.poll_holds(Time::now()));
            if let Some(seq) = stored_at {
                self.journal.durable(seq).await;
                self.with(Core::release_jobs);
            }
            // A timer does not count the time that the host is suspended.
            let wait = next.map_or(Duration::MAX, |at| at.remaining().min(Duration::from_secs(60)));
            _ = tokio::time::timeout(wait, changed.notified()).await;
        }
    }
}

/// Ends the session however its task ends.
pub(crate) struct Attached {
    pub master: Arc<Master>,
    pub peer: Peer,
}

impl Drop for Attached {
    fn drop(&mut self) {
        self.master.with(|core| core.detach(&self.peer));
    }
}

pub(crate) async fn wait_for_disk(caught_up: impl Future<Output = ()>) -> Result<(), LinkError> {
    let waited = tokio::time::timeout(MAX_WAIT_FOR_DISK, caught_up).await;
    waited.map_err(|_| LinkError::Refused("the disk takes no more of its returns for now".into()))
}
