//! What a beacon is: its config, and the part that looks at a host or a device.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::capability::{BoxFuture, Capabilities, Functions};
use crate::function::{FromArg, Result, require};
use crate::job::Call;
use crate::value::from_value;
use crate::{Map, Value};

/// The longest `interval`.
const YEAR: f64 = 366.0 * 86400.0;
const MIN_INTERVAL: f64 = 0.01;

/// One kind of beacon, which a config names by its key or as its `beacon_module`.
#[derive(Clone, Copy)]
pub struct Kind {
    pub name: &'static str,
    /// Checks the config. It does no I/O.
    pub make: fn(&mut Config) -> Result<Box<dyn Sensor>>,
}

pub trait Sensor: Send + 'static {
    fn pace(&self) -> Pace {
        Pace::Polled
    }

    /// Adds what there is to report now. The first look opens whatever it listens to, as does the one after a failure.
    fn look<'a>(&'a mut self, place: &'a dyn Capabilities, found: &'a mut Found) -> BoxFuture<'a, Result<()>>;

    /// Ends when a look is worth while. It may be dropped at any point.
    fn wait(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(std::future::pending())
    }

    /// A state run is under way, so nothing that has happened until now is to be reported later.
    fn hush(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    /// It looks at each `interval`, by default each `loop_interval`.
    Polled,
    /// The same, with a default of its own.
    Every(Duration),
    /// It waits to be told. An `interval` holds its events back until that long after the last were sent.
    Told,
    /// The same, but of equal events that wait, one is sent, and `interval` is `loop_interval` by default.
    Coalesced,
}

#[derive(Default)]
pub struct Found {
    /// The data of each. Its `tag`, if it has one, goes on the end of the beacon's.
    pub events: Vec<Map>,
    /// What is wrong, but does not keep the beacon from its other work.
    pub problems: Vec<String>,
}

/// What the host's minion is asked to do with its beacons.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// Answered by `{own, pillar}`, once each beacon that waits to be told has read all that has happened.
    List,
    /// Answered by the names of the kinds.
    Available,
    /// Answered by what is wrong with it, or by null.
    Check {
        name: String,
        config: Value,
    },
    /// One of its own, or `enabled`. Null removes it.
    Set {
        name: String,
        config: Value,
    },
    Reset,
    /// Waits as `List` does, but only for those with `disable_during_state_run`.
    Settle,
}

#[derive(Clone)]
pub struct Config {
    pub name: String,
    pub kind: String,
    pub is_enabled: bool,
    pub interval: Option<Duration>,
    pub runs_once: bool,
    pub spares_state_runs: bool,
    /// The kind's own options, in order. A name may come more than once.
    pub options: Vec<(Value, Value)>,
    /// About keys that mean nothing, which Salt passes over too.
    pub warnings: Vec<String>,
}

impl Config {
    /// From a list of maps, or from one map.
    pub fn new(name: &str, written: &Value) -> Result<Self> {
        let mut options = entries(written).ok_or("its config must be a list of maps, or a map")?;
        let mut take = |key: &str| {
            let taken = options.extract_if(.., |it| it.0.as_str() == Some(key)).last();
            taken.map(|it| it.1).filter(|it| *it != Value::Null)
        };
        let mut flag = |key: &str| take(key).map(bool::from_arg).transpose().map_err(|why| format!("`{key}` {why}"));
        let (is_enabled, runs_once, spares) = (flag("enabled")?, flag("run_once")?, flag("disable_during_state_run")?);
        let interval = take("interval").filter(Value::is_truthy).map(seconds).transpose();
        Ok(Self {
            name: name.into(),
            kind: take("beacon_module").map_or_else(|| name.into(), |it| it.py_str()),
            is_enabled: is_enabled.unwrap_or(true),
            interval: interval.map_err(|why| format!("`interval` {why}"))?,
            runs_once: runs_once.unwrap_or(false),
            spares_state_runs: spares.unwrap_or(false),
            options,
            warnings: Vec::new(),
        })
    }

    /// The options as a type. A key that the type denies is left out, with a warning.
    pub fn read<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut all = Value::from(self.options.iter().cloned().collect::<Map>());
        loop {
            let error = match from_value(&all) {
                Ok(read) => return Ok(read),
                Err(error) => error,
            };
            let key = error.message.strip_prefix("unknown key `").and_then(|it| it.split('`').next());
            if !key.is_some_and(|key| remove(&mut all, &error.path, key)) {
                return Err(error.to_string().into());
            }
            self.warnings.push(error.to_string());
        }
    }
}

/// Runs one of the place's functions. An error names it.
pub async fn call<const N: usize>(place: &dyn Capabilities, fun: &str, args: [Value; N]) -> Result<Value> {
    try_call(place, &Call { args: args.into(), ..Call::new(fun) }).await
}

pub async fn try_call(place: &dyn Capabilities, call: &Call) -> Result<Value> {
    let reply = require::<dyn Functions>(place)?.try_call(place, call).await;
    Ok(reply.map_err(|why| format!("{}: {why}", call.fun))?.value)
}

/// Those of a config, in either of its forms.
pub fn entries(written: &Value) -> Option<Vec<(Value, Value)>> {
    let parts = match written {
        Value::Null => &[],
        Value::List(parts) => &parts[..],
        one => std::slice::from_ref(one),
    };
    let maps = parts.iter().map(Value::as_map).collect::<Option<Vec<_>>>()?;
    Some(maps.into_iter().flat_map(Map::clone).collect())
}

/// The error continues a sentence that starts with the option's name.
pub fn seconds(value: Value) -> Result<Duration, String> {
    let seconds = Some(f64::from_arg(value)?).filter(|it| (MIN_INTERVAL..=YEAR).contains(it));
    seconds.map(Duration::from_secs_f64).ok_or_else(|| format!("must be from {MIN_INTERVAL} seconds to a year"))
}

fn remove(within: &mut Value, path: &[String], key: &str) -> bool {
    let named = |map: &Map, name: &str| map.keys().position(|it| it.py_str() == name);
    match (within, path) {
        (Value::Map(map), [step, rest @ ..]) if !(rest.is_empty() && step == key) => {
            named(map, step).is_some_and(|at| remove(&mut map[at], rest, key))
        }
        (Value::Map(map), _) => named(map, key).and_then(|at| map.shift_remove_index(at)).is_some(),
        (Value::List(items), [step, rest @ ..]) => {
            step.parse().ok().and_then(|at: usize| items.get_mut(at)).is_some_and(|it| remove(it, rest, key))
        }
        _ => false,
    }
}
