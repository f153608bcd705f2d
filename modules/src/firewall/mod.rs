//! iptables, nftables and firewalld.

mod chain;
mod chains;
mod firewalld;
mod iptables;
mod nftables;
mod rules;

use sylvite_common::function::Function;
use sylvite_state::StateFunction;

pub const FUNCTIONS: &[Function] = joined![firewalld::FUNCTIONS, iptables::FUNCTIONS, nftables::FUNCTIONS];
pub const STATES: &[StateFunction] = joined![firewalld::STATES, iptables::STATES, nftables::STATES];
