//! Rollouts: a job that goes out in waves. [`course`] decides, and a task for each rollout carries that out.

mod course;
mod drive;
mod job;
#[cfg(test)]
mod limits;
mod report;
mod spec;
mod stored;
mod waves;

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

pub(crate) use course::{Plan, Rollout, Status};
pub(crate) use report::{Detail, of_plan};
pub(crate) use spec::{Seconds, Spec, target, wrong};
use sylvite_common::{Jid, lock};
use sylvite_store::Seq;
use tokio::sync::watch;
use tokio::task::JoinSet;
use waves::Candidate;

use crate::master::{Asker, Master};
use crate::publish::preview;

const MAX_UNFINISHED: usize = 100;
const KEEP_FINISHED: usize = 100;

/// All that a master has, oldest first.
#[derive(Default)]
pub(crate) struct Rollouts {
    all: Mutex<BTreeMap<Jid, Arc<Handle>>>,
    tasks: Mutex<JoinSet<()>>,
}

pub(crate) struct Handle {
    pub id: Jid,
    who: Asker,
    rollout: Mutex<Rollout>,
    changed: watch::Sender<()>,
}

impl Spec {
    /// Fixes who is in which wave.
    pub async fn plan(self, master: &Master) -> Result<Plan, String> {
        let ids = preview(master, &self.terms.target).await.map_err(|why| format!("tgt: {why}"))?;
        if ids.is_empty() {
            return Err("tgt: it matches no minion".into());
        }
        if let Some(target) = self.terms.check.as_ref().and_then(|it| it.target.as_ref())
            && preview(master, target).await.map_err(|why| format!("check.tgt: {why}"))?.is_empty()
        {
            return Err("check.tgt: it matches no minion".into());
        }
        let mut steps = Vec::new();
        for (index, step) in self.steps.into_iter().enumerate() {
            let only = match &step.target {
                Some(target) => Some(preview(master, target).await.map_err(|why| format!("waves.{index}.tgt: {why}"))?),
                None => None,
            };
            steps.push((step, only.map(HashSet::from_iter)));
        }
        let (budget, mut candidates) = (self.max_failures.of(ids.len()), Vec::new());
        master.with(|core| {
            for id in ids {
                let member = core.census.member(id.as_str());
                let region = member.and_then(|it| it.region().cloned());
                candidates.push(Candidate { region, connected: member.is_some_and(|it| it.connected), id });
            }
        });
        Ok(Plan { terms: self.terms, waves: waves::divide(candidates, &steps)?, budget })
    }
}

impl Rollouts {
    /// Ends when the disk has it.
    pub async fn start(&self, master: &Arc<Master>, who: Asker, plan: Plan) -> Result<Arc<Handle>, String> {
        master.journal.check().map_err(|error| format!("the master takes no rollouts now, because {error}"))?;
        let handle = Handle::new(master.with(|core| core.new_jid()), who, Rollout::start(plan));
        {
            let mut all = lock(&self.all);
            let finished = all.values().filter(|it| it.lock().course.status.is_final());
            let finished: Vec<_> = finished.cloned().collect();
            if all.len() - finished.len() >= MAX_UNFINISHED {
                return Err(format!("{MAX_UNFINISHED} rollouts have yet to end; abort one"));
            }
            for old in finished.iter().rev().skip(KEEP_FINISHED - 1) {
                all.remove(&old.id);
                stored::delete(&master.journal, old);
            }
            stored::add(&master.journal, &handle);
            all.insert(handle.id.clone(), handle.clone());
        }
        let ((), seq) = handle.change(master, |_| ());
        self.drive(master, &handle);
        master
            .journal
            .commit(seq)
            .await
            .map_err(|error| format!("rollout {} waits for the disk: {error}", handle.id))?;
        Ok(handle)
    }

    /// Goes on with those that the last run left.
    pub fn take_up(&self, master: &Arc<Master>) {
        self.list().iter().for_each(|handle| self.drive(master, handle));
    }

    /// Before the links close, or their minions would count as offline.
    pub fn stop(&self) {
        lock(&self.tasks).abort_all();
    }

    pub fn list(&self) -> Vec<Arc<Handle>> {
        lock(&self.all).values().cloned().collect()
    }

    /// By its id, or the latest of that name.
    pub fn find(&self, word: &str) -> Result<Arc<Handle>, String> {
        let all = self.list();
        let by_name = || all.iter().rfind(|it| it.lock().plan.terms.name.as_deref() == Some(word));
        let found = all.iter().find(|it| it.id.as_str() == word).or_else(by_name);
        found.cloned().ok_or_else(|| format!("no rollout has the id or name '{word}'"))
    }

    fn drive(&self, master: &Arc<Master>, handle: &Arc<Handle>) {
        let mut tasks = lock(&self.tasks);
        while tasks.try_join_next().is_some() {}
        tasks.spawn(drive::run(master.clone(), handle.clone()));
    }
}

impl Handle {
    fn new(id: Jid, who: Asker, rollout: Rollout) -> Arc<Self> {
        Arc::new(Self { id, who, rollout: Mutex::new(rollout), changed: watch::Sender::new(()) })
    }

    pub fn lock(&self) -> MutexGuard<'_, Rollout> {
        lock(&self.rollout)
    }

    /// Takes one step, stores what it leaves, and tells of it. The journal has it all up to the number that is returned.
    pub fn change<T>(&self, master: &Master, step: impl FnOnce(&mut Rollout) -> T) -> (T, Seq) {
        let mut rollout = self.lock();
        let result = step(&mut rollout);
        rollout.course.revision += 1;
        stored::update(&master.journal, &self.id, &rollout);
        for news in rollout.poll_news() {
            let (suffix, data) = report::event(self, &rollout, news);
            master.fire(self.who.event(format!("sylvite/rollout/{}/{suffix}", self.id), data));
        }
        self.changed.send_replace(());
        (result, master.journal.head())
    }

    pub async fn wait_until(&self, holds: impl Fn(&Rollout) -> bool) {
        let mut changed = self.changed.subscribe();
        while !holds(&self.lock()) {
            _ = changed.changed().await;
        }
    }
}
