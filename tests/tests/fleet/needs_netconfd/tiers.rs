//! From the top master, through a syndic, to a proxy and its device.

use super::*;

#[test]
#[ignore]
fn a_router_is_read_and_changed_from_the_top() {
    let fleet = Fleet::sylvite();
    let peer = Netconfd::start(&fleet, "device", &[], "");
    let top = fleet.master("top", ABOVE_SYNDICS);
    let east = fleet.syndic("east", &top, "");
    let mut proxy = peer.login();
    proxy["proxytype"] = "netconf".into();
    fleet.proxy("r1", &east, &json!({"proxy": proxy}).to_string());
    top.wait_for_minions(&["r1"]);
    wait_eq(|| top.json("salt -G model:netconfd test.ping").answered().len(), 1);

    let file = top.write("change.xml", interface("e0", "uplink"));
    let loaded = top.data(&format!("salt r1 net.load_config {file:?}"));
    assert!(loaded["r1"]["diff"].as_str().unwrap().contains("+    <name>e0</name>"), "{loaded}");
    assert_eq!(Client::of(&peer).interfaces("running"), ["e0=uplink"]);
    assert_eq!(top.data("salt r1 net.interfaces")["r1"]["out"]["e0"]["description"], "uplink");
    let found = top.data("salt r1 netconf.get_config xpath='/interfaces/interface[name=\"e0\"]/description'");
    assert_eq!(found["r1"]["out"]["interfaces"]["interface"]["description"], "uplink");

    let failed = top.json("salt r1 netconf.edit_config '<x xmlns=\"urn:absent\"/>'").exits(1).data();
    assert_eq!(failed["r1"]["errors"][0]["info"]["bad-namespace"], "urn:absent");
    top.run("salt r1 net.rollback").ok();
    assert_eq!(top.data("salt r1 net.interfaces")["r1"]["out"], json!({}));
}
