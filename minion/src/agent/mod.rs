//! One identity's loop: keep its links, take jobs from them, and hand their returns back.

mod asking;
mod courier;
mod intake;
mod lines;
mod post;
mod returns;
mod sequel;
mod thrift;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use sylvite_common::config::MinionConfig;
use sylvite_common::job::Outcome;
use sylvite_common::{Jid, Map, MinionId, Packed};
use sylvite_transport::keys::KeyPair;
use sylvite_transport::link::{Answer, Dialer, Down, Heard, Outbox, Question, Redialer, Role, Time, Up};
use tokio::sync::mpsc;

use crate::chores::Chores;
use crate::disk::{INTERRUPTED, Kept};
use crate::home::{Home, Notice};
use crate::run::{Running, Sender};
use crate::{Body, MinionError};

/// On a stop, how long running jobs get to finish, and then how long the master gets to acknowledge.
const GRACE: Duration = Duration::from_secs(2);

/// Followed output waits while more than this is queued on the link.
const MAX_QUEUED_OUTPUT: usize = 256 << 10;

pub struct Agent {
    home: Arc<Home>,
    notices: mpsc::UnboundedReceiver<Notice>,
    key: KeyPair,
    lines: lines::Lines,
    /// Counts links.
    serial: u64,
    courier: Option<Box<courier::Courier>>,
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
        let mut dialer = Dialer::new(
            &config.node,
            &config.upstream,
            proxy.as_ref().unwrap_or(&config.id),
            Role::Minion,
            key.clone(),
        );
        (dialer.legacy_events, dialer.device) = (config.enable_legacy_startup_events, proxy.map(|_| config.id.clone()));
        let (kept, mut outbox) = (Kept::load(&dir)?, Outbox::default());
        for (entry, is_spooled) in kept.undelivered(&config.id)? {
            if is_spooled { outbox.push_spooled(entry) } else { outbox.push(entry, None, Time::now()) }
        }
        let (sender, notices) = mpsc::unbounded_channel();
        let (home, post) = (Home::new(config.clone(), body, core_grains, sender, true)?, post::Post::load(&dir)?);
        home.agenda.restore(&config, marks_dir)?;
        home.event_room.forget_permits(post.postbox.weight());
        Ok(Self {
            key,
            lines: lines::Lines::new(if config.local { Vec::new() } else { Redialer::all(dialer) }),
            home,
            post,
            chores: Chores::default(),
            notices,
            serial: 0,
            courier: None,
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
            self.settle(0);
        }
        let result = self.work_until(stop, |_| false).await;
        Box::pin(self.stop(patience)).await;
        result
    }

    /// Commands that are still running are left to finish: one of them may be what is restarting the minion.
    async fn stop(&mut self, patience: impl Future<Output = ()>) {
        self.stopping = true;
        self.chores.stop(&self.home);
        _ = self.work_until(patience, |agent| agent.home.running().keys().all(|jid| agent.kept.is_upgrade(jid))).await;
        let unfinished = std::mem::take(&mut *self.home.running());
        for (jid, job) in unfinished {
            job.abandon();
            if !matches!(job.sender, Sender::Master(_)) || !self.kept.has_sequel(&jid) {
                self.report(&job, vec![Outcome::failure(1, INTERRUPTED); job.job.calls.len()]);
            }
        }
        self.outbox.hurry();
        self.take_notices();
        let is_settled =
            |agent: &Self| (agent.outbox.is_empty() && agent.post.postbox.weight() == 0) || !agent.lines.is_up();
        _ = self.work_until(tokio::time::sleep(GRACE), is_settled).await;
        self.outbox.spool_now(Time::now());
        self.write_spool().await;
        self.save_events().await;
        self.notices.close();
        self.lines.up().for_each(|line| line.requests = Default::default());
        while self.notices.try_recv().is_ok() {}
    }

    async fn work_until(&mut self, end: impl Future<Output = ()>, done: fn(&Self) -> bool) -> Result<(), MinionError> {
        let mut end = std::pin::pin!(end);
        while !done(self) {
            self.send_events();
            self.send_returns();
            self.home.outbox.set(&self.outbox);
            let (late, unsaved) = (self.outbox.poll_timeout(), self.post.postbox.poll_timeout());
            tokio::select! {
                biased;
                () = &mut end => break,
                Some(notice) = self.notices.recv() => {
                    self.handle_notice(notice);
                    self.take_notices();
                }
                heard = self.lines.next() => {
                    let (master, heard) = heard.map_err(|cause| MinionError::no_link(&self.home.config, cause))?;
                    self.handle_heard(master, heard);
                }
                () = courier::returned(&mut self.courier) => {
                    self.take_notices();
                    self.send_courier(true);
                }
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

    fn handle_heard(&mut self, master: usize, heard: Heard) {
        match heard {
            Heard::Linked(_) => {
                if !self.home.config.upstream.others.is_empty() {
                    self.home.sent_mine.forget();
                }
                self.home.is_linked.send_replace(true);
                self.settle(master);
            }
            Heard::Lost => self.handle_lost(master),
            Heard::Drained => self.send_backed_up(),
            Heard::Message(Down::Job(dispatch), body) => self.take_job(master, &dispatch, &body),
            Heard::Message(receipt @ (Down::Ack(_) | Down::Disown(_)), _) => self.handle_receipt(master, receipt),
            Heard::Message(Down::Ask { number, question: Question::Prove { challenge, .. }, .. }, _) => {
                let proof =
                    challenge.answer(&self.home.config.id, &self.key).inspect_err(|error| tracing::error!("{error}"));
                self.lines.send(Some(master), &Up::Answer { number, answer: Answer::Proofs(Vec::from_iter(proof)) });
            }
            Heard::Message(Down::Ask { number, question: Question::Examine(_), .. }, _) => {
                self.lines.send(Some(master), &Up::Answer { number, answer: crate::control::examine(&self.home) });
            }
            Heard::Message(message, _) => {
                if !self.lines.to(master).is_some_and(|line| line.take_answer(message, &self.home)) {
                    tracing::warn!("the master sent a message that is not for a minion");
                }
            }
        }
    }

    fn handle_lost(&mut self, master: usize) {
        self.outbox.handle_disconnect(master, Time::now());
        self.post.handle_lost(master);
        self.home.is_linked.send_replace(self.lines.is_up());
        self.send_backed_up();
        // Their pillar may have been on its way from this one.
        let unready: Vec<usize> =
            self.lines.up().filter(|it| it.settling.is_some()).filter_map(|it| it.master).collect();
        unready.into_iter().for_each(|master| self.settle(master));
    }

    /// Fetches the pillar on each new link, so that no job runs without it and the master knows what to match on.
    fn settle(&mut self, master: usize) {
        self.serial += 1;
        let (home, link) = (self.home.clone(), self.serial);
        self.lines.to(master).into_iter().for_each(|line| line.settling = Some(link));
        tokio::spawn(async move {
            if home.refresh_pillar().await.is_ok() {
                home.tell(Notice::Ready(link));
            }
        });
    }

    fn handle_notice(&mut self, notice: Notice) {
        match notice {
            Notice::Grains => {
                let grains = self.packed_grains();
                let ready = self.lines.up().filter(|line| line.settling.is_none());
                ready.for_each(|line| line.send_naming(grains.clone(), &self.home));
            }
            Notice::Ready(link) => {
                let grains = self.packed_grains();
                if let Some(line) = self.lines.up().find(|line| line.settling == Some(link)) {
                    line.settling = None;
                    line.send_naming(grains, &self.home);
                }
                self.handle_notice(Notice::Pillar);
            }
            Notice::Pillar if self.stopping || (self.lines.is_up() && self.lines.first_ready().is_none()) => {}
            Notice::Pillar => self.chores.review(&self.home, true),
            Notice::Event(event) => self.post_event(*event),
            Notice::WantPillar(..) | Notice::WantFile(..) | Notice::WantErrand(..) => self.ask(None, notice),
            Notice::For(master, request) => self.ask(Some(master), *request),
            Notice::Receipt(master, receipt) => self.handle_receipt(master, *receipt),
            Notice::Output(job) if self.is_backed_up(&job) => self.backed_up.push(job),
            Notice::Output(job) => self.send_output(&job),
            Notice::Finished(job, outcomes) => {
                if self.home.running().remove(&job.job.jid).is_some() {
                    self.send_output(&job);
                    self.report(&job, outcomes);
                }
            }
        }
    }

    fn packed_grains(&self) -> Up {
        Up::Grains(Packed::of_map(&self.home.grains()))
    }

    fn is_backed_up(&mut self, job: &Running) -> bool {
        job.master().and_then(|it| self.lines.to(it)).is_some_and(|line| line.wire.is_backed_up(MAX_QUEUED_OUTPUT))
    }

    fn send_backed_up(&mut self) {
        std::mem::take(&mut self.backed_up).iter().for_each(|job| self.send_output(job));
    }

    fn send_output(&mut self, job: &Running) {
        for output in job.take_output() {
            self.lines.send(job.master(), &Up::Output { jid: job.job.jid.clone(), output });
        }
    }
}
