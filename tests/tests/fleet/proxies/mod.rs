//! `salt-proxy` in its three forms, in front of simulated switches.

mod history;
mod netbox;
mod pool;
mod resources;
mod standalone;
mod states;
mod transactions;

use crate::support::*;

/// A `sylvite simulate` process.
pub struct Switches {
    pub node: Rc<Node>,
    process: Process,
}

/// One line of the switches' own log.
#[derive(Debug)]
struct Logged {
    switch: String,
    session: String,
    event: String,
}

impl Switches {
    pub fn start(fleet: &Fleet, flags: &str) -> Self {
        let node = fleet.node("switches");
        let process = node.spawn(&format!("sylvite simulate sim --log devices.log {flags}"));
        process.wait_for("Simulating");
        Self { node, process }
    }

    fn inventory(&self) -> String {
        self.node.read("sim/inventory.yaml")
    }

    /// One option of the inventory, which all switches share.
    fn option(&self, name: &str) -> String {
        let inventory = self.inventory();
        inventory.lines().find_map(|line| line.trim().strip_prefix(&format!("{name}: "))).unwrap().to_owned()
    }

    /// A `proxy:` map, in flow style, that reaches the switch of that name.
    fn proxy(&self, name: &str, more: &str) -> String {
        let [port, password, known_hosts] = ["port", "password", "known_hosts"].map(|option| self.option(option));
        let reach = format!("host: 127.0.0.1, port: {port}, password: {password}, known_hosts: {known_hosts}");
        format!("proxy: {{proxytype: netconf, username: {name}, {reach}, {more}}}\n")
    }

    fn log(&self) -> Vec<Logged> {
        let parse = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
            [_, switch, session, _, event] => {
                Some(Logged { switch: switch.into(), session: session.into(), event: event.into() })
            }
            _ => None,
        };
        self.node.read("devices.log").lines().filter_map(parse).collect()
    }

    /// By the switches' own logs, no session writes once a later one has been opened.
    fn assert_one_writer_at_a_time(&self) {
        let (mut newest, log) = (std::collections::BTreeMap::new(), self.log());
        for Logged { switch, session, event } in &log {
            match event.as_str() {
                "open" => _ = newest.insert(switch, session),
                "close" => {}
                _ => assert_eq!(newest[switch], session, "{event} on {switch} by an old session: {log:#?}"),
            }
        }
    }
}

/// Arguments of `net.load_config` that change a switch's name.
fn rename(name: &str) -> String {
    format!("text='<system xmlns=\"urn:ietf:params:xml:ns:yang:ietf-system\"><hostname>{name}</hostname></system>'")
}
