//! Logs in JSON.

use super::*;

const BOTH: &str = "log_fmt_console: json\nlog_fmt_logfile: JSON\n";

#[track_caller]
fn objects(text: &str) -> Vec<Value> {
    assert!(text.chars().all(|c| c == '\n' || c == ' ' || c.is_ascii_graphic()), "{text}");
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("{line} is not JSON"))).collect()
}

#[test]
fn every_line_is_an_object_until_a_reload_says_otherwise() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "");
    let m1 = fleet.minion("m1", &top, &format!("{BOTH}\"odd\\e[2J\\u00e9\\\"\": 1"));
    top.wait_for_minions(&["m1"]);
    let jid = top.run("salt --async m1 cmd.run 'exit 0'").ok().jid();
    wait_eq(|| top.returns_of(&jid), json!({"m1": ""}));

    for lines in [m1.daemon("salt-minion").err(), m1.read("var/log/salt/minion")].map(|text| objects(&text)) {
        assert!(lines.iter().any(|it| it["level"] == "warning" && it["message"].as_str().unwrap().contains("[2Jé\"")));
        let line = lines.iter().find(|it| it["fields"]["jid"] == *jid).unwrap();
        let expected = json!({
            "level": "info", "daemon": "salt-minion", "pid": m1.daemon("salt-minion").pid(),
            "target": "sylvite_minion.agent.intake", "message": format!("running job {jid} (cmd.run) for {}", user()),
        });
        assert_eq!(pick(line, &["level", "daemon", "pid", "target", "message"]), expected);
        assert!(line["time"].as_str().is_some_and(|it| it.len() == 27 && it.ends_with('Z')), "{line}");
    }

    reload(&top, "master", "log_fmt_logfile: json\nlog_fmt_console: '%(message)s'");
    top.daemon("salt-master").wait_for("[WARNING ] salt-master has reloaded");
    top.daemon("salt-master").wait_for("only the format `json` is supported");
    wait_until("a line of JSON", || top.read("var/log/salt/master").contains(r#""daemon":"salt-master""#));
}

#[test]
fn a_daemon_that_fails_says_why_in_json_too() {
    let fleet = Fleet::sylvite();
    let top = fleet.node("top");
    fleet.configure_master(&top, None, BOTH);
    top.write("etc/salt/pki/master/master.pem", "no key");
    let last = objects(&top.run("salt-master").exits(1).err).pop().unwrap();
    assert!(last["level"] == "critical" && last["message"].as_str().unwrap().contains("master.pem"), "{last}");
}
