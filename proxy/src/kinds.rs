//! The drivers that a proxy has, and the functions that its agents run.

use std::sync::LazyLock;

use sylvite_common::function::{Function, Registry};
use sylvite_common::{Map, Value, beacon};
use sylvite_device::Kind;
use sylvite_modules::{PING, PORTABLE, PORTABLE_STATES, ProxyModule};
use sylvite_state::States;

pub static KINDS: &[&Kind] = &[
    &sylvite_netconf::KIND,
    &sylvite_console::CONSOLE,
    &sylvite_console::LINE,
    &sylvite_rest::KIND,
    &sylvite_modbus::KIND,
];

pub(crate) static BEACONS: &[beacon::Kind] = &[
    sylvite_device::BEACONS[0],
    sylvite_device::BEACONS[1],
    sylvite_device::BEACONS[2],
    sylvite_netconf::BEACON,
    sylvite_console::BEACON,
];

/// For a device. Nothing in it acts on the proxy's host.
pub(crate) static DEVICE: LazyLock<Registry> = LazyLock::new(|| {
    registry(KINDS.iter().map(|kind| kind.functions).chain([
        sylvite_device::FUNCTIONS,
        sylvite_device::HISTORY,
        sylvite_device::DRIFT,
        crate::firmware::FUNCTIONS,
    ]))
});

/// For the id of a `deltaproxy` itself.
pub(crate) static CONTROLLER: LazyLock<Registry> = LazyLock::new(|| registry([PING]));

/// For a device that one of the user's modules drives.
pub(crate) static OF_MODULE: LazyLock<Registry> =
    LazyLock::new(|| registry([ProxyModule::FUNCTIONS, sylvite_device::DRIFT]));

/// For all that a proxy runs.
pub(crate) static COMMON_STATES: States = States(&PORTABLE_STATES);

pub(crate) static DEVICE_STATES: LazyLock<States> = LazyLock::new(|| {
    States([&PORTABLE_STATES[..], &[sylvite_device::STATES, sylvite_firmware::STATES]].concat().leak())
});

/// All that a device with one of our drivers may have.
pub fn device_functions() -> &'static Registry {
    &DEVICE
}

/// Whether a `proxy` map has a `proxytype` that none of our drivers serves.
pub(crate) fn is_foreign(proxy: &Map) -> bool {
    let ours = KINDS.iter().flat_map(|kind| kind.proxytypes).chain(&["deltaproxy", "junos", "napalm"]);
    let proxytype = proxy.get("proxytype").and_then(Value::as_str);
    proxytype.is_some_and(|name| !ours.into_iter().any(|it| it.eq_ignore_ascii_case(name)))
}

pub(crate) fn needs_device(fun: &str) -> bool {
    fun == "test.ping" || (DEVICE.get(fun).is_some() && CONTROLLER.get(fun).is_none())
}

/// Two kinds may share their functions.
fn registry(own: impl IntoIterator<Item = &'static [Function]>) -> Registry {
    let mut groups: Vec<&'static [Function]> = own.into_iter().chain(PORTABLE).collect();
    groups.dedup_by_key(|group| group.first().map(|function| function.names[0]));
    Registry::new(groups.leak())
}
