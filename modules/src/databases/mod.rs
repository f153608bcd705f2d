//! The users, databases and grants of PostgreSQL and MySQL, through their command-line clients.

mod mysql;
mod postgres;
mod step;

use sylvite_common::function::Function;
use sylvite_state::StateFunction;

pub const FUNCTIONS: &[Function] = joined![mysql::FUNCTIONS, postgres::FUNCTIONS];
pub const STATES: &[StateFunction] = joined![mysql::STATES, postgres::STATES];
