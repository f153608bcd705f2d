//! `modbus.*`: raw access. Addresses are those on the wire, from 0, whatever the profile counts from.

use sylvite_common::function::Function;
use sylvite_common::{Map, functions};
use sylvite_device::{Device, Result};
use sylvite_macros::function;

use crate::pdu::Table;
use crate::unit::Unit;

pub const FUNCTIONS: &[Function] = functions![
    read_coils,
    read_discrete_inputs,
    read_holding_registers,
    read_input_registers,
    write_coils,
    write_registers,
    identify,
];

/// Returns coils, from an address counted from 0.
#[function("modbus.read_coils", example = "salt relay1 modbus.read_coils 0 8", read_only)]
async fn read_coils(device: &Device, address: u16, #[default(1)] count: u16) -> Result<Vec<bool>> {
    Ok(read(device, Table::Coil, address, count).await?.into_iter().map(|bit| bit != 0).collect())
}

/// Returns discrete inputs, from an address counted from 0.
#[function("modbus.read_discrete_inputs", example = "salt relay1 modbus.read_discrete_inputs 0 8", read_only)]
async fn read_discrete_inputs(device: &Device, address: u16, #[default(1)] count: u16) -> Result<Vec<bool>> {
    Ok(read(device, Table::Discrete, address, count).await?.into_iter().map(|bit| bit != 0).collect())
}

/// Returns holding registers as unsigned numbers, from an address counted from 0.
#[function("modbus.read_holding_registers", example = "salt meter1 modbus.read_holding_registers 100 2", read_only)]
async fn read_holding_registers(device: &Device, address: u16, #[default(1)] count: u16) -> Result<Vec<u32>> {
    read(device, Table::Holding, address, count).await
}

/// Returns input registers as unsigned numbers, from an address counted from 0.
#[function("modbus.read_input_registers", example = "salt meter1 modbus.read_input_registers 0 2", read_only)]
async fn read_input_registers(device: &Device, address: u16, #[default(1)] count: u16) -> Result<Vec<u32>> {
    read(device, Table::Input, address, count).await
}

/// Sets one coil, or a list of them, from an address counted from 0.
#[function("modbus.write_coils", example = "salt relay1 modbus.write_coils 0 '[True, False]'")]
async fn write_coils(device: &Device, address: u16, values: Vec<bool>) -> Result<bool> {
    write(device, Table::Coil, address, values.into_iter().map(u16::from).collect()).await
}

/// Sets one holding register, or a list of them, from an address counted from 0.
#[function("modbus.write_registers", example = "salt boiler1 modbus.write_registers 100 215")]
async fn write_registers(device: &Device, address: u16, values: Vec<u16>) -> Result<bool> {
    write(device, Table::Holding, address, values).await
}

/// Returns what the unit says of itself: its vendor, product code, revision and more.
#[function("modbus.identify", example = "salt meter1 modbus.identify", read_only)]
async fn identify(device: &Device) -> Result<Map> {
    device.call(|it| Box::pin(async move { it.as_own::<Unit>("Modbus")?.identify().await })).await
}

async fn read(device: &Device, table: Table, address: u16, count: u16) -> Result<Vec<u32>> {
    let words =
        device.call(|it| Box::pin(async move { it.as_own::<Unit>("Modbus")?.read(table, address, count).await }));
    Ok(words.await?.into_iter().map(u32::from).collect())
}

async fn write(device: &Device, table: Table, address: u16, values: Vec<u16>) -> Result<bool> {
    let done =
        device.call(|it| Box::pin(async move { it.as_own::<Unit>("Modbus")?.write(table, address, values).await }));
    done.await.map(|()| true)
}
