//! Does what a rollout's course asks for.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use sylvite_common::{Jid, MinionId, map};
use sylvite_store::StoreError;

use super::Handle;
use super::course::{Action, Verdict, Verdicts};
use super::job::Errand;
use super::spec::{Check, Terms};
use super::waves::Wave;
use crate::master::Master;
use crate::publish::preview;

/// While a minion that is needed is not connected.
const LOOK_EVERY: Duration = Duration::from_millis(100);
const RETRY_AFTER: Duration = Duration::from_secs(5);

struct Driver {
    master: Arc<Master>,
    handle: Arc<Handle>,
    terms: Terms,
    /// The job that this run of the master has chosen, and not yet sent.
    fresh: Option<Jid>,
}

pub async fn run(master: Arc<Master>, handle: Arc<Handle>) {
    let terms = handle.lock().plan.terms.clone();
    let mut driver = Driver { master, handle: handle.clone(), terms, fresh: None };
    loop {
        let action = handle.lock().next();
        tokio::select! {
            biased;
            () = handle.wait_until(|it| it.course.status.is_final()) => return,
            result = driver.take(action) => if let Err(error) = result {
                tracing::error!("rollout {} cannot read the journal, and will try again: {error}", handle.id);
                tokio::time::sleep(RETRY_AFTER).await;
            }
        }
    }
}

impl Driver {
    async fn take(&mut self, action: Action) -> Result<(), StoreError> {
        match action {
            Action::Open(wave) => {
                self.wait_for(wave.awaited()).await;
                let jid = self.master.with(|core| core.new_jid());
                let (_, seq) = self.handle.change(&self.master, |it| it.handle_sending(jid.clone(), SystemTime::now()));
                self.master.journal.durable(seq).await;
                self.fresh = Some(jid);
            }
            Action::Apply { wave, jid, since } => match self.apply(&wave, jid, since).await? {
                Ok(verdicts) => {
                    _ = self.handle.change(&self.master, |it| it.handle_results(verdicts, SystemTime::now()))
                }
                Err(why) => _ = self.handle.change(&self.master, |it| it.handle_refusal(&why)),
            },
            Action::Check { ids, not_before } => {
                // A clock that is set back adds no more than one wait.
                let longest = self.terms.check.as_ref().map_or(Duration::ZERO, |it| it.interval).max(self.terms.soak);
                tokio::time::sleep(not_before.duration_since(SystemTime::now()).unwrap_or_default().min(longest)).await;
                let verdicts = match &self.terms.check {
                    Some(check) => self.check(check, &ids).await?,
                    None => each(&ids, &Verdict::Passed),
                };
                self.handle.change(&self.master, |it| it.handle_checks(verdicts, SystemTime::now()));
            }
            Action::Rest | Action::End => self.handle.wait_until(|it| it.next() != action).await,
        }
        Ok(())
    }

    /// The inner error says why the master would not take the job.
    ///
    /// A job with effects is sent only once the journal has it. So one that is not there was never sent, unless it may
    /// have been there long enough to expire.
    async fn apply(
        &mut self,
        wave: &Wave,
        jid: Jid,
        since: SystemTime,
    ) -> Result<Result<Verdicts, String>, StoreError> {
        let is_fresh = self.fresh.take().as_ref() == Some(&jid);
        let mut errand = self.errand(jid, "apply");
        if !is_fresh {
            errand = match errand.recall(&wave.ids).await? {
                Ok(following) => return following.gather().await.map(Ok),
                Err(unsent) => unsent,
            };
            if self.master.config().keep_jobs.is_some_and(|keep| since.elapsed().is_ok_and(|age| age >= keep)) {
                let why = "The job cache no longer has the job: it may have run";
                return Ok(Ok(each(&wave.ids, &Verdict::Failed(why.into()))));
            }
            self.wait_for(wave.awaited()).await;
        }
        match errand.send(&wave.ids) {
            Ok(following) => following.gather().await.map(Ok),
            Err(why) => Ok(Err(why)),
        }
    }

    async fn check(&self, check: &Check, ids: &[MinionId]) -> Result<Verdicts, StoreError> {
        let failed = |why: String| Ok(each(ids, &Verdict::Failed(why)));
        let checkers = match &check.target {
            None => ids.to_vec(),
            Some(target) => match preview(&self.master, target).await {
                Ok(found) if found.is_empty() => return failed("its target matches no minion".into()),
                Ok(found) => found,
                Err(why) => return failed(why),
            },
        };
        self.wait_for(&checkers).await;
        let errand = self.errand(self.master.with(|core| core.new_jid()), "check");
        let verdicts = match (Errand { call: &check.call, expect: &check.expect, ..errand }).send(&checkers) {
            Ok(following) => following.gather().await?,
            Err(why) => return failed(why),
        };
        if check.target.is_none() {
            return Ok(verdicts);
        }
        let fault = verdicts.into_iter().find_map(|(id, verdict)| match verdict {
            Verdict::Passed => None,
            Verdict::Failed(why) | Verdict::Unreached(why) => Some(format!("on {id}: {why}")),
        });
        Ok(each(ids, &fault.map_or(Verdict::Passed, Verdict::Failed)))
    }

    fn errand(&self, jid: Jid, step: &str) -> Errand<'_> {
        let (Self { master, handle, terms, .. }, wave) = (self, self.handle.lock().tallies.len());
        let metadata = map! { "rollout" => &handle.id, "wave" => wave, "step" => step };
        Errand { master, who: &handle.who, terms, jid, call: &terms.call, expect: &terms.expect, metadata }
    }

    /// Gives minions time to connect, as after a restart of theirs or of a master.
    async fn wait_for(&self, ids: &[MinionId]) {
        let all_connected = async {
            for id in ids {
                while self.master.with(|core| core.census.member(id.as_str()).is_some_and(|it| !it.connected)) {
                    tokio::time::sleep(LOOK_EVERY).await;
                }
            }
        };
        _ = tokio::time::timeout(self.terms.grace, all_connected).await;
    }
}

fn each(ids: &[MinionId], verdict: &Verdict) -> Verdicts {
    ids.iter().map(|id| (id.clone(), verdict.clone())).collect()
}
