//! An agent's schedule, and its `startup_states`. It has no task until it has had a job.

mod orders;
mod saved;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub(crate) use orders::obey;
use sylvite_common::config::MinionConfig;
use sylvite_common::job::Job;
use sylvite_common::{Map, Value, lock};
use sylvite_schedule::{Due, Keeper, Marks, Scheduler, Source};
use sylvite_transport::once::OncePerStart;
use tokio::task::AbortHandle;

use crate::MinionError;
use crate::disk::Format;
use crate::home::{Home, Notice, blocking};
use crate::run::{Running, Sender};

const MARKS: Format = Format { name: "schedule", header: "sylvite-schedule 1\n" };

/// It leaves room for the jobs of a master.
const MAX_RUNNING: usize = 256;

#[derive(Default)]
pub(crate) struct Agenda {
    state: Mutex<State>,
    /// Held from reading the entries until they are saved.
    editing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    /// What has taken the place of the config's entries.
    own: Option<Box<Map>>,
    /// The latest pillar that had no errors.
    pillar: Option<Arc<Map>>,
    /// Where the marks are kept. A device of a pool has none, since another proxy may have had it meanwhile.
    dir: Option<PathBuf>,
    marks: Marks,
    is_started: bool,
    has_had_pillar: bool,
    task: Option<(Arc<Scheduler>, AbortHandle)>,
}

impl Agenda {
    /// Takes up what the agent's last run left.
    pub fn restore(&self, config: &MinionConfig, dir: Option<PathBuf>) -> Result<(), MinionError> {
        let marks = dir.as_ref().map(|dir| MARKS.read(dir)).transpose()?.flatten().unwrap_or_default();
        let own = config.schedule.is_apart.then(|| saved::read(&config.schedule.dir)).transpose();
        let own = own.inspect_err(|why| tracing::error!("the saved schedule of {} is left out: {why}", config.id));
        *lock(&self.state) = State { own: own.ok().flatten().flatten().map(Box::new), dir, marks, ..State::default() };
        Ok(())
    }

    pub fn stop(&self) {
        let mut state = lock(&self.state);
        state.is_started = false;
        state.task.take().inspect(|it| it.1.abort());
    }
}

static STARTUP: OncePerStart = OncePerStart::new();

pub(super) fn review(home: &Arc<Home>, has_pillar: bool) {
    let (mut state, pillar, config) = (lock(&home.agenda.state), home.pillar(), &home.config);
    if has_pillar && !pillar.contains_key("_errors") {
        if pillar.get("schedule").is_some_and(|it| it.is_truthy() && it.as_map().is_none()) {
            tracing::error!("`schedule` in the pillar of {} is left out: it must be a map of names to jobs", config.id);
        }
        state.pillar = Some(pillar);
    }
    state.is_started |= has_pillar || config.schedule.before_connect;
    state.apply(home);
    if has_pillar
        && !std::mem::replace(&mut state.has_had_pillar, true)
        && let Some(call) = &config.schedule.startup
        && STARTUP.is_due(&config.id)
    {
        STARTUP.handle_done(&config.id);
        start(home, home.own_job(vec![(**call).clone()]), Sender::Itself);
    }
}

impl State {
    fn own(&self, home: &Home) -> Map {
        self.own.as_deref().cloned().unwrap_or_else(|| saved::entries(home.config.opts.get("schedule")))
    }

    /// `salt-call` holds a pillar, and reviews nothing.
    fn of_pillar(&self, home: &Home, key: &str) -> Map {
        let pillar = self.pillar.clone().unwrap_or_else(|| home.pillar());
        pillar.get(key).and_then(Value::as_map).cloned().unwrap_or_default()
    }

    fn whens(&self, home: &Home) -> Map {
        let of_grains = home.grains().get("whens").and_then(Value::as_map).cloned().unwrap_or_default();
        of_grains.into_iter().chain(self.of_pillar(home, "whens")).collect()
    }

    fn apply(&mut self, home: &Arc<Home>) {
        let entries: Map = self.of_pillar(home, "schedule").into_iter().chain(self.own(home)).collect();
        if !self.is_started || (entries.is_empty() && self.task.is_none()) {
            return;
        }
        let source = Source { entries, whens: self.whens(home), is_partial: self.pillar.is_none() };
        if let Some((scheduler, _)) = &self.task {
            return scheduler.set(source);
        }
        let scheduler = Arc::new(Scheduler::new(home.config.id.as_str(), std::mem::take(&mut self.marks)));
        scheduler.set(source);
        let (shared, here) = (scheduler.clone(), Here { home: home.clone(), dir: self.dir.clone() });
        self.task = Some((scheduler, tokio::spawn(async move { shared.run(&here).await }).abort_handle()));
    }
}

struct Here {
    home: Arc<Home>,
    dir: Option<PathBuf>,
}

impl Keeper for Here {
    fn running(&self, name: &str) -> usize {
        running(&self.home, name)
    }

    async fn start(&self, marks: Option<Marks>, due: Vec<Due>) {
        let id = &self.home.config.id;
        if let Some((marks, dir)) = marks.zip(self.dir.clone()) {
            let write =
                move || MARKS.write(&dir, Some(&marks).filter(|it| !it.is_empty())).map_err(|it| it.to_string());
            _ = blocking(write)
                .await
                .inspect_err(|why| tracing::error!("{id} may repeat a job after a restart: {why}"));
        }
        for job in due {
            let name = job.name.clone();
            _ = launch(&self.home, job)
                .inspect_err(|why| tracing::warn!("the scheduled job '{name}' of {id} is skipped: {why}"));
        }
    }
}

fn running(home: &Home, name: &str) -> usize {
    home.running().values().filter(|it| it.job.schedule.as_deref() == Some(name)).count()
}

fn launch(home: &Arc<Home>, Due { name, call, metadata, is_reported }: Due) -> Result<(), String> {
    if !home.body.is_in_charge() {
        return Err("this proxy does not hold the device's lease".into());
    } else if home.running().values().filter(|it| it.job.schedule.is_some()).count() >= MAX_RUNNING {
        return Err(format!("{MAX_RUNNING} scheduled jobs are running"));
    }
    let job = Job { schedule: Some(name.into()), metadata, ..home.own_job(vec![call]) };
    start(home, job, if is_reported { Sender::Itself } else { Sender::Unreported });
    Ok(())
}

fn start(home: &Arc<Home>, job: Job, sender: Sender) {
    tracing::info!("running job {} ({}) of its own", job.jid, job.fun().py_str());
    let running = Running::sent_by(sender, job, home);
    home.running().insert(running.job.jid.clone(), running.clone());
    tokio::spawn(async move {
        let outcomes = running.clone().run().await;
        // No master may ever hear of it.
        for outcome in outcomes.iter().filter(|it| it.failed) {
            let (fun, id, said) =
                (running.job.fun().py_str(), &running.home.config.id, outcome.value.masked().unpack());
            let why: String = said.as_str().unwrap_or("see its return").chars().take(200).collect();
            tracing::warn!("job {} ({fun}) of {id} has failed: {why}", running.job.jid);
        }
        running.home.tell(Notice::Finished(running.clone(), outcomes));
    });
}

#[cfg(test)]
mod limits {
    use sylvite_common::job::Call;
    use sylvite_common::testing::{at_limit, nth};

    use super::*;

    #[tokio::test]
    async fn jobs_at_once() {
        let (home, _notices) = crate::limits::home(Map::new()).unwrap();
        let due = || Due { name: "a".into(), call: Call::new("test.ping"), metadata: None, is_reported: false };
        at_limit(256, "256 scheduled jobs", nth(|| launch(&home, due())));
    }
}
