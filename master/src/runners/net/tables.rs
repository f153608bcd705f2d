//! One device's answers, as the rows that Salt's `net.find` has.

use sylvite_common::{Map, MinionId, Value, map};

use super::is_part_of;
use crate::publish::Said;

pub const SOURCES: [&str; 5] = ["net.interfaces", "net.ipaddrs", "net.arp", "net.mac", "net.lldp"];

pub struct Tables {
    pub interfaces: Vec<Value>,
    pub arp: Vec<Value>,
    pub mac: Vec<Value>,
    pub lldp: Vec<Value>,
}

impl Tables {
    /// A table that the device does not have is empty. It is an error if it gives none.
    pub fn read(id: &MinionId, said: &Said) -> Result<Self, String> {
        if (0..SOURCES.len()).all(|at| said.value(at).is_err()) {
            return Err(said.value(0).err().unwrap_or_default());
        }
        let out = |at| said.value(at).ok().and_then(|it| it.get("out"));
        let by_name = |at| out(at).and_then(Value::as_map).into_iter().flatten().map(|(name, it)| (name.py_str(), it));
        let listed = |at| out(at).and_then(Value::as_list).unwrap_or_default().iter();
        let row = |name: &str, source: &Value, keys: &[(&str, &str)]| {
            let mut row = map! { "device" => id, "interface" => name };
            row.extend(keys.iter().map(|(to, from)| (Value::from(*to), field(source, from, to))));
            row
        };
        let interface = |(name, it): (String, &Value)| {
            let keys = [("interface_description", "description"), ("is_up", "is_up"), ("is_enabled", "is_enabled")];
            let mut row = row(&name, it, &[&keys[..], &[("speed", "speed"), ("mac", "mac_address")]].concat());
            let ips = by_name(1).filter(|it| is_part_of(&it.0, &name)).flat_map(|it| addresses(it.1));
            row.insert("ips".into(), ips.collect());
            row.into()
        };
        let entry = |it: &Value, keys: &[&str]| {
            row(&text(it, "interface"), it, &keys.iter().map(|key| (*key, *key)).collect::<Vec<_>>()).into()
        };
        #[rustfmt::skip]
        let of_neighbour = [
            ("parent_interface", "parent_interface"), ("remote_chassis_id", "remote_chassis_id"),
            ("remote_port_id", "remote_port"), ("remote_port_descr", "remote_port_description"),
            ("remote_system_name", "remote_system_name"), ("remote_system_descr", "remote_system_description"),
        ];
        let neighbours = by_name(4)
            .flat_map(|(name, all)| all.as_list().unwrap_or_default().iter().map(move |it| (name.clone(), it)));
        Ok(Self {
            interfaces: by_name(0).map(interface).collect(),
            arp: listed(2).map(|it| entry(it, &["mac", "ip", "age"])).collect(),
            mac: listed(3).map(|it| entry(it, &["mac", "vlan", "static", "active", "moves", "last_move"])).collect(),
            lldp: neighbours.map(|(name, it)| row(&name, it, &of_neighbour).into()).collect(),
        })
    }
}

fn field(source: &Value, from: &str, to: &str) -> Value {
    let mac = ["mac", "remote_chassis_id"].contains(&to).then(|| mac_of(&text(source, from))).flatten();
    mac.map_or_else(|| source.get(from).cloned().into(), Value::from)
}

fn addresses(families: &Value) -> Vec<String> {
    let all = ["ipv4", "ipv6"].into_iter().filter_map(|it| families.get(it)?.as_map()).flat_map(Map::iter);
    all.map(|(address, it)| format!("{}/{}", address.py_str(), text(it, "prefix_length"))).collect()
}

/// In capitals and with colons, from any of the usual spellings.
pub fn mac_of(word: &str) -> Option<String> {
    let digits: Vec<char> = word.chars().filter(|c| !":.-".contains(*c)).map(|c| c.to_ascii_uppercase()).collect();
    let is_mac = digits.len() == 12 && digits.iter().all(char::is_ascii_hexdigit);
    is_mac.then(|| digits.chunks(2).map(String::from_iter).collect::<Vec<_>>().join(":"))
}

pub fn text(row: &Value, key: &str) -> String {
    row.get(key).filter(|it| **it != Value::Null).map(Value::py_str).unwrap_or_default()
}
