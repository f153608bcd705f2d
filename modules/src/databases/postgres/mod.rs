//! PostgreSQL.

mod client;
mod database;
mod functions;
mod objects;
mod password;
mod privileges;
mod role;

pub use functions::FUNCTIONS;
use sylvite_state::StateFunction;

pub const STATES: &[StateFunction] = joined![database::STATES, objects::STATES, privileges::STATES, role::STATES];
