//! A caller's jobs after its master has restarted. The journal has what came meanwhile, and gets the rest.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use sylvite_common::entry::{Entry, JobEntry};
use sylvite_common::job::{Call, Job, Silence};
use sylvite_common::target::Target;
use sylvite_common::{Jid, MinionId};
use sylvite_store::Seq;
use sylvite_transport::local::{Progress, Publish};
use tokio::time::Instant;

use super::batch::Pacer;
use super::{Order, Rest, Run, check, gather, resolve};
use crate::master::{Asker, Master};

/// How long a minion has to come back.
const GRACE: Duration = Duration::from_secs(30);

/// How often those that have not returned are asked whether they are still at it.
const ASK_EVERY: Duration = Duration::from_secs(3);

const LOOK_EVERY: Duration = Duration::from_millis(100);

pub(super) struct Resumed {
    order: Order,
    /// Each with its job, and with when it is given up on.
    awaited: BTreeMap<MinionId, (Jid, Instant)>,
    /// Those of a batch that have had no job.
    queue: Vec<MinionId>,
    has_failed: bool,
    since: Instant,
    /// When a minion's turn last ended, as far as can be told.
    ended_at: Instant,
    cursor: Seq,
    ask_at: Instant,
    ready: VecDeque<Progress>,
}

impl Run {
    /// `left` are the minions that the caller has heard nothing of, and `jids` the jobs that it has.
    pub async fn resume(
        master: &Arc<Master>,
        who: Asker,
        mut request: Publish,
        only: Option<Vec<MinionId>>,
        jids: Vec<Jid>,
        left: Vec<MinionId>,
    ) -> Result<Self, String> {
        check(master, &who, &request)?;
        let matcher;
        (request.target, matcher) = resolve(master, &request.target)?;
        let (awaited, queue, ready) = Default::default();
        let (cursor, ask_at) = (master.journal.head(), Instant::now() + ASK_EVERY / 3);
        let order = Order { master: master.clone(), who, request, matcher };
        let (since, has_failed) = (Instant::now(), false);
        let mut resumed = Resumed { order, awaited, queue, has_failed, since, ended_at: since, cursor, ask_at, ready };

        let mut left = BTreeSet::from_iter(left);
        for jid in resumed.order.jobs_so_far(&jids).await? {
            resumed.take_up(&jid, jids.contains(&jid), &mut left).await?;
        }
        let only = only.map(BTreeSet::from_iter);
        let barred: Vec<_> = left.extract_if(.., |id| only.as_ref().is_some_and(|only| !only.contains(id))).collect();
        resumed.ready.extend((!barred.is_empty()).then_some(Progress::Dropped(barred)));
        resumed.queue = Vec::from_iter(left);
        // This tells the caller that its master is back.
        let first = [Progress::Returns(Vec::new())].into();
        Ok(Self { first, rest: Rest::Resumed(resumed.into()), unclaimed: Vec::new() })
    }

    /// The jobs that were under way have ended.
    pub(super) fn go_on_after(&mut self, Resumed { order, queue, has_failed, .. }: Resumed) {
        match order.request.batch.clone() {
            _ if queue.is_empty() => {}
            Some(batch) if !(batch.failhard && has_failed) => {
                self.rest = Rest::Batch(Pacer::new(order, batch, queue).into())
            }
            _ => self.first.push_back(Progress::Dropped(queue)),
        }
    }
}

impl Order {
    /// A batch may have started a job that its caller never heard of.
    async fn jobs_so_far(&self, known: &[Jid]) -> Result<Vec<Jid>, String> {
        let Some(series) = self.request.series.filter(|_| self.request.batch.is_some()) else {
            return Ok(known.to_vec());
        };
        let all = self.master.journal.jobs().await.map_err(|error| error.to_string())?;
        let jobs = all
            .into_iter()
            .filter_map(|record| if let Entry::Job(entry) = record.entry { Some(entry.job) } else { None });
        let mut jids: Vec<Jid> =
            jobs.filter(|job| job.series == Some(series) && self.has_made(job)).map(|job| job.jid.clone()).collect();
        // One that the store has lost fails the command, whose minions would otherwise get a second job.
        let found = BTreeSet::from_iter(jids.iter().cloned());
        jids.extend(known.iter().filter(|jid| !found.contains(*jid)).cloned());
        Ok(jids)
    }

    /// A runner sends jobs that its user may not, so those are not theirs to read.
    fn has_made(&self, job: &Job) -> bool {
        let [made, asks] = [&job.via, &self.who.via].map(|via| via.as_ref().map(|it| (&it.eauth, it.by_runner)));
        job.user == self.who.user && made == asks
    }
}

impl Resumed {
    async fn take_up(&mut self, jid: &Jid, is_known: bool, left: &mut BTreeSet<MinionId>) -> Result<(), String> {
        let records = self.order.master.journal.of_job(jid).await.map_err(|error| error.to_string())?;
        let (job, minions) = match records.first().map(|it| &it.entry) {
            Some(Entry::Job(JobEntry { job, minions, .. })) if self.order.has_made(job) => (job, minions),
            _ => return Err(format!("the master has restarted, and has no record of job {jid}")),
        };
        let ids: Vec<MinionId> = match self.order.request.batch.is_some() && job.series.is_some() {
            true => minions.iter().filter(|id| left.remove(*id)).cloned().collect(),
            false => Vec::from_iter(std::mem::take(left)),
        };
        self.awaited.extend(ids.iter().map(|id| (id.clone(), (jid.clone(), Instant::now() + GRACE))));
        self.ready.extend((!is_known).then(|| Progress::Wave { jid: jid.clone(), ids }));
        // A return outweighs whatever was assumed before it came.
        let (returns, others): (Vec<_>, Vec<_>) =
            records.iter().partition(|it| matches!(it.entry, Entry::Returns { .. }));
        returns.into_iter().chain(others).for_each(|record| self.handle_entry(&record.entry));
        Ok(())
    }

    /// `None` when every minion that had a job is accounted for.
    pub async fn next(&mut self) -> Result<Option<Progress>, String> {
        let master = self.order.master.clone();
        while self.ready.is_empty() && !self.awaited.is_empty() {
            tokio::select! {
                biased;
                () = tokio::time::sleep_until(self.ask_at) => self.ask().await?,
                () = master.journal.grown_past(self.cursor) => self.catch_up().await?,
            }
            self.ended_at = Instant::now();
        }
        while self.ready.is_empty() && !self.may_go_on() {
            tokio::time::sleep(LOOK_EVERY).await;
        }
        Ok(self.ready.pop_front())
    }

    /// The rest of a batch waits for its pause, and for minions that have yet to find the master again.
    fn may_go_on(&self) -> bool {
        let Some(batch) = self.order.request.batch.as_ref().filter(|it| !(it.failhard && self.has_failed)) else {
            return true;
        };
        let are_back = || self.since.elapsed() >= GRACE || self.order.by_presence(self.queue.clone()).1.is_empty();
        self.queue.is_empty() || self.ended_at.elapsed() >= batch.wait && are_back()
    }

    async fn catch_up(&mut self) -> Result<(), String> {
        let journal = self.order.master.journal.clone();
        let head = journal.head();
        while self.cursor < head {
            let (records, cursor) =
                journal.read(self.cursor, head, 1 << 20).await.map_err(|error| error.to_string())?;
            records.iter().for_each(|record| self.handle_entry(&record.entry));
            self.cursor = cursor;
        }
        Ok(())
    }

    /// The answer comes after any return that was waiting, so one that is not at it has none.
    async fn ask(&mut self) -> Result<(), String> {
        let (Order { master, who, .. }, mut by_job, now) = (&self.order, BTreeMap::<_, Vec<_>>::new(), Instant::now());
        master.with(|core| {
            let is_there = |id: &MinionId| core.census.member(id.as_str()).is_some_and(|it| it.connected);
            for (id, (jid, _)) in self.awaited.iter().filter(|it| is_there(it.0)) {
                by_job.entry(jid.clone()).or_default().push(id.clone());
            }
        });
        for (jid, ids) in by_job {
            let call = Call { args: vec![(&jid).into()], ..Call::new("saltutil.find_job") };
            let request = Publish::new(Target::list_of(&ids), vec![call], master.config().timeout);
            for (id, answer) in Box::pin(gather(master, who.clone(), request)).await.unwrap_or_default() {
                let found = answer.outcome.ok().filter(|it| !it.failed).map(|it| it.shown().is_truthy());
                if let (Some(is_running), Some((_, until))) = (found, self.awaited.get_mut(&id)) {
                    // A large return may be passed by the answer, so it gets another round.
                    *until = if is_running { Instant::now() + GRACE } else { (*until).min(now + ASK_EVERY) };
                }
            }
        }
        self.catch_up().await?;
        self.ask_at = Instant::now() + ASK_EVERY;
        let late: Vec<_> = self.awaited.extract_if(.., |_, it| it.1 <= now).collect();
        for (id, (jid, _)) in late {
            let is_held = self.order.master.with(|core| core.is_held_for(&jid, &id));
            self.has_failed = true;
            self.ready.push_back(Progress::Missing {
                ids: vec![id],
                why: if is_held { Silence::Held } else { Silence::Lost },
            });
        }
        Ok(())
    }

    fn handle_entry(&mut self, entry: &Entry) {
        let mut ends = |id: &&MinionId| {
            self.awaited.get(*id).is_some_and(|it| Some(&it.0) == entry.jid()) && self.awaited.remove(*id).is_some()
        };
        let (count, progress) = match entry {
            Entry::Returns { returns, .. } => {
                let returns: Vec<_> = returns.iter().filter(|it| ends(&&it.id)).cloned().collect();
                self.has_failed |= returns.iter().flat_map(|it| &it.outcomes).any(|it| it.retcode != 0);
                (returns.len(), Progress::Returns(returns))
            }
            Entry::Missing { ids, why, .. } => {
                let ids: Vec<_> = ids.iter().filter(ends).cloned().collect();
                self.has_failed |= !ids.is_empty() && !why.never_reached();
                (ids.len(), Progress::Missing { ids, why: why.clone() })
            }
            Entry::Dropped { ids, .. } => {
                let ids: Vec<_> = ids.iter().filter(ends).cloned().collect();
                (ids.len(), Progress::Dropped(ids))
            }
            Entry::Job(_) | Entry::Event { .. } => return,
        };
        self.ready.extend((count > 0).then_some(progress));
    }
}
