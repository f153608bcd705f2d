//! One beacon while it runs. It goes on reading while its events wait, so it knows which of them a state run made.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sylvite_common::beacon::{Config, Found, Pace, Sensor, seconds};
use sylvite_common::capability::Capabilities;
use sylvite_common::function::Result;
use sylvite_common::{Map, Value, lock, map};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::{Instant, sleep, sleep_until};

use super::quiet;

/// The most that may wait for the end of an `interval`, or for room on the way to the master.
const MAX_WAITING: (usize, usize) = (32_768, 16 << 20);
/// The same problem is reported again only after this long, and no more than so many within it.
const REPEAT: (Duration, usize) = (Duration::from_secs(600), 32);
/// The waits after a failure of one that is not polled double from the first to the second.
const BACKOFF: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(60));

/// Each is dropped once the beacon has read all that happened before it came.
pub type Questions = mpsc::UnboundedReceiver<oneshot::Sender<()>>;

pub struct Task {
    name: String,
    place: Arc<dyn Capabilities>,
    waiting: Mutex<Waiting>,
    has_news: Notify,
    told: Mutex<BTreeMap<String, Instant>>,
}

#[derive(Default)]
struct Waiting {
    events: Vec<Map>,
    bytes: usize,
    lost: usize,
    problems: Vec<String>,
    is_last: bool,
}

impl Task {
    pub fn new(name: &str, place: Arc<dyn Capabilities>) -> Self {
        Self { name: name.into(), place, waiting: Mutex::default(), has_news: Notify::new(), told: Mutex::default() }
    }

    /// Returns true if it has ended for its `run_once`.
    pub async fn run(self, made: Result<(Config, Box<dyn Sensor>)>, questions: Questions) -> bool {
        let (config, sensor) = match made {
            Ok(made) => made,
            Err(why) => {
                drop(questions);
                self.report(format!("it does not run: {why}")).await;
                return false;
            }
        };
        config.warnings.iter().for_each(|it| tracing::warn!("the beacon {}: {it}", self.name));
        let tick = self.place.host().and_then(|it| seconds(it.opts().get("loop_interval")?.clone()).ok());
        let (tick, pace) = (tick.unwrap_or(Duration::from_secs(1)), sensor.pace());
        let (every, spacing) = match pace {
            Pace::Polled => (config.interval.or(Some(tick)), None),
            Pace::Every(usual) => (config.interval.or(Some(usual)), None),
            Pace::Told => (None, config.interval),
            Pace::Coalesced => (None, config.interval.or(Some(tick))),
        };
        let read = async {
            match every {
                Some(every) => self.poll(&config, sensor, every, questions).await,
                None => self.listen(&config, sensor, questions).await,
            }
            lock(&self.waiting).is_last = true;
            self.has_news.notify_one();
        };
        tokio::join!(biased; read, self.send(spacing, pace == Pace::Coalesced));
        true
    }

    async fn poll(&self, config: &Config, mut sensor: Box<dyn Sensor>, every: Duration, questions: Questions) {
        drop(questions);
        loop {
            let (due, mut found) = (Instant::now() + every, Found::default());
            if self.is_muted(config) {
                sensor.hush().await;
                sleep_until(due).await;
                continue;
            }
            let outcome = sensor.look(&*self.place, &mut found).await;
            if self.keep(found, outcome) && config.runs_once {
                return;
            }
            tokio::select! {
                () = sleep_until(due) => {}
                () = sensor.wait() => {}
            }
        }
    }

    async fn listen(&self, config: &Config, mut sensor: Box<dyn Sensor>, mut questions: Questions) {
        let (mut pause, mut asked, mut retry_at) = (BACKOFF.0, None, None);
        loop {
            let mut found = Found::default();
            let outcome = sensor.look(&*self.place, &mut found).await;
            if (asked.is_some() || !found.events.is_empty()) && self.is_muted(config) {
                found.events.clear();
                sensor.hush().await;
            }
            let is_last = config.runs_once && !found.events.is_empty();
            if !self.keep(found, outcome) {
                retry_at = Some(Instant::now() + pause);
                pause = (pause * 2).min(BACKOFF.1);
            } else if retry_at.take_if(|at| at.elapsed() > BACKOFF.1).is_some() {
                pause = BACKOFF.0;
            }
            drop(asked);
            if is_last {
                return;
            }
            // The events go out first, and a flood leaves the agent's thread to its other work.
            tokio::task::yield_now().await;
            let retry = retry_at.filter(|at| *at > Instant::now());
            asked = tokio::select! {
                Some(question) = questions.recv() => Some(question),
                () = sensor.wait(), if retry.is_none() => None,
                () = sleep_until(retry.unwrap_or_else(Instant::now)), if retry.is_some() => None,
            };
        }
    }

    fn is_muted(&self, config: &Config) -> bool {
        config.spares_state_runs && quiet::is_running(&*self.place)
    }

    /// Returns whether the look went well.
    fn keep(&self, found: Found, outcome: Result<()>) -> bool {
        let mut waiting = lock(&self.waiting);
        for event in found.events {
            if waiting.events.len() < MAX_WAITING.0 && waiting.bytes < MAX_WAITING.1 {
                waiting.bytes += event.values().map(weight).sum::<usize>();
                waiting.events.push(event);
            } else {
                waiting.lost += 1;
            }
        }
        waiting.problems.extend(found.problems.into_iter().chain(outcome.as_ref().err().map(ToString::to_string)));
        waiting.problems.truncate(REPEAT.1);
        self.has_news.notify_one();
        outcome.is_ok()
    }

    async fn send(&self, spacing: Option<Duration>, coalesces: bool) {
        loop {
            self.has_news.notified().await;
            let Waiting { mut events, lost, mut problems, is_last, .. } = std::mem::take(&mut *lock(&self.waiting));
            if coalesces {
                let mut seen = HashSet::new();
                events.retain(|it| seen.insert(Value::from(it.clone())));
            }
            let (pause, mut failure) = (spacing.filter(|_| !events.is_empty()), None);
            for mut data in events {
                let end = data.shift_remove("tag").map(|it| it.py_str()).unwrap_or_default();
                failure = self.emit("beacon", &format!("{}/{end}", self.name), data).await.err().or(failure);
            }
            problems.extend(failure.map(|why| format!("events were lost: {why}")));
            problems.extend((lost > 0).then(|| "events were lost: they came faster than they could be sent".into()));
            for problem in problems {
                self.report(problem).await;
            }
            if is_last {
                return;
            }
            if let Some(pause) = pause {
                sleep(pause).await;
            }
        }
    }

    /// Its tag is not a beacon's, so that it sets off no reaction that is meant for the beacon's events.
    async fn report(&self, problem: String) {
        {
            let mut told = lock(&self.told);
            told.retain(|_, at| at.elapsed() < REPEAT.0);
            if told.len() >= REPEAT.1 || told.contains_key(&problem) {
                return;
            }
            told.insert(problem.clone(), Instant::now());
        }
        tracing::error!("the beacon {} of {}: {problem}", self.name, self.id());
        let data = map! { "beacon" => &self.name, "error" => problem };
        // The log has it, whatever becomes of the event.
        _ = self.emit("minion", "beacon/error", data).await;
    }

    async fn emit(&self, family: &str, end: &str, data: Map) -> Result<(), String> {
        let events = self.place.events().ok_or("there is no event bus")?;
        events.send(format!("salt/{family}/{}/{end}", self.id()), data).await
    }

    fn id(&self) -> &str {
        self.place.grains().map_or("", |it| it.id().as_str())
    }
}

fn weight(value: &Value) -> usize {
    match value {
        Value::Str(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::List(items) => items.iter().map(weight).sum(),
        Value::Map(map) => map.iter().map(|(key, it)| weight(key) + weight(it)).sum(),
        Value::Secret(secret) => weight(secret.expose()),
        _ => 8,
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::up_to;

    use super::*;
    use crate::beacons::limits::Bus;

    #[test]
    fn events_that_wait() {
        let are_kept = |events| {
            let task = Task::new("a", Arc::new(Bus::default()));
            task.keep(Found { events, problems: Vec::new() }, Ok(()));
            lock(&task.waiting).lost == 0
        };
        up_to(32_768, |n| are_kept(vec![Map::new(); n]));
        up_to((16 << 20) - 1, |n| are_kept(vec![map! { "a" => "x".repeat(n) }, Map::new()]));
    }

    #[tokio::test(start_paused = true)]
    async fn reports() {
        let bus = Arc::new(Bus::default());
        let task = Task::new("a", bus.clone());
        let is_told = async |problem: usize| {
            task.report(problem.to_string()).await;
            lock(&bus.0).pop().is_some()
        };
        for problem in 1..=33 {
            assert_eq!([is_told(problem).await, is_told(problem).await], [problem <= 32, false]);
        }
        for (millis, is_due) in [(10 * 60_000 - 1, false), (1, true)] {
            tokio::time::advance(Duration::from_millis(millis)).await;
            assert_eq!([is_told(1).await, is_told(33).await], [is_due; 2]);
        }
    }
}
