//! A master that listens on no port, its relays, and the proxies that nodes dial through.

mod needs_egress;
mod needs_netns;
mod relay;
mod syndics;

use crate::support::*;

/// A master's config and key, before it is known what it is to dial. Returns the key's fingerprint too.
pub fn master_to_be(fleet: &Fleet, name: &str) -> (Rc<Node>, String) {
    let node = fleet.node(name);
    fleet.configure_master(&node, None, "");
    node.run("salt-key --gen-keys master --gen-keys-dir etc/salt/pki/master").ok();
    let finger = node.data("salt-key -f master.pub")["local"]["master.pub"].as_str().unwrap().to_owned();
    (node, finger)
}

pub fn start_dark(master: &Node, options: &str) -> Process {
    master.set_options("master", &format!("dark: True\n{options}"));
    ready(master.spawn("salt-master"))
}

pub fn dials(relay: &impl Above) -> String {
    format!("dial_relays: ['127.0.0.1:{}']\n", relay.ports().link)
}

pub fn start_relay(node: &Node, finger: &str, options: &str) -> Process {
    let (root, port) = (&node.root, node.ports().link);
    let place = format!("root_dir: {root:?}\nlog_level: info\ninterface: 127.0.0.1\nlink_port: {port}\n");
    node.write("conf/relay", format!("{place}master_finger: '{finger}'\n"));
    node.set_options("relay", options);
    ready(node.spawn("sylvite relay -c $CONF"))
}

fn ready(daemon: Process) -> Process {
    wait_until("a daemon to be ready", || {
        assert!(daemon.is_running(), "it did not start: {}", daemon.err());
        daemon.err().contains("is ready")
    });
    daemon
}

/// A node whose one command is `env`, which runs the system's programs.
fn system(fleet: &Fleet, name: &str) -> Rc<Node> {
    fleet.node_of(name, Commands::Folder("/usr/bin".into()))
}
