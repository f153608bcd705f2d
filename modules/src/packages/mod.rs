//! Packages and their repositories.

mod alternatives;
mod backends;
mod changing;
mod database;
mod debconf;
mod gem;
mod holds;
mod looking;
mod manager;
mod npm;
mod options;
mod pip;
mod repos;
mod sequel;
mod states;
mod transaction;
mod version;
mod wanted;

use sylvite_common::function::Function;
use sylvite_state::StateFunction;

pub const FUNCTIONS: &[Function] = joined![
    looking::FUNCTIONS,
    changing::FUNCTIONS,
    holds::FUNCTIONS,
    sequel::FUNCTIONS,
    repos::FUNCTIONS,
    alternatives::FUNCTIONS,
    debconf::FUNCTIONS,
    pip::FUNCTIONS,
];

pub const STATES: &[StateFunction] = joined![
    states::STATES,
    holds::STATES,
    repos::STATES,
    alternatives::STATES,
    debconf::STATES,
    pip::STATES,
    npm::STATES,
    gem::STATES,
];
