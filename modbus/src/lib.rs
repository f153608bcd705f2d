//! The driver for Modbus units: RTU on a serial port or through a terminal server, and Modbus TCP.

mod bus;
mod driver;
mod pdu;
mod points;
mod raw;
pub mod sim;
#[cfg(test)]
mod tests;
mod unit;

use sylvite_device::{DeviceError, Kind};

pub static KIND: Kind = Kind {
    name: "modbus",
    proxytypes: &["serial"],
    files: &[("modbus.yaml", include_str!("../profiles/modbus.yaml"))],
    functions: raw::FUNCTIONS,
    check: points::Points::check,
    make: driver::make,
    parse: |_, _, reply| {
        serde_json::from_str(reply).map_err(|why| DeviceError::invalid(format!("the reply is not JSON: {why}")))
    },
};
