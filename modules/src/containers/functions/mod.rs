//! `docker.*`.

mod acting;
mod looking;
mod running;

use sylvite_common::function::Function;

pub const FUNCTIONS: &[Function] = joined![acting::FUNCTIONS, looking::FUNCTIONS, running::FUNCTIONS];
