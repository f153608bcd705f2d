//! `selinux.*`.

mod booleans;
mod files;
mod mode;
mod modules;
mod ports;

use sylvite_common::function::{Function, Result};
use sylvite_common::{Map, map};
use sylvite_render::Place;
use sylvite_state::StateFunction;

use crate::host::{Tool, which};

pub const FUNCTIONS: &[Function] =
    joined![booleans::FUNCTIONS, files::FUNCTIONS, mode::FUNCTIONS, modules::FUNCTIONS, ports::FUNCTIONS];
pub const STATES: &[StateFunction] =
    joined![booleans::STATES, files::STATES, mode::STATES, modules::STATES, ports::STATES];

/// It is empty while the program is missing, since an earlier state may yet install it.
fn listing(place: &Place, program: &str, words: &[&str]) -> Result<String> {
    which(program).map_or(Ok(String::new()), |_| Tool::new(program).args(words).run(place))
}

/// As `cmd.run_all` gives it, for a tool that succeeded.
fn run_all(place: &Place, tool: Tool) -> Result<Map> {
    let output = tool.output(place)?;
    let stderr = output.stderr.trim_end().to_owned();
    Ok(map! { "retcode" => 0, "stdout" => output.success()?.trim_end(), "stderr" => stderr })
}
