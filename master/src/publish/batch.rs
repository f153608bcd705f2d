//! Runs a job on a few minions at a time, across the whole tree.

use std::collections::{HashSet, VecDeque};

use sylvite_common::MinionId;
use sylvite_store::Seq;
use sylvite_transport::local::{Batch, BatchSize, Progress};
use tokio::time::Instant;

use super::Order;
use super::watch::Watch;
use crate::core::{Note, Sink, mailbox};

/// Each time places come free, the next minions get a job of their own, as in Salt.
pub(super) struct Pacer {
    order: Order,
    batch: Batch,
    queue: VecDeque<MinionId>,
    free: usize,
    /// When each place that is resting comes free, soonest first.
    resting: VecDeque<Instant>,
    open_jobs: usize,
    /// The caller hears of a wave when the disk has it, so one that is missing later was lost and may have run.
    unstored: Option<Seq>,
    sink: Sink<Note>,
    watch: Watch,
    ready: VecDeque<Progress>,
}

impl Pacer {
    pub fn new(order: Order, batch: Batch, ids: Vec<MinionId>) -> Self {
        // Those that are down go last, which gives them the most time to come back.
        let (mut up, down) = order.by_presence(ids);
        up.sort_unstable();
        let free = places(batch.size, up.len());
        let (sink, inbox) = mailbox();
        let watch = Watch::new(order.master.journal.clone(), inbox);
        let (queue, resting, ready) = (up.into_iter().chain(down).collect(), VecDeque::new(), VecDeque::new());
        Self { order, batch, queue, free, resting, open_jobs: 0, unstored: None, sink, watch, ready }
    }

    pub async fn next(&mut self) -> Result<Progress, String> {
        loop {
            if let Some(seq) = self.unstored {
                self.order.master.journal.commit(seq).await.map_err(|error| format!("the batch stops: {error}"))?;
                self.unstored = None;
            }
            if let Some(progress) = self.ready.pop_front() {
                return Ok(progress);
            }
            while self.resting.pop_front_if(|until| *until <= Instant::now()).is_some() {
                self.free += 1;
            }
            if self.free > 0 && !self.queue.is_empty() {
                self.send_wave()?;
            } else if self.open_jobs == 0 && self.queue.is_empty() {
                return Ok(Progress::Done);
            } else {
                let rested = self.resting.front().copied();
                tokio::select! {
                    progress = self.watch.next() => self.handle(progress?),
                    () = tokio::time::sleep_until(rested.unwrap_or_else(Instant::now)), if rested.is_some() => {}
                }
            }
        }
    }

    fn send_wave(&mut self) -> Result<(), String> {
        let mut wave: Vec<MinionId> = self.queue.drain(..self.free.min(self.queue.len())).collect();
        if let Some((jid, launched)) = self.order.launch(Some(&wave), Some(self.sink.clone()))? {
            let ids = launched.route.ids();
            let sent: HashSet<&MinionId> = ids.iter().collect();
            wave.retain(|id| !sent.contains(id));
            self.free -= ids.len();
            self.open_jobs += 1;
            self.unstored = Some(launched.seq);
            self.ready.push_back(Progress::Wave { jid, ids });
        }
        self.ready.extend((!wave.is_empty()).then_some(Progress::Dropped(wave)));
        Ok(())
    }

    fn handle(&mut self, progress: Progress) {
        let (ended, rests, failed) = match &progress {
            Progress::Done => return self.open_jobs -= 1,
            Progress::Returns(returns) => {
                (returns.len(), true, returns.iter().flat_map(|it| &it.outcomes).any(|it| it.retcode != 0))
            }
            Progress::Missing { ids, why } => (ids.len(), !why.never_reached(), !why.never_reached()),
            Progress::Dropped(ids) => (ids.len(), false, false),
            _ => (0, false, false),
        };
        let until = Instant::now().checked_add(self.batch.wait).filter(|_| rests && !self.batch.wait.is_zero());
        match until {
            Some(until) => self.resting.extend(std::iter::repeat_n(until, ended)),
            None => self.free += ended,
        }
        self.ready.push_back(progress);
        if failed && self.batch.failhard && !self.queue.is_empty() {
            self.ready.push_back(Progress::Dropped(self.queue.drain(..).collect()));
        }
    }
}

/// A percentage is of the minions that are connected, and is rounded down, but never to nothing.
fn places(size: BatchSize, connected: usize) -> usize {
    match size {
        BatchSize::Count(count) => count,
        BatchSize::Percent(percent) => (percent * connected as f64 / 100.0) as usize,
    }
    .clamp(1, u32::MAX as usize)
}
