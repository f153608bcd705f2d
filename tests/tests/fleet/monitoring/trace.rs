//! `sylvite trace`. How long a step took is held only against what the test has made it wait at least.

use sylvite_topology::Change;
use sylvite_transport::link::{Hello, Role, Up};

use super::*;
use crate::guards::peer::Stranger;

#[track_caller]
fn trace(master: &Node, jid: &str) -> Value {
    master.data(&format!("sylvite trace -c $CONF -t 50 {jid}"))
}

/// Each step as `PATH/STEP:OF`, with a `?` if it has no time.
fn steps(trace: &Value) -> Vec<String> {
    let step = |it: &Value| {
        let path: String =
            it["path"].as_array().unwrap().iter().map(|it| format!("{}/", it.as_str().unwrap())).collect();
        let of = it["of"].as_str().map(|id| format!(":{id}")).unwrap_or_default();
        format!("{path}{}{of}{}", it["step"].as_str().unwrap(), if it["seconds"].is_null() { "?" } else { "" })
    };
    trace["steps"].as_array().unwrap().iter().map(step).collect()
}

fn seconds(trace: &Value, step: &str) -> f64 {
    let place = steps(trace).iter().position(|it| it == step).unwrap_or_else(|| panic!("no {step} in {trace:#}"));
    trace["steps"][place]["seconds"].as_f64().unwrap()
}

fn slowest(trace: &Value) -> Vec<&str> {
    let mut ids: Vec<_> = trace["slowest"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap()).collect();
    ids.sort_unstable();
    ids
}

#[track_caller]
fn finish(master: &Node, flags: &str) -> String {
    let jid = master.run(&format!("salt --async {flags}")).ok().jid();
    wait_eq(|| trace(master, &jid)["running"].take(), json!(false));
    jid
}

#[test]
fn a_job_is_followed_through_three_tiers_and_as_far_as_can_be_when_they_fail() {
    let fleet = Fleet::sylvite();
    let (Estate { top, east, west, hub, .. }, gate) = (Estate::start(&fleet, ""), Gate::new(&fleet));
    let jid = finish(&top, "web2 test.sleep 0.3");
    let whole = trace(&top, &jid);
    let expected = "publish link_down:east region:east east/publish east/link_down:edge east/region:edge \
        east/edge/publish east/edge/minions east/edge/function:web2 east/edge/minion_link:web2 east/edge/commit \
        east/link_up:edge east/commit link_up:east commit";
    assert_eq!(steps(&whole).join(" "), expected);
    assert!(seconds(&whole, "east/edge/function:web2") >= 0.3 && whole["notes"] == json!([]), "{whole:#}");
    assert_eq!(pick(&whole["slowest"][0], &["id", "path"]), json!({"id": "web2", "path": ["east", "edge"]}));
    let text = top.run(&format!("sylvite trace -c $CONF -t 50 {jid}")).ok().out;
    assert!(text.contains("1 of 1 minion returned") && text.contains("east > edge > web2"), "{text}");

    let running = gate.hold(&top, "-L hub,db1", 2);
    let awaited = json!([{"reason": "awaited", "text": "Still awaited", "ids": ["db1", "hub"]}]);
    assert_eq!(pick(&trace(&top, &running), &["running", "missing"]), json!({"running": true, "missing": awaited}));
    west.stop("salt-syndic");
    top.wait_for_tree("/syndics/west/connected", json!(false));
    gate.open();
    wait_eq(|| trace(&top, &running)["running"].take(), json!(false));
    let cut = trace(&top, &running);
    assert_eq!(pick(&cut["missing"][0], &["reason", "ids"]), json!({"reason": "syndic_lost", "ids": ["db1"]}));
    assert!(cut["ended_seconds"].as_f64() >= cut["seconds"].as_f64(), "{cut:#}");
    assert_eq!(cut["notes"], json!(["Region west cannot tell its part, because it is down."]));

    top.stop("salt-master");
    top.start("salt-master");
    top.wait_for_minions(&["web2"]);
    let later = trace(&top, &jid);
    assert_eq!(steps(&later)[..3], ["publish?", "link:east", "region:east"]);
    assert_eq!(later["slowest"], whole["slowest"]);

    let regional = finish(&east, "web1 test.sleep 0.01");
    wait_until("the return to come up", || {
        top.json(&format!("sylvite trace -c $CONF {regional}")).out.contains("web1")
    });
    assert_eq!(steps(&trace(&top, &regional))[..2], ["region:east", "east/publish"]);
    hub.run("salt-call test.sleep 0.02").ok();
    let own = top.jobs_of("test.sleep").into_iter().find(|it| ![&jid, &regional].contains(&it)).unwrap();
    assert!(seconds(&trace(&top, &own), "function:hub") >= 0.02);
    top.run("sylvite trace -c $CONF 20260101000000000000").fails(1, "there is no job 20260101000000000000");
    top.run("sylvite trace -c $CONF web1").fails(64, "not a valid job id");
}

#[test]
fn a_stall_shows_on_the_link_that_had_it() {
    let fleet = Fleet::sylvite();
    let (top, gate) = (fleet.master("top", ABOVE_SYNDICS), Gate::new(&fleet));
    let east = fleet.syndic("east", &top, NO_HEARTBEAT);
    fleet.minion("web1", &east, "");
    fleet.minion("hub", &top, "");
    top.wait_for_minions(&["web1", "hub"]);

    let jid = gate.hold(&top, "web1", 1);
    east.daemon("salt-syndic").freeze();
    gate.open();
    wait_eq(|| keys_of(&east.returns_of(&jid)), ["web1"]);
    top.run("salt hub test.sleep 1").ok();
    let silent = top.data(&format!("sylvite trace -c $CONF -t 0.2 {jid}"));
    assert_eq!(silent["notes"], json!(["Region east cannot tell its part, because it did not answer in time."]));
    east.daemon("salt-syndic").signal(Signal::SIGCONT);
    wait_eq(|| trace(&top, &jid)["returned"].take(), json!(1));
    let stalled = trace(&top, &jid);
    assert!(seconds(&stalled, "link_down:east") + seconds(&stalled, "link_up:east") >= 1.0, "{stalled:#}");
}

#[test]
fn a_reader_sees_only_the_minions_that_their_rules_are_for() {
    let fleet = Fleet::sylvite();
    let users = "{ann: ['@jobs', 'web*': ['test.*']], bob: ['web*': ['test.*']]}";
    let top = fleet.master("top", &format!("{ABOVE_SYNDICS}{}", Api::master_options(users)));
    let (east, west) = (fleet.syndic("east", &top, ""), fleet.syndic("west", &top, ""));
    for (id, above) in [("web1", &east), ("db1", &east), ("db2", &west)] {
        fleet.minion(id, above, "");
    }
    top.wait_for_minions(&["web1", "db1", "db2"]);
    let as_user = |name: &str, jid: &str| {
        let login = format!("-a sharedsecret --username {name} --password {}", Api::PASSWORD);
        top.json(&format!("sylvite trace -c $CONF -t 50 {login} {jid}"))
    };

    let jid = finish(&top, "'*' test.ping");
    assert_eq!(slowest(&trace(&top, &jid)), ["db1", "db2", "web1"]);
    let seen = as_user("ann", &jid).ok();
    assert_eq!((slowest(&seen.data()), &seen.data()["expected"]), (vec!["web1"], &json!(1)));
    assert!(!seen.out.contains("\"db") && !seen.out.contains("\"west"), "{seen}");
    as_user("bob", &jid).fails(1, "jobs.list_job");
    for other in ["web1 grains.items", "db1 test.ping"] {
        as_user("ann", &finish(&top, other)).fails(1, "there is no job");
    }

    let odd = finish(&top, "web1 'test.\u{1b}[2J'");
    let text = top.run(&format!("sylvite trace -c $CONF {odd}")).ok().out;
    assert!(text.contains("test.?[2J"), "{text:?}");
}

#[test]
fn a_syndic_of_an_older_release_is_asked_nothing() {
    let (fleet, port) = (Fleet::sylvite(), Port::claim());
    let top = fleet.master("top", &format!("{ABOVE_SYNDICS}{}", port.option()));
    let stranger = Stranger::new(&top, 1);
    let hello = Hello { traces: false, ..Stranger::hello("old", Role::Syndic) };
    let mut old = stranger.join_with(&stranger.key(0), &hello);
    let (id, path) = ("web1".parse().unwrap(), Vec::new());
    old.say(Up::Census(vec![Change::Member { id, path, connected: true, grains: None, mine: None, key: None }]));
    old.say(Up::CensusComplete);
    port.shows(&[r#"sylvite_branch_minions_connected{branch="old"} 1"#]);
    let jid = top.run("salt --async web1 test.ping").ok().jid();
    assert_eq!(
        trace(&top, &jid)["notes"][0],
        "Region old cannot tell its part, because it runs a release that cannot be asked."
    );
}
