//! Through OpenSSH, to a root of BusyBox that has no Python.

mod agent;
mod calls;
mod enrolment;
mod logins;
mod needs_salt;

use std::fs;
use std::rc::Rc;

use serde_json::Value;
use sylvite_tests::peers::Sshd;
use sylvite_tests::{Fleet, Node, Run};

/// A master's config, which no daemon runs from, and one target. Every host of the roster is that target by default.
struct Lab {
    sshd: Sshd,
    desk: Rc<Node>,
    fleet: Fleet,
}

impl Lab {
    fn new(roster: &str) -> Self {
        let fleet = Fleet::sylvite();
        let desk = fleet.node("desk");
        let sshd = Sshd::in_bare_root(&fleet, "target", &super::small_agent(&desk.root));
        desk.write("conf/roster", roster);
        let (port, known) = (sshd.port, sshd.file("known_hosts"));
        let config = desk.write("ssh_config", format!("UserKnownHostsFile {known:?}\nIdentityAgent none\n"));
        let options = format!(
            "ssh_agent_dir: {:?}\nssh_config_file: {config:?}\nssh_priv: {:?}\nfile_recv: True\n\
             roster_defaults: {{host: 127.0.0.1, port: {port}}}\n",
            desk.root,
            sshd.file("user_key"),
        );
        fleet.configure_master(&desk, None, &options);
        Self { sshd, desk, fleet }
    }

    fn run(&self, words: &str) -> Run {
        self.desk.json(&format!("salt-ssh {words}"))
    }

    /// The return of the one host.
    #[track_caller]
    fn value(&self, words: &str, exit_code: i32) -> Value {
        let data = self.run(words).exits(exit_code).data();
        assert_eq!(data.as_object().unwrap().len(), 1, "{data}");
        data.as_object().unwrap().values().next().unwrap().clone()
    }

    /// Checks that the one host failed, with this in its `stderr`.
    #[track_caller]
    fn fails(&self, words: &str, reason: &str) {
        let value = self.value(words, 20);
        assert!(value["stderr"].as_str().is_some_and(|it| it.contains(reason)), "{value:#}");
    }

    #[track_caller]
    fn shell(&self, command: &str) -> String {
        self.sshd.run(command).ok().out
    }

    /// The names in a folder of the target.
    fn list(&self, dir: &str) -> Vec<String> {
        let entries = fs::read_dir(self.sshd.file(&format!("root{dir}"))).into_iter().flatten();
        let mut names: Vec<_> = entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}
