//! The settings and the condition of the system.

use sylvite_common::function::Function;
use sylvite_state::StateFunction;

pub const FUNCTIONS: &[Function] = &[];
pub const STATES: &[StateFunction] = &[];
