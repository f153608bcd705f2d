//! Pillar: who gets what, and targets on it through tiers.

use crate::support::*;

fn write_pillar(master: &Node, top: &str, files: &[(&str, &str)]) {
    master.write("srv/pillar/top.sls", top);
    files.iter().for_each(|(name, text)| _ = master.write(&format!("srv/pillar/{name}.sls"), text));
}

#[test]
fn a_minion_holds_its_own_pillar_until_it_is_refreshed() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "");
    let rules = "base:\n  '*': [all]\n  m1: [one]\n  'G@role:db': [db]\n";
    write_pillar(&top, rules, &[("all", "app: {port: 80, tags: [a]}"), ("one", "app: {port: 81}"), ("db", "db: true")]);
    let (m1, _m2) = (fleet.minion("m1", &top, ""), fleet.minion("m2", &top, ""));
    top.wait_for_minions(&["m1", "m2"]);
    assert_eq!(top.data("salt '*' pillar.get app:port"), json!({"m1": 81, "m2": 80}));
    assert_eq!(top.data("salt m2 pillar.item app:tags:0 nope"), json!({"m2": {"app:tags:0": "a", "nope": ""}}));
    assert_eq!(m1.data("salt-call pillar.get app:port"), json!({"local": 81}));

    top.write("srv/pillar/one.sls", "app: {port: 82}");
    assert_eq!(top.data("salt m1 pillar.items"), json!({"m1": {"app": {"port": 82, "tags": ["a"]}}}));
    assert_eq!(top.data("salt -I app:port:81 pillar.get app:port"), json!({"m1": 81}));
    m1.run("salt-call saltutil.refresh_pillar").ok();
    assert_eq!(top.data("salt -I app:port:82 pillar.get app:port"), json!({"m1": 82}));

    top.run("salt m1 grains.setval role db refresh_pillar=False").ok();
    top.run("salt m2 grains.setval role db").ok();
    assert_eq!(top.data("salt '*' pillar.get db"), json!({"m1": "", "m2": true}));

    top.write("srv/pillar/one.sls", "password: [hunter2");
    let errors = json!(["Rendering SLS 'one' failed. Please see master log for details."]);
    assert_eq!(top.data("salt m1 pillar.items")["m1"]["_errors"], errors);
    top.daemon("salt-master").wait_for("cannot render one.sls");
}

#[test]
fn a_pillar_target_is_exact_through_tiers_and_names_who_may_match_behind_a_dead_syndic() {
    let fleet = Fleet::sylvite();
    let Estate { top, east, edge, west, .. } = Estate::start(&fleet, "");
    for (master, tier) in [(&top, "tin"), (&east, "silver"), (&edge, "gold"), (&west, "gold")] {
        write_pillar(master, "base: {'*': [tier]}", &[("tier", &format!("tier: {tier}"))]);
    }
    top.run("salt '*' saltutil.refresh_pillar").ok();
    for (target, ids) in [
        ("-I tier:gold", &["db1", "web2"][..]),
        ("-J 'tier:(tin|sil.*)'", &["hub", "web1"]),
        ("-C 'G@role:web and not I@tier:gold'", &["web1"]),
        ("-I tier:gold -b 1 --static", &["db1", "web2"]),
    ] {
        assert_eq!(top.data(&format!("salt {target} test.ping")), each(ids, true), "{target}");
    }
    assert_eq!(top.data("salt -I tier:gold --preview-target"), json!(["db1", "web2"]));
    assert_eq!(top.data("salt -I tier:silver --subset 1 test.ping"), json!({"web1": true}));
    top.run("salt -I tier:lead test.ping").exits(2);
    let jid = top.run("salt -I tier:silver --async test.ping").ok().jid();
    wait_eq(|| top.data(&format!("salt-run jobs.lookup_jid {jid} missing=True")), json!({"web1": true}));

    west.kill("salt-syndic");
    let expected = json!({"web1": true, "db1": "Minion did not return. [Not connected: syndic west is down]"});
    wait_eq(|| top.json("salt -I tier:silver test.ping").exits(1).data(), expected);
    top.stop("salt-master");
    let store = std::fs::read(top.root.join("var/cache/salt/master/sylvite/master.db")).unwrap();
    let holds = |text: &[u8]| store.windows(text.len()).any(|window| window == text);
    assert!(holds(b"tier\xa3tin") && !holds(b"tier\xa6silver"), "only its own minion's pillar is at the top");
}

#[test]
fn a_masterless_call_reads_its_own_pillar_roots() {
    let fleet = Fleet::sylvite();
    let solo = fleet.lone_minion("solo", "");
    write_pillar(&solo, "base: {solo: [a]}", &[("a", "x: 1")]);
    assert_eq!(solo.data("salt-call --local pillar.items"), json!({"local": {"x": 1}}));
    assert_eq!(solo.data("salt-call --local --pillar-root nowhere pillar.items"), json!({"local": {}}));
}
