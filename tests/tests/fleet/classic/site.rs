//! A fleet in which each node may be Salt's or ours.

use std::collections::BTreeMap;

use super::*;

/// The seconds in which a minion on a busy machine says that it is still running a job.
pub const GATHER_JOB_TIMEOUT: u64 = 4;

/// The seconds in which a branch on a busy machine says who is in it.
pub const SYNDIC_WAIT: u64 = 3;

pub struct Site {
    pub top: Rc<Node>,
    pub members: BTreeMap<&'static str, Member>,
    /// Syndics below other syndics, which Salt takes for minions that never return.
    pub nested: Vec<&'static str>,
    pub has_syndics: bool,
    pub fleet: Fleet,
    pub wire: Wire,
    master_options: String,
    pillar: Rc<Node>,
    simulators: Vec<Process>,
}

/// A minion or a proxy.
pub struct Member {
    pub node: Rc<Node>,
    pub pillar: Value,
    pub runs_commands: bool,
}

impl Site {
    /// The minion that the grain target leaves out, and whose key is deleted.
    pub const SPARE: &str = "spare";

    pub fn flat(top: &Commands, wire: Wire) -> Self {
        Self::start(top, wire, false)
    }

    pub fn tiered(top: &Commands) -> Self {
        Self::start(top, Wire::ZEROMQ, true)
    }

    fn start(commands: &Commands, wire: Wire, has_syndics: bool) -> Self {
        let fleet = Fleet::sylvite();
        let pillar = fleet.node("pillar");
        let mut options = format!("pillar_roots: {{base: [{:?}]}}\n{}", pillar.root, wire.master);
        options += &format!("gather_job_timeout: {GATHER_JOB_TIMEOUT}\n");
        if has_syndics {
            // Salt waits out the timeout for each syndic whose id a target matches.
            options += &format!("{ABOVE_SYNDICS}syndic_wait: {SYNDIC_WAIT}\ntimeout: 4\n");
        }
        // The master makes its own keys, so that the folder is as that implementation leaves it.
        let top = fleet.node_of("top", commands.clone());
        fleet.with(commands).configure_master(&top, None, &options);
        top.start("salt-master");
        let (members, nested, simulators) = Default::default();
        Self { top, members, nested, has_syndics, fleet, master_options: options, wire, pillar, simulators }
    }

    pub fn stop_top(&self) {
        self.top.take("salt-master").end_with(Signal::SIGTERM);
    }

    /// From now on it accepts no key by itself.
    pub fn start_top_again(&self) {
        self.top.set_options("master", &format!("{}auto_accept: False\n", self.master_options));
        self.top.start("salt-master");
    }

    pub fn syndic(&mut self, id: &'static str, commands: &Commands, above: &Rc<Node>) -> Rc<Node> {
        if !Rc::ptr_eq(above, &self.top) {
            self.nested.push(id);
        }
        self.fleet.with(commands).syndic(id, above, &self.master_options)
    }

    pub fn minion(&mut self, id: &'static str, commands: &Commands, above: &Rc<Node>) {
        let (fleet, pillar) = (self.fleet.with(commands), self.give_pillar(id, json!({})));
        let node = fleet.node(id);
        fleet.configure_minion(&node, above, &self.minion_options(id));
        if self.wire == Wire::HARDENED {
            let made = || std::fs::read_to_string(above.root.join("etc/salt/pki/master/master_sign.pub")).ok();
            wait_until("the master's signing key", || made().is_some_and(|key| key.contains("-----END")));
            node.write("etc/salt/pki/minion/master_sign.pub", made().unwrap());
        }
        fleet.start(&node, "salt-minion", "minion");
        self.members.insert(id, Member { node, pillar, runs_commands: true });
    }

    /// Salt's has its `dummy` device, and ours a simulated switch.
    pub fn proxy(&mut self, id: &'static str, commands: &Commands) {
        let device = if commands.is_sylvite() { self.switch() } else { json!({"proxytype": "dummy"}) };
        let pillar = self.give_pillar(id, json!({"proxy": device}));
        let node = self.fleet.with(commands).proxy(id, &self.top, &self.minion_options(id));
        self.members.insert(id, Member { node, pillar, runs_commands: !commands.is_sylvite() });
    }

    fn switch(&mut self) -> Value {
        let host = self.fleet.node("switch");
        let simulator = host.spawn("sylvite simulate .");
        simulator.wait_for("Simulating");
        self.simulators.push(simulator);
        let inventory = host.read("inventory.yaml");
        let option = |name: &str| {
            let text = inventory.lines().find_map(|line| line.trim().strip_prefix(&format!("{name}: "))).unwrap();
            serde_json::from_str(text).unwrap_or_else(|_| json!(text))
        };
        json!({
            "proxytype": "netconf",
            "host": "127.0.0.1",
            "port": option("port"),
            "username": "switch0",
            "password": option("password"),
            "known_hosts": option("known_hosts"),
        })
    }

    fn minion_options(&self, id: &str) -> String {
        let role = if id == Self::SPARE { "idle" } else { "web" };
        format!("grains: {{role: {role}}}\n{}", self.wire.minion)
    }

    /// Each has a value that no other may see.
    fn give_pillar(&self, id: &str, mut pillar: Value) -> Value {
        pillar["own"] = json!({"token": format!("for {id}"), "city": "Tromsø", "ports": [80, 443], "on": true});
        self.pillar.write(&format!("{id}.sls"), format!("{pillar:#}"));
        let matches: Value = self.members.keys().chain([&id]).map(|id| (*id, json!([id]))).collect();
        // A master may be reading it.
        let next = self.pillar.write("next", format!("{:#}", json!({"base": matches})));
        std::fs::rename(next, self.pillar.root.join("top.sls")).unwrap();
        pillar
    }
}
