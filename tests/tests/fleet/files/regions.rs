//! Regions that take their files from above.

use super::*;

const FROM_ABOVE: &str = "fileserver_backend: [roots, above]\n";

#[test]
fn a_file_crosses_each_link_once_and_outlasts_it() {
    let (fleet, big) = (Fleet::sylvite(), noise(4 * MIB));
    let top = fleet.master("top", ABOVE_SYNDICS);
    top.write("srv/salt/big", &big);
    top.write("srv/salt/motd", "top");
    top.write("srv/salt/unasked", "top");
    let upper = Relay::to(&top);
    let east = fleet.syndic("east", &upper, &format!("{ABOVE_SYNDICS}{FROM_ABOVE}"));
    east.write("srv/salt/motd", "east");
    let lower = Relay::to(&east);
    let edge = fleet.syndic("edge", &lower, FROM_ABOVE);
    let ids = ["m1", "m2", "m3", "m4"];
    let minions = ids.map(|id| fleet.minion(id, if id == "m1" { &east } else { &edge }, ""));
    top.wait_for_minions(&ids);

    top.run("salt '*' cp.cache_file salt://big").ok();
    minions.iter().for_each(|minion| assert_holds(minion, "var/cache/salt/minion/files/base/big", &big));
    for link in [&upper, &lower] {
        assert!((4 * MIB..5 * MIB).contains(&link.traffic().down), "{:?}", link.traffic());
    }
    assert_eq!(top.data("salt '*' cp.get_file_str salt://motd"), each(&ids, "east"));
    assert_eq!(call(&top, "m2", "cp.list_master"), json!(["big", "motd", "unasked"]));

    upper.cut();
    east.stop("salt-master");
    east.start("salt-master");
    let late = fleet.minion("m5", &east, "");
    east.wait_for_minions(&["m5"]);
    east.run("salt m5 cp.cache_file salt://big").ok();
    assert_holds(&late, "var/cache/salt/minion/files/base/big", &big);
    assert_eq!(call(&east, "m5", "cp.get_file_str salt://none"), false);
    assert!(call(&east, "m5", "cp.get_file_str salt://unasked").as_str().unwrap().contains("is down"));

    top.write("srv/salt/big", "small");
    upper.heal();
    wait_eq(|| call(&east, "m5", "cp.get_file_str salt://big"), "small");
}

#[test]
fn a_region_takes_nothing_from_above_unasked() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", ABOVE_SYNDICS);
    top.write("srv/salt/motd", "top");
    fleet.minion("m1", &fleet.syndic("east", &top, ""), "");
    top.wait_for_minions(&["m1"]);
    assert_eq!(call(&top, "m1", "cp.get_file_str salt://motd"), false);
}

#[test]
fn a_region_compiles_pillar_from_the_sources_that_it_is_granted() {
    let fleet = Fleet::sylvite();
    let top = fleet
        .master("top", &format!("{ABOVE_SYNDICS}syndics: {{east: {{minions: '*', pillar: [top.sls, 'east/*']}}}}"));
    top.write("srv/pillar/top.sls", "base: {'*': [east.ntp, own]}");
    top.write("srv/pillar/east/ntp.sls", "ntp: time.east");
    top.write("srv/pillar/own.sls", "own: top");
    let link = Relay::to(&top);
    let east = fleet.syndic("east", &link, "pillar_from_above: True");
    east.write("srv/pillar/own.sls", "own: east");
    let minion = fleet.minion("m1", &east, "");
    top.wait_for_minions(&["m1"]);
    let expected = json!({"ntp": "time.east", "own": "east"});
    assert_eq!(call(&top, "m1", "pillar.items"), expected);
    link.cut();
    assert_eq!(minion.data("salt-call pillar.items")["local"], expected);
}
