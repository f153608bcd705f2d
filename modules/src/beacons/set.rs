//! The beacons of one agent: which are configured, and which run.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use sylvite_common::beacon::{Config, Kind, Order, Sensor};
use sylvite_common::capability::Capabilities;
use sylvite_common::function::Result;
use sylvite_common::{Map, Value, lock, map};
use tokio::sync::{mpsc, oneshot};
use tokio::task::AbortHandle;

use super::functions::switched;
use super::task::Task;
use crate::custom::beacon as custom;

const MAX_BEACONS: usize = 256;
/// How long an order waits for beacons that are slow to start or to read.
const PATIENCE: Duration = Duration::from_secs(5);

/// What an agent has at present.
pub struct Setting<'a> {
    pub opts: &'a Map,
    pub pillar: Arc<Map>,
    pub kinds: &'static [Kind],
    /// The device that they watch. All start anew with another.
    pub subject: Option<Weak<dyn Any + Send + Sync>>,
    /// Each beacon gets a place, and so a Python, of its own.
    pub place: &'a (dyn Fn() -> Arc<dyn Capabilities> + Sync),
}

#[derive(Default)]
pub struct BeaconSet(Mutex<State>);

#[derive(Default)]
struct State {
    /// Those of the config, once a job has changed them.
    edited: Option<Box<Map>>,
    /// Those of the last pillar that had no errors.
    of_pillar: Option<Box<Value>>,
    running: BTreeMap<String, Running>,
    subject: Option<Weak<dyn Any + Send + Sync>>,
    phase: Phase,
}

#[derive(Default, PartialEq)]
enum Phase {
    #[default]
    Early,
    Started,
    Stopped,
}

struct Running {
    written: Value,
    is_custom: bool,
    spares_state_runs: bool,
    questions: mpsc::UnboundedSender<oneshot::Sender<()>>,
    is_spent: Arc<AtomicBool>,
    task: AbortHandle,
}

impl BeaconSet {
    /// Starts those that are new or have changed, and ends those that have gone.
    pub fn review(&self, setting: &Setting) {
        let mut state = lock(&self.0);
        if state.phase == Phase::Early {
            state.phase = Phase::Started;
        }
        state.review(setting);
    }

    pub fn stop(&self) {
        *lock(&self.0) = State { phase: Phase::Stopped, ..State::default() };
    }

    pub async fn obey(&self, setting: &Setting<'_>, order: Order) -> Result<Value, String> {
        let only_sparing = matches!(order, Order::Settle);
        match order {
            Order::Available => return Ok(available(setting).into()),
            Order::Check { name, config } => {
                return Ok(check(setting, &name, &config).await.err().map(|why| why.to_string()).into());
            }
            Order::Set { name, config } => lock(&self.0).set(setting, name, config)?,
            Order::Reset => lock(&self.0).edited = Some(Box::default()),
            Order::List | Order::Settle => {}
        }
        let answers: Vec<_> = {
            let mut state = lock(&self.0);
            state.review(setting);
            state.running.values().filter(|it| it.spares_state_runs || !only_sparing).map(Running::ask).collect()
        };
        let all = async {
            for answer in answers {
                _ = answer.await;
            }
        };
        _ = tokio::time::timeout(PATIENCE, all).await;
        let state = lock(&self.0);
        let of_pillar = state.of_pillar.as_deref().and_then(Value::as_map).cloned().unwrap_or_default();
        Ok(if only_sparing { Value::Null } else { map! { "own" => state.own(setting), "pillar" => of_pillar }.into() })
    }
}

impl State {
    fn own(&self, setting: &Setting) -> Map {
        self.edited.as_deref().or_else(|| setting.opts.get("beacons")?.as_map()).cloned().unwrap_or_default()
    }

    fn set(&mut self, setting: &Setting, name: String, config: Value) -> Result<(), String> {
        let mut own = self.own(setting);
        self.running.retain(|it, running| *it != name || !running.is_spent.load(Ordering::Relaxed));
        if config == Value::Null {
            own.shift_remove(&*name);
        } else if own.insert(name.into(), config).is_none() && own.len() > MAX_BEACONS {
            return Err(format!("A minion has at most {MAX_BEACONS} beacons"));
        }
        self.edited = Some(own.into());
        Ok(())
    }

    fn review(&mut self, setting: &Setting) {
        // A file that fails to render must not switch off what watches the host.
        if !setting.pillar.contains_key("_errors") || self.of_pillar.is_none() {
            self.of_pillar = setting.pillar.get("beacons").cloned().map(Box::new);
        }
        if self.phase != Phase::Started {
            return;
        }
        let address = |it: &Option<Weak<_>>| it.as_ref().map(|it| Weak::as_ptr(it) as *const ());
        if address(&self.subject) != address(&setting.subject) {
            self.running.clear();
            self.subject = setting.subject.clone();
        }
        let wanted = self.wanted(setting);
        let is_current = |name: &str, it: &Running| {
            wanted.get(name) == Some(&it.written) && it.is_custom == is_custom(setting, name, &it.written)
        };
        self.running.retain(|name, it| is_current(name, it));
        for (at, (name, written)) in wanted.into_iter().enumerate() {
            self.running.entry(name.py_str()).or_insert_with_key(|name| Running::start(setting, name, written, at));
        }
    }

    fn wanted(&mut self, setting: &Setting) -> Map {
        let mut all = self.own(setting);
        let spent = self.running.iter().filter(|it| it.1.is_spent.load(Ordering::Relaxed));
        for (name, running) in spent {
            if let Some(written) = all.get_mut(name.as_str()).filter(|it| **it == running.written) {
                *written = switched(written, false);
                self.edited = Some(all.clone().into());
            }
        }
        // `beacons.disable` must hold against a pillar that says otherwise.
        let own_switch = all.shift_remove("enabled");
        all.extend(self.of_pillar.as_deref().and_then(Value::as_map).cloned().unwrap_or_default());
        if own_switch.or(all.shift_remove("enabled")).is_some_and(|it| !it.is_truthy()) {
            return Map::new();
        }
        all.retain(|name, it| Config::new(&name.py_str(), it).map_or(true, |it| it.is_enabled));
        let sources = [("config", setting.opts.get("beacons")), ("pillar", self.of_pillar.as_deref())];
        for (source, _) in sources.iter().filter(|it| it.1.is_some_and(|it| it.is_truthy() && it.as_map().is_none())) {
            all.insert(format!("(all of the {source})").into(), Value::Bool(false));
        }
        all.into_iter().map(|(name, it)| (name.py_str().into(), it)).collect()
    }
}

impl Running {
    fn start(setting: &Setting, name: &str, written: Value, at: usize) -> Self {
        let (place, (questions, asked)) = ((setting.place)(), mpsc::unbounded_channel());
        let made = match at < MAX_BEACONS {
            _ if name.starts_with('(') => Err("`beacons` must be a map from names to configs".into()),
            true => make(setting, name, &written, &place),
            false => Err(format!("a minion has at most {MAX_BEACONS} beacons").into()),
        };
        let spares_state_runs = made.as_ref().is_ok_and(|it| it.0.spares_state_runs);
        let (task, is_spent) = (Task::new(name, place), Arc::new(AtomicBool::new(false)));
        let spent = is_spent.clone();
        let task = tokio::spawn(async move { spent.store(task.run(made, asked).await, Ordering::Relaxed) });
        let is_custom = is_custom(setting, name, &written);
        Self { written, is_custom, spares_state_runs, questions, is_spent, task: task.abort_handle() }
    }

    fn ask(&self) -> oneshot::Receiver<()> {
        let (question, answer) = oneshot::channel();
        // One that is polled, or has ended, has nothing to catch up on.
        _ = self.questions.send(question);
        answer
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// The user's own comes first. One that nobody has is looked for among them, since a sync may yet bring it.
fn native(setting: &Setting, kind: &str) -> Option<&'static Kind> {
    setting.kinds.iter().find(|it| it.name == kind).filter(|_| !custom::names(setting.opts).iter().any(|it| it == kind))
}

fn is_custom(setting: &Setting, name: &str, written: &Value) -> bool {
    Config::new(name, written).is_ok_and(|it| native(setting, &it.kind).is_none())
}

fn available(setting: &Setting) -> Vec<String> {
    let mut names = custom::names(setting.opts);
    names.extend(setting.kinds.iter().map(|it| it.name.into()));
    names.sort();
    names.dedup();
    names
}

fn make(
    setting: &Setting,
    name: &str,
    written: &Value,
    place: &Arc<dyn Capabilities>,
) -> Result<(Config, Box<dyn Sensor>)> {
    let mut config = Config::new(name, written)?;
    let sensor = match native(setting, &config.kind) {
        Some(kind) => (kind.make)(&mut config)?,
        None => Box::new(custom::Script::new(&config, place.clone(), setting.kinds)),
    };
    Ok((config, sensor))
}

async fn check(setting: &Setting<'_>, name: &str, written: &Value) -> Result<()> {
    let mut config = Config::new(name, written)?;
    match native(setting, &config.kind) {
        Some(kind) => (kind.make)(&mut config).map(drop),
        None => custom::Script::new(&config, (setting.place)(), setting.kinds).validate().await,
    }
}
