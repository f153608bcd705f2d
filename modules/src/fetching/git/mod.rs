//! `git.*`, through the system's git, so that users' credentials and SSH settings work.

mod command;
mod config;
mod functions;
mod latest;
mod making;
mod remote;
mod update;

use std::path::Path;

use sylvite_common::function::{Function, Result};
use sylvite_state::{StateFunction, states};

use crate::file::spot::{Last, Spot};
use crate::states::whole::Of;

pub const FUNCTIONS: &[Function] = joined![config::FUNCTIONS, functions::FUNCTIONS];
pub const STATES: &[StateFunction] =
    states![Of<config::Set>, Of<config::Unset>, Of<latest::Latest>, Of<making::Cloned>, Of<making::Present>];

fn holds_anything(folder: &Path) -> bool {
    folder.read_dir().is_ok_and(|mut entries| entries.next().is_some())
}

fn empty_out(folder: &Path) -> Result<()> {
    if folder.canonicalize().is_ok_and(|it| it.parent().is_none()) {
        return Err("Refusing to empty /".into());
    }
    Spot::at(folder, Last::Target)?.children()?.iter().try_for_each(Spot::remove)
}
