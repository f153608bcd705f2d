//! `network.*`, and look-ups in DNS.

mod addresses;
mod interfaces;
mod names;
mod reaching;
mod tables;

use sylvite_common::function::Function;

pub const FUNCTIONS: &[Function] =
    joined![addresses::FUNCTIONS, interfaces::FUNCTIONS, names::FUNCTIONS, reaching::FUNCTIONS, tables::FUNCTIONS];
