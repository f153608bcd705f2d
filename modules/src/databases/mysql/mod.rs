//! MySQL and MariaDB.

mod client;
mod database;
mod functions;
mod grants;
mod user;

pub use functions::FUNCTIONS;
use sylvite_state::StateFunction;

pub const STATES: &[StateFunction] = joined![database::STATES, grants::STATES, user::STATES];
