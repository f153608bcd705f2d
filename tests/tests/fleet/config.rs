//! Config files, `check-config` and the names of the binary.

use crate::support::*;

#[test]
fn folders_of_config_add_up_and_crlf_and_a_bom_are_read() {
    let fleet = Fleet::sylvite();
    let top = fleet.node("top");
    fleet.configure_master(&top, None, "nodegroups: {first: m1}");
    top.write("conf/master.d/more.conf", "\u{feff}nodegroups:\r\n  second: 'G@b:2'  \r\n");
    top.write("conf/master.d/old.conf.bak", "{not yaml");
    top.start("salt-master");
    let minion = fleet.node("m1");
    fleet.configure_minion(&minion, &top, "grains: {a: 1}");
    minion.write("conf/minion.d/more.conf", "grains: {b: 2}");
    minion.write("conf/grains", "b: overruled\nc: yes");
    minion.start("salt-minion");
    top.wait_for_minions(&["m1"]);
    let grains = top.data("salt -C 'N@first and N@second' grains.item a b c");
    assert_eq!(grains, json!({"m1": {"a": 1, "b": 2, "c": true}}));
}

#[test]
fn a_daemon_does_not_start_on_a_mistake_and_says_where_it_is() {
    let fleet = Fleet::sylvite();
    let node = fleet.lone_minion("m1", "");
    for (role, options, code, reason) in [
        ("master", "timeout: 1\nret_port: many", 1, "options.conf:2"),
        ("master", "nodegroups: [", 1, "options.conf:"),
        ("master", "publisher_acl_blacklist: {user: [eve]}", 1, "publisher_acl_blacklist"),
        ("master", "user: no-such-user-here", 67, "no-such-user-here"),
        ("minion", "id: ../x", 1, "\"../x\" is not a valid id"),
        ("minion", "disable_modules: ['cmd.*']", 1, "with no pattern"),
        ("minion", "sudo_user: deploy", 1, "sudo_user"),
    ] {
        fleet.configure_master(&node, None, "");
        node.set_options(role, options);
        node.run(&format!("salt-{role}")).fails(code, reason);
    }
    node.set_options("minion", "");
    node.run("salt-syndic").fails(1, "syndic_master");
}

#[test]
fn check_config_quotes_each_mistake_and_suggests_a_name() {
    let fleet = Fleet::sylvite();
    let node = fleet.lone_minion("m1", "");
    fleet.configure_master(&node, None, "");
    assert!(node.run("sylvite check-config -c $CONF").ok().out.ends_with("(master, minion): 0 errors, 0 warnings\n"));

    node.set_options("master", "auto_acept: True");
    let warned = node.run("sylvite check-config -c $CONF").ok().out;
    assert!(warned.contains("options.conf:1") && warned.contains("`auto_accept`"), "{warned}");

    node.set_options("minion", "\nmaster_port: 70000");
    let report = node.run("sylvite check-config -c $CONF").exits(1).out;
    let quoted: Vec<_> = report.lines().filter(|line| line.contains(" | ")).collect();
    assert_eq!(quoted, ["    1 | auto_acept: True", "    2 | master_port: 70000"]);
    assert!(report.ends_with(": 1 error, 1 warning\n"), "{report}");
    assert!(!node.has("etc") && !node.has("var"));
}

#[test]
fn aliases_run_a_fleet_and_never_shadow_another_program() {
    let fleet = Fleet::sylvite();
    let host = fleet.node("host");
    host.run("sylvite aliases bin").ok();
    let aliased = fleet.node_of("m1", Commands::Folder(host.root.join("bin")));
    fleet.configure_master(&aliased, None, "");
    fleet.configure_minion(&aliased, &aliased, "");
    ["salt-master", "salt-minion"].iter().for_each(|daemon| aliased.start(daemon));
    aliased.wait_for_minions(&["m1"]);
    assert_eq!(aliased.keys("minions"), json!(["m1"]));
    assert_eq!(aliased.data("salt-call test.ping"), json!({"local": true}));
    assert_eq!(aliased.data("salt-run manage.up"), json!(["m1"]));
    assert!(aliased.run("salt-syndic --version").ok().out.starts_with("salt-syndic 3006"));
    assert_eq!(host.data("sylvite salt -c ../m1/conf m1 test.ping"), json!({"m1": true}));

    host.write("taken/salt-key", "another program");
    host.run("sylvite aliases taken").fails(1, "salt-key");
    assert_eq!((host.read("taken/salt-key").as_str(), host.has("taken/salt")), ("another program", false));
}
