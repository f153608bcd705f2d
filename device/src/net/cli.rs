//! `net.cli`.

use sylvite_common::Map;
use sylvite_common::function::Rest;
use sylvite_macros::function;

use super::envelope;
use crate::Device;

/// Runs commands on the device, and returns the output of each.
#[function("net.cli", example = "salt '*' net.cli 'show version'")]
pub async fn cli(device: &Device, commands: Rest<String>) -> Map {
    let ran = device.call(move |connection| {
        Box::pin(async move {
            let mut outputs = Map::new();
            for command in &commands.0 {
                outputs.insert(command.into(), connection.cli(command).await?.into());
            }
            Ok(outputs.into())
        })
    });
    envelope(ran.await)
}
