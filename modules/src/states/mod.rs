//! Every state of a host.

mod cmd;
mod file;
mod grains;
mod module;
mod stateful;
mod test;
pub mod whole;

use sylvite_common::Map;
use sylvite_common::capability::Capabilities;
use sylvite_state::{Stage, StateFunction, States};

pub const STATES: States = States(&[
    cmd::STATES,
    file::STATES,
    grains::STATES,
    module::STATES,
    test::STATES,
    crate::accounts::STATES,
    crate::beacons::STATES,
    crate::containers::STATES,
    crate::databases::STATES,
    crate::fetching::STATES,
    crate::firewall::STATES,
    crate::orchestration::STATES,
    crate::fleet::STATES,
    crate::packages::STATES,
    crate::schedule::STATES,
    crate::services::STATES,
    crate::system::STATES,
    sylvite_firmware::STATES,
]);

/// Those that do nothing to the host that runs them, and so can run in a device's name.
pub const PORTABLE: [&[StateFunction]; 6] = [
    grains::STATES,
    module::STATES,
    test::STATES,
    crate::beacons::STATES,
    crate::fleet::STATES,
    crate::schedule::STATES,
];

/// Those that the place has.
pub(crate) fn of(place: &dyn Capabilities) -> States {
    States::of_proxied(place).unwrap_or(STATES)
}

/// The arguments that are neither the engine's nor among `own`.
pub(crate) fn others(stage: &Stage, own: &[sylvite_common::function::Param]) -> Map {
    let others = stage.others().filter(|(name, _)| !own.iter().any(|param| name.as_str() == Some(param.name)));
    others.map(|(name, value)| (name.clone(), value.clone())).collect()
}
