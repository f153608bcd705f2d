//! `ssh.*`, `ssh_auth.*` and `ssh_known_hosts.*`.

mod auth_states;
mod authorized;
mod host_key;
mod host_states;
mod key;
mod known_hosts;
mod own_keys;
mod store;

use sylvite_common::function::Function;
use sylvite_state::StateFunction;

pub const FUNCTIONS: &[Function] = joined![authorized::FUNCTIONS, known_hosts::FUNCTIONS, own_keys::FUNCTIONS];
pub const STATES: &[StateFunction] = joined![auth_states::STATES, host_states::STATES];
