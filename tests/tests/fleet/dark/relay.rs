use std::io::{Read, Write};
use std::net::TcpStream;

use super::*;

#[test]
fn every_kind_of_node_reaches_a_dark_master_through_a_relay_and_comes_back() {
    let fleet = Fleet::sylvite();
    let ((top, finger), hub) = (master_to_be(&fleet, "top"), fleet.node("hub"));
    let options = format!("{}{ABOVE_SYNDICS}auto_accept: False\n", dials(&hub));
    let master = start_dark(&top, &options);
    master.wait_for("has no line to the relay");
    let relay = start_relay(&hub, &finger, "");

    let (web1, east) = (fleet.minion("web1", &hub, ""), fleet.syndic("east", &hub, ""));
    fleet.minion("web2", &east, "");
    fleet.proxy("device", &hub, "");
    wait_eq(|| top.keys("minions_pre"), json!(["device", "east", "web1"]));
    top.run("salt-key -y -A").ok();
    top.wait_for_minions(&["web1", "web2"]);
    wait_until("the proxy", || top.json("salt device test.true").answered().len() == 1);
    assert_eq!(web1.read("etc/salt/pki/minion/minion_master.pub"), top.read("etc/salt/pki/master/master.pub"));
    let Ports { publish, ret, link, .. } = top.ports();
    assert!([publish, ret, link].iter().all(|port| TcpStream::connect(loopback(**port)).is_err()));

    let large = "0123456789abcdef".repeat(1 << 16);
    top.write("srv/salt/large", &large);
    assert_eq!(web1.data("salt-call cp.get_file_str salt://large")["local"], large);

    drop(relay);
    let relay = start_relay(&hub, &finger, "");
    top.wait_for_minions(&["web1", "web2"]);
    drop(master);
    relay.wait_for("lost the line");
    web1.run("salt-call test.ping").fails(1, "no master has dialled in there");
    let _master = start_dark(&top, &options);
    top.wait_for_minions(&["web1", "web2"]);
}

#[test]
fn a_relay_and_its_master_each_refuse_another_key() {
    let fleet = Fleet::sylvite();
    let ((top, finger), (other, _), hub) =
        (master_to_be(&fleet, "top"), master_to_be(&fleet, "other"), fleet.node("hub"));
    let relay = start_relay(&hub, &finger, "");
    let impostor = start_dark(&other, &dials(&hub));
    impostor.wait_for("this is not the master that it serves");
    relay.wait_for("it would be the master, but its key has the fingerprint");
    let web1 = fleet.minion("web1", &hub, "");
    web1.daemon("salt-minion").wait_for("no master has dialled in there");

    let pinning =
        |finger: &str| format!("dial_relays: [{{address: '127.0.0.1:{}', finger: '{finger}'}}]", hub.ports().link);
    start_dark(&top, &pinning(&finger)).wait_for("not the configured");
    let logged = relay.err();
    let _master = start_dark(&top, &pinning(logged.split("with the key ").nth(1).unwrap().lines().next().unwrap()));
    top.wait_for_minions(&["web1"]);
    assert_eq!(other.keys("minions"), json!([]));
}

#[test]
fn both_ends_find_a_line_that_has_gone_silent() {
    let fleet = Fleet::sylvite();
    let ((top, finger), hub) = (master_to_be(&fleet, "top"), fleet.node("hub"));
    let (relay, network) = (start_relay(&hub, &finger, ""), Relay::to(&hub));
    let master = start_dark(&top, &(dials(&network) + QUICK_HEARTBEAT));
    fleet.minion("web1", &hub, QUICK_HEARTBEAT);
    top.wait_for_minions(&["web1"]);

    network.freeze();
    for end in [&master, &relay] {
        let is_it = |line: &str| line.contains("lost the line") && line.contains("nothing was heard");
        wait_until("the silence to be noticed", || end.err().lines().any(is_it));
    }
    network.heal();
    top.wait_for_minions(&["web1"]);
}

#[test]
fn a_relay_keeps_to_its_limits_and_carries_nothing_else() {
    let fleet = Fleet::sylvite();
    let ((top, finger), hub) = (master_to_be(&fleet, "top"), fleet.node("hub"));
    let relay = start_relay(&hub, &finger, "relay_max_links_per_address: 1");
    let _master = start_dark(&top, &dials(&hub));
    let web1 = fleet.minion("web1", &hub, "");
    top.wait_for_minions(&["web1"]);
    fleet.minion("web2", &hub, "");
    relay.wait_for("relay_max_links_per_address of 1");

    let as_to_a_proxy = format!("CONNECT 127.0.0.1:{} HTTP/1.1\r\n\r\n", hub.ports().link);
    for words in [as_to_a_proxy.as_str(), "sylviteA0123456789abcdef"] {
        let (mut socket, mut answer) = (TcpStream::connect(loopback(hub.ports().link)).unwrap(), Vec::new());
        socket.write_all(words.as_bytes()).unwrap();
        _ = socket.read_to_end(&mut answer);
        assert!(answer.is_empty(), "{words}");
    }
    assert_eq!(top.keys("minions"), json!(["web1"]));
    web1.stop("salt-minion");
    top.wait_for_minions(&["web2"]);
}

#[test]
fn config_that_would_leave_a_way_open_is_refused() {
    let fleet = Fleet::sylvite();
    let hub = fleet.node("hub");
    hub.write("conf/relay", format!("root_dir: {:?}\n", hub.root));
    hub.run("sylvite relay -c $CONF").fails(1, "`master_finger`: it is not set");

    let top = fleet.master("top", "");
    let web1 = fleet.lone_minion("web1", "");
    let nowhere = format!("127.0.0.1:{}", web1.ports().link);
    for (options, why) in [
        (format!("link_proxy: http://{nowhere}"), "through the proxy"),
        (format!("link_proxy: socks5://{nowhere}"), "through the proxy"),
        (format!("link_proxy: http://{nowhere}\nlink: off"), "`link` is off"),
        (format!("link_proxy: http://ops:hunter2@{nowhere}"), "a login goes in"),
        (format!("link_proxy: {nowhere}"), "expected http://HOST:PORT"),
    ] {
        fleet.configure_minion(&web1, &top, &options);
        assert!(!web1.run("salt-call test.ping").fails(1, why).err.contains("hunter2"));
    }
    assert_eq!(top.keys("minions"), json!([]));
}
