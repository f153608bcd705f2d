//! The common functions.

use super::*;

fn load(client: &Client, name: &str, description: &str, mut options: Value) -> Value {
    options["text"] = interface(name, description).into();
    client.ok("net.load_config", options)
}

fn changes_are_tried_made_and_undone(options: &[&str]) {
    let fleet = Fleet::sylvite();
    let peer = Netconfd::start(&fleet, "r1", options, "");
    let (client, other) = (Client::of(&peer), Client::of(&peer));
    client.fails("net.rollback", json!({}), "committed nothing");
    load(&client, "e0", "first", json!({}));
    client.out("net.rollback");
    assert!(other.interfaces("running").is_empty());
    load(&client, "e0", "first", json!({}));
    assert_eq!(load(&client, "e0", "first", json!({}))["already_configured"], true);

    let diff = load(&client, "e0", "second", json!({"test": true}))["diff"].take();
    let changed: Vec<_> = diff.as_str().unwrap().lines().filter(|line| line.starts_with(['+', '-'])).collect();
    assert_eq!(changed, ["-    <description>first</description>", "+    <description>second</description>"]);
    assert_eq!(other.interfaces("running"), ["e0=first"]);
    other.finds_it_free();

    let long = "é ## ".repeat(30) + "end";
    load(&client, "e0", &long, json!({"commit": false}));
    load(&client, "e1", "new", json!({"commit": false}));
    assert!(client.out("net.compare_config").as_str().unwrap().contains("+    <name>e1</name>"));
    assert_eq!(other.interfaces("running"), ["e0=first"]);
    client.out("net.commit");
    let both = [format!("e0={long}"), "e1=new".into()];
    assert_eq!(other.interfaces("running"), both);

    let system = "<system xmlns='urn:ietf:params:xml:ns:yang:ietf-system'><hostname>r1.example.net</hostname></system>";
    client.ok("net.load_config", json!({"text": system}));
    let before = client.out("net.config")["running"].take();
    load(&client, "e1", "only", json!({"replace": true}));
    assert_eq!(other.interfaces("running"), ["e1=only"]);
    assert_eq!(other.out("netconf.get_config")["system"], Value::Null);
    client.out("net.rollback");
    assert_eq!(other.interfaces("running"), both);
    assert_eq!(client.out("net.config")["running"], before);
    let again = client.ok("net.load_config", json!({"text": before, "replace": true}));
    assert_eq!(again["already_configured"], true, "{again}");

    load(&other, "e3", "theirs", json!({}));
    client.fails("net.rollback", json!({}), "has changed since");
    let bad = interface("e4", "half") + "<x xmlns='urn:absent'/>";
    let failed = client.fails("net.load_config", json!({"text": bad, "test": true}), "unknown namespace");
    assert_eq!(failed["errors"][0]["tag"], "unknown-namespace");
    client.fails("net.load_config", json!({"text": "hostname r1"}), "not well-formed XML");
    assert_eq!(other.interfaces("running").len(), 3);
    other.finds_it_free();
}

#[test]
#[ignore]
fn on_a_device_with_a_candidate() {
    changes_are_tried_made_and_undone(&[]);
}

#[test]
#[ignore]
fn on_a_device_with_only_a_running_store() {
    changes_are_tried_made_and_undone(&["--target=running"]);
}

#[test]
#[ignore]
fn with_the_old_framing() {
    changes_are_tried_made_and_undone(&["--protocols=netconf1.0"]);
}

#[test]
#[ignore]
fn the_ietf_profile_reads_what_netconfd_has() {
    let fleet = Fleet::sylvite();
    let peer = Netconfd::start(&fleet, "r1", &[], "");
    let client = Client::of(&peer);
    assert_eq!(client.call("test.ping", json!({})), true);
    load(&client, "e0", "uplink", json!({}));
    let facts = client.out("net.facts");
    assert_eq!(pick(&facts, &["model", "interface_list"]), json!({"model": "netconfd", "interface_list": ["e0"]}));
    assert!(
        facts["uptime"].as_f64().unwrap() >= 0.0 && facts["hostname"] != "" && facts["os_version"] != "",
        "{facts}"
    );
    assert_eq!(
        pick(&client.out("net.interfaces")["e0"], &["description", "is_enabled", "mtu"]),
        json!({"description": "uplink", "is_enabled": true, "mtu": 1400})
    );
    assert_eq!(client.out("net.ipaddrs"), json!({"e0": {"ipv4": {"192.0.2.1": {"prefix_length": 24}}}}));
    client.fails("net.mac", json!({}), "this device cannot");
}

#[test]
#[ignore]
fn someone_elses_lock_and_edits_are_left_alone() {
    let fleet = Fleet::sylvite();
    let peer = Netconfd::start(&fleet, "r1", &[], "");
    let (client, other) = (Client::of(&peer), Client::of(&peer));
    let meddle = |tag| {
        client.fails("net.load_config", json!({"text": interface("e0", "ours")}), tag);
        client.fails("netconf.edit_config", json!({"config": interface("e0", "ours")}), tag);
        client.fails("net.commit", json!({}), "no candidate is kept");
        client.fails("netconf.commit", json!({}), "nothing of this proxy's");
        client.fails("netconf.commit", json!({"persist_id": "x"}), tag);
        client.fails("netconf.rpc", json!({"rpc": "<commit/>"}), "nothing of this proxy's");
        client.out("net.discard_config");
        client.out("netconf.discard_changes");
        client.ok("netconf.rpc", json!({"rpc": "<discard-changes/>"}));
        assert_eq!(client.interfaces("candidate"), ["e9=theirs"]);
        assert!(client.interfaces("running").is_empty());
    };
    load(&other, "e9", "theirs", json!({"commit": false}));
    meddle("cannot lock the candidate");
    drop(other);
    wait_until("a dropped session's edits to go", || client.interfaces("candidate").is_empty());
    edit_unlocked(&peer, &interface("e9", "theirs"));
    meddle("resource-denied");
}

#[test]
#[ignore]
fn a_kept_candidate_expires() {
    let fleet = Fleet::sylvite();
    let peer = Netconfd::start(&fleet, "r1", &[], "");
    let (client, other) = (Client::new(&peer, json!({"candidate_timeout": 0.05})), Client::of(&peer));
    load(&client, "e0", "kept", json!({"commit": false}));
    assert_eq!(other.interfaces("candidate"), ["e0=kept"]);
    client.runtime.spawn(client.place.0.keep());
    wait_until("the edits to go", || client.interfaces("candidate").is_empty());
    client.fails("net.commit", json!({}), "expired");
    other.finds_it_free();
}
