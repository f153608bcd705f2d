//! The functions and grains of a host.

/// Joins lists of functions, or of states, at compile time.
macro_rules! joined {
    ($first:expr $(, $rest:expr)* $(,)?) => {
        &$crate::join::<_, { $first.len() $(+ $rest.len())* }>(&[$first $(, $rest)*])
    };
}

mod accounts;
mod beacons;
pub mod check;
mod cmd;
mod containers;
mod cp;
mod custom;
mod data;
mod databases;
mod fetching;
mod file;
mod firewall;
mod fleet;
pub mod grains;
mod host;
mod link;
mod lookups;
pub mod orchestration;
mod own_key;
mod packages;
mod pillar;
mod saltutil;
mod schedule;
mod services;
mod shell_words;
mod state;
mod states;
mod sys;
mod system;
mod test;
#[cfg(test)]
mod tests;

use sylvite_common::function::{Function, Registry};

pub use beacons::{BEACONS, BeaconSet, Setting};
pub use custom::sync::RUNNERS;
pub use custom::{Custom, Lookout, ProxyModule};
/// HTTP clients, for other crates.
pub mod http {
    pub use crate::fetching::http::client::{builder, cause, trusting};
}
pub use host::{LocalHost, OnHost};
pub use states::{PORTABLE as PORTABLE_STATES, STATES};
pub use sylvite_firmware::agent::trial_time;

/// The release of Salt that Sylvite answers as. Formulas branch on it.
pub const SALT_VERSION: &str = "3006.29";

/// The functions that do nothing to the host that runs them, and so can run in a device's name.
pub const PORTABLE: [&[Function]; 16] = [
    beacons::FUNCTIONS,
    check::FUNCTIONS,
    custom::sync::FUNCTIONS,
    sylvite_pillar::FUNCTIONS,
    test::FUNCTIONS,
    cp::LIST,
    data::FUNCTIONS,
    fleet::FUNCTIONS,
    grains::FUNCTIONS,
    link::FUNCTIONS,
    pillar::FUNCTIONS,
    saltutil::FUNCTIONS,
    schedule::FUNCTIONS,
    state::FUNCTIONS,
    state::SHOW,
    sys::FUNCTIONS,
];

/// The `test.ping` that the agent answers itself.
pub const PING: &[Function] = test::PING;

/// Every function of a minion on a host.
pub fn registry() -> &'static Registry {
    /// Those that only a host has.
    const OWN: &[&[Function]] = &[
        PING,
        cmd::FUNCTIONS,
        lookups::FUNCTIONS,
        cp::GET,
        cp::CACHE,
        cp::PUSH,
        cp::RECEIVE,
        file::CHANGING,
        file::EDITING,
        file::LOOKING,
        file::NAMING,
        accounts::FUNCTIONS,
        containers::FUNCTIONS,
        databases::FUNCTIONS,
        fetching::FUNCTIONS,
        firewall::FUNCTIONS,
        orchestration::FUNCTIONS,
        own_key::FUNCTIONS,
        packages::FUNCTIONS,
        services::FUNCTIONS,
        sylvite_firmware::FUNCTIONS,
        sylvite_firmware::agent::FUNCTIONS,
        system::FUNCTIONS,
    ];
    static REGISTRY: Registry = Registry::new(joined![OWN, &PORTABLE]);
    &REGISTRY
}

const fn join<T: Copy, const N: usize>(lists: &[&[T]]) -> [T; N] {
    let (mut all, mut list, mut filled) = ([lists[0][0]; N], 0, 0);
    while list < lists.len() {
        all.split_at_mut(filled).1.split_at_mut(lists[list].len()).0.copy_from_slice(lists[list]);
        filled += lists[list].len();
        list += 1;
    }
    all
}
