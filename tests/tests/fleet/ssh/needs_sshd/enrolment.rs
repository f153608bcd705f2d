//! `--enroll`, on a host without systemd.

use serde_json::json;

use super::Lab;

#[test]
#[ignore = "needs root, sshd and BusyBox"]
fn a_target_becomes_a_minion_once() {
    let lab = Lab::new("web1: {}\nplain: {user: cy}");
    lab.desk.set_options("master", &(lab.desk.read("conf/master.d/options.conf") + "auto_accept: False\n"));
    lab.fleet.start(&lab.desk, "salt-master", "master");
    lab.fails("plain --enroll", "it takes root to install a minion");

    let first = lab.value("web1 --enroll", 0);
    assert_eq!([&first["changed"], &first["agent"]], [&json!(true), &json!("/usr/local/bin/sylvite-agent")]);
    assert!(first["comment"].as_str().unwrap().contains("no systemd"), "{first}");
    lab.desk.wait_for_minions(&["web1"]);
    let pid = || lab.sshd.node.read("root/var/run/salt-minion.pid");
    let before = pid();
    assert_eq!((&lab.value("web1 --enroll", 0)["changed"], pid()), (&json!(false), before.clone()));
    assert_eq!(lab.desk.json("sylvite enroll list -c $CONF").ok().data(), json!({}));

    let made = lab.desk.json("sylvite enroll create 'web*' -c $CONF").ok().data();
    let line = "salt-ssh web1 --enroll --enroll-path /opt/agent";
    lab.desk.run_with(line, |it| _ = it.env("SYLVITE_TOKEN", made["token"].as_str().unwrap())).ok();
    assert_eq!(lab.shell(&format!("readlink /proc/{}/exe", pid())), "/opt/agent\n");
    lab.desk.wait_for_minions(&["web1"]);
}
