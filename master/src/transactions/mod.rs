//! Transactions: one change of config on many devices, which lands on all or on none.
//!
//! [`course`] decides, and a task for each transaction carries that out. Every step on a device may be repeated, so a
//! master that restarts only has to know whether it had decided.

mod course;
mod drive;
#[cfg(test)]
mod limits;
mod report;
mod spec;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

pub(crate) use course::{Course, Holds, Phase};
use serde::{Deserialize, Serialize};
pub(crate) use spec::{Terms, Then};
use sylvite_common::target::Target;
use sylvite_common::{Jid, MinionId, lock, map};
use sylvite_store::{Journal, Table};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::ServerError;
use crate::master::{Asker, Master};

const FORMAT: u32 = 1;
const MAX_UNFINISHED: usize = 100;
const KEEP_FINISHED: usize = 100;
const MAX_DEVICES: usize = 10_000;

/// If the caller hangs up while a reconciliation is staged, its locks last no longer than this.
const RECONCILE_HOLD: std::time::Duration = std::time::Duration::from_secs(120);

/// Of one device's diff. The job cache has it whole.
const MAX_DIFF: usize = 32 << 10;

/// All that a master has, oldest first.
#[derive(Default)]
pub(crate) struct Transactions {
    all: Mutex<BTreeMap<Jid, Arc<Handle>>>,
    tasks: Mutex<JoinSet<()>>,
}

pub(crate) struct Handle {
    pub id: Jid,
    pub who: Asker,
    pub terms: Terms,
    state: Mutex<State>,
    changed: watch::Sender<()>,
    reconciling: tokio::sync::Mutex<()>,
}

pub(crate) struct State {
    pub course: Course,
    diffs: BTreeMap<MinionId, String>,
}

/// Under `ID/terms`, `ID/course` and `ID/diffs`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Row {
    format: u32,
    terms: Option<(Asker, Terms)>,
    course: Option<Course>,
    /// Each with the devices that have it, since most are alike.
    diffs: BTreeMap<String, Vec<MinionId>>,
}

#[derive(Deserialize)]
struct Heading {
    format: u32,
}

impl Transactions {
    pub fn restore(&self, journal: &Journal) -> Result<(), ServerError> {
        let (mut newest, mut found) = (FORMAT, BTreeMap::<String, Row>::new());
        journal.each(Table::Transactions, |_, Heading { format }| newest = newest.max(format))?;
        if newest > FORMAT {
            return Err(ServerError::Newer("transactions"));
        }
        journal.each(Table::Transactions, |name, Row { terms, course, diffs, .. }| {
            let whole = found.entry(name.split('/').next().unwrap_or_default().to_owned()).or_default();
            (whole.terms, whole.course) = (terms.or(whole.terms.take()), course.or(whole.course.take()));
            whole.diffs.extend(diffs);
        })?;
        for (id, Row { terms, course, diffs, .. }) in found {
            let (Ok(jid), Some((who, terms)), Some(course)) = (id.parse::<Jid>(), terms, course) else {
                tracing::error!("transaction {id} is damaged in the store, and is left to its devices' timers");
                continue;
            };
            let diffs = diffs.iter().flat_map(|(diff, ids)| ids.iter().map(|id| (id.clone(), diff.clone()))).collect();
            lock(&self.all).insert(jid.clone(), Handle::new(jid, who, terms, State { course, diffs }));
        }
        Ok(())
    }

    /// Those that were decided go on, and all others go back.
    pub fn take_up(&self, master: &Arc<Master>) {
        for handle in self.list().iter().filter(|it| !it.is_final()) {
            _ = handle.change(master, |it| it.abort("the master restarted before the decision".into()));
            self.drive(master, handle);
        }
    }

    pub fn stop(&self) {
        lock(&self.tasks).abort_all();
    }

    pub fn start(
        &self,
        master: &Arc<Master>,
        who: Asker,
        terms: Terms,
        ids: Vec<MinionId>,
    ) -> Result<Arc<Handle>, String> {
        master.journal.check().map_err(|error| format!("the master takes no transactions now, because {error}"))?;
        if !(1..=MAX_DEVICES).contains(&ids.len()) {
            return Err(format!(
                "tgt: it matches {} minions, and a transaction has from 1 to {MAX_DEVICES}",
                ids.len()
            ));
        }
        let state = State { course: Course::new(ids), diffs: BTreeMap::new() };
        let handle = Handle::new(master.with(|core| core.new_jid()), who, terms, state);
        {
            let mut all = lock(&self.all);
            let finished: Vec<_> = all.values().filter(|it| it.is_final()).cloned().collect();
            if all.len() - finished.len() >= MAX_UNFINISHED {
                return Err(format!("{MAX_UNFINISHED} transactions have yet to end"));
            }
            // Those that wait to be reconciled are the last to go.
            let (mixed, settled): (Vec<_>, Vec<_>) =
                finished.iter().partition(|it| it.lock().course.phase == Phase::Mixed);
            for old in mixed.iter().rev().skip(KEEP_FINISHED).chain(settled.iter().rev().skip(KEEP_FINISHED - 1)) {
                all.remove(&old.id);
                ["terms", "course", "diffs"].iter().for_each(|part| old.store(master, part, None));
            }
            all.insert(handle.id.clone(), handle.clone());
        }
        let (terms, course) = (Some((handle.who.clone(), handle.terms.clone())), Some(handle.lock().course.clone()));
        handle.store(master, "terms", Some(Row { terms, ..Row::default() }));
        handle.store(master, "course", Some(Row { course, ..Row::default() }));
        handle.announce(master, &handle.lock());
        self.drive(master, &handle);
        Ok(handle)
    }

    pub fn list(&self) -> Vec<Arc<Handle>> {
        lock(&self.all).values().cloned().collect()
    }

    fn drive(&self, master: &Arc<Master>, handle: &Arc<Handle>) {
        let mut tasks = lock(&self.tasks);
        while tasks.try_join_next().is_some() {}
        tasks.spawn(drive::run(master.clone(), handle.clone()));
    }
}

impl Handle {
    fn new(id: Jid, who: Asker, terms: Terms, state: State) -> Arc<Self> {
        Arc::new(Self { id, who, terms, state: state.into(), changed: watch::Sender::new(()), reconciling: ().into() })
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn is_final(&self) -> bool {
        self.lock().course.phase.is_final()
    }

    /// Takes one step, stores what it leaves, and tells of a new phase. The event is what a wait for the disk goes by.
    pub fn change<T>(&self, master: &Master, step: impl FnOnce(&mut Course) -> T) -> T {
        let mut state = self.lock();
        let (before, result) = (state.course.phase, step(&mut state.course));
        self.store(master, "course", Some(Row { course: Some(state.course.clone()), ..Row::default() }));
        if state.course.phase != before {
            self.announce(master, &state);
        }
        self.changed.send_replace(());
        result
    }

    pub async fn wait_until(&self, holds: impl Fn(&State) -> bool) {
        let mut changed = self.changed.subscribe();
        while !holds(&self.lock()) {
            _ = changed.changed().await;
        }
    }

    /// Looks at the devices again, and brings those that differ to the goal by a transaction of their own.
    pub async fn reconcile(
        &self,
        master: &Arc<Master>,
        who: Asker,
        goal: Option<Holds>,
        force: bool,
    ) -> Result<(), String> {
        let _turn = self.reconciling.try_lock().map_err(|_| "it is being reconciled")?;
        match self.lock().course.phase {
            Phase::Mixed => {}
            phase => return Err(format!("it is {}, so there is nothing to reconcile", phase.name())),
        }
        self.look(master, force).await;
        let (goal, ids) = self.change(master, |course| {
            course.goal = goal.unwrap_or(course.goal);
            let differs = |it: Holds| {
                it != course.goal && ([Holds::Old, Holds::New].contains(&it) || (force && it == Holds::Other))
            };
            (
                course.goal,
                course.devices.iter().filter(|it| differs(it.1.holds)).map(|it| it.0.clone()).collect::<Vec<_>>(),
            )
        });
        if !ids.is_empty() {
            let mut terms = Terms {
                name: None,
                target: Target::list_of(&ids),
                then: Then::Wait,
                hold: self.terms.hold.min(RECONCILE_HOLD),
                ..self.terms.clone()
            };
            if goal == Holds::Old {
                (terms.change, terms.checks, terms.check_target) = (map! { "undo" => &self.id }, None, None);
            }
            let second = master.transactions.start(master, who, terms, ids)?;
            second.wait_until(|it| it.course.phase != Phase::Staging).await;
            // The template or its data may have changed since someone read the diffs.
            let diffs = second.lock().diffs.clone();
            let unseen = diffs.iter().find(|(id, diff)| self.lock().diffs.get(*id) != Some(diff));
            _ = second.change(master, |course| match unseen.filter(|_| goal == Holds::New && !force) {
                Some((id, _)) => {
                    course.abort(format!("the diff of {id} is not the one that was approved; `force` takes it"))
                }
                None => course.approve(),
            });
            second.wait_until(|it| it.course.phase.is_final()).await;
            let second = second.lock().course.clone();
            self.change(master, |course| course.take_over(&second));
        }
        self.change(master, |course| course.end(false));
        Ok(())
    }

    fn announce(&self, master: &Master, state: &State) {
        let tag = format!("sylvite/transaction/{}/{}", self.id, state.course.phase.name());
        master.fire(self.who.event(tag, report::summary(self, &state.course)));
    }

    fn store_diffs(&self, master: &Master) {
        let diffs = self.lock().alike();
        self.store(master, "diffs", Some(Row { diffs, ..Row::default() }));
    }

    fn store(&self, master: &Master, part: &str, row: Option<Row>) {
        let row = row.map(|row| Row { format: FORMAT, ..row });
        master.journal.batch().set(Table::Transactions, &format!("{}/{part}", self.id), row.as_ref());
    }
}

impl State {
    fn alike(&self) -> BTreeMap<String, Vec<MinionId>> {
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        self.diffs.iter().for_each(|(id, diff)| alike.entry(diff.clone()).or_default().push(id.clone()));
        alike
    }
}

fn shortened(mut diff: String) -> String {
    if diff.len() > MAX_DIFF {
        let left = diff.len() - MAX_DIFF;
        diff.truncate(diff.floor_char_boundary(MAX_DIFF));
        diff += &format!("\n[{left} more bytes are in the return of net.stage]");
    }
    diff
}
