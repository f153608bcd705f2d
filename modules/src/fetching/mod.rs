//! What comes from elsewhere: HTTP, archives and git.

use sylvite_common::function::Function;
use sylvite_state::StateFunction;

pub const FUNCTIONS: &[Function] = &[];
pub const STATES: &[StateFunction] = &[];
