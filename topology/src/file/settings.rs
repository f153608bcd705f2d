//! The grains and config options that a node has of its own or takes from `defaults`.

use std::collections::BTreeMap;
use std::sync::Arc;

use sylvite_common::{Map, Value};

use super::item::{Findings, Item, expected};
use super::{Node, Role};

/// Options that would contradict what is rendered, and what to do about each.
const RESERVED: [(&str, &str); 7] = [
    ("id append_domain", "a node's id is its name in this file"),
    ("grains", "write `grains` beside the options, not among them"),
    ("link_port ret_port master_port syndic_link_port syndic_master_port", "set `port` on the master or syndic"),
    (
        "master master_type file_client master_finger syndic_master syndic_finger",
        "a node's master is the one above it in this file",
    ),
    ("order_masters syndics", "it follows from the `syndics` in this file, and from their `scope`"),
    ("root_dir pki_dir append_minionid_config_dirs", "config and keys are rendered at their default paths"),
    ("include default_include", "put further files in the host's master.d or minion.d"),
];

/// A config option as the file has it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Setting {
    pub name: String,
    pub value: Value,
    pub line: usize,
}

/// From the outermost `defaults` to a node's own, shared between the nodes that have them.
#[derive(Clone, Debug, Default)]
pub(super) struct Layers(Vec<Arc<Layer>>);

#[derive(Debug)]
struct Layer {
    port: Option<u16>,
    grains: Map,
    master: Vec<Setting>,
    minion: Vec<Setting>,
}

impl Layers {
    /// These layers, and over them the one that `item` holds.
    pub fn with(&self, item: &Item<'_>, findings: &mut Findings) -> Self {
        let layer = Layer {
            port: item.parse("port", findings, port),
            grains: item.parse("grains", findings, grains).unwrap_or_default(),
            master: options(item.get("master_config"), findings),
            minion: options(item.get("minion_config"), findings),
        };
        Self(self.0.iter().cloned().chain([Arc::new(layer)]).collect())
    }

    pub fn port(&self) -> Option<u16> {
        self.0.iter().rev().find_map(|layer| layer.port)
    }

    pub fn grains(&self) -> Map {
        self.0.iter().flat_map(|layer| layer.grains.clone()).collect()
    }
}

impl Node {
    /// The options that the file gives to one of the node's config files, by name.
    pub fn settings(&self, role: Role) -> Vec<&Setting> {
        let all = self.layers.0.iter().flat_map(|it| if role == Role::Master { &it.master } else { &it.minion });
        all.map(|setting| (&setting.name, setting)).collect::<BTreeMap<_, _>>().into_values().collect()
    }
}

fn port(value: &Value) -> Result<u16, String> {
    let port = value.py_str().trim().parse().ok().filter(|&port| port > 0);
    port.ok_or_else(|| expected("a port from 1 to 65535", value))
}

fn grains(value: &Value) -> Result<Map, String> {
    let grains = value.as_map().ok_or_else(|| expected("a map of names to values", value))?;
    // `{role:web}` is valid YAML: one name, with no value.
    let lacks_space = |name: &Value, value: &Value| *value == Value::Null && name.py_str().contains(':');
    match grains.iter().find(|(name, value)| lacks_space(name, value)) {
        Some((name, _)) => Err(format!("{} needs a space after its colon", name.py_repr())),
        None => Ok(grains.clone()),
    }
}

fn options(item: Option<Item<'_>>, findings: &mut Findings) -> Vec<Setting> {
    let Some(item) = item else { return Vec::new() };
    if item.value.as_map().is_none() {
        item.report(expected("lines of `option: value`", item.value), findings);
    }
    let mut settings = Vec::new();
    for (name, option) in item.entries().map(|(name, option)| (name.py_str(), option)) {
        match RESERVED.iter().find(|(names, _)| names.split(' ').any(|reserved| reserved == name)) {
            Some((_, advice)) => option.report(format_args!("it cannot be set here; {advice}"), findings),
            None => settings.push(Setting { name, value: option.value.clone(), line: option.line() }),
        }
    }
    settings
}
