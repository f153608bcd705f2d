//! Nodes with several masters, and regions with two syndics.

use super::*;

fn region_of(top: &Node, id: &str) -> Vec<String> {
    let tree = top.data("sylvite tree -c $CONF");
    let has = |branch: &Value| ["up", "down"].iter().any(|it| branch[it].as_array().unwrap().contains(&id.into()));
    tree["syndics"].as_object().unwrap().iter().filter(|it| has(it.1)).map(|it| it.0.clone()).collect()
}

#[test]
fn a_minion_fails_over_brings_its_return_to_the_master_that_asked_and_fails_back() {
    let fleet = Fleet::sylvite();
    let (first, gate) = (fleet.master("first", ""), Gate::new(&fleet));
    let second = twin_of(&fleet, &first, "second", None, "");
    let options = format!("master: {}\nmaster_type: failover\n", listed(&[&first, &second]));
    let minion = fleet.minion("m1", &first, &options);
    first.wait_for_minions(&["m1"]);
    assert_eq!(second.keys("minions"), json!([]));

    let jid = gate.hold(&first, "m1", 1);
    first.kill("salt-master");
    second.wait_for_minions(&["m1"]);
    assert_eq!(minion.data("salt-call test.ping"), json!({"local": true}));
    gate.open();
    wait_eq(|| second.data("salt m1 saltutil.running"), json!({"m1": []}));
    minion.stop("salt-minion");
    minion.start("salt-minion");
    second.wait_for_minions(&["m1"]);
    first.start("salt-master");
    wait_eq(|| first.returns_of(&jid), json!({"m1": Gate::OUTPUT}));
    assert_eq!(
        (first.json("salt m1 test.ping").data(), second.returns_of(&jid)),
        (json!({"m1": NOT_CONNECTED}), json!({}))
    );

    first.kill("salt-master");
    minion.set_options("minion", &format!("{options}master_failback: True\nmaster_failback_interval: 0.2"));
    restart(&minion, "salt-minion");
    second.wait_for_minions(&["m1"]);
    first.start("salt-master");
    first.wait_for_minions(&["m1"]);
    assert_eq!(gate.arrivals().len(), 1);
}

#[test]
fn a_minion_serves_all_its_masters_each_from_its_own_files_and_tells_one_of_its_events() {
    let fleet = Fleet::sylvite();
    let first = fleet.master("first", "");
    let second = twin_of(&fleet, &first, "second", None, "");
    fleet.minion("m1", &first, &format!("master: {}", listed(&[&first, &second])));
    for (master, name) in [(&first, "first"), (&second, "second")] {
        master.write("srv/salt/name", name);
        master.write("srv/pillar/top.sls", "base: {'*': [name]}");
        master.write("srv/pillar/name.sls", format!("name: {name}"));
        master.wait_for_minions(&["m1"]);
        assert_eq!(master.data("salt m1 cp.get_file_str salt://name"), json!({"m1": name}));
        assert_eq!(master.data("salt m1 pillar.items"), json!({"m1": {"name": name}}));
    }
    let events = [&first, &second].map(Events::of);
    second.run("salt m1 event.send one").ok();
    events[0].wait_for("one");
    second.run("salt m1 mine.send test.ping").ok();
    wait_eq(|| first.data("salt-run cache.mine tgt=m1"), json!({"m1": {"test.ping": true}}));
    // The acknowledgement of the event travels with this job.
    first.run("salt m1 cmd.run pwd").ok();
    first.kill("salt-master");
    second.run("salt m1 event.send two").ok();
    events[1].wait_for("two");
    assert_eq!((events[1].count("one"), second.jobs_of("cp.get_file_str").len()), (0, 1));
}

#[test]
fn a_syndic_serves_two_masters_above_and_each_catches_up_by_itself() {
    let fleet = Fleet::sylvite();
    let (first, gate) = (fleet.master("first", ABOVE_SYNDICS), Gate::new(&fleet));
    let second = twin_of(&fleet, &first, "second", None, ABOVE_SYNDICS);
    let east = fleet.syndic("east", &first, &format!("syndic_master: {}", listed(&[&first, &second])));
    fleet.minion("web1", &east, "");
    [&first, &second].iter().for_each(|top| top.wait_for_minions(&["web1"]));
    let events = [&first, &second].map(Events::of);
    east.run("salt web1 event.send one").ok();
    events[0].wait_for("one");

    let jid = gate.hold(&first, "web1", 1);
    first.kill("salt-master");
    east.daemon("salt-master").wait_for("lost the link to the master above");
    gate.open();
    let local = east.run("salt --show-jid web1 event.send two").ok().jid();
    events[1].wait_for("two");
    restart(&east, "salt-master");
    first.start("salt-master");
    wait_eq(
        || (first.returns_of(&jid), first.returns_of(&local)),
        (json!({"web1": Gate::OUTPUT}), json!({"web1": true})),
    );
    assert_eq!((second.returns_of(&local), second.returns_of(&jid)), (json!({"web1": true}), json!({})));
    assert_eq!((events[1].count("one"), events[1].count("two"), gate.arrivals().len()), (0, 1, 1));
}

#[test]
fn twin_syndics_run_a_job_once_and_either_can_be_lost() {
    let fleet = Fleet::sylvite();
    let twins = "syndics: {a: {minions: '*', region: east}, b: {minions: '*', region: east}}";
    let top = fleet.master("top", &format!("{ABOVE_SYNDICS}{twins}"));
    let a = fleet.syndic("a", &top, "");
    let b = twin_of(&fleet, &a, "b", Some(&top), "");
    let (events, web1) = (Events::of(&top), fleet.minion("web1", &a, &format!("master: {}", listed(&[&a, &b]))));
    [&a, &b, &top].iter().for_each(|master| master.wait_for_minions(&["web1"]));
    assert_eq!(top.data(&format!("salt '*' {}", append(&web1, "both"))), json!({"web1": ""}));
    for (lost, name) in [(&a, "b"), (&b, "a")] {
        lost.kill("salt-master");
        top.wait_for_minions(&["web1"]);
        assert_eq!(top.data(&format!("salt '*' {}", append(&web1, name))), json!({"web1": ""}));
        assert_eq!(region_of(&top, "web1"), [name]);
        lost.start("salt-master");
    }
    assert_eq!(log_of(&web1), "both b a");
    assert!(events.until_now().iter().all(|it| !it.0.ends_with("/refused")));
}

#[test]
fn a_minion_that_moves_proves_it_by_its_key_and_is_counted_once() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", ABOVE_SYNDICS);
    let (east, west) = (fleet.syndic("east", &top, ""), fleet.syndic("west", &top, ABOVE_SYNDICS));
    let (edge, web1) = (fleet.syndic("edge", &west, ""), fleet.minion("web1", &east, ""));
    top.wait_for_minions(&["web1"]);
    let events = Events::of(&top);
    for (master, regions) in [(&edge, ""), (&top, ""), (&east, "east")] {
        web1.stop("salt-minion");
        std::fs::remove_file(web1.root.join("etc/salt/pki/minion/minion_master.pub")).unwrap();
        fleet.configure_minion(&web1, master, "");
        web1.start("salt-minion");
        top.wait_for_minions(&["web1"]);
        let run = top.json(&format!("salt --summary '*' {}", append(&web1, "ran"))).ok();
        assert!(format!("{}{}", run.out, run.err).contains("# of minions targeted: 1\n"), "{run}");
        assert_eq!(region_of(&top, "web1").concat(), regions);
    }
    assert_eq!(log_of(&web1), "ran ran ran");
    assert!(events.until_now().iter().all(|it| !it.0.ends_with("/refused")));
}
