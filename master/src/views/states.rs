//! A return as the console shows it. That of a state run is laid out state by state.

use sylvite_common::job::{Job, Outcome};
use sylvite_common::{Map, Value, map};

use super::clip::Clip;

/// In the order in which they are shown.
const VERDICTS: [&str; 4] = ["failed", "differs", "changed", "clean"];

/// The results of a state run, by Salt's key for each state.
pub(super) struct Run(Map);

impl Run {
    pub fn of(outcomes: &[Outcome]) -> Option<Self> {
        let [outcome @ Outcome { out: Some(out), .. }] = outcomes else { return None };
        let states = (out == "highstate").then(|| outcome.shown())?.into_map()?;
        let is_state = |(key, it): (&Value, &Value)| names(key).is_some() && it.get("result").is_some();
        states.iter().all(is_state).then_some(Self(states))
    }

    /// Without what differs between two minions that have done the same.
    pub fn timeless(mut self) -> Self {
        for state in self.0.values_mut() {
            let Value::Map(state) = state else { continue };
            state.retain(|name, _| !matches!(name.as_str(), Some("duration" | "start_time")));
            if let Some(Value::Map(changes)) = state.get_mut("changes") {
                changes.shift_remove("pid");
            }
        }
        self
    }

    /// Whether any state has this one of [`VERDICTS`].
    pub fn has(&self, wanted: &str) -> bool {
        self.0.values().any(|it| VERDICTS[verdict(it)] == wanted)
    }

    pub fn into_value(self) -> Value {
        self.0.into()
    }

    /// What needs looking at comes first, and so is the last to be cut.
    fn show(self, clip: &mut Clip) -> Map {
        let mut all: Vec<_> = self.0.into_iter().collect();
        all.sort_by_key(|(_, it)| (verdict(it), it.get("__run_num__").and_then(Value::as_int)));
        let count =
            |(at, name): (usize, &str)| (name.into(), all.iter().filter(|it| verdict(&it.1) == at).count().into());
        let counts: Map = VERDICTS.into_iter().enumerate().map(count).collect();
        let states: Vec<_> =
            all.iter().map_while(|(key, it)| (!clip.is_spent()).then(|| state(key, it, clip))).collect();
        clip.has_cut |= states.len() < all.len();
        map! { "counts" => counts, "states" => states }
    }
}

/// Either `value`, or `states` with their `counts`.
pub(super) fn show(job: &Job, outcomes: &[Outcome], run: Option<Run>, bytes: usize) -> Map {
    let mut clip = Clip::to(bytes);
    let mut shown = match run {
        Some(run) => run.show(&mut clip),
        None => map! { "value" => clip.value(job.returned(outcomes)) },
    };
    shown.insert("cut".into(), clip.has_cut.into());
    shown
}

fn state(key: &Value, result: &Value, clip: &mut Clip) -> Map {
    let (fun, id, name) = names(key).unwrap_or_default();
    let mut shown = map! { "verdict" => VERDICTS[verdict(result)] };
    let named = [("fun", fun.into()), ("id", id.into()), ("name", name.into())];
    let told = ["comment", "changes", "warnings", "duration"].map(|name| (name, result.get(name).cloned().into()));
    shown.extend(named.into_iter().chain(told).map(|(name, value): (&str, Value)| (name.into(), clip.value(value))));
    shown
}

/// The function, the id and the name.
fn names(key: &Value) -> Option<(String, &str, &str)> {
    let (module, rest) = key.as_str()?.split_once("_|-")?;
    let (id, rest) = rest.split_once("_|-")?;
    rest.rsplit_once("_|-").map(|(name, function)| (format!("{module}.{function}"), id, name))
}

/// A place in [`VERDICTS`].
fn verdict(state: &Value) -> usize {
    match state.get("result") {
        None | Some(Value::Null) => 1,
        Some(result) if !result.is_truthy() => 0,
        _ if state.get("changes").is_some_and(Value::is_truthy) => 2,
        _ => 3,
    }
}
