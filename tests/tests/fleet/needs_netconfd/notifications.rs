//! The `netconf` beacon.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::*;

#[test]
#[ignore]
fn notifications_are_filtered_and_those_of_a_break_are_replayed() {
    let fleet = Fleet::sylvite();
    let (peer, top) = (Netconfd::start(&fleet, "device", &[], ""), fleet.master("top", ""));
    let (mut proxy, events) = (peer.login(), Events::of(&top));
    proxy["proxytype"] = "netconf".into();
    let filter = "<netconf-config-change xmlns='urn:ietf:params:xml:ns:yang:ietf-netconf-notifications'/>";
    let beacons = json!({
        "netconf": [{"stream": "NETCONF"}, {"filter": filter}, {"replay": true}],
        "all": {"beacon_module": "netconf"},
        "wrong": {"beacon_module": "netconf", "stream": "absent"},
    });
    let node = fleet.proxy("r1", &top, &json!({"proxy": proxy, "beacons": beacons}).to_string());
    top.wait_for_minions(&["r1"]);
    top.run("salt r1 beacons.list").ok();
    let change = |name: &str| Client::of(&peer).ok("net.load_config", json!({"text": interface(name, "x")}));
    let heard = |name: &str| {
        let of_beacon = |it: &(String, Value)| it.0.starts_with(&format!("salt/beacon/r1/{name}/"));
        events.until_now().into_iter().filter(of_beacon).map(|it| it.1).collect::<Vec<_>>()
    };

    change("e0");
    let first = events.wait_for("salt/beacon/r1/netconf/netconf-config-change");
    assert_eq!(first["data"]["changed-by"]["username"], user(), "{first}");
    events.wait_for("salt/beacon/r1/all/netconf-session-start");
    let problem = events.wait_for("salt/minion/r1/beacon/error");
    assert!(problem["beacon"] == "wrong" && problem["error"].to_string().contains("cannot subscribe"), "{problem}");

    node.daemon("salt-proxy").freeze();
    peer.sshd.descendants().into_iter().for_each(|pid| _ = kill(Pid::from_raw(pid), Signal::SIGKILL));
    change("e1");
    node.daemon("salt-proxy").signal(Signal::SIGCONT);
    wait_eq(|| heard("netconf").len(), 2);
    top.run(&format!("salt r1 net.load_config {:?}", top.write("change.xml", interface("e2", "x")))).ok();
    wait_until("the third change", || heard("netconf").iter().any(|it| it.to_string().contains("e2")));
    assert_eq!(heard("netconf").iter().map(|it| it["name"].clone()).collect::<Vec<_>>(), ["netconf-config-change"; 3]);
}
