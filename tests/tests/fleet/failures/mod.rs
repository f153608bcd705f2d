//! Masters that die, links that stay down, and minions that sleep or move.

mod backups;
mod doctor;
mod failover;
mod faults;
mod held;
mod metered;
mod needs_faketime;
mod needs_mounts;
mod needs_postgres;
mod regions;
mod reloading;
mod storms;
mod waiting;

use crate::support::*;

const HELD: &str = "Minion did not return. [Held: the job waits for it]";

/// A function and its argument, which add a line to the file `log` of a node.
fn append(node: &Node, line: &str) -> String {
    format!("cmd.run 'echo {line} >> {}/log'", node.root.display())
}

fn log_of(node: &Node) -> String {
    std::fs::read_to_string(node.root.join("log")).unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Masters as an option lists them.
fn listed(masters: &[&dyn Above]) -> String {
    format!("{:?}", masters.iter().map(|it| format!("127.0.0.1:{}", it.ports().ret)).collect::<Vec<_>>())
}

/// A master with the key of another, as those in one list must have. `above` makes it a region.
fn twin_of(fleet: &Fleet, first: &Node, name: &str, above: Option<&Node>, options: &str) -> Rc<Node> {
    let node = fleet.node(name);
    fleet.configure_master(&node, above.map(Above::ports), options);
    node.write("etc/salt/pki/master/master.pem", first.read("etc/salt/pki/master/master.pem"));
    node.start("salt-master");
    if let Some(above) = above {
        fleet.configure_minion(&node, above, "");
        fleet.start(&node, "salt-syndic", "minion");
    }
    node
}

fn missing(master: &Node, jid: &str) -> Value {
    master.data(&format!("salt-run jobs.list_job {jid}"))["Missing"].take()
}

fn restart(node: &Node, daemon: &str) {
    node.kill(daemon);
    node.start(daemon);
}

/// Waits until the master knows that the minion is down.
fn wait_until_down(master: &Node, id: &str) {
    wait_until("a minion to be down", || {
        master.json(&format!("salt -t 1 {id} test.ping")).out.contains("Not connected")
    });
}
