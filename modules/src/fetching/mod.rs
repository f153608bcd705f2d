//! What comes from elsewhere: HTTP, archives and git.

mod archive;
mod git;
pub mod http;

use sylvite_common::function::Function;
use sylvite_state::StateFunction;

pub const FUNCTIONS: &[Function] = joined![archive::FUNCTIONS, git::FUNCTIONS, http::FUNCTIONS];
pub const STATES: &[StateFunction] = joined![archive::STATES, git::STATES, http::STATES];
