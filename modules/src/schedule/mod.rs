//! `schedule.*`: the jobs that a minion starts by itself.

mod change;
mod changing;
mod item;
mod looking;
mod states;

pub use states::STATES;
use sylvite_common::capability::ScheduleView;
use sylvite_common::function::Function;
use sylvite_common::{Map, Value, map};
use sylvite_schedule::{KEYS, SETTINGS};

pub const FUNCTIONS: &[Function] = joined![changing::FUNCTIONS, looking::FUNCTIONS];

fn find<'a>(view: &'a ScheduleView, name: &str) -> Option<&'a Value> {
    view.own.get(name).or(view.pillar.get(name)).filter(|_| !SETTINGS.contains(&name))
}

/// An entry as `schedule.list` shows it.
fn listed(name: &str, entry: &Value) -> Map {
    let is_shown = |(key, value): &(&Value, &Value)| {
        **value != Value::Null && KEYS.split_whitespace().any(|known| key.as_str() == Some(known))
    };
    let mut shown = map! { "name" => name, "enabled" => true };
    shown
        .extend(entry.as_map().into_iter().flatten().filter(is_shown).map(|(key, value)| (key.clone(), value.clone())));
    shown
}

/// Salt's `result` and `comment`.
fn verdict(result: Result<impl Into<Value>, String>) -> Map {
    map! { "result" => result.is_ok(), "comment" => result.map_or_else(Value::from, Into::into) }
}
