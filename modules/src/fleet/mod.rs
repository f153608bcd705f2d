//! Functions that reach beyond the minion: events, the mine and peer publishing.

mod event;
mod mine;
mod publish;

pub use event::STATES;
use sylvite_common::function::Function;

use crate::orchestration::target;

pub const FUNCTIONS: &[Function] = joined![event::FUNCTIONS, mine::FUNCTIONS, publish::FUNCTIONS];
