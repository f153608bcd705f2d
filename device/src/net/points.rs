//! `device.*`: the named points of a profile.

use sylvite_common::Map;
use sylvite_common::function::{Kwargs, Rest};
use sylvite_macros::function;

use crate::{Device, DeviceError, Result};

/// Returns the values of the named points, or of all that can be read.
#[function("device.read", example = "salt 'sensor*' device.read temperature", read_only)]
pub async fn read(device: &Device, points: Rest<String>) -> Result<Map> {
    device.call(move |connection| Box::pin(async move { connection.read_points(&points.0).await })).await
}

/// Sets points, given as `name=value`, and returns what was written. Nothing is written if any value is wrong.
#[function("device.write", example = "salt boiler1 device.write setpoint=21.5")]
pub async fn write(device: &Device, values: Kwargs) -> Result<Map> {
    if values.0.is_empty() {
        return Err(DeviceError::invalid("name the points to set, as in setpoint=21.5"));
    }
    device
        .call(move |connection| Box::pin(async move { connection.write_points(&values.0).await.map(|()| values.0) }))
        .await
}
