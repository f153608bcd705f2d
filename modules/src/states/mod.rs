//! Every state of a host.

use sylvite_state::States;

pub const STATES: States = States(&[]);
