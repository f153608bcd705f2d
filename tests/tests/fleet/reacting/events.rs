use super::*;

#[test]
fn events_reach_every_tier_in_order_with_their_origin() {
    let fleet = Fleet::sylvite();
    let Estate { top, east, web2, .. } = Estate::start(&fleet, "");
    let (at_top, at_east) = (Events::of(&top), Events::of(&east));
    top.run(&format!("salt web2 {}", burst("app/n", 0, 300))).ok();
    web2.run("salt-call event.fire_master '{a: 1}' app/last preload='{id: web1, _path: [west]}'").ok();
    for (events, path) in [(at_top, json!(["east", "edge"])), (at_east, json!(["edge"]))] {
        let last = events.wait_for("app/last");
        assert_eq!(pick(&last, &["id", "_path", "data"]), json!({"id": "web2", "_path": path, "data": {"a": 1}}));
        assert_eq!(numbers(&events.until_now(), "app/n"), Vec::from_iter(0..300));
    }
    for tag in ["salt/auth", "salt/beacon/web1/load/", "salt/job/1/ret/web2", "syndic/east/x", "sylvite/x"] {
        let run = top.run(&format!("salt web2 event.send {tag}")).exits(1);
        assert!(run.out.contains("belongs to the master or to another minion"), "{run}");
    }
}

#[test]
fn no_event_is_lost_or_doubled_by_cut_links_and_restarts() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", ABOVE_SYNDICS);
    let upper = Relay::to(&top);
    let east = fleet.syndic("east", &upper, "syndic_event_blacklist: ['local/*']");
    let lower = Relay::to(&east);
    let web = fleet.minion("web", &lower, "");
    top.wait_for_minions(&["web"]);
    let (events, gate) = (Events::of(&top), Gate::new(&fleet));

    // These are at the top before the region's disk need have them, and come again when it is back.
    east.run(&format!("salt web {}", burst("app/n", 0, 10))).ok();
    events.wait_for("app/n");
    east.kill("salt-master");
    east.start("salt-master");
    east.wait_for_minions(&["web"]);

    upper.cut();
    east.run(&format!("salt web {}", burst("app/n", 10, 20))).ok();
    east.run("salt web event.send local/only").ok();

    // These are sent with no link, and outlive their minion.
    let sends =
        burst("app/n", 20, 30).replace("string=", &format!("string={{% do salt.cmd.run('{}') %}}", gate.command()));
    let jid = east.run(&format!("salt --async web {sends}")).ok().jid();
    gate.wait_for(1);
    lower.cut();
    gate.open();
    wait_until("the return to be spooled", || web.has(&format!("var/cache/salt/minion/sylvite/spool/{jid}")));
    web.stop("salt-minion");
    web.start("salt-minion");
    lower.heal();
    upper.heal();

    top.wait_for_minions(&["web"]);
    top.run("salt web event.send app/last").ok();
    events.wait_for("app/last");
    assert_eq!(numbers(&events.until_now(), "app/n"), Vec::from_iter(0..30));
    assert_eq!(events.count("local/only"), 0);
}

#[test]
fn a_listener_resumes_from_its_cursor_across_a_restart() {
    let fleet = Fleet::sylvite();
    let (top, [_]) = flat(&fleet, "");
    top.run(&format!("salt m1 {}", burst("app/n", 0, 3))).ok();
    let next = |cursor: &str| {
        let line = top.run(&format!("salt-run state.event app/n count=1 cursor={cursor}")).ok().out;
        let data: Value = serde_json::from_str(line.split_once('\t').unwrap().1).unwrap();
        (data["data"]["n"].clone(), data["_cursor"].as_str().unwrap().to_owned())
    };
    let (first, cursor) = next("oldest");
    top.stop("salt-master");
    top.start("salt-master");
    assert_eq!((first, next(&cursor).0), (json!(0), json!(1)));
    top.run("salt-run state.event cursor=soon").fails(1, "'cursor' must be");
}

#[test]
fn a_flooding_minion_is_slowed_and_reported_and_others_go_on() {
    let fleet = Fleet::sylvite();
    let (top, [_, _]) = flat(&fleet, "minion_event_rate: 1");
    let events = Events::of(&top);
    top.run(&format!("salt --async m1 {}", burst("flood", 0, 1000))).ok();
    assert_eq!(events.wait_for("sylvite/minion/m1/flood")["id"], "m1");
    top.run("salt m2 event.send app/calm").ok();
    events.wait_for("app/calm");
    top.wait_for_minions(&["m1"]);
    assert!(events.count("flood") < 1000);
}

#[test]
fn a_secret_that_a_tree_puts_into_an_event_or_the_mine_is_masked() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "");
    top.write("srv/pillar/top.sls", "base: {'*': [p]}");
    top.write("srv/pillar/p.sls", "proxy: {password: hunter22}");
    let tree = "{% set pw = pillar.proxy.password %}{% do salt.event.send('app/a', {'t': pw}) %}\
        {% do salt.mine.send('m', mine_function='test.echo', text=pw) %}app/b: {event.send: [data: {t: {{ pw }} }]}";
    top.write("srv/salt/tell.sls", tree);
    fleet.minion("m1", &top, "");
    top.wait_for_minions(&["m1"]);
    let events = Events::of(&top);
    top.run("salt m1 state.apply tell").ok();
    assert_eq!(["app/a", "app/b"].map(|tag| events.wait_for(tag)["data"]["t"].take()), ["**********"; 2]);
    assert_eq!(top.data("salt-run mine.get m1 m"), json!({"m1": "**********"}));
}
