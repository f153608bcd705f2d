//! Users, groups and their SSH keys.

mod group;
mod hashing;
mod shadow;
mod ssh;
mod user;

use sylvite_common::function::{Function, Result};
use sylvite_render::Place;
use sylvite_state::StateFunction;

use crate::host::Tool;

pub const FUNCTIONS: &[Function] = joined![group::FUNCTIONS, shadow::FUNCTIONS, ssh::FUNCTIONS, user::FUNCTIONS];
pub const STATES: &[StateFunction] = joined![group::STATES, ssh::STATES, user::STATES];

/// Runs one of the shadow suite's tools on an account.
fn change_account(place: &Place, tool: Tool, name: &str) -> Result<bool> {
    tool.args(["--", name]).run(place).map(|_| true)
}

/// Every name in `passwd` or `group`, with those that a directory service lists.
fn names_in(place: &Place, database: &str) -> Result<Vec<String>> {
    let listed = Tool::new("getent").arg(database).run(place)?;
    Ok(listed.lines().filter_map(|line| Some(line.split_once(':')?.0.to_owned())).collect())
}

/// As a dry run lists what it would change.
fn listed(title: &str, changes: &sylvite_common::Map) -> String {
    let lines = changes.iter().map(|(key, value)| format!("{}: {}\n", key.py_str(), value.py_str()));
    format!("The following {title} attributes are set to be changed:\n{}", lines.collect::<String>())
}
