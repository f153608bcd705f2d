use sylvite_device::Recording;

use super::*;
use crate::sim::Simulator;

#[test]
fn the_shipped_profile_reads_its_recordings() {
    let (profile, kind) = Library::new(KINDS, Vec::new()).load("modbus").unwrap();
    for recording in Recording::parse_all("modbus", include_str!("../../recordings/modbus.yaml")).unwrap() {
        assert_eq!(recording.differences(&recording.play(&profile, kind).unwrap()), [""; 0]);
    }
}

#[tokio::test]
async fn the_simulated_sensor_is_read_and_set() {
    let folder = tempfile::tempdir().unwrap();
    let simulator = Simulator::start(folder.path()).await.unwrap();
    let sensor = Proxied::reaching(simulator.proxy(), Fence::default()).unwrap();
    assert_eq!(sensor.call("test.ping", &[]).await, true.into());
    let facts = sensor.call("net.facts", &[]).await;
    has(facts.clone(), "'model': 'Simulated sensor'");
    has(facts, "'serial_number': 'SIM-0001'");
    has(sensor.call("device.read", &[]).await, "{'temperature': 20.");
    assert_eq!(sensor.call("device.write", &["setpoint=18.3", "fan=on"]).await, data("{setpoint: 18.3, fan: true}"));
    let read = sensor.call("device.read", &["setpoint", "fan", "heating"]).await;
    assert_eq!(read, data("{setpoint: 18.3, fan: true, heating: false}"));
    assert_eq!(sensor.call("modbus.read_holding_registers", &["0", "2"]).await, data("[183, 0]"));
    has(sensor.call("modbus.read_input_registers", &["99"]).await, "it lacks that address (exception 2)");
    has(sensor.call("net.arp", &[]).await, "this device cannot answer net.arp");
}

#[test]
fn a_mistake_in_a_profile_is_named() {
    for (profile, expected) in [
        ("points: {a: {type: u16}}", "points.a: it needs one of `coil`"),
        ("points: {a: {coil: 1, input: 1}}", "points.a: it needs one of `coil`"),
        ("points: {a: {input: 1, type: u8}}", "points.a.type"),
        ("points: {a: {input: 1, scal: 2}}", "scal"),
        ("points: {a: {input: 1, scale: 0}}", "`scale` cannot be 0"),
        ("points: {a: {input: 1, type: text}}", "a text needs `registers`"),
        ("points: {a: {input: 1, bit: 16}}", "`bit` is from 0 to 15"),
        ("points: {a: {coil: 1, type: f32}}", "is a bool"),
        ("points: {a: {input: 65535, type: u32}}", "from 0 to 65535"),
        ("options: {address_base: 1}\npoints: {a: {input: 0}}", "from 1 to 65536"),
        ("points: {a: {input: 0, type: f32}, b: {input: 1, type: f32}}", "points.b: it begins in the middle of `a`"),
        ("options: {ping: a}", "options.ping: there is no point `a`"),
        ("functions: {net.facts: {fetch: {x: {points: [a]}}, fields: {}}}", "fetch.x: there is no point `a`"),
        ("functions: {net.facts: {fetch: {x: {}}, fields: {}}}", "it needs one of `points` and `identify`"),
    ] {
        has(Proxied::fenced(&format!("extends: modbus\n{profile}"), "device: x", Fence::default()).err(), expected);
    }
}

#[test]
fn a_mistake_in_the_settings_is_named() {
    for (settings, expected) in [
        ("unit: 1", "one of the proxy options `device` and `host`"),
        ("device: x, host: y", "one of the proxy options `device` and `host`"),
        ("device: x, unit: 0", "from 1 to 247"),
        ("device: x, unit: 256", "`unit` is wrong"),
        ("device: x, baud: 0", "`baud` is wrong"),
        ("device: x, parity: mark", "expected none or even or odd"),
        ("host: x, framing: ascii", "expected tcp or rtu"),
    ] {
        has(Proxied::fenced("extends: modbus", settings, Fence::default()).err(), expected);
    }
}
