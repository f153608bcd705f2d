//! Transactions, checks and search on simulated switches.

use super::*;
use crate::support::guide::{self, Step};

const IDS: [&str; 3] = ["switch0", "switch1", "switch2"];

fn lab(fleet: &Fleet, options: &str) -> (Rc<Node>, Switches) {
    let switches = Switches::start(fleet, "--switches 3");
    let inventory = switches.node.root.join("sim/inventory.yaml");
    let top =
        fleet.master("top", &format!("proxy_pools: {{lab: {{proxies: [px1], inventory: {inventory:?}}}}}\n{options}"));
    fleet.proxy("px1", &top, "");
    top.wait_for_minions(&IDS);
    (top, switches)
}

fn hostnames(top: &Node) -> Vec<Value> {
    let facts = top.data("salt 'switch*' net.facts");
    IDS.iter().map(|id| facts[id]["out"]["hostname"].clone()).collect()
}

#[test]
fn the_guide_for_network_teams_does_what_it_says() {
    let fleet = Fleet::sylvite();
    let (top, steps) = (fleet.node("top"), guide::steps("guides/network.md"));
    top.write("srv/lab/.keep", "");
    let switches = top.spawn("sylvite simulate srv/lab --switches 3");
    switches.wait_for("Simulating");
    fleet.configure_master(&top, None, "");
    for step in steps {
        match step {
            Step::File { path, text } if path.starts_with("/etc/salt/") => {
                top.write(
                    &path.replace("/etc/salt", "conf"),
                    text.replace("/srv/", &format!("{}/srv/", top.root.display())),
                );
                fleet.start(&top, "salt-master", "master");
                fleet.proxy("px1", &top, "");
                top.wait_for_minions(&IDS);
            }
            Step::File { path, text } => _ = top.write(&path[1..], text),
            Step::Command { line, shown } => {
                let run = top.run_with(&line, |it| _ = it.env("SALT_CONFIG_DIR", top.root.join("conf")));
                assert!(guide::is_printed(&shown, &run.out), "{line}: {shown:?} from {run}");
                run.exits(line.contains("mistake").into());
            }
        }
    }
}

#[test]
fn nothing_is_committed_under_test_without_a_yes_or_after_the_hold() {
    let fleet = Fleet::sylvite();
    let (top, _switches) = lab(&fleet, "");
    let apply = format!("sylvite transaction apply -c $CONF tgt='switch*' name=rename {}", rename("new"));
    let run = top.run(&format!("{apply} --test")).ok();
    assert!(run.out.contains("+  <hostname>new</hostname>") && run.out.contains("Nothing was changed."), "{run}");
    assert!(top.run(&apply).fails(1, "Commit? [y/N]").out.contains("aborted by"));

    let staged =
        top.data(&format!("salt-run transaction.start tgt='switch*' name=held commit=False hold=4 {}", rename("new")));
    assert_eq!(staged["status"], "staged");
    assert!(top.run(&format!("{apply} -y")).exits(1).out.contains("cannot stage the change"));
    assert!(top.run("sylvite transaction watch -c $CONF held").exits(1).out.contains("it was not approved within 4s"));
    top.run("sylvite transaction commit -c $CONF held").fails(1, "it is rolled_back");
    assert_eq!(hostnames(&top), IDS);

    let yes = top.write("yes", "y\n");
    top.run_with(&apply, |it| _ = it.stdin(std::fs::File::open(&yes).unwrap())).ok();
    assert_eq!(hostnames(&top), ["new"; 3]);
    assert!(top.run(&apply).ok().out.contains("Every device has this config already."));
    top.stop("salt-master");
    top.start("salt-master");
    let listed = top.data("salt-run transaction.list");
    let statuses: Vec<_> = listed.as_array().unwrap().iter().map(|it| it["status"].as_str().unwrap()).collect();
    assert_eq!(statuses, ["tested", "rolled_back", "rolled_back", "rolled_back", "committed", "committed"]);
    assert_eq!(top.data(&format!("salt-run transaction.status {}", staged["transaction"]))["diffs"], staged["diffs"]);
}

#[test]
fn a_mixed_end_can_be_reconciled_to_the_old_config() {
    let fleet = Fleet::sylvite();
    let (top, _switches) = lab(&fleet, "");
    let hub = fleet.minion("hub", &top, "");
    top.wait_for_minions(&["hub"]);
    let checks = format!("check_tgt=hub 'checks=[{{fun: file.file_exists, arg: {}}}]'", hub.root.join("go").display());
    top.run(&format!("salt-run transaction.start tgt='switch*' name=t wait=False {checks} {}", rename("new"))).ok();
    wait_eq(|| top.data("salt-run transaction.status t")["status"].take(), json!("checking"));
    let id = top.data("salt-run transaction.status t")["transaction"].take();
    top.run(&format!("salt switch1 net.cancel_commit {id}")).ok();
    hub.write("go", "");
    let run = top.run("sylvite transaction watch -c $CONF t").exits(1);
    assert!(run.out.contains("New config: switch0, switch2\nOld config: switch1\n"), "{run}");

    top.run(&format!("salt switch2 net.load_config {}", rename("theirs"))).ok();
    let reconcile = |flags: &str| top.run(&format!("sylvite transaction reconcile -c $CONF t --to old {flags}"));
    assert!(reconcile("").exits(1).out.contains("Old config: switch0, switch1\nNeither: switch2\n"));
    assert_eq!(hostnames(&top), ["switch0", "switch1", "theirs"]);
    reconcile("--force").ok();
    assert_eq!(hostnames(&top), IDS);
}

#[test]
fn a_wrong_description_is_named_and_a_user_changes_only_their_own_devices() {
    let fleet = Fleet::sylvite();
    let rules = "sharedsecret: word\nexternal_auth: {sharedsecret: {bob: [switch0: ['net.load_config$', check.bgp], '@transaction']}}";
    let (top, _switches) = lab(&fleet, rules);
    let apply = |words: &str| top.run(&format!("sylvite transaction apply -c $CONF -y {words}"));
    for (file, reason) in [
        ("tgt: '*'\ntext: x\nrevert_inn: 5", "t.yaml:3: revert_inn: unknown key `revert_inn`"),
        ("\u{feff}tgt: '*' \r\ntext: x\r\nrevert_in: 1\r\n", "t.yaml:3: revert_in: it is in seconds"),
        ("tgt: '*'\ntext: x\nfilename: y", "and only one"),
        (
            "tgt: '*'\ntext: x\nchecks: [{fun: a.b, expect: {eqals: 1}}]",
            "t.yaml:3: checks: check 1: expect: eqals: unknown key `eqals`",
        ),
        ("tgt: nobody*\ntext: x", "t.yaml:1: tgt: it matches 0 minions"),
        ("tgt: [switch0, swich1]\ntext: x", "no minion has the id swich1"),
    ] {
        apply(&format!("{:?}", top.write("t.yaml", file))).fails(1, reason);
    }
    assert!(apply("tgt='*' replace=True 'template_source={# nothing #}'").exits(1).out.contains("allow_empty"));
    assert_eq!(hostnames(&top), IDS);

    let (login, change) = ("-a sharedsecret --username bob --password word", rename("new"));
    apply(&format!("{login} tgt='switch*' {change}")).fails(1, "on every minion of this target");
    apply(&format!("{login} tgt=switch0 checks=net.cli {change}"))
        .fails(1, "no rule lets bob call the function net.cli");
    apply(&format!("{login} tgt=switch0 {change}")).ok();
    assert_eq!(top.data(&format!("salt-run {login} transaction.list")).as_array().unwrap().len(), 1);
}

#[test]
fn bad_data_and_bad_checks_stop_a_change_before_any_commit() {
    let fleet = Fleet::sylvite();
    let (top, switches) = lab(&fleet, "");
    let xmlns = "xmlns='urn:ietf:params:xml:ns:yang:ietf-system'";
    top.write(
        "srv/salt/name.jinja",
        format!("<system {xmlns}><hostname>{{{{ pillar.get('name', 'none') }}}}</hostname></system>"),
    );
    top.write("srv/salt/ports.jinja", "{% for port in pillar.get('ports', []) %}<x/>{% endfor %}");
    top.write("srv/salt/net.sls", "name: {netconfig.managed: [template_name: 'salt://name.jinja']}");
    top.write("srv/pillar/top.sls", "base: {'*': [all]}");
    let refuses = |line: &str, why: &str| assert!(top.run(line).exits(1).out.contains(why), "{line}");
    let (apply, load) = (
        "sylvite transaction apply -c $CONF -y tgt=switch0 template_name=salt://name.jinja",
        "salt switch0 net.load_template",
    );
    top.write("srv/pillar/all.sls", "name: [broken");
    refuses(apply, "the pillar has errors");
    top.write("srv/pillar/all.sls", "name: fresh");
    for line in [apply, &format!("{load} salt://name.jinja")] {
        refuses(&format!("{line} checks=check.bpg"), "'check.bpg' is not available");
        refuses(&format!("{line} checks=salt://none.yaml"), "There is no salt://none.yaml");
    }
    refuses(
        &format!("{load} '[\"salt://name.jinja\", \"salt://ports.jinja\"]' replace=True"),
        "what ports.jinja gives is empty",
    );
    refuses(&format!("{load} salt://name.jinja comfirm=True"), "did you mean `confirm`?");
    refuses(&format!("{load} salt://name.jinja 'checks=[]'"), "`checks` is empty");
    let kept =
        top.run(&format!("salt --show-jid switch0 net.load_config commit=False {}", rename("half-done"))).ok().jid();
    refuses("salt switch0 state.apply net", &format!("kept by job {kept}"));
    assert!(top.run("salt switch0 net.compare_config").ok().out.contains("half-done"));
    top.run("salt switch0 net.discard_config").ok();
    assert!(!switches.log().iter().any(|it| it.event == "commit"), "{:?}", switches.log());

    top.run(apply).ok();
    assert!(switches.log().iter().any(|it| it.event == "commit") && hostnames(&top)[0] == "fresh");
    top.write("srv/pillar/all.sls", "name: bad");
    refuses(&format!("{apply} checks=test.false within=0"), "Rolled back");
    assert!(top.run("salt switch0 history.show -- -1").ok().out.contains("fresh"));
}

#[test]
fn checks_say_what_is_wrong_alone_and_halt_a_rollout() {
    let fleet = Fleet::sylvite();
    let (top, _switches) = lab(&fleet, "");
    for (call, code, comment) in [
        ("check.lldp '{eth0: [SPINE1, eth7]}'", 0, "Neighbours that are as expected: 1"),
        (
            "check.lldp '{eth0: [spine1, eth8], eth1: x}'",
            1,
            "eth0 has spine1 eth7, and not spine1 eth8; eth1 has no neighbour, and not x",
        ),
        ("check.interfaces", 0, "Interfaces that are up: 3"),
        ("check.interfaces eth0 eth9", 1, "there is no interface eth9"),
        (
            "check.run '[{name: mtu, fun: net.interfaces, expect: {path: \"out:*:mtu\", at_least: 9000}}, test.ping]'",
            1,
            "mtu: out:eth0:mtu: expected at least 9000, got 1500",
        ),
    ] {
        assert_eq!(top.json(&format!("salt switch0 {call}")).exits(code).data()["switch0"]["comment"], comment);
    }
    assert!(top.run("salt switch0 check.run no.such within=600").exits(1).out.contains("'no.such' is not available"));
    let run = top
        .run("sylvite rollout start -c $CONF tgt='switch*' fun=test.ping 'check={fun: check.interfaces, arg: eth9}'");
    assert!(run.exits(1).out.contains("there is no interface eth9"));
}

#[test]
fn an_address_a_mac_and_an_interface_are_found() {
    let fleet = Fleet::sylvite();
    let (top, _switches) = lab(&fleet, "");
    let find = |word: &str| top.data(&format!("salt-run net.find {word} tgt=switch1"));
    let found = find("192.0.2.2");
    assert_eq!(keys_of(&found), ["int_ip", "int_net", "lldp_device_int"]);
    assert_eq!(
        pick(&found["int_ip"][0], &["device", "interface", "ips"]),
        json!({"device": "switch1", "interface": "eth0", "ips": ["192.0.2.2/24"]})
    );
    assert_eq!(
        keys_of(&find(&found["int_ip"][0]["mac"].as_str().unwrap().to_lowercase())),
        ["int_mac", "lldp_device_int"]
    );
    let found = find("0200.0000.0001");
    assert_eq!(
        (&found["arp_mac"][0]["ip"], &found["lldp_mac"][0]["remote_port_id"]),
        (&json!("192.0.2.1"), &json!("eth7"))
    );
    assert_eq!(find("198.51.100.77")["int_net"][0]["interface"], "eth1");
    assert_eq!(keys_of(&find("eth0")), ["arp_int", "int_name", "lldp_int"]);
    assert_eq!(keys_of(&find("UPLINK")), ["int_descr"]);
    assert_eq!(top.data("salt-run net.find spine1")["lldp_descr"].as_array().unwrap().len(), 3);
    assert_eq!(top.json("salt-run net.find 10.9.9.9 display=False").exits(1).data()["arp_ip"], json!([]));
}
