//! Sleeps until a job is due, and has it started.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use sylvite_common::{Map, lock};
use tokio::sync::Notify;

use crate::clock::{Now, stepped};
use crate::timetable::{Due, Marks, Source, Timetable};

/// Nothing tells of a new time zone.
const MAX_SLEEP: Duration = Duration::from_secs(300);

pub struct Scheduler {
    timetable: Mutex<Timetable>,
    changed: Notify,
}

/// The node whose schedule it is.
pub trait Keeper: Sync {
    /// How many runs of a job have not ended.
    fn running(&self, name: &str) -> usize;

    /// Stores the marks, if there are new ones, and only then starts the jobs.
    fn start(&self, marks: Option<Marks>, due: Vec<Due>) -> impl Future<Output = ()> + Send;
}

impl Scheduler {
    pub fn new(node: &str, marks: Marks) -> Self {
        Self { timetable: Mutex::new(Timetable::new(node, marks)), changed: Notify::new() }
    }

    pub fn set(&self, source: Source) {
        self.timetable().set(source, &Now::read());
        self.changed.notify_one();
    }

    /// It never ends.
    pub async fn run(&self, keeper: &impl Keeper) {
        loop {
            let stepped = stepped();
            let (due, marks) = {
                let mut timetable = self.timetable();
                (timetable.poll_due(&Now::read(), |name| keeper.running(name)), timetable.poll_save())
            };
            keeper.start(marks, due).await;
            let wait = self.timetable().poll_timeout(&Now::read());
            tokio::select! {
                () = stepped => {}
                () = self.changed.notified() => {}
                () = tokio::time::sleep(wait.unwrap_or(MAX_SLEEP).min(MAX_SLEEP)), if wait.is_some() => {}
            }
        }
    }

    /// A run out of turn, which only `maxrunning` can stop.
    pub fn run_now(&self, name: &str, running: usize) -> Result<Due, String> {
        self.timetable().run_now(name, &Now::read(), running)
    }

    /// The keys that `schedule.job_status` adds to the entry, with times in this format.
    pub fn status(&self, name: &str, format: &str) -> Result<Map, String> {
        self.timetable().status(name, &Now::read(), format)
    }

    fn timetable(&self) -> MutexGuard<'_, Timetable> {
        lock(&self.timetable)
    }
}
