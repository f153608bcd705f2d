//! One identity's loop: keep a link, take jobs from it, and hand their returns back.

mod intake;
mod wire;

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sylvite_common::config::MinionConfig;
use sylvite_common::entry::Entry;
use sylvite_common::job::{Outcome, Return};
use sylvite_common::{Jid, Map, Packed};
use sylvite_transport::keys::KeyPair;
use sylvite_transport::link::{Dialer, Down, Outbox, Redialer, Role, Time, Up};
use tokio::sync::mpsc;
use wire::{Heard, Wire};

use crate::MinionError;
use crate::disk::{Ledger, Spool};
use crate::home::{Home, Notice};
use crate::run::Running;

/// On a stop, how long running jobs get to finish, and then how long the master gets to acknowledge.
const GRACE: Duration = Duration::from_secs(2);

/// Followed output waits while more than this is queued on the link.
const MAX_QUEUED_OUTPUT: usize = 256 << 10;

const INTERRUPTED: &str =
    "ERROR: The job was interrupted, because the minion stopped. It may have run in part or whole.";

pub(crate) struct Agent {
    pub home: Arc<Home>,
    notices: mpsc::UnboundedReceiver<Notice>,
    wire: Wire,
    outbox: Outbox,
    pub ledger: Ledger,
    spool: Spool,
    /// The latest jobs that were not written to the ledger.
    recent: VecDeque<Jid>,
    /// Jobs whose output waits for room on the link.
    backed_up: Vec<Arc<Running>>,
    stopping: bool,
}

impl Agent {
    /// `core` is the host's grains, and `dir` is where this agent keeps its own files.
    pub fn new(config: MinionConfig, core: &Map, key: KeyPair, dir: &Path) -> Result<Self, MinionError> {
        let mut dialer = Dialer::new(&config.node, &config.upstream, &config.id, Role::Minion, key);
        dialer.legacy_events = config.enable_legacy_startup_events;
        let (sender, notices) = mpsc::unbounded_channel();
        let mut agent = Self {
            wire: Wire::new((!config.local).then(|| Redialer::new(dialer))),
            home: Home::new(config, core, Some(sender))?,
            notices,
            outbox: Outbox::default(),
            ledger: Ledger::load(dir)?,
            spool: Spool::new(dir),
            recent: VecDeque::new(),
            backed_up: Vec::new(),
            stopping: false,
        };
        agent.recover()?;
        Ok(agent)
    }

    /// Takes up the returns that the last run could not deliver, and owns up to the jobs that it did not finish.
    fn recover(&mut self) -> Result<(), MinionError> {
        let spooled = self.spool.load()?;
        let is_lost = |(jid, _): &(&Jid, usize)| !spooled.iter().any(|entry| entry.jid() == Some(jid));
        let lost: Vec<_> = self.ledger.unfinished().filter(is_lost).map(|(jid, calls)| (jid.clone(), calls)).collect();
        spooled.into_iter().for_each(|entry| self.outbox.push_spooled(entry));
        lost.into_iter().for_each(|(jid, calls)| self.fail(&jid, calls, INTERRUPTED));
        Ok(())
    }

    /// Ends when `stop` does, or with an error if the master has rejected the key.
    pub async fn run(&mut self, stop: impl Future<Output = ()>) -> Result<(), MinionError> {
        let result = self.work_until(stop, |_| false).await;
        Box::pin(self.stop()).await;
        result
    }

    /// Commands that are still running are left to finish: one of them may be what is restarting the minion.
    async fn stop(&mut self) {
        self.stopping = true;
        _ = self.work_until(tokio::time::sleep(GRACE), |agent| agent.home.running().is_empty()).await;
        let unfinished = std::mem::take(&mut *self.home.running());
        unfinished.into_iter().for_each(|(jid, it)| self.fail(&jid, it.job.calls.len(), INTERRUPTED));
        self.outbox.hurry();
        _ = self.work_until(tokio::time::sleep(GRACE), |agent| agent.outbox.is_empty() || !agent.wire.is_up()).await;
        self.outbox.handle_disconnect(Time::now());
        self.write_spool().await;
    }

    async fn work_until(&mut self, end: impl Future<Output = ()>, done: fn(&Self) -> bool) -> Result<(), MinionError> {
        let mut end = std::pin::pin!(end);
        while !done(self) {
            while self.wire.is_up()
                && let Some(delivery) = self.outbox.poll_transmit()
            {
                self.wire.send_loose(&delivery);
            }
            let late = self.outbox.poll_timeout();
            tokio::select! {
                biased;
                () = &mut end => break,
                Some(notice) = self.notices.recv() => self.handle_notice(notice),
                heard = self.wire.next() => self.handle_heard(heard?),
                () = async { tokio::time::sleep(late.unwrap_or_default().remaining()).await }, if late.is_some() => {
                    Box::pin(self.write_spool()).await;
                }
            }
        }
        Ok(())
    }

    fn handle_heard(&mut self, heard: Heard) {
        match heard {
            Heard::Linked => self.send_grains(),
            Heard::Lost => {
                self.outbox.handle_disconnect(Time::now());
                self.send_backed_up();
            }
            Heard::Drained => self.send_backed_up(),
            Heard::Message(Down::Job(dispatch), body) => self.take_job(&dispatch, &body),
            Heard::Message(Down::Ack(seqs), _) => seqs.into_iter().for_each(|seq| self.handle_ack(seq)),
            Heard::Message(Down::Above(_) | Down::Ask { .. }, _) => tracing::warn!("the master took this for a syndic"),
        }
    }

    fn handle_ack(&mut self, seq: u64) {
        let Some((jid, is_spooled)) = self.outbox.handle_ack(seq) else { return };
        let forgotten = self.ledger.finish(&jid).and(if is_spooled { self.spool.remove(&jid) } else { Ok(()) });
        if let Err(error) = forgotten {
            tracing::warn!("job {jid} is delivered, but {error}");
        }
    }

    fn handle_notice(&mut self, notice: Notice) {
        match notice {
            Notice::Grains => self.send_grains(),
            Notice::Output(job) if self.wire.is_backed_up(MAX_QUEUED_OUTPUT) => self.backed_up.push(job),
            Notice::Output(job) => self.send_output(&job),
            Notice::Finished(job, outcomes) => {
                if self.home.running().remove(&job.job.jid).is_some() {
                    self.send_output(&job);
                    self.deliver(&job.job.jid, outcomes);
                }
            }
        }
    }

    fn send_grains(&mut self) {
        self.wire.send(&Up::Grains(Packed::new(&Map::clone(&self.home.grains()).into())));
    }

    fn send_backed_up(&mut self) {
        std::mem::take(&mut self.backed_up).iter().for_each(|job| self.send_output(job));
    }

    fn send_output(&mut self, job: &Running) {
        job.take_output()
            .into_iter()
            .for_each(|output| self.wire.send(&Up::Output { jid: job.job.jid.clone(), output }));
    }

    fn deliver(&mut self, jid: &Jid, outcomes: Vec<Outcome>) {
        let (returns, now) = (vec![Return { id: self.home.config.id.clone(), outcomes }], Time::now());
        self.outbox.push(Entry::Returns { jid: jid.clone(), returns }, now);
        if !self.wire.is_up() {
            self.outbox.handle_disconnect(now);
        }
    }

    fn fail(&mut self, jid: &Jid, calls: usize, why: &str) {
        self.deliver(jid, vec![Outcome::failure(1, why); calls]);
    }

    async fn write_spool(&mut self) {
        let (spool, entries) = (self.spool.clone(), self.outbox.poll_spool(Time::now()));
        if entries.is_empty() {
            return;
        }
        let write = move || entries.iter().filter_map(|entry| spool.write(entry).err()).collect::<Vec<_>>();
        for error in tokio::task::spawn_blocking(write).await.unwrap_or_default() {
            tracing::error!("a return is kept only in memory: {error}");
        }
    }
}
