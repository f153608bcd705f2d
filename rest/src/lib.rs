//! The driver for devices with an HTTP API: RESTCONF, Redfish, and any JSON that a profile describes.

mod address;
mod driver;
mod firmware;
mod json;
mod pointer;
mod points;
mod profile;
mod raw;
mod session;
pub mod sim;
#[cfg(test)]
mod tests;
mod tls;

pub use firmware::Uploader;
use sylvite_common::Value;
use sylvite_device::{DeviceError, Kind, Profile, Result};

pub static KIND: Kind = Kind {
    name: "rest",
    proxytypes: &["rest"],
    files: &[
        ("json.yaml", include_str!("../profiles/json.yaml")),
        ("redfish.yaml", include_str!("../profiles/redfish.yaml")),
        ("restconf.yaml", include_str!("../profiles/restconf.yaml")),
    ],
    functions: raw::FUNCTIONS,
    check: |profile| profile::check(profile).and(Uploader::check(profile)),
    make: driver::make,
    parse,
};

fn parse(profile: &Profile, _request: &Value, reply: &str) -> Result<Value> {
    let data = json::parse(reply.as_bytes()).map_err(DeviceError::invalid)?;
    let options: profile::Options = profile::section("options", &profile.options)?;
    Ok(if options.strip_modules { json::strip_modules(data) } else { data })
}
