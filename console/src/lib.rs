//! Drivers for devices that are talked to in lines of text, over a serial port, a terminal server or SSH.
//!
//! [`CONSOLE`] is for a command line with prompts and modes, and [`LINE`] for microcontrollers and modems.

mod beacon;
mod config;
mod firmware;
mod line;
mod raw;
mod request;
mod shell;
#[cfg(test)]
mod tests;
mod text;
mod wire;

pub use beacon::BEACON;
pub use firmware::Loader;
use sylvite_device::Kind;

macro_rules! shipped {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../profiles/", $name)))),*] };
}

pub static CONSOLE: Kind = Kind {
    name: "console",
    proxytypes: &["serial", "ssh"],
    files: shipped![
        "frr.yaml",
        "eos.yaml",
        "iosxe.yaml",
        "iosxe/addresses.textfsm",
        "iosxe/arp.textfsm",
        "iosxe/bgp.textfsm",
        "iosxe/interfaces.textfsm",
        "iosxe/lldp.textfsm",
        "iosxe/mac.textfsm",
        "iosxe/routes.textfsm",
    ],
    functions: raw::FUNCTIONS,
    check: |profile| shell::check(profile).and(Loader::check(profile)),
    make: shell::make,
    parse: request::parse,
};

pub static LINE: Kind = Kind {
    name: "line",
    proxytypes: &["serial"],
    files: shipped!["at.yaml"],
    functions: raw::FUNCTIONS,
    check: |profile| line::check(profile).and(Loader::check(profile)),
    make: line::make,
    parse: request::parse,
};
