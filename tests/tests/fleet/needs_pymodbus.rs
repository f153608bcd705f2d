//! The Modbus driver against pymodbus, from the top master through a syndic and a proxy.

use sylvite_tests::peers::Pymodbus;

use crate::support::devices::{refused, top_above};
use crate::support::*;

const PROFILE: &str = "
extends: modbus
options: {address_base: 1}
points:
  level: {input: 2, scale: 0.1}
  setpoint: {holding: 3, type: i16, scale: 0.5, min: -20, max: 150}
  flow: {holding: 11, type: f32}
  volts: {holding: 13, type: f32, word_order: little}
  balance: {holding: 15, type: i32}
  total: {holding: 17, type: u64, word_order: little}
  serial: {holding: 21, type: text, registers: 4}
  pump: {coil: 2}
  door: {discrete: 3}
";

fn fleet_of(fleet: &Fleet, peer: &Pymodbus, mut devices: Value) -> Rc<Node> {
    for proxy in devices.as_object_mut().unwrap().values_mut() {
        proxy["proxytype"] = "serial".into();
        proxy["profile"] = json!(peer.node.write("meter.yaml", PROFILE));
    }
    top_above(fleet, &devices)
}

#[test]
#[ignore]
fn a_point_that_crosses_a_limit_is_heard_at_the_top() {
    let fleet = Fleet::sylvite();
    let peer = Pymodbus::start(&fleet, "peer");
    let top = fleet_of(&fleet, &peer, json!({"m": {"host": "127.0.0.1", "port": peer.tcp_port}}));
    let events = Events::of(&top);
    let points = "{setpoint: {above: 60, hysteresis: 5}, level: {below: 20}, pump: {above: 0}}";
    top.run(&format!("salt m beacons.add threshold '{{points: {points}, interval: 0.05}}'")).ok();
    let heard =
        |end: &str| pick(&events.wait_for(&format!("salt/beacon/m/threshold/{end}")), &["point", "value", "previous"]);
    assert_eq!(heard("level/low"), json!({"point": "level", "value": 10.1, "previous": "normal"}));
    top.run("salt m device.write setpoint=61").ok();
    assert_eq!(heard("setpoint/high")["value"], 61.0);
    top.run("salt m device.write setpoint=58").ok();
    top.run("salt m device.write pump=False").ok();
    assert_eq!(heard("pump/normal")["value"], false);
    top.run("salt m device.write setpoint=55").ok();
    assert_eq!(heard("setpoint/normal"), json!({"point": "setpoint", "value": 55.0, "previous": "high"}));
    assert_eq!(events.count("salt/beacon/m/threshold/level/low"), 1);
}

#[test]
#[ignore]
fn points_are_read_and_written_over_each_framing() {
    let fleet = Fleet::sylvite();
    let peer = Pymodbus::start(&fleet, "peer");
    let devices = json!({
        "m-rtu": {"device": peer.device, "baud": 19200},
        "m-tcp": {"host": "127.0.0.1", "port": peer.tcp_port},
        "m-terminal": {"host": "127.0.0.1", "port": peer.rtu_port, "framing": "rtu"},
    });
    let top = fleet_of(&fleet, &peer, devices);
    let from_all = |line: &str, expected: Value| {
        let expected = json!({"m-rtu": expected, "m-tcp": expected, "m-terminal": expected});
        assert_eq!(top.data(&format!("salt 'm-*' {line}")), expected, "{line}");
    };
    wait_eq(|| top.json("salt -C 'G@vendor:Pymodbus and G@model:Peer' test.ping").answered().len(), 3);
    let all = json!({
        "level": 10.1, "setpoint": 51.0, "flow": -12.5, "volts": 230.1, "balance": -70000, "total": (1_u64 << 63) + 5,
        "serial": "SN-00001", "pump": true, "door": false,
    });
    from_all("device.read", all);

    top.run("salt 'm-*' device.write setpoint=-1.5 volts=1.5 serial=AB pump=False").ok();
    from_all("modbus.read_holding_registers 2", json!([65533]));
    from_all("modbus.read_holding_registers 12 2", json!([0, 0x3fc0]));
    from_all("device.read serial pump", json!({"serial": "AB", "pump": false}));
    from_all("modbus.write_coils 7 '[True, False, True]'", json!(true));
    from_all("modbus.read_coils 1 9", json!([false, false, false, false, false, false, true, false, true]));
    refused(&top, "salt m-rtu modbus.read_input_registers 500", "it lacks that address (exception 2)");
    refused(&top, "salt m-tcp device.write flow=1 setpoint=151", "cannot write setpoint: the most is 150");
    from_all("device.read flow", json!({"flow": -12.5}));
}

#[test]
#[ignore]
fn units_share_a_bus_with_an_absent_one_and_outlast_an_unplugging() {
    let fleet = Fleet::sylvite();
    let mut peer = Pymodbus::start(&fleet, "peer");
    let alias = peer.node.root.join("by-id");
    std::os::unix::fs::symlink(&peer.device, &alias).unwrap();
    let devices = json!({
        "u1": {"device": peer.device, "baud": 19200, "unit": 1},
        "u2": {"device": alias, "baud": 19200, "unit": 2},
        "u3": {"device": alias, "baud": 19200, "unit": 3, "reply_timeout": 0.2},
    });
    let top = fleet_of(&fleet, &peer, devices);
    let levels = json!({"u1": {"level": 10.1}, "u2": {"level": 20.1}});
    assert_eq!(top.data("salt -L u1,u2 device.read level"), levels);
    let pinged = refused(&top, "salt 'u*' test.ping", "unit 3 did not answer");
    assert_eq!(Vec::from_iter(pinged.answered()), ["u1", "u2"]);

    peer.unplug();
    refused(&top, "salt u1 test.ping", "No such file");
    peer.plug_in();
    assert_eq!(top.data("salt -L u1,u2 device.read level"), levels);
}

#[test]
#[ignore]
fn a_state_writes_only_the_points_that_differ() {
    use crate::support::devices::{converges, state_fails};

    let fleet = Fleet::sylvite();
    let peer = Pymodbus::start(&fleet, "peer");
    let top = fleet_of(&fleet, &peer, json!({"m": {"device": peer.device, "baud": 19200}}));
    // `level` cannot be written, and `volts` has more digits than the unit keeps.
    let points = "{level: 10.1, setpoint: 21, volts: 229.123456789, pump: 0, serial: AB, balance: -70000}";
    let changes = converges(&top, "m", &format!("device.managed meter points='{points}'"));
    assert_eq!(keys_of(&changes), ["pump", "serial", "setpoint", "volts"]);
    assert_eq!(changes["setpoint"], json!({"old": 51.0, "new": 21}));
    converges(&top, "m", "device.managed meter points='{volts: 229.124}'");
    state_fails(&top, "m", "device.managed meter points='{setpoint: 151}'", "the most is 150");
    state_fails(&top, "m", "device.managed meter points='{setpiont: 1}'", "setpiont");
}
