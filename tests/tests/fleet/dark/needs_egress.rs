//! Through Debian's tinyproxy and microsocks.

use std::net::TcpStream;

use super::*;

const PASSWORD: &str = "pw.of-the_proxy";

fn through(scheme: &str, start: impl FnOnce(&Node, u16) -> Process) {
    let fleet = Fleet::sylvite();
    let ((top, finger), hub, way) = (master_to_be(&fleet, "top"), fleet.node("hub"), system(&fleet, "way"));
    let (_relay, address) = (start_relay(&hub, &finger, ""), loopback(way.ports().ret));
    let proxy = start(&way, address.port());
    wait_until("the proxy to listen", || TcpStream::connect(address).is_ok());
    let login = |password| {
        format!("link_proxy: {scheme}://{address}\nlink_proxy_username: ops\nlink_proxy_password: {password}\n")
    };
    let master = start_dark(&top, &format!("{}{}{ABOVE_SYNDICS}", dials(&hub), login(PASSWORD)));

    let web1 = fleet.minion("web1", &hub, &format!("master: localhost\n{}", login(PASSWORD)));
    let east = fleet.syndic("east", &hub, &login(PASSWORD));
    fleet.minion("web2", &east, "");
    top.wait_for_minions(&["web1", "web2"]);
    assert_eq!(web1.data("salt-call test.ping")["local"], true);
    web1.set_options("minion", &login("wrong"));
    web1.run("salt-call test.ping").fails(1, "through the proxy");

    let (web3, made) = (fleet.lone_minion("web3", ""), top.data("sylvite enroll create -c $CONF web3"));
    let join =
        format!("sylvite enroll join -c $CONF {} --proxy {scheme}://{address} --proxy-username ops", made["token"]);
    web3.run_with(&join, |it| _ = it.env("SYLVITE_PROXY_PASSWORD", "wrong")).fails(1, "through the proxy");
    web3.run_with(&join, |it| _ = it.env("SYLVITE_PROXY_PASSWORD", PASSWORD)).ok();
    assert_eq!(web3.data("salt-call test.ping")["local"], true);

    // The relay is within reach all along.
    drop(proxy);
    let (minion, syndic) = (web1.daemon("salt-minion"), east.daemon("salt-syndic"));
    for daemon in [&master, &minion, &syndic] {
        daemon.wait_for("cannot connect: through the proxy");
        assert!(!daemon.err().contains(PASSWORD));
    }
}

#[test]
#[ignore = "needs tinyproxy"]
fn nodes_and_the_master_dial_through_an_http_proxy() {
    through("http", |node, port| {
        node.write("tinyproxy.conf", format!("Port {port}\nListen 127.0.0.1\nBasicAuth ops {PASSWORD}\n"));
        node.spawn("env tinyproxy -d -c tinyproxy.conf")
    });
}

#[test]
#[ignore = "needs microsocks"]
fn nodes_and_the_master_dial_through_a_socks_proxy() {
    through("socks5", |node, port| node.spawn(&format!("env microsocks -i 127.0.0.1 -p {port} -u ops -P {PASSWORD}")));
}
