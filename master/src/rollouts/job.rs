//! One job of a rollout. Its outcome is read from the journal, so it is the same before and after a restart.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use sylvite_common::entry::Entry;
use sylvite_common::job::{Call, Silence};
use sylvite_common::target::Target;
use sylvite_common::{Jid, Map, MinionId};
use sylvite_modules::check::{Expect, Judge};
use sylvite_store::{Seq, StoreError};
use sylvite_transport::local::Publish;
use tokio::time::{Instant, sleep_until};

use super::course::{Verdict, Verdicts};
use super::spec::Terms;
use crate::master::{Asker, Master};
use crate::publish;

/// However short the grace, a minion is not asked about a job more often.
const MIN_GRACE: Duration = Duration::from_secs(1);
const READ_BYTES: usize = 1 << 20;

pub struct Errand<'a> {
    pub master: &'a Arc<Master>,
    pub who: &'a Asker,
    pub terms: &'a Terms,
    pub jid: Jid,
    pub call: &'a Call,
    pub expect: &'a Expect,
    pub metadata: Map,
}

pub struct Following<'a> {
    errand: Errand<'a>,
    judge: Result<Judge, String>,
    cursor: Seq,
    /// The master will say what becomes of these.
    awaited: BTreeSet<MinionId>,
    /// It has lost track of these, each for this reason. Their returns may yet come.
    doubtful: BTreeMap<MinionId, String>,
    review_at: Instant,
    verdicts: Verdicts,
}

impl<'a> Errand<'a> {
    pub fn send(self, ids: &[MinionId]) -> Result<Following<'a>, String> {
        let mut request = Publish::new(Target::list_of(ids), vec![self.call.clone()], self.master.config().timeout);
        request.metadata = Some(self.metadata.clone().into());
        let mut following = self.follow(ids);
        let Errand { master, who, jid, .. } = &following.errand;
        if !publish::send_as(master, Asker::clone(who), request, jid.clone())? {
            ids.iter().for_each(|id| following.handle_silence(id, &Silence::Unknown));
        }
        Ok(following)
    }

    /// For a job that an earlier run of the master may have sent. It is given back if the journal does not have it.
    pub async fn recall(self, ids: &[MinionId]) -> Result<Result<Following<'a>, Self>, StoreError> {
        let cursor = self.master.journal.head();
        let records = self.master.journal.of_job(&self.jid).await?;
        if records.is_empty() {
            return Ok(Err(self));
        }
        let mut following = Following { cursor, ..self.follow(ids) };
        records.iter().for_each(|record| following.handle_entry(&record.entry));
        for id in following.awaited.clone() {
            following.doubt(&id, "The master restarted: the job may have run".into());
        }
        Ok(Ok(following))
    }

    fn follow(self, ids: &[MinionId]) -> Following<'a> {
        Following {
            judge: self.expect.compile(),
            cursor: self.master.journal.head(),
            awaited: ids.iter().cloned().collect(),
            doubtful: BTreeMap::new(),
            review_at: Instant::now(),
            verdicts: Verdicts::new(),
            errand: self,
        }
    }
}

impl Following<'_> {
    pub async fn gather(mut self) -> Result<Verdicts, StoreError> {
        let (master, limit, began) = (self.errand.master, self.errand.terms.job_timeout, Instant::now());
        while !self.awaited.is_empty() || !self.doubtful.is_empty() {
            tokio::select! {
                biased;
                () = sleep_until(began + limit.unwrap_or_default()), if limit.is_some() => {
                    self.catch_up().await?;
                    let why = format!("No return within {:?}: the job may still be running", limit.unwrap_or_default());
                    let open = self.awaited.into_iter().chain(self.doubtful.into_keys());
                    self.verdicts.extend(open.map(|id| (id, Verdict::Failed(why.clone()))));
                    break;
                }
                () = sleep_until(self.review_at), if !self.doubtful.is_empty() => self.review().await?,
                () = master.journal.grown_past(self.cursor) => self.catch_up().await?,
            }
        }
        Ok(self.verdicts)
    }

    async fn catch_up(&mut self) -> Result<(), StoreError> {
        let journal = &self.errand.master.journal;
        let head = journal.head();
        while self.cursor < head {
            let (records, cursor) = journal.read(self.cursor, head, READ_BYTES).await?;
            records.iter().for_each(|record| self.handle_entry(&record.entry));
            self.cursor = cursor;
        }
        Ok(())
    }

    /// Gives up on the doubtful, but for those that say that they are still at it.
    async fn review(&mut self) -> Result<(), StoreError> {
        let (Errand { master, who, jid, .. }, asked) = (&self.errand, Vec::from_iter(self.doubtful.keys().cloned()));
        let call = Call { args: vec![jid.into()], ..Call::new("saltutil.find_job") };
        let request = Publish::new(Target::list_of(&asked), vec![call], master.config().timeout);
        let answers = publish::gather(master, Asker::clone(who), request).await.unwrap_or_default();
        self.review_at = self.next_review();
        self.catch_up().await?;
        for id in asked {
            let answer = answers.get(&id).and_then(|it| it.outcome.as_ref().ok());
            if answer.is_none_or(|it| it.shown().get("jid").is_none())
                && let Some(why) = self.doubtful.remove(&id)
            {
                self.verdicts.insert(id, Verdict::Failed(why));
            }
        }
        Ok(())
    }

    fn handle_entry(&mut self, entry: &Entry) {
        match entry {
            _ if entry.jid() != Some(&self.errand.jid) => {}
            Entry::Job(job) => {
                let unknown = &self.awaited - &job.minions.iter().cloned().collect();
                unknown.iter().for_each(|id| self.handle_silence(id, &Silence::Unknown));
            }
            Entry::Returns { returns, .. } => {
                for (id, outcome) in returns.iter().filter_map(|it| Some((&it.id, it.outcomes.first()?))) {
                    let judged = self.judge.as_ref().map_err(String::clone).and_then(|it| it.judge(outcome));
                    self.settle(id, judged.map_or_else(Verdict::Failed, |()| Verdict::Passed));
                }
            }
            Entry::Missing { ids, why, .. } => ids.iter().for_each(|id| self.handle_silence(id, why)),
            Entry::Dropped { ids, .. } => ids.iter().for_each(|id| self.handle_silence(id, &Silence::Unknown)),
            _ => {}
        }
    }

    fn handle_silence(&mut self, id: &MinionId, why: &Silence) {
        match why.never_reached() {
            _ if !self.awaited.contains(id) => {}
            true => self.settle(id, Verdict::Unreached(why.to_string())),
            false => self.doubt(id, why.to_string()),
        }
    }

    fn doubt(&mut self, id: &MinionId, why: String) {
        self.awaited.remove(id);
        self.doubtful.insert(id.clone(), why);
        self.review_at = self.next_review();
    }

    /// A return that comes late, while others are still awaited, takes the place of what was assumed.
    fn settle(&mut self, id: &MinionId, verdict: Verdict) {
        if self.awaited.remove(id) || self.doubtful.remove(id).is_some() || self.verdicts.contains_key(id) {
            self.verdicts.insert(id.clone(), verdict);
        }
    }

    fn next_review(&self) -> Instant {
        Instant::now() + self.errand.terms.grace.max(MIN_GRACE)
    }
}
