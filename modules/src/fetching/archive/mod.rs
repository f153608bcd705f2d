//! `archive.*`.

mod extracted;
mod functions;
#[cfg(test)]
mod fuzz;
mod member;
mod options;
mod reading;
mod record;
mod survey;
mod unpack;

use sylvite_state::{StateFunction, states};

use crate::states::whole::Of;

pub use functions::FUNCTIONS;

pub const STATES: &[StateFunction] = states![Of<extracted::Extracted>];
