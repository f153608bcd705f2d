//! The fleets and the probes that many tests share.

pub mod devices;
mod events;
mod gate;
pub mod guide;
mod repository;
mod terminal;
pub mod trial;
pub mod web;

pub use std::rc::Rc;

pub use events::Events;
pub use gate::Gate;
pub use repository::git;
pub use serde_json::{Value, json};
pub use sylvite_tests::*;
pub use terminal::Terminal;

pub const ABOVE_SYNDICS: &str = "order_masters: True\n";

/// A silent link counts as dead after three seconds.
pub const QUICK_HEARTBEAT: &str = "link_heartbeat: 1\n";

/// A link carries nothing unasked, and silence does not end it.
pub const NO_HEARTBEAT: &str = "link_heartbeat: 3600\n";

pub const NOT_CONNECTED: &str = "Minion did not return. [Not connected]";

/// One master whose minions, `m1` and so on, all answer.
pub fn flat<const N: usize>(fleet: &Fleet, options: &str) -> (Rc<Node>, [Rc<Node>; N]) {
    let (top, ids) = (fleet.master("top", options), std::array::from_fn(|index| format!("m{}", index + 1)));
    let minions = ids.each_ref().map(|id| fleet.minion(id, &top, ""));
    top.wait_for_minions(&ids.each_ref().map(String::as_str));
    (top, minions)
}

/// ```text
/// top ── hub
/// ├── east ── web1
/// │   └── edge ── web2
/// └── west ── db1
/// ```
pub struct Estate {
    pub top: Rc<Node>,
    pub east: Rc<Node>,
    pub edge: Rc<Node>,
    pub west: Rc<Node>,
    pub hub: Rc<Node>,
    pub web2: Rc<Node>,
}

impl Estate {
    pub const IDS: [&str; 4] = ["db1", "hub", "web1", "web2"];

    pub fn start(fleet: &Fleet, top_options: &str) -> Self {
        let top = fleet.master("top", &format!("{ABOVE_SYNDICS}{top_options}"));
        let east = fleet.syndic("east", &top, ABOVE_SYNDICS);
        let (edge, west) = (fleet.syndic("edge", &east, ""), fleet.syndic("west", &top, ""));
        let hub = fleet.minion("hub", &top, "grains: {role: hub, ipv4: [192.0.2.1]}");
        fleet.minion("web1", &east, "grains: {role: web, site: {rack: b7}, tags: [blue, old], ipv4: [192.0.2.130]}");
        let web2 = fleet.minion("web2", &edge, "grains: {role: web, site: {rack: c1}, ipv4: [198.51.100.2]}");
        fleet.minion("db1", &west, "grains: {role: db, tags: [blue], ipv4: [], ipv6: ['2001:db8::5'], 'a:b': c}");
        top.wait_for_minions(&Self::IDS);
        Self { top, east, edge, west, hub, web2 }
    }
}

/// The same return from each minion.
pub fn each(ids: &[&str], value: impl Into<Value>) -> Value {
    let value = value.into();
    ids.iter().map(|id| (*id, value.clone())).collect()
}

/// The keys of a map, in order.
#[track_caller]
pub fn keys_of(map: &Value) -> Vec<String> {
    let Some(map) = map.as_object() else { panic!("{map} is not a map") };
    let mut keys: Vec<_> = map.keys().cloned().collect();
    keys.sort();
    keys
}

/// Some entries of a map.
pub fn pick(map: &Value, keys: &[&str]) -> Value {
    keys.iter().map(|key| (*key, map[key].clone())).collect()
}

pub trait Operator {
    /// What a command that must succeed prints.
    fn data(&self, line: &str) -> Value;

    #[track_caller]
    fn returns_of(&self, jid: &str) -> Value {
        self.data(&format!("salt-run jobs.lookup_jid {jid}"))
    }

    #[track_caller]
    fn jobs_of(&self, function: &str) -> Vec<String> {
        keys_of(&self.data(&format!("salt-run jobs.list_jobs search_function={function}")))
    }

    #[track_caller]
    fn keys(&self, folder: &str) -> Value {
        self.data("salt-key -L")[folder].take()
    }

    /// Waits for a fact of `sylvite tree`, named by a JSON pointer. That sends no job.
    #[track_caller]
    fn wait_for_tree(&self, pointer: &str, expected: Value) {
        wait_eq(|| self.data("sylvite tree -c $CONF").pointer(pointer).cloned(), Some(expected));
    }
}

impl Operator for Node {
    #[track_caller]
    fn data(&self, line: &str) -> Value {
        self.json(line).ok().data()
    }
}
