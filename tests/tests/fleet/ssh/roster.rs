//! The roster, targets and flags, with a script in the place of `ssh` that prints its arguments.

use std::rc::Rc;

use serde_json::json;
use sylvite_tests::{Fleet, Node, Run};

const ROSTER: &str = "\
{% for n in [1, 2] %}
web{{ n }}: {host: 'web{{ n }}.invalid', user: deploy}
{% endfor %}
db1: db.invalid
";

struct Desk(Rc<Node>);

impl Desk {
    fn new(fleet: &Fleet, options: &str, roster: &str) -> Self {
        let node = fleet.node("desk");
        fleet.configure_master(&node, None, &format!("ssh_priv: agent-forwarding\n{options}"));
        node.write("conf/roster", roster);
        node.write_program("bin/ssh", "#!/bin/sh\nprintf '<%s>' \"$@\"\n");
        Self(node)
    }

    fn run(&self, words: &str) -> Run {
        let (path, home) = (self.0.root.join("bin"), &self.0.root);
        self.0.run_with(&format!("salt-ssh --out=json {words}"), |it| _ = it.env("PATH", path).env("HOME", home))
    }

    fn ids(&self, target: &str) -> Vec<String> {
        let mut ids: Vec<_> =
            self.run(&format!("{target} -r true")).ok().data().as_object().unwrap().keys().cloned().collect();
        ids.sort();
        ids
    }

    fn arguments(&self, words: &str, id: &str) -> String {
        self.run(words).ok().data()[id]["stdout"].as_str().unwrap().into()
    }
}

#[test]
fn targets_choose_among_the_rendered_files_of_the_roster() {
    let fleet = Fleet::sylvite();
    let groups =
        "ssh_list_nodegroups: {pair: 'web1, db1'}\nnodegroups: {webs: 'web* and not L@web1', os: 'not G@os:X'}";
    let desk = Desk::new(&fleet, groups, ROSTER);
    desk.0.write("conf/roster.d/more", "\u{feff}web3:  \r\n  port: 2222\r\ndb1: other.invalid\r\n");

    assert_eq!(desk.ids("'web*'"), ["web1", "web2", "web3"]);
    assert_eq!(desk.ids("-E 'web[12]|db'"), ["db1", "web1", "web2"]);
    assert_eq!(desk.ids("-L web2,db1,none"), ["db1", "web2"]);
    assert_eq!(desk.ids("-N pair"), ["db1", "web1"]);
    assert_eq!(desk.ids("-N webs"), ["web2", "web3"]);
    desk.0.write("other", "web9: web.invalid");
    assert_eq!(desk.ids("--roster-file other '*'"), ["web9"]);
    desk.run("-N os -r true").fails(64, "salt-ssh knows only ids");
    desk.run("'none*' test.ping").fails(0, "No matching targets found in roster.");
    assert!(desk.arguments("db1 -r true", "db1").ends_with("<--><other.invalid><true>"));
    assert!(desk.arguments("ann@new.invalid -r true", "new.invalid").contains("<-l><ann>"));

    let [main, more] = ["roster", "roster.d/more"].map(|it| format!("{}/conf/{it}", desk.0.root.display()));
    let listed = json!({
        main: {"web1": "web1.invalid", "web2": "web2.invalid", "db1": "db.invalid"},
        more: {"web3": "web3", "db1": "other.invalid"},
    });
    assert_eq!(desk.run("-H").ok().data(), listed);
}

#[test]
fn the_roster_goes_over_its_defaults_the_flags_a_saltfile_and_the_config() {
    let fleet = Fleet::sylvite();
    let roster = "own: {user: own, passwd: hush, ssh_options: ['ProxyCommand=\"nc %h %p\"']}\nplain: plain.invalid";
    let desk = Desk::new(&fleet, "ssh_user: config\nssh_port: 1\nroster_defaults: {port: 2}", roster);
    assert!(desk.arguments("plain -r true", "plain").contains("<-l><config><-p><2>"));
    desk.0.write("Saltfile", "salt-ssh:\n  ssh_user: filed\n  ssh_options: [A=b]\n  pki_dir: /none\n");
    assert!(desk.arguments("plain -r true", "plain").contains("<-l><filed><-p><2><-o><A=b>"));
    desk.run("plain -r true").fails(0, "Saltfile:4: `pki_dir` is not supported here");
    let typed = desk.arguments("plain --user typed --remote-port-forwards 1:a:2,3:b:4 -r true", "plain");
    assert!(typed.contains("<-l><typed><-p><2><-R><1:a:2><-R><3:b:4>"), "{typed}");

    let own = desk.arguments("own --user typed -r true", "own");
    assert!(own.contains("<-l><own><-p><2><-o><ProxyCommand=nc %h %p><-o><A=b>") && !own.contains("hush"), "{own}");
}

#[test]
fn a_wrong_entry_is_named_by_its_line_and_stops_no_other() {
    let wrong = [
        ("host: -oProxyCommand=false", "`host`: expected the name or the address of a host"),
        ("host: 'a`id`'", "`host`: expected the name or the address of a host"),
        ("user: 'a;b'", "`user`: expected the name of a user"),
        ("sudo_user: -s", "`sudo_user`: expected the name of a user"),
        ("port: many", "`port`: expected a port"),
        ("thin_dir: \"/a\\nb\"", "`thin_dir`: expected one line of text"),
        ("passwd: [hush]", "`passwd`: expected one line of text; put it in quotes"),
        ("ssh_pre_flight: /x", "`ssh_pre_flight`: it is not supported"),
        ("minion_opts: {hash_type: crc}", "`minion_opts`: `hash_type`: expected one of"),
    ];
    let entries: String = wrong.iter().enumerate().map(|(n, it)| format!("h{n}:\n  {}\n", it.0)).collect();
    let fleet = Fleet::sylvite();
    let desk = Desk::new(&fleet, "", &(entries + "good:\n  prot: 22\n"));
    let run = desk.run("'*' -r true").fails(20, "roster:20: `prot`: unknown field; did you mean `port`?");
    let data = run.data();
    for (n, (_, why)) in wrong.iter().enumerate() {
        let said = data[format!("h{n}")]["stderr"].as_str().unwrap();
        assert!(said.contains(&format!("conf/roster:{}: {why}", 2 * n + 2)), "{said}");
    }
    assert_eq!(data["good"]["retcode"], 0);
}

#[test]
fn what_is_missing_or_not_supported_is_refused_by_name() {
    let fleet = Fleet::sylvite();
    let desk = Desk::new(&fleet, "", ROSTER);
    desk.run("web1").fails(64, "name a target and a function");
    desk.run("-G os:Debian test.ping").fails(64, "does not support -G/--grain");
    desk.run("--roster scan web1 test.ping").fails(64, "has no roster `scan`");
    desk.run("--user=-x web1 test.ping").fails(64, "--user: expected the name of a user");
    desk.run("--roster-file absent web1 test.ping").fails(1, "there is no roster at absent");
    desk.run("-- -oX=y test.ping").fails(1, "expected the name or the address of a host");
    desk.run("web1 --enroll").fails(1, "--enroll needs this host's master, or a token in $SYLVITE_TOKEN");
    desk.0.write("conf/roster", "a: b\nc: {{ nothing }}\n");
    desk.run("a test.ping").fails(1, "line 2: c: {{ nothing }}");
    desk.0.write("conf/roster", "- a\n");
    desk.run("a test.ping").fails(1, "a roster must be a map");
}
