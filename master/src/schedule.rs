//! The runners that a master starts by itself.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use serde::{Deserialize, Serialize};
use sylvite_common::config::MasterConfig;
use sylvite_common::event::MAX_EVENT;
use sylvite_common::{Value, lock, map};
use sylvite_schedule::{Due, Keeper, Marks, Scheduler, Source};
use sylvite_store::{Journal, Table};
use tokio::task::JoinHandle;

use crate::master::{Asker, MAX_WAIT_FOR_DISK, Master};
use crate::{ServerError, events, runners};

/// The name of the one row, which is its format.
const ROW: &str = "1";

const MAX_RUNNING: usize = 256;

pub(crate) struct Schedule(Scheduler);

#[derive(Serialize, Deserialize)]
struct Row {
    marks: Marks,
}

struct Here {
    master: Arc<Master>,
    runs: Mutex<HashMap<String, Vec<JoinHandle<()>>>>,
}

impl Schedule {
    pub fn restore(config: &MasterConfig, journal: &Journal) -> Result<Self, ServerError> {
        let (mut is_newer, mut stored) = (false, Marks::default());
        journal.each(Table::Schedule, |name, _: serde::de::IgnoredAny| is_newer |= name != ROW)?;
        if is_newer {
            return Err(ServerError::Newer("the runs of a schedule"));
        }
        journal.each(Table::Schedule, |_, Row { marks }| stored = marks)?;
        // Masters that share a config differ in their stores, and so in their splay.
        let scheduler = Scheduler::new(&format!("master {:016x}", journal.epoch().0), stored);
        scheduler.set(Source { entries: config.schedule.clone(), ..Source::default() });
        Ok(Self(scheduler))
    }

    pub async fn run(self, master: Arc<Master>) {
        let (mut configs, here) = (master.config.watch(), Here { master, runs: Mutex::default() });
        let follow = async {
            // A reload may have come before this task began.
            configs.mark_changed();
            while configs.changed().await.is_ok() {
                let entries = configs.borrow_and_update().schedule.clone();
                self.0.set(Source { entries, ..Source::default() });
            }
        };
        tokio::join!(follow, self.0.run(&here));
    }
}

impl Here {
    /// Those that have not ended.
    fn runs(&self) -> MutexGuard<'_, HashMap<String, Vec<JoinHandle<()>>>> {
        let mut runs = lock(&self.runs);
        runs.values_mut().for_each(|tasks| tasks.retain(|task| !task.is_finished()));
        runs
    }

    /// In one commit with an event for each job, which is what can be waited for.
    async fn store(&self, marks: Option<Marks>, due: &[Due]) {
        let (journal, must_wait) = (&self.master.journal, marks.is_some() && !due.is_empty());
        {
            let mut batch = journal.batch();
            marks.into_iter().for_each(|marks| batch.set(Table::Schedule, ROW, Some(&Row { marks })));
            for Due { name, call, .. } in due {
                let data = map! { "schedule" => name, "fun" => &call.fun };
                batch.append(events::own(events::now("sylvite/schedule/due", data)));
            }
        }
        let commit = || tokio::time::timeout(MAX_WAIT_FOR_DISK, journal.commit(journal.head()));
        if must_wait && !matches!(commit().await, Ok(Ok(()))) {
            tracing::error!("a scheduled job may be repeated after a restart, because the store has not taken its run");
        }
    }
}

impl Keeper for Here {
    fn running(&self, name: &str) -> usize {
        self.runs().get(name).map_or(0, Vec::len)
    }

    async fn start(&self, marks: Option<Marks>, due: Vec<Due>) {
        self.store(marks, &due).await;
        let mut runs = self.runs();
        for job in due {
            if runs.values().map(Vec::len).sum::<usize>() >= MAX_RUNNING {
                tracing::warn!("the scheduled job '{}' is skipped: {MAX_RUNNING} others are running", job.name);
            } else {
                runs.entry(job.name.clone()).or_default().push(tokio::spawn(run(self.master.clone(), job)));
            }
        }
    }
}

async fn run(master: Arc<Master>, Due { name, call, metadata, is_reported }: Due) {
    let (jid, outcome) = runners::run(&master, Asker::user(format!("schedule:{name}")), &call, None).await;
    if outcome.failed {
        tracing::warn!("the scheduled job '{name}' ({}) has failed: see salt/run/{jid}/ret", call.fun);
    }
    if is_reported {
        let returned =
            if outcome.value.size() > MAX_EVENT / 2 { "VALUE_TRIMMED".into() } else { outcome.value.unpack() };
        let mut data = map! { "schedule" => name, "jid" => &jid, "fun" => &call.fun, "fun_args" => call.plain_arg() };
        data.extend(map! { "return" => returned, "retcode" => outcome.retcode, "success" => !outcome.failed });
        data.extend(metadata.map(|metadata| (Value::from("metadata"), metadata)));
        master.fire(events::now("__schedule_return", data));
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::job::Call;
    use sylvite_common::testing::up_to;

    use super::*;
    use crate::limits::Bench;

    #[test]
    fn jobs_at_once() {
        let Bench { master, runtime, .. } = &Bench::start();
        up_to(256, |n| {
            let here = Here { master: master.clone(), runs: Mutex::default() };
            let due = |_| Due { name: "a".into(), call: Call::new("test.arg"), metadata: None, is_reported: false };
            runtime.block_on(here.start(None, (0..n).map(due).collect()));
            here.runs()["a"].iter().inspect(|it| it.abort()).count() == n
        });
    }
}
