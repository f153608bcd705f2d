//! Link or classic. A node of ours with `link: off` stands in for Salt's.

use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use socket2::{Domain, Socket, Type};

use crate::support::*;

const CLASSIC: &str = "link: off\n";

fn restart(node: &Node, role: &str, options: &str) {
    let daemon = format!("salt-{role}");
    node.stop(&daemon);
    node.set_options(role, options);
    node.start(&daemon);
}

#[test]
fn a_minion_falls_back_moves_up_to_the_link_and_then_stays_there_until_it_forgets() {
    let fleet = Fleet::sylvite();
    let (top, [m1]) = flat(&fleet, CLASSIC);
    top.wait_for_tree("/classic", json!(["m1"]));

    restart(&top, "master", "");
    top.wait_for_minions(&["m1"]);
    top.wait_for_tree("/classic", json!([]));

    restart(&top, "master", CLASSIC);
    m1.daemon("salt-minion").wait_for("because they have met by link");
    m1.run("salt-call test.ping").fails(1, "sylvite link forget");

    // The master has no link port to be told on, so each side has to forget by itself.
    assert!(m1.run("sylvite link forget -c $CONF").ok().err.contains("run `sylvite link forget m1` there"));
    m1.daemon("salt-minion").wait_for("m1 has met it by link");
    assert_eq!(top.json("salt m1 test.ping").exits(1).data(), json!({"m1": NOT_CONNECTED}));
    top.run("sylvite link forget -c $CONF 'x*'").fails(1, "no id that has met this master by link matches");
    top.run("sylvite link forget -c $CONF 'm*'").ok();
    top.wait_for_minions(&["m1"]);
}

#[test]
fn forgetting_as_a_job_clears_both_sides_and_only_for_its_targets() {
    let fleet = Fleet::sylvite();
    let (top, [m1, m2]) = flat(&fleet, "");
    assert_eq!(top.data("salt m1 link.forget"), json!({"m1": true}));
    assert_eq!([&m1, &m2].map(|it| it.has("etc/salt/pki/minion/minion_master.link")), [false, true]);
    [&m1, &m2].into_iter().for_each(|minion| restart(minion, "minion", CLASSIC));
    m2.daemon("salt-minion").wait_for("m2 has met it by link");
    top.wait_for_tree("/classic", json!(["m1"]));
}

#[test]
fn a_hosts_syndic_and_minion_are_swapped_one_at_a_time() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "order_masters: True\nsyndic_wait: 0.2\n");
    let east = fleet.syndic("east", &top, "");
    fleet.minion("web1", &east, "");
    east.start("salt-minion");
    top.wait_for_minions(&["east", "web1"]);

    east.set_options("minion", CLASSIC);
    east.stop("salt-minion");
    east.stop("salt-syndic");
    east.run("sylvite link forget -c $CONF").ok();
    east.start("salt-syndic");
    top.wait_for_tree("/syndics/east/exact", json!(false));
    east.set_options("minion", "");
    east.start("salt-minion");
    top.wait_for_minions(&["east", "web1"]);
    top.wait_for_tree("/classic", json!([]));
    assert!(top.run("sylvite tree -c $CONF").ok().out.contains("east  syndic up, not exact"));
}

#[test]
fn a_filtered_link_port_is_not_waited_for() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", CLASSIC);
    // The kernel drops every further attempt on a listener whose queue is full.
    let (hole, address) = (Socket::new(Domain::IPV4, Type::STREAM, None).unwrap(), loopback(top.ports().link));
    hole.set_reuse_address(true).and_then(|()| hole.bind(&address.into())).and_then(|()| hole.listen(0)).unwrap();
    let queued: Vec<_> =
        (0..8).map_while(|_| TcpStream::connect_timeout(&address, Duration::from_millis(200)).ok()).collect();
    assert!(queued.len() < 8);

    let m1 = fleet.node("m1");
    fleet.configure_minion(&m1, &top, "");
    // Waiting for the link port to fail takes 30 s.
    assert_eq!(m1.data("salt-call -t 20 test.ping"), json!({"local": true}));
    assert_eq!(top.jobs_of("test.ping").len(), 1);
}

#[test]
fn a_failed_handshake_or_key_check_never_falls_back() {
    let fleet = Fleet::sylvite();
    let (top, other) = (fleet.master("top", CLASSIC), fleet.master("other", ""));
    let m1 = fleet.node("m1");
    fleet.configure_minion(&m1, &top, "");
    m1.run("salt-call test.ping").ok();

    m1.set_options("minion", &format!("link_port: {}", other.ports().link));
    m1.run("salt-call test.ping").fails(1, "its key is not the one in");

    let stranger = TcpListener::bind(loopback(0)).unwrap();
    m1.set_options("minion", &format!("link_port: {}", stranger.local_addr().unwrap().port()));
    std::thread::spawn(move || drop(stranger.accept()));
    m1.run("salt-call test.ping").fails(1, "If that port is not Sylvite's, set `link: off`");
}

#[test]
fn the_link_option_and_classic_minions_say_who_may_speak_what() {
    let fleet = Fleet::sylvite();
    let is_open = |node: &Node| {
        let Ports { publish, ret, link, .. } = node.ports();
        [publish, ret, link].map(|port| TcpStream::connect(loopback(*port)).is_ok())
    };
    let (strict, old) = (fleet.master("strict", "link: required"), fleet.master("old", CLASSIC));
    [&strict, &old].into_iter().for_each(|master| master.daemon("salt-master").wait_for("is ready"));
    assert_eq!([is_open(&strict), is_open(&old)], [[false, false, true], [true, true, false]]);
    fleet.minion("picky", &old, "link: required").daemon("salt-minion").wait_for("cannot connect");
    assert_eq!(old.keys("minions"), json!([]));

    let top = fleet.master("top", "classic_minions: ['win*']");
    fleet.minion("win1", &top, CLASSIC);
    fleet.minion("web1", &top, "");
    fleet.minion("web2", &top, CLASSIC).daemon("salt-minion").wait_for("web2 is not among its `classic_minions`");
    top.wait_for_minions(&["web1", "win1"]);
    assert_eq!(top.keys("minions"), json!(["web1", "win1"]));
}

#[test]
fn a_minion_finds_out_the_masters_transport() {
    let fleet = Fleet::sylvite();
    for transport in ["tcp", "zeromq"] {
        let top = fleet.master(transport, &format!("{CLASSIC}transport: {transport}"));
        fleet.minion(&format!("{transport}1"), &top, "transport: detect");
        top.wait_for_minions(&[&format!("{transport}1")]);
    }
}

#[test]
fn a_signed_master_key_is_checked_on_either_wire_and_may_then_change() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "");
    top.run("salt-key --gen-signature").fails(1, "master_sign.pem: there is no such file");
    top.run("salt-key --gen-signature --auto-create").ok();
    let callers = [("a", ""), ("b", CLASSIC)].map(|(id, wire)| {
        let node = fleet.node(id);
        fleet.configure_minion(&node, &top, &format!("{wire}verify_master_pubkey_sign: True"));
        node.write("etc/salt/pki/minion/master_sign.pub", top.read("etc/salt/pki/master/master_sign.pub"));
        node
    });
    let call = || callers.each_ref().map(|node| node.run("salt-call test.ping"));
    _ = call().map(|run| run.fails(1, "it shows no signature of its key"));

    restart(&top, "master", "master_sign_pubkey: True\nmaster_use_pubkey_signature: True");
    _ = call().map(Run::ok);

    std::fs::remove_file(top.root.join("etc/salt/pki/master/master.pem")).unwrap();
    restart(&top, "master", "master_sign_pubkey: True\nmaster_use_pubkey_signature: True");
    _ = call().map(|run| run.fails(1, "its key is not signed by the one in"));

    restart(&top, "master", "master_sign_pubkey: True");
    _ = call().map(Run::ok);
    assert_eq!(callers[1].read("etc/salt/pki/minion/minion_master.pub"), top.read("etc/salt/pki/master/master.pub"));
}
