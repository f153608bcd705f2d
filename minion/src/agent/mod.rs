//! One identity's loop: keep a link, take jobs from it, and hand their returns back.

mod intake;
mod post;
mod sequel;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::chores::Chores;
use sylvite_common::capability::{Errand, Rebuff};
use sylvite_common::config::MinionConfig;
use sylvite_common::entry::{Entry, JobEntry, Origin};
use sylvite_common::job::{Outcome, Return};
use sylvite_common::{Jid, Map, MinionId, Packed};
use sylvite_transport::keys::KeyPair;
use sylvite_transport::link::{Dialer, Down, Heard, Outbox, Redialer, Role, Time, Up, Wire, encode_job};
use tokio::sync::mpsc;

use crate::disk::{INTERRUPTED, Kept};
use crate::home::{Home, Notice};
use crate::requests::Requests;
use crate::run::{Running, Sender};
use crate::{Body, MinionError};

/// On a stop, how long running jobs get to finish, and then how long the master gets to acknowledge.
const GRACE: Duration = Duration::from_secs(2);

/// Followed output waits while more than this is queued on the link.
const MAX_QUEUED_OUTPUT: usize = 256 << 10;

pub struct Agent {
    home: Arc<Home>,
    notices: mpsc::UnboundedReceiver<Notice>,
    wire: Wire,
    /// Counts links.
    serial: u64,
    /// The link that is up, until the minion is ready for jobs on it.
    settling: Option<u64>,
    requests: Requests,
    outbox: Outbox,
    post: post::Post,
    chores: Chores,
    pub(crate) kept: Kept,
    /// The latest jobs that were not written to the ledger.
    recent: VecDeque<Jid>,
    /// Jobs whose output waits for room on the link.
    backed_up: Vec<Arc<Running>>,
    stopping: bool,
}

/// How an agent proves who it is, and where it keeps its files.
pub struct Identity {
    pub key: KeyPair,
    /// The proxy whose key and lease speak for it, if the key is not its own.
    pub proxy: Option<MinionId>,
    pub dir: PathBuf,
}

impl Agent {
    /// It takes up what its last run left undelivered.
    pub fn new(
        config: Arc<MinionConfig>,
        body: Arc<dyn Body>,
        core_grains: &Map,
        identity: Identity,
    ) -> Result<Self, MinionError> {
        let Identity { key, proxy, dir } = identity;
        let marks_dir = proxy.is_none().then(|| dir.clone());
        let mut dialer =
            Dialer::new(&config.node, &config.upstream, proxy.as_ref().unwrap_or(&config.id), Role::Minion, key);
        (dialer.legacy_events, dialer.device) = (config.enable_legacy_startup_events, proxy.map(|_| config.id.clone()));
        let (kept, mut outbox) = (Kept::load(&dir)?, Outbox::default());
        for (entry, is_spooled) in kept.undelivered(&config.id)? {
            if is_spooled { outbox.push_spooled(entry) } else { outbox.push(entry, Time::now()) }
        }
        let (sender, notices) = mpsc::unbounded_channel();
        let (home, post) = (Home::new(config.clone(), body, core_grains, sender, true)?, post::Post::load(&dir)?);
        home.agenda.restore(&config, marks_dir)?;
        home.event_room.forget_permits(post.postbox.weight());
        Ok(Self {
            wire: Wire::new((!config.local).then(|| Redialer::new(dialer))),
            home,
            post,
            chores: Chores::default(),
            notices,
            serial: 0,
            settling: None,
            requests: Requests::default(),
            outbox,
            kept,
            recent: VecDeque::new(),
            backed_up: Vec::new(),
            stopping: false,
        })
    }

    pub fn home(&self) -> Arc<Home> {
        self.home.clone()
    }

    /// Ends when `stop` does, or with an error if the master has rejected the key.
    pub async fn run(&mut self, stop: impl Future<Output = ()>) -> Result<(), MinionError> {
        self.run_and_drain(stop, async { tokio::time::sleep(GRACE).await }).await
    }

    /// After `stop`, no job starts, and those that run have until `patience` ends.
    pub async fn run_and_drain(
        &mut self,
        stop: impl Future<Output = ()>,
        patience: impl Future<Output = ()>,
    ) -> Result<(), MinionError> {
        self.resume();
        self.chores.review(&self.home, false);
        if self.home.config.local {
            self.settle();
        }
        let result = self.work_until(stop, |_| false).await;
        Box::pin(self.stop(patience)).await;
        result
    }

    /// Commands that are still running are left to finish: one of them may be what is restarting the minion.
    async fn stop(&mut self, patience: impl Future<Output = ()>) {
        self.stopping = true;
        self.chores.stop(&self.home);
        _ = self.work_until(patience, |agent| agent.home.running().is_empty()).await;
        let unfinished = std::mem::take(&mut *self.home.running());
        for (jid, job) in unfinished {
            job.abandon();
            if job.sender != Sender::Master || !self.kept.has_sequel(&jid) {
                self.report(&job, vec![Outcome::failure(1, INTERRUPTED); job.job.calls.len()]);
            }
        }
        self.outbox.hurry();
        self.take_notices();
        let is_settled =
            |agent: &Self| (agent.outbox.is_empty() && agent.post.postbox.weight() == 0) || !agent.wire.is_up();
        _ = self.work_until(tokio::time::sleep(GRACE), is_settled).await;
        self.outbox.handle_disconnect(Time::now());
        self.write_spool().await;
        self.save_events().await;
        self.notices.close();
        self.requests = Requests::default();
        while self.notices.try_recv().is_ok() {}
    }

    async fn work_until(&mut self, end: impl Future<Output = ()>, done: fn(&Self) -> bool) -> Result<(), MinionError> {
        let mut end = std::pin::pin!(end);
        while !done(self) {
            self.send_events();
            while self.wire.is_up()
                && let Some(delivery) = self.outbox.poll_transmit()
            {
                self.wire.send_loose(&delivery);
            }
            let (late, unsaved) = (self.outbox.poll_timeout(), self.post.postbox.poll_timeout());
            tokio::select! {
                biased;
                () = &mut end => break,
                Some(notice) = self.notices.recv() => {
                    self.handle_notice(notice);
                    self.take_notices();
                }
                heard = self.wire.next() => self.handle_heard(heard.map_err(|cause| MinionError::no_link(&self.home.config, cause))?),
                () = async { tokio::time::sleep(late.unwrap_or_default().remaining()).await }, if late.is_some() => {
                    Box::pin(self.write_spool()).await;
                }
                () = async { tokio::time::sleep(unsaved.unwrap_or_default().remaining()).await }, if unsaved.is_some() => {
                    Box::pin(self.save_events()).await;
                }
            }
        }
        Ok(())
    }

    /// All that wait, so that events share a delivery.
    fn take_notices(&mut self) {
        while let Ok(notice) = self.notices.try_recv() {
            self.handle_notice(notice);
        }
    }

    fn handle_heard(&mut self, heard: Heard) {
        match heard {
            Heard::Linked => {
                self.requests.handle_link(true, &self.home);
                self.settle();
            }
            Heard::Lost => {
                self.outbox.handle_disconnect(Time::now());
                self.post.postbox.handle_disconnect();
                self.requests.handle_link(false, &self.home);
                self.send_backed_up();
            }
            Heard::Drained => self.send_backed_up(),
            Heard::Message(Down::Job(dispatch), body) => self.take_job(&dispatch, &body),
            Heard::Message(Down::Ack(seqs), _) => seqs.into_iter().for_each(|seq| self.handle_ack(seq)),
            Heard::Message(message, _) => {
                if !self.requests.handle_message(message) {
                    tracing::warn!("the master sent a message that is not for a minion");
                }
            }
        }
    }

    /// Fetches the pillar on each new link, so that no job runs without it and the master knows what to match on.
    fn settle(&mut self) {
        self.serial += 1;
        let (home, link) = (self.home.clone(), *self.settling.insert(self.serial));
        tokio::spawn(async move {
            if home.refresh_pillar().await.is_ok() {
                home.tell(Notice::Ready(link));
            }
        });
    }

    fn handle_ack(&mut self, seq: u64) {
        self.home.event_room.add_permits(self.post.postbox.handle_ack(seq, Time::now()));
        if let Some((jid, is_spooled)) = self.outbox.handle_ack(seq) {
            self.kept.forget(&jid, is_spooled);
        }
    }

    fn handle_notice(&mut self, notice: Notice) {
        match notice {
            Notice::Grains if self.settling.is_none() => self.wire.send(&Up::Grains(self.packed_grains())),
            Notice::Ready(link) if self.settling == Some(link) => {
                self.settling = None;
                self.wire.send(&Up::Grains(self.packed_grains()));
                self.handle_notice(Notice::Pillar);
            }
            Notice::Pillar if self.settling.is_none() && !self.stopping => self.chores.review(&self.home, true),
            Notice::Event(event) => self.post_event(*event),
            Notice::WantErrand(errand, reply) if matches!(*errand, Errand::History(_)) && self.wire.lacks_history() => {
                _ = reply.send(Err(Rebuff::Forbidden("the master keeps no history".into())));
            }
            Notice::WantPillar(..) | Notice::WantFile(..) | Notice::WantErrand(..) if self.wire.is_up() => {
                match self.requests.handle_notice(notice, &self.home) {
                    // What comes after the grains must not pass them.
                    Some(request @ Up::Pillar { .. }) => self.wire.send(&request),
                    Some(request) => self.wire.send_loose(&request),
                    None => {}
                }
            }
            Notice::Grains | Notice::Pillar | Notice::Ready(_) => {}
            Notice::WantPillar(..) | Notice::WantFile(..) | Notice::WantErrand(..) => {}
            Notice::Output(job) if self.wire.is_backed_up(MAX_QUEUED_OUTPUT) => self.backed_up.push(job),
            Notice::Output(job) => self.send_output(&job),
            Notice::Finished(job, outcomes) => {
                if self.home.running().remove(&job.job.jid).is_some() {
                    self.send_output(&job);
                    self.report(&job, outcomes);
                }
            }
        }
    }

    fn packed_grains(&self) -> Packed {
        Packed::new(&Map::clone(&self.home.grains()).into())
    }

    fn send_backed_up(&mut self) {
        std::mem::take(&mut self.backed_up).iter().for_each(|job| self.send_output(job));
    }

    fn send_output(&mut self, job: &Running) {
        job.take_output()
            .into_iter()
            .for_each(|output| self.wire.send(&Up::Output { jid: job.job.jid.clone(), output }));
    }

    fn report(&mut self, Running { job, sender, .. }: &Running, outcomes: Vec<Outcome>) {
        if *sender == Sender::Master {
            return self.deliver(&job.jid, outcomes);
        } else if *sender == Sender::Unreported || self.home.config.local {
            return;
        }
        let has_room =
            |_| (!self.outbox.is_half_full()).then_some(()).ok_or("too many others wait for the master".into());
        if let Err(why) = encode_job(job).map_err(|error| error.to_string()).and_then(has_room) {
            return tracing::warn!("the return of job {} is dropped: {why}", job.jid);
        }
        let minions = vec![self.home.config.id.clone()];
        let entry = JobEntry { job: Arc::new(job.clone()), origin: Origin::Minion, minions, syndics: Vec::new() };
        self.deliver_after(Some(Entry::Job(entry)), &job.jid, outcomes);
    }

    fn deliver(&mut self, jid: &Jid, outcomes: Vec<Outcome>) {
        self.deliver_after(None, jid, outcomes);
    }

    fn deliver_after(&mut self, job: Option<Entry>, jid: &Jid, outcomes: Vec<Outcome>) {
        let (returns, now) = (vec![Return { id: self.home.config.id.clone(), outcomes }], Time::now());
        self.outbox.push(job.into_iter().chain([Entry::Returns { jid: jid.clone(), returns }]).collect(), now);
        if !self.wire.is_up() {
            self.outbox.handle_disconnect(now);
        }
    }

    fn fail(&mut self, jid: &Jid, calls: usize, why: &str) {
        self.deliver(jid, vec![Outcome::failure(1, why); calls]);
    }

    async fn write_spool(&mut self) {
        let (spool, entries) = (self.kept.spool.clone(), self.outbox.poll_spool(Time::now()));
        if entries.is_empty() {
            return;
        }
        let write = move || entries.iter().filter_map(|entry| spool.write(entry).err()).collect::<Vec<_>>();
        for error in tokio::task::spawn_blocking(write).await.unwrap_or_default() {
            tracing::error!("a return is kept only in memory: {error}");
        }
    }
}
