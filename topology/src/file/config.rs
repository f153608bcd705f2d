//! The options of each node's config files.

use std::net::Ipv6Addr;

use sylvite_common::{Map, Value, map};

use super::{Daemon, Kind, Node, Role, Topology, scope, trial};

impl Topology {
    /// One config file of a node. `finger` is the fingerprint of the master above it, once that has a key.
    pub fn config(&self, node: &Node, role: Role, finger: Option<&str>) -> Map {
        let settings = node.settings(role).into_iter();
        let kept = settings.filter(|setting| self.trial_dir.is_none() || trial::allows(&setting.name));
        let mut options: Map = kept.map(|setting| ((&setting.name).into(), setting.value.clone())).collect();
        match role {
            Role::Master => self.add_master(node, finger, &mut options),
            Role::Minion => self.add_minion(node, finger, &mut options),
        }
        if let Some(dir) = &self.trial_dir {
            trial::add(format!("{dir}/{}", node.id), role, &mut options);
        }
        options
    }

    fn add_master(&self, node: &Node, finger: Option<&str>, options: &mut Map) {
        let syndics = self.accepted_by(node).filter(|below| below.runs(Daemon::Syndic));
        let scopes: Map = syndics.map(|syndic| ((&syndic.id).into(), self.scope(syndic))).collect();
        options.extend(map! { "link_port" => u32::from(node.port), "order_masters" => !scopes.is_empty() });
        // Masters that share a host have no ports for Salt's wire unless the file gives them some.
        options.entry("link".into()).or_insert("required".into());
        if !scopes.is_empty() {
            options.insert("syndics".into(), scopes.into());
        }
        if node.host.parse::<Ipv6Addr>().is_ok() {
            options.entry("ipv6".into()).or_insert(true.into());
        }
        if let Some(above) = self.above(node).filter(|_| node.kind == Kind::Syndic) {
            options.extend(map! { "syndic_master" => &above.host, "syndic_link_port" => u32::from(above.port) });
            options.extend(finger.map(|finger| ("syndic_finger".into(), finger.into())));
        }
    }

    fn add_minion(&self, node: &Node, finger: Option<&str>, options: &mut Map) {
        options.insert("id".into(), (&node.id).into());
        options.entry("link".into()).or_insert("required".into());
        if let Some(above) = self.above(node) {
            options.extend(map! { "master" => &above.host, "link_port" => u32::from(above.port) });
            options.extend(finger.map(|finger| ("master_finger".into(), finger.into())));
        }
        let grains = node.layers.grains();
        if node.runs_minion && !grains.is_empty() {
            options.insert("grains".into(), grains.into());
        }
    }

    /// The minions behind a syndic, and whatever it or a syndic below it is granted besides.
    fn scope(&self, syndic: &Node) -> Value {
        let behind = self.nodes[syndic.below.clone()].iter().filter(|node| node.runs_minion);
        let mut patterns = scope::exactly(behind.map(|node| node.id.as_str()));
        patterns.extend(self.family(syndic).iter().flat_map(|node| node.scope.clone()));
        patterns.sort();
        patterns.dedup();
        map! { "minions" => patterns }.into()
    }
}
