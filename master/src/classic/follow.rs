//! Keeps a job's time as Salt's client does: whoever has not returned is asked whether it is still running the job.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use sylvite_common::job::{Call, Job, Silence};
use sylvite_common::target::Target;
use sylvite_common::{Jid, MinionId};
use sylvite_transport::link::{Role, Time};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout_at};

use super::Classic;
use super::behind::Lists;
use super::presence::question;
use crate::core::Announced;

/// A minion that has just finished says that it is not running the job before its return arrives.
const LAST_WORD: Duration = Duration::from_secs(2);

/// A minion that runs a job is asked again after the job's timeout, but within these.
const ASK_AGAIN: std::ops::RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(60);

pub(super) struct Followed {
    job: Arc<Job>,
    deadline: Time,
    /// Of the shared key that it was published under.
    generation: Option<u64>,
    /// What each syndic has said of whom it sent the job to.
    pub lists: HashMap<MinionId, Lists>,
}

/// The minions that are awaited, by the syndic that they are behind.
type Waiting = Vec<(Option<MinionId>, Vec<MinionId>)>;

impl Classic {
    pub(super) fn send_job(&self, announced: Announced) {
        let Announced { job, target, deadline, minions, syndics, done } = announced;
        let names: Vec<MinionId> = syndics.iter().map(|(id, _)| id.clone()).collect();
        let lists = names.iter().map(|id| (id.clone(), Lists::default())).collect();
        let generation = self.publish(&job, &target, minions.clone(), names);
        self.heard().jobs.insert(job.jid.clone(), Followed { job: job.clone(), deadline, generation, lists });
        let classic = self.clone();
        tokio::spawn(async move {
            let settle = async {
                sleep(classic.waits().0).await;
                syndics.iter().filter(|(_, is_open)| *is_open).for_each(|(id, _)| classic.settle(&job, id));
                std::future::pending().await
            };
            tokio::select! {
                _ = done => {}
                () = settle => {}
                () = classic.keep_time(&job.jid, deadline, minions.into_iter().collect(), &syndics) => {}
            }
            let mut heard = classic.heard();
            heard.jobs.remove(&job.jid);
            heard.questions.retain(|_, asker| !asker.is_closed());
        });
    }

    /// A minion or syndic that was never given a job's key cannot have run it, so it is safe to send again.
    pub(super) fn send_again(&self, id: &MinionId, skipped: Range<u64>) {
        let is_unread =
            |it: &&Followed| it.generation.is_some_and(|it| skipped.contains(&it)) && Time::now() < it.deadline;
        let mut unread: Vec<Arc<Job>> = self.heard().jobs.values().filter(is_unread).map(|it| it.job.clone()).collect();
        unread.sort_by(|a, b| a.jid.cmp(&b.jid));
        for job in unread {
            let (mut own, behind) =
                self.master.with(|core| (core.awaited(&job.jid, None), core.awaited(&job.jid, Some(id))));
            own.retain(|it| it == id);
            if !own.is_empty() || !behind.is_empty() {
                let syndics = behind.first().map(|_| id.clone()).into_iter().collect();
                self.publish(&job, &Target::list_of(own.iter().chain(&behind)), own, syndics);
            }
        }
    }

    /// Never ends.
    async fn keep_time(&self, jid: &Jid, deadline: Time, minions: HashSet<MinionId>, syndics: &[(MinionId, bool)]) {
        let again = deadline.remaining().clamp(*ASK_AGAIN.start(), *ASK_AGAIN.end());
        sleep(deadline.remaining()).await;
        loop {
            let mut waiting: Waiting = self.master.with(|core| {
                let own = core.awaited(jid, None).into_iter().filter(|id| minions.contains(id)).collect();
                let behind = syndics.iter().map(|(id, _)| (Some(id.clone()), core.awaited(jid, Some(id))));
                std::iter::once((None, own)).chain(behind).collect()
            });
            waiting.retain(|(_, ids)| !ids.is_empty());
            if !waiting.is_empty() {
                self.check_on(jid, waiting).await;
            }
            sleep(again).await;
        }
    }

    async fn check_on(&self, jid: &Jid, waiting: Waiting) {
        let answers = self.find_job(jid, &waiting).await;
        if answers.values().any(|is_running| !is_running) {
            sleep(LAST_WORD).await;
        }
        for (syndic, ids) in waiting {
            let has_spoken = |syndic| {
                let heard = self.heard();
                let has_list = heard.jobs.get(jid).and_then(|it| it.lists.get(syndic)).is_some_and(Lists::has_any);
                has_list || ids.iter().any(|id| answers.contains_key(id))
            };
            let silent_syndic = syndic.as_ref().filter(|syndic| !has_spoken(*syndic));
            self.master.with(|core| {
                let still: HashSet<MinionId> = core.awaited(jid, syndic.as_ref()).into_iter().collect();
                let idle = ids.iter().filter(|id| still.contains(*id) && answers.get(*id) != Some(&true));
                let why = silent_syndic.map_or(Silence::NoResponse, |id| Silence::SyndicSilent(id.clone()));
                core.give_up_on(jid, syndic.as_ref(), idle.clone().cloned().collect(), why);
                for id in idle.filter(|id| !answers.contains_key(*id)) {
                    match &syndic {
                        Some(syndic) => core.census.set_presence(syndic, id, false),
                        None => core.detach_broadcast(id, Role::Minion),
                    }
                }
                silent_syndic.filter(|_| !still.is_empty()).inspect(|id| core.detach_broadcast(id, Role::Syndic));
            });
        }
    }

    /// By minion, whether it is running the job. One that does not answer is left out.
    async fn find_job(&self, jid: &Jid, waiting: &Waiting) -> HashMap<MinionId, bool> {
        let asked: HashSet<&MinionId> = waiting.iter().flat_map(|(_, ids)| ids).collect();
        let call = Call { args: vec![jid.into()], ..Call::new("saltutil.find_job") };
        let (job, (sender, mut said)) =
            (question(call, Target::list_of(asked.iter().copied())), mpsc::unbounded_channel());
        self.heard().questions.insert(job.jid.clone(), sender);
        let syndics: Vec<MinionId> = waiting.iter().filter_map(|(syndic, _)| syndic.clone()).collect();
        let through_syndics = if syndics.is_empty() { Duration::ZERO } else { self.waits().0 };
        let until = Instant::now() + self.waits().1 + through_syndics;
        let own = waiting.iter().filter(|(syndic, _)| syndic.is_none()).flat_map(|(_, ids)| ids.clone()).collect();
        self.publish(&job, &job.target, own, syndics);
        let mut answers = HashMap::new();
        while answers.len() < asked.len()
            && let Ok(Some((id, is_running))) = timeout_at(until, said.recv()).await
        {
            answers.extend(asked.contains(&id).then_some((id, is_running)));
        }
        self.heard().questions.remove(&job.jid);
        answers
    }
}

impl Classic {
    /// `syndic_wait` and `gather_job_timeout`, which a reload may change.
    fn waits(&self) -> (Duration, Duration) {
        let config = self.master.config();
        let classic = config.classic.as_ref().unwrap_or(&self.config);
        (classic.syndic_wait, classic.gather_job_timeout)
    }
}
