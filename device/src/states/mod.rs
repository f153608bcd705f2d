//! The states of a device. They reach it through its functions, by name.

mod compare;
#[cfg(test)]
mod limits;
mod netconfig;
mod path;
mod points;
mod rest;
mod yang;

use sylvite_common::function::Result;
use sylvite_common::{Map, Value};
use sylvite_state::{Stage, StateFunction, states};

pub const STATES: &[StateFunction] = states![
    netconfig::Managed,
    netconfig::Ending<true>,
    netconfig::Ending<false>,
    points::Managed,
    rest::Present,
    rest::Absent,
    yang::Present,
    yang::Replaced,
    yang::Absent,
];

/// The arguments of `net.load_config` that make a change a confirmed one.
pub(crate) const CONFIRMING: [&str; 5] = ["confirm", "checks", "within", "revert_in", "revert_at"];
/// What Salt puts between a dry run's comment and its diff.
pub(crate) const DIFF_HEADING: &str = "\n\nConfiguration diff:\n\n";

fn call(stage: &Stage, fun: &str, kwargs: Map) -> Result<Value> {
    Ok(stage.call(fun, Vec::new(), kwargs)?.value)
}

/// A return whose `result` is false becomes an error, with its comment.
fn succeeded(returned: Value) -> Result<Value> {
    match returned.get("result") {
        Some(Value::Bool(false)) => Err(text(&returned, "comment").into()),
        _ => Ok(returned),
    }
}

fn text(returned: &Value, name: &str) -> String {
    returned.get(name).filter(|it| it.is_truthy()).map(Value::py_str).unwrap_or_default()
}
