//! The versions of a device's config, and its drift.

use std::os::unix::fs::PermissionsExt;

use super::states::{SYSTEM, site};
use super::*;
use crate::support::devices::refused;

fn load(master: &Node, id: &str, leaves: &str) {
    let file = master.write("change.xml", format!("<system {SYSTEM}>{leaves}</system>"));
    master.run(&format!("salt {id} net.load_config {file:?}")).ok();
}

/// The first word of each label of each version.
fn labels(master: &Node, id: &str) -> Vec<String> {
    let word = |label: &Value| label.as_str().unwrap().split(' ').next().unwrap().to_owned();
    let of_version = |it: &Value| it["labels"].as_array().unwrap().iter().map(word).collect::<Vec<_>>().join(" ");
    master.data(&format!("salt {id} history.list"))[id].as_array().unwrap().iter().map(of_version).collect()
}

#[test]
fn versions_are_kept_by_the_devices_own_master_and_restored_by_another_proxy() {
    let fleet = Fleet::sylvite();
    let (top, switches) = (fleet.master("top", ABOVE_SYNDICS), Switches::start(&fleet, "--switches 2"));
    let inventory = switches.node.root.join("sim/inventory.yaml");
    let pool = format!("proxy_pools: {{dc: {{proxies: [px0, px1], inventory: {inventory:?}, lease: 3}}}}");
    let east = fleet.syndic("east", &top, &pool);
    let first = fleet.proxy("px0", &east, "log_level: trace");
    wait_eq(|| top.json("salt -t 1 'switch*' test.ping").answered().len(), 2);
    let text = |line: &str| top.data(&format!("salt switch0 {line}"))["switch0"].as_str().unwrap().to_owned();

    load(&top, "switch0", "<location>one</location><shared-secret>sesame-1</shared-secret>");
    load(&top, "switch0", "<location>two</location><shared-secret>sesame-2</shared-secret>");
    top.run("salt switch0 schedule.add copy function=history.save seconds=1").ok();
    wait_eq(|| labels(&top, "switch0"), ["before", "after before", "after saved"]);
    assert_eq!(top.data("salt switch0 history.save")["switch0"], json!({"version": 3, "new": false}));
    assert_eq!(labels(&top, "switch1"), [""; 0]);
    let diff = text("history.diff -2 3");
    assert!(diff.contains("-  <location>one") && diff.contains("+  <shared-secret>**********<"), "{diff}");
    assert!(text("history.show 2").contains("<shared-secret>**********<"));
    assert_eq!(text("history.diff"), "");
    refused(&top, "salt switch0 history.show 4", "has no version `4`");
    refused(&top, "salt switch0 history.restore 2 debug=True", "takes no argument `debug`");

    first.stop("salt-proxy");
    let second = fleet.proxy("px1", &east, "");
    wait_eq(|| top.json("salt -t 1 'switch*' test.ping").answered().len(), 2);
    top.run("salt switch0 history.restore 2 test=True").ok();
    assert_eq!(text("history.diff 3"), "");
    top.run("salt switch0 history.restore 2 confirm=True").ok();
    assert_eq!(text("history.diff 2"), "");
    assert!(top.run("salt switch0 history.diff 3").out.contains("shared-secret"));

    second.stop("salt-proxy");
    [&east, &top].iter().for_each(|node| node.stop("salt-master"));
    let mut grep = std::process::Command::new("grep");
    let found = grep.args(["-rlaF", "sesame-1"]).args([&top.root, &east.root, &first.root]).output().unwrap().stdout;
    let found = std::path::PathBuf::from(String::from_utf8(found).unwrap().trim());
    assert!(found.starts_with(&east.root) && found.with_file_name("").ends_with("history/switch0"), "{found:?}");
    assert_eq!(found.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn what_a_proxy_kept_without_its_master_is_handed_over() {
    let fleet = Fleet::sylvite();
    let (top, switches) = (fleet.master("top", ""), Switches::start(&fleet, ""));
    // Salt's wire has no history.
    let proxy = fleet.proxy("sw1", &top, &format!("link: off\n{}", switches.proxy("sw1", "")));
    wait_until("an answer", || top.run("salt -t 1 sw1 test.ping").out.contains("True"));
    load(&top, "sw1", "<location>one</location>");
    assert_eq!(labels(&top, "sw1"), ["before", "after"]);
    let is_kept_by = |node: &Node| {
        let found = std::process::Command::new("find").arg(&node.root).args(["-path", "*/history/sw1/*"]).output();
        !found.unwrap().stdout.is_empty()
    };
    assert!(is_kept_by(&proxy) && !is_kept_by(&top));

    proxy.stop("salt-proxy");
    proxy.set_options("proxy", &switches.proxy("sw1", ""));
    proxy.start_proxy();
    wait_until("an answer", || top.run("salt -t 1 sw1 test.ping").out.contains("True"));
    load(&top, "sw1", "<location>two</location>");
    assert_eq!(labels(&top, "sw1"), ["before", "after before", "after"]);
    assert!(is_kept_by(&top) && !is_kept_by(&proxy));
}

#[test]
fn a_drift_is_reported_once_and_again_when_it_is_gone() {
    let fleet = Fleet::sylvite();
    let (top, proxy, switches) = site(&fleet, 1, "beacons: {drift: [interval: 0.2]}");
    top.run("salt switch0 state.apply").ok();
    let events = Events::of(&top);
    let looks = || switches.log().iter().filter(|it| it.event == "lock").count();
    let told = |end: &str| {
        let so_far = looks();
        wait_until("two more looks", || looks() > so_far + 2);
        events.count(&format!("salt/beacon/switch0/drift/{end}"))
    };
    assert_eq!(top.data("salt switch0 drift.check")["switch0"], json!({"drifted": false, "states": {}, "errors": []}));
    let gone = told("gone");

    load(&top, "switch0", "<location>elsewhere</location><password>sesame</password>");
    let found = events.wait_for("salt/beacon/switch0/drift/found");
    let diff = found["states"]["system"]["diff"].as_str().unwrap();
    assert!(diff.contains("-  <location>elsewhere") && diff.contains("<password>*****"), "{found}");
    assert_eq!(top.data("salt switch0 drift.check")["switch0"]["states"], found["states"]);
    proxy.stop("salt-proxy");
    proxy.start_proxy();
    assert_eq!((told("found"), told("gone")), (1, gone));

    // A tree that is broken says nothing of the device, and one that is changed is seen.
    let template = top.read("srv/salt/system.xml");
    top.write("srv/salt/system.xml", "{{ absent }}");
    assert_eq!(refused(&top, "salt switch0 drift.check", "absent").data()["switch0"]["drifted"], Value::Null);
    top.write("srv/salt/system.xml", template.replace("{{ city }} {{ grains.id }}", "elsewhere"));
    wait_eq(|| told("gone"), gone + 1);
    assert_eq!(told("found"), 1);
}
