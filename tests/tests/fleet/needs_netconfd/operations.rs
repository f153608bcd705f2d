//! The raw functions.

use super::*;

fn edit(client: &Client, name: &str) {
    client.ok("netconf.edit_config", json!({"config": interface(name, "x")}));
}

#[test]
#[ignore]
fn a_validated_edit_is_committed_and_read_through_filters() {
    let fleet = Fleet::sylvite();
    let peer = Netconfd::start(&fleet, "r1", &[], "");
    let (client, other) = (Client::of(&peer), Client::of(&peer));
    client.out("netconf.lock");
    ["e0", "e1"].iter().for_each(|name| edit(&client, name));
    client.out("netconf.validate");
    client.out("netconf.commit");
    assert_eq!(other.interfaces("running"), ["e0=x", "e1=x"]);
    let refused = other.fails("netconf.lock", json!({}), "lock-denied");
    assert!(refused["errors"][0]["info"]["session-id"].is_string(), "{refused}");
    client.out("netconf.unlock");
    other.finds_it_free();

    let subtree = format!("<interfaces xmlns='{INTERFACES}'><interface><name>e1</name></interface></interfaces>");
    let xpath = json!({"xpath": "/if:interfaces/if:interface[if:name=\"e1\"]", "namespaces": {"if": INTERFACES}});
    for (fun, filter) in [("netconf.get", json!({"filter": subtree})), ("netconf.get_config", xpath)] {
        assert_eq!(client.ok(fun, filter)["out"]["interfaces"]["interface"]["name"], "e1");
    }
    let xml = client.ok("netconf.get_config", json!({"filter": subtree, "format": "xml"}))["out"].take();
    assert!(xml.as_str().unwrap().starts_with(&format!("<interfaces xmlns=\"{INTERFACES}\">\n  <interface>")), "{xml}");
    let schema = "<get-schema xmlns='urn:ietf:params:xml:ns:yang:ietf-netconf-monitoring'>\
        <identifier>ietf-ip</identifier></get-schema>";
    let schema = client.ok("netconf.rpc", json!({"rpc": schema}))["out"]["data"].take();
    assert!(schema.as_str().unwrap().contains("module ietf-ip"));
    assert!(
        client.out("netconf.capabilities").as_array().unwrap().contains(&"urn:ietf:params:netconf:base:1.1".into())
    );
}

#[test]
#[ignore]
fn a_failed_change_leaves_no_lock_and_no_edit() {
    let fleet = Fleet::sylvite();
    let peer = Netconfd::start(&fleet, "r1", &[], "");
    let (client, other) = (Client::of(&peer), Client::of(&peer));
    for (fun, kwargs, reason) in [
        ("netconf.edit_config", json!({"config": "<x xmlns='urn:absent'/>"}), "unknown-namespace"),
        ("netconf.validate", json!({"config": "<x xmlns='urn:absent'/>"}), "unknown-namespace"),
        ("netconf.rpc", json!({"rpc": "<absent/>"}), "unknown-"),
        ("netconf.commit", json!({"persist_id": "absent"}), ""),
    ] {
        client.ok("netconf.lock", json!({"target": "running"}));
        edit(&client, "e0");
        assert!(client.fails(fun, kwargs, reason)["errors"].is_array());
        assert!(other.interfaces("candidate").is_empty() && other.interfaces("running").is_empty());
        other.finds_it_free();
    }
    client.fails("netconf.get_config", json!({"source": "running/><x"}), "is one of running, candidate, startup");
    client.fails("netconf.get_config", json!({"source": "startup"}), "lacks the capability :startup");
    client.fails("netconf.get", json!({"filter": "</filter></get><commit/>"}), "not well-formed");
    client.fails("netconf.rpc", json!({"rpc": "<get/><commit/>"}), "one operation, not 2");
}

#[test]
#[ignore]
fn a_running_store_is_edited_at_once() {
    let fleet = Fleet::sylvite();
    let peer = Netconfd::start(&fleet, "r1", &["--target=running"], "");
    let client = Client::of(&peer);
    edit(&client, "e0");
    client.ok("netconf.edit_config", json!({"config": interface("e1", "x"), "test_option": "test-only"}));
    assert_eq!(client.interfaces("running"), ["e0=x"]);
    client.fails("netconf.commit", json!({}), "lacks the capability :candidate");
}

#[test]
#[ignore]
fn a_confirmed_commit_stays_only_if_it_is_confirmed() {
    let fleet = Fleet::sylvite();
    let peer = Netconfd::start(&fleet, "r1", &[], "");
    let other = Client::of(&peer);
    let commit = |name, mut options: Value| {
        let client = Client::new(&peer, json!({"always_alive": false}));
        edit(&client, name);
        options["confirmed"] = true.into();
        client.ok("netconf.commit", options);
        client
    };
    commit("e0", json!({})).out("netconf.commit");
    drop(commit("e1", json!({"persist": "a"})));
    other.ok("netconf.commit", json!({"persist_id": "a"}));
    let confirmed = ["e0=x", "e1=x"];
    assert_eq!(other.interfaces("running"), confirmed);

    let client = commit("e2", json!({}));
    assert_eq!(other.interfaces("running").len(), 3);
    client.fails("net.load_config", json!({"text": interface("e3", "x")}), "a commit awaits");
    client.out("netconf.cancel_commit");
    assert_eq!(other.interfaces("running"), confirmed);

    drop(commit("e2", json!({"persist": "b"})));
    other.ok("netconf.cancel_commit", json!({"persist_id": "b"}));
    assert_eq!(other.interfaces("running"), confirmed);

    drop(commit("e2", json!({})));
    wait_eq(|| other.interfaces("running"), confirmed);

    let client = Client::of(&peer);
    edit(&client, "e2");
    let logged = peer.server.out().len();
    client.ok("netconf.commit", json!({"confirmed": true, "timeout": 1}));
    // netconfd looks at its timers only while it is idle, so asking it would keep the commit alive.
    wait_until("netconfd to go back", || peer.server.out()[logged..].contains("on session 0"));
    assert_eq!(other.interfaces("running"), confirmed);
    client.fails("netconf.commit", json!({}), "has run out");
    other.finds_it_free();
}
