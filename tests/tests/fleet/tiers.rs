//! Who may be a syndic, whom it speaks for, and where a job goes.

use crate::support::*;

#[test]
fn a_job_for_one_minion_puts_no_byte_on_any_other_branch() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", ABOVE_SYNDICS);
    let east = fleet.syndic("east", &top, "");
    let links = [Relay::to(&top), Relay::to(&top), Relay::to(&east)];
    fleet.minion("db1", &fleet.syndic("west", &links[0], NO_HEARTBEAT), "");
    fleet.minion("hub", &links[1], NO_HEARTBEAT);
    fleet.minion("web2", &links[2], NO_HEARTBEAT);
    fleet.minion("web1", &east, "grains: {chosen: yes}");
    top.wait_for_minions(&Estate::IDS);

    let before = links.each_ref().map(Relay::traffic_when_quiet);
    for target in ["web1", "-L web1", "-E '.*eb1'", "-G chosen:true", "-C 'B@east and not web2'"] {
        assert_eq!(top.data(&format!("salt {target} test.ping")), json!({"web1": true}));
    }
    assert_eq!(links.each_ref().map(Relay::traffic_when_quiet), before);

    top.run("salt '*' test.ping").ok();
    assert!(links.iter().zip(before).all(|(link, before)| link.traffic().down > before.down));
}

#[test]
fn a_master_takes_syndics_only_with_order_masters() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "");
    let east = fleet.syndic("east", &top, "syndic_wait: 3600");
    fleet.minion("web1", &east, "");
    east.wait_for_minions(&["web1"]);
    east.daemon("salt-syndic").wait_for("it takes no syndics without `order_masters: True`");
    top.run("salt 'web*' test.ping").exits(2);

    top.stop("salt-master");
    top.set_options("master", "order_masters: True\nsyndic_wait: 3600");
    top.start("salt-master");
    top.daemon("salt-master").wait_for("any accepted key may act as a syndic");
    top.wait_for_minions(&["web1"]);
    assert_eq!(top.data("salt '*' test.ping"), json!({"web1": true}));
}

#[test]
fn a_syndic_speaks_only_for_its_scope_and_only_if_it_is_listed() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "order_masters: True\nsyndics: {east: ['web*']}");
    let (east, west) = (fleet.syndic("east", &top, ""), fleet.syndic("west", &top, ""));
    let [web1, db1, web2] = [("web1", &east), ("db1", &east), ("web2", &west)].map(|(id, at)| fleet.minion(id, at, ""));
    west.daemon("salt-syndic").wait_for("west is not listed under `syndics`");
    top.wait_for_tree("/syndics/east/refused", json!({"db1": "the id is outside the syndic's scope"}));
    top.wait_for_minions(&["web1"]);

    assert_eq!(top.data("salt -C 'web* or db*' grains.setval ran yes"), json!({"web1": {"ran": true}}));
    assert_eq!(east.data("salt '*' grains.get ran"), json!({"web1": true, "db1": ""}));
    assert_eq!([web1, db1, web2].map(|it| it.has("conf/grains")), [true, false, false]);
}

#[test]
fn a_link_that_would_close_a_loop_is_refused() {
    let fleet = Fleet::sylvite();
    let (first, gate) = (fleet.node("first"), Gate::new(&fleet));
    let second = fleet.syndic("second", &first, ABOVE_SYNDICS);
    fleet.configure_master(&first, Some(second.ports()), ABOVE_SYNDICS);
    fleet.configure_minion(&first, &second, "");
    first.start("salt-master");
    fleet.minion("m1", &first, "");
    fleet.minion("m2", &second, "");
    first.wait_for_minions(&["m1", "m2"]);

    first.start("salt-syndic");
    first.daemon("salt-master").wait_for("the link would close a loop");
    gate.open();
    assert_eq!(first.data(&format!("salt '*' {}", gate.call())), each(&["m1", "m2"], Gate::OUTPUT));
    assert_eq!(second.data(&format!("salt '*' {}", gate.call())), each(&["m2"], Gate::OUTPUT));
    assert_eq!(gate.arrivals().len(), 3);
}

#[test]
fn an_id_stays_with_its_first_branch_and_the_duplicate_never_runs_a_job() {
    let fleet = Fleet::sylvite();
    let Estate { top, east, west, .. } = Estate::start(&fleet, "");
    let events = Events::of(&top);
    let twins = ["web1", "hub"].map(|id| fleet.minion(&format!("twin-{id}"), &west, &format!("id: {id}")));
    let refused = json!({"web1": "the id is held by syndic east", "hub": "the id is held by a minion of this master"});
    top.wait_for_tree("/syndics/west/refused", refused);
    assert_eq!(events.wait_for("salt/syndic/west/refused")["syndic"], "west");
    let direct = fleet.minion("twin-web2", &top, "id: web2");
    direct.daemon("salt-minion").wait_for("the id is held by syndic east");
    west.wait_for_minions(&["web1", "hub"]);

    assert_eq!(top.data("salt '*' grains.setval ran yes"), each(&Estate::IDS, json!({"ran": true})));
    assert_eq!(west.data("salt '*' grains.get ran"), json!({"db1": true, "web1": "", "hub": ""}));
    assert!(!twins.iter().chain([&direct]).any(|twin| twin.has("conf/grains")));

    // The holder keeps the id while it is down, and gives it up with its key.
    east.stop("salt-syndic");
    let down = json!({"web1": "Minion did not return. [Not connected: syndic east is down]"});
    wait_eq(|| top.json("salt web1 grains.get ran").exits(1).data(), down);
    east.run("salt-key -y -r web1 --include-accepted").ok();
    east.start("salt-syndic");
    wait_eq(|| top.json("salt web1 grains.get ran").data(), json!({"web1": ""}));
}

#[test]
fn a_syndic_is_expected_to_answer_only_where_a_minion_runs_too() {
    let fleet = Fleet::sylvite();
    let Estate { top, east, edge, .. } = Estate::start(&fleet, "");
    assert_eq!(top.data("salt '*' test.ping"), each(&Estate::IDS, true));
    [&east, &edge].iter().for_each(|host| host.start("salt-minion"));
    top.wait_for_minions(&["east", "edge"]);
    assert_eq!(top.data("salt 'e*' grains.get id"), json!({"east": "east", "edge": "edge"}));

    east.stop("salt-minion");
    let expected = json!({"east": NOT_CONNECTED, "edge": true, "web1": true, "web2": true});
    wait_eq(|| top.json("salt '[ew]*' test.ping").exits(1).data(), expected);
}

#[test]
fn a_region_works_alone_and_its_jobs_and_calls_reach_the_top_afterwards() {
    let fleet = Fleet::sylvite();
    let Estate { top, east, edge, web2, .. } = Estate::start(&fleet, "");
    east.stop("salt-syndic");
    let regional = edge.run("salt --show-jid web2 test.echo regional").ok().jid();
    assert_eq!(web2.data("salt-call test.arg_repr called")["local"]["args"], "('called',)");
    assert!(top.jobs_of("test.echo").is_empty());

    east.start("salt-syndic");
    for master in [&edge, &east, &top] {
        wait_eq(|| master.returns_of(&regional), json!({"web2": "regional"}));
        wait_eq(|| master.jobs_of("test.arg_repr").len(), 1);
        let called = master.data(&format!("salt-run jobs.list_job {}", master.jobs_of("test.arg_repr")[0]));
        assert_eq!(pick(&called, &["User", "Target"]), json!({"User": "minion:web2", "Target": "web2"}));
        assert_eq!(called["Result"]["web2"]["return"]["args"], "('called',)");
    }
}

#[test]
fn tree_shows_presence_round_trip_and_backlog() {
    let fleet = Fleet::sylvite();
    let Estate { top, west, web2, .. } = Estate::start(&fleet, "");
    web2.stop("salt-minion");
    west.stop("salt-syndic");
    let without_figures = |line: &str| {
        let facts = line.split(", ").map(|fact| match fact.strip_prefix("round trip ") {
            Some(time) if time.strip_suffix(" ms").is_some_and(|it| it.parse::<f64>().is_ok()) => "round trip N ms",
            _ => fact,
        });
        facts.collect::<Vec<_>>().join(", ")
    };
    let expected = [
        "master  2 of 4 minions up",
        "├── hub  up",
        "├── east  syndic up, round trip N ms, 1 of 2 minions up, backlog 0",
        "│   ├── web1  up",
        "│   └── edge  syndic up, round trip N ms, 0 of 1 minion up, backlog 0",
        "│       └── web2  down",
        "└── west  syndic down, 0 of 1 minion up",
        "    └── db1  down",
    ];
    wait_eq(|| top.run("sylvite tree -c $CONF").ok().out.lines().map(without_figures).collect::<Vec<_>>(), expected);
}
