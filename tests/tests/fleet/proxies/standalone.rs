use super::*;

#[test]
fn a_device_is_a_full_minion_whose_password_is_stored_nowhere() {
    let fleet = Fleet::sylvite();
    let (top, mut switches) = (fleet.master("top", ABOVE_SYNDICS), Switches::start(&fleet, ""));
    let east = fleet.syndic("east", &top, "");
    east.write("srv/pillar/top.sls", "base: {sw1: [sw1], 'G@role:spine': [spine]}");
    east.write("srv/pillar/sw1.sls", switches.proxy("sw1", "grains: {role: spine}, timeout: 20"));
    east.write("srv/pillar/spine.sls", "asn: 65000");
    let (events, proxy) = (Events::of(&top), fleet.proxy("sw1", &east, "log_level: trace"));
    top.wait_for_minions(&["sw1"]);

    wait_eq(
        || top.data("salt -G role:spine grains.item hostname os proxy_id")["sw1"].take(),
        json!({"hostname": "sw1", "os": "ietf", "proxy_id": "sw1"}),
    );
    assert_eq!(top.data("salt -I asn:65000 net.connected"), json!({"sw1": {"out": true}}));
    assert_eq!(top.data("salt sw1 net.interfaces")["sw1"]["result"], true);
    east.write("srv/salt/switch.sls", "");
    assert_eq!(top.data("salt sw1 cp.list_states"), json!({"sw1": ["switch"]}));
    top.run("salt sw1 grains.setval rack b7").ok();
    assert_eq!(top.data("salt -G rack:b7 test.ping"), json!({"sw1": true}));
    for (call, refusal) in [
        ("cmd.run 'touch ran'", "'cmd.run' is not available"),
        ("test.cross_test cmd.run '[touch ran]'", "'cmd.run' is not available"),
        ("device.read", "this device cannot read points"),
    ] {
        let run = top.run(&format!("salt sw1 {call}")).exits(1);
        assert!(run.out.contains(refusal), "{run}");
    }
    assert!(!proxy.has("ran"));

    let password = switches.option("password");
    assert_eq!(top.data("salt sw1 pillar.get proxy:password"), json!({"sw1": password}));
    top.run("salt sw1 pillar.items").ok();
    top.run("salt sw1 test.get_opts").ok();
    assert!(!format!("{:?}", events.until_now()).contains(&password));

    // The ping is the device's, not the proxy's.
    switches.process.end_with(Signal::SIGTERM);
    wait_until("the ping to fail", || top.run("salt sw1 test.ping").out.contains("cannot connect to 127.0.0.1"));
    assert_eq!(top.data("salt sw1 net.connected"), json!({"sw1": {"out": false}}));

    [(&proxy, "salt-proxy"), (&east, "salt-master"), (&top, "salt-master")]
        .iter()
        .for_each(|(node, daemon)| node.stop(daemon));
    let found = std::process::Command::new("grep")
        .args(["-rlaF", &password])
        .args([&top.root, &east.root, &proxy.root])
        .output();
    assert_eq!(
        String::from_utf8(found.unwrap().stdout).unwrap(),
        format!("{}/srv/pillar/sw1.sls\n", east.root.display())
    );
}

#[test]
fn wrong_settings_are_named_by_every_call_and_mended_by_a_refresh() {
    let fleet = Fleet::sylvite();
    let (top, switches) = (fleet.master("top", ""), Switches::start(&fleet, ""));
    fleet.proxy("sw1", &top, "");
    let says = |words: &str| wait_until(words, || top.run("salt sw1 test.ping").out.contains(words));
    says("it has no `proxy` map in its pillar or config");
    top.write("srv/pillar/top.sls", "base: {sw1: [sw1]}");
    for (pillar, words) in [
        ("proxy: {proxytype: dummy}".to_owned(), "the proxytype `dummy` is not one of"),
        ("proxy: [".to_owned(), "Rendering SLS 'sw1' failed"),
        (switches.proxy("sw1", "timeout: soon"), "the proxy option `timeout` is wrong"),
        (switches.proxy("sw1", "profile: nokia"), "there is no profile `nokia`"),
        (switches.proxy("sw1", ""), "True"),
        // A broken pillar does not take a working device away.
        ("proxy: [".to_owned(), "True"),
    ] {
        top.write("srv/pillar/sw1.sls", pillar);
        top.run("salt sw1 saltutil.refresh_pillar").ok();
        says(words);
    }

    fleet.proxy("sw2", &top, &switches.proxy("from-config", ""));
    wait_eq(|| top.json("salt sw2 grains.get hostname").data(), json!({"sw2": "from-config"}));
}

#[test]
fn a_deltaproxy_follows_its_ids_and_one_waiting_key_holds_up_no_other() {
    let fleet = Fleet::sylvite();
    let (top, switches) = (fleet.master("top", "auto_accept: False"), Switches::start(&fleet, ""));
    top.write("srv/pillar/top.sls", "base: {delta: [delta], a: [a], b: [b], c: [c]}");
    ["a", "b", "c"].iter().for_each(|id| _ = top.write(&format!("srv/pillar/{id}.sls"), switches.proxy(id, "")));
    top.write("srv/pillar/delta.sls", "proxy: {proxytype: deltaproxy, ids: [a, b]}");
    let proxy = fleet.proxy("delta", &top, "metaproxy: deltaproxy");
    wait_eq(|| top.keys("minions_pre"), json!(["delta"]));
    top.run("salt-key -y -A").ok();
    wait_eq(|| top.keys("minions_pre"), json!(["a", "b"]));
    top.run("salt-key -y -a b").ok();
    top.wait_for_minions(&["b", "delta"]);
    top.run("salt-key -y -A").ok();
    top.wait_for_minions(&["a"]);

    let pid = proxy.daemon("salt-proxy").pid();
    top.write("srv/pillar/delta.sls", "proxy: {proxytype: deltaproxy, ids: [b, c]}");
    top.run("salt delta saltutil.refresh_pillar").ok();
    wait_eq(|| top.keys("minions_pre"), json!(["c"]));
    top.run("salt-key -y -A").ok();
    wait_eq(|| top.json("salt '*' test.ping").data(), json!({"a": NOT_CONNECTED, "b": true, "c": true, "delta": true}));
    let events =
        |of: &str| switches.log().into_iter().filter(|it| it.switch == of).map(|it| it.event).collect::<Vec<_>>();
    wait_eq(|| events("a"), ["open", "close"]);
    assert_eq!((events("b"), proxy.daemon("salt-proxy").pid()), (vec!["open".to_owned()], pid));
}

#[test]
fn a_kept_candidate_is_safe_from_a_test_and_its_loss_is_told() {
    let fleet = Fleet::sylvite();
    let (top, switches) = (fleet.master("top", ""), Switches::start(&fleet, ""));
    fleet.proxy("kept", &top, &switches.proxy("kept", ""));
    fleet.proxy("lost", &top, &switches.proxy("lost", "candidate_timeout: 0.01"));
    top.wait_for_minions(&["kept", "lost"]);
    top.run(&format!("salt '*' net.load_config {} commit=False saltenv=base", rename("half"))).ok();
    wait_until("one to expire", || switches.log().iter().any(|it| it.event == "unlock"));

    let refusals =
        top.json(&format!("salt '*' net.load_config {} test=True debug=True", rename("other"))).exits(1).data();
    let comment = |id: &str| refusals[id]["comment"].as_str().unwrap().to_owned();
    assert!(comment("kept").starts_with("a test would discard") && refusals["lost"]["result"] == true, "{refusals}");
    assert_eq!(refusals["kept"]["loaded_config"], "");
    let committed = top.json("salt '*' net.commit").exits(1).data();
    assert_eq!(committed["kept"]["result"], true);
    assert!(committed["lost"]["comment"].as_str().unwrap().contains("has expired"), "{committed}");
    assert_eq!(top.json("salt lost net.commit").exits(1).data()["lost"]["comment"], "no candidate is kept");
    assert_eq!(top.data("salt kept net.facts")["kept"]["out"]["hostname"], "half");
}

#[test]
fn a_broken_pillar_file_lifts_no_blackout() {
    let fleet = Fleet::sylvite();
    let (top, switches) = (fleet.master("top", ""), Switches::start(&fleet, ""));
    top.write("srv/pillar/top.sls", "base: {sw1: [sw1, dark, broken]}");
    top.write("srv/pillar/sw1.sls", switches.proxy("sw1", ""));
    top.write("srv/pillar/dark.sls", "minion_blackout: true\nminion_blackout_whitelist: [test.ping]");
    fleet.proxy("sw1", &top, "");
    top.wait_for_minions(&["sw1"]);
    top.write("srv/pillar/dark.sls", "minion_blackout: [");
    top.run("salt sw1 saltutil.refresh_pillar").ok();
    assert!(top.run("salt sw1 net.facts").exits(1).out.contains("blackout mode"));
}
