//! The functions that every device has, under the names and shapes that Salt's NAPALM users know.

pub(crate) mod change;
mod cli;
mod config;
mod local;
mod points;
mod read;
pub(crate) mod shape;

use sylvite_common::function::Function;
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::function;

use crate::{Device, DeviceError, Result};

pub const FUNCTIONS: &[Function] = functions![
    ping,
    connected,
    read::facts,
    read::interfaces,
    read::ipaddrs,
    read::arp,
    read::lldp,
    read::mac,
    read::neighbors,
    read::routes,
    read::record,
    cli::cli,
    config::config,
    change::load::load_config,
    change::load::load_template,
    change::postponed::commit_postponed,
    change::steps::stage,
    change::steps::commit_staged,
    change::steps::confirm_commit,
    change::steps::cancel_commit,
    change::steps::config_digest,
    config::compare_config,
    config::commit,
    config::discard_config,
    config::rollback,
    points::read,
    points::write,
];

/// Returns True if the device itself answers. If it does not, the job fails with the reason.
#[function("test.ping", example = "salt '*' test.ping", read_only)]
async fn ping(device: &Device) -> Result<bool> {
    device.call(|connection| connection.ping()).await.map(|()| true)
}

/// Says whether the proxy has a connection to the device, without asking the device.
#[function("net.connected", example = "salt '*' net.connected", read_only)]
fn connected(device: &Device) -> Map {
    map! { "out" => device.is_connected() }
}

/// NAPALM's envelope. `errors` is the device's own account of a refusal, where it gives one.
pub(crate) fn envelope(result: Result<Value>) -> Map {
    match result {
        Ok(out) => map! { "result" => true, "comment" => "", "out" => out },
        Err(error) => {
            let mut failure =
                map! { "result" => false, "comment" => error.to_string(), "out" => Map::new(), "traceback" => "" };
            failure.extend(details(error));
            failure
        }
    }
}

fn details(error: DeviceError) -> Option<(Value, Value)> {
    match error {
        DeviceError::Refused { details, .. } if details != Value::Null => Some(("errors".into(), details)),
        _ => None,
    }
}
