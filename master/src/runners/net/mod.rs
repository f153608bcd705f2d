//! `net.find`: where an address, a MAC or an interface is in the network.

mod tables;

use std::net::IpAddr;

use ipnet::IpNet;
use sylvite_common::function::{Error, Function, Reply, Result};
use sylvite_common::job::Call;
use sylvite_common::{Map, Value, functions};
use sylvite_macros::function;
use sylvite_modules::orchestration::target;
use tables::{SOURCES, Tables, mac_of, text};

use super::Runner;
use crate::publish::{Asking, preview};

pub(super) const FUNCTIONS: &[Function] = functions![find];

/// Salt's, and `mac`.
#[rustfmt::skip]
const SECTIONS: [&str; 18] = [
    "int_net", "int_descr", "int_name", "int_ip", "int_mac", "int_device", "lldp_descr", "lldp_int", "lldp_device",
    "lldp_mac", "lldp_device_int", "mac", "mac_device", "mac_int", "arp_device", "arp_int", "arp_mac", "arp_ip",
];

enum Wanted {
    Vlan(i128),
    Mac(String),
    /// An address is a network of one.
    Network(IpNet),
    Name(String),
}

/// Asks the devices where an address, a network, a MAC, a VLAN, an interface, a device or a description is. It fails
/// if it is nowhere.
#[function("net.find", example = "salt-run net.find 192.0.2.7", read_only)]
async fn find(
    runner: &Runner,
    addr: Value,
    /// Of the interfaces whose network holds the address, only those with the longest prefix.
    #[default(true)]
    best: bool,
    /// Leave out the sections that are empty.
    #[default(true)]
    display: bool,
    /// Whom to ask. By default it is every proxied device.
    tgt: Option<Value>,
    #[default("glob")] tgt_type: String,
) -> Result<Reply> {
    let (wanted, master) = (Wanted::read(&addr)?, &runner.master);
    let target = tgt.map_or_else(|| target(&"kernel:proxy".into(), "grain"), |tgt| target(&tgt, &tgt_type))?;
    let ids = preview(master, &target).await?;
    let mut asking = Asking::new(master, &runner.who, None);
    asking.send(if let Some(sight) = runner.sight() { sight.minions(ids) } else { ids }, SOURCES.map(Call::new).into());
    let (mut rows, mut unanswered) = (Vec::new(), Map::new());
    while let Some((id, said)) = runner.unless_interrupted(asking.next()).await? {
        match Tables::read(&id, &said) {
            Ok(tables) => rows.extend(wanted.among(&tables, id.as_str())),
            Err(why) => _ = unanswered.insert((&id).into(), why.into()),
        }
    }
    if let (Wanted::Network(net), true) = (&wanted, best) {
        let longest = rows.iter().filter(|it| it.0 == "int_net").filter_map(|it| overlap(&it.1, net)).max();
        rows.retain(|(section, row)| *section != "int_net" || overlap(row, net) == longest);
    }
    rows.sort_by_key(|(_, row)| text(row, "device"));
    let section = |name| (name, rows.iter().filter(|it| it.0 == name).map(|it| it.1.clone()).collect::<Vec<_>>());
    let shown = SECTIONS.map(section).into_iter().filter(|it| !display || !it.1.is_empty());
    let mut found: Map = shown.map(|(name, rows)| (name.into(), rows.into())).collect();
    found.extend((!unanswered.is_empty()).then(|| ("unanswered".into(), unanswered.into())));
    Ok(Reply::new(found, rows.is_empty().into()))
}

impl Wanted {
    fn read(addr: &Value) -> Result<Self> {
        let word = addr.py_str().trim().to_owned();
        let network = word.parse().ok().or_else(|| word.parse::<IpAddr>().ok().map(IpNet::from));
        match (addr.as_int(), network, mac_of(&word)) {
            (Some(vlan @ 1..=4095), ..) => Ok(Self::Vlan(vlan)),
            (_, Some(network), _) => Ok(Self::Network(network)),
            (_, _, Some(mac)) => Ok(Self::Mac(mac)),
            // YAML reads 10:20:30:40:50:59 as a number.
            (Some(_), ..) => {
                Err(Error::Invocation("Argument 'addr' is no VLAN; put a MAC in quotes, or use dashes".into()))
            }
            _ if word.is_empty() || *addr == Value::Null => Err(Error::Invocation("Argument 'addr' is empty".into())),
            _ => Ok(Self::Name(word)),
        }
    }

    /// Each row with its section.
    fn among(&self, Tables { interfaces, arp, mac, lldp }: &Tables, device: &str) -> Vec<(&'static str, Value)> {
        let mut found = Vec::new();
        let mut add = |section, rows: &[Value], is_it: &dyn Fn(&Value) -> bool| {
            found.extend(rows.iter().filter(|row| is_it(row)).map(|row| (section, row.clone())));
        };
        match self {
            Self::Vlan(vlan) => add("mac", mac, &|row| text(row, "vlan") == vlan.to_string()),
            Self::Mac(wanted) => {
                for (section, rows) in [("int_mac", interfaces), ("mac", mac), ("arp_mac", arp)] {
                    add(section, rows, &|row| text(row, "mac") == *wanted);
                }
                add("lldp_mac", lldp, &|row| text(row, "remote_chassis_id") == *wanted);
            }
            Self::Network(net) => {
                let is_address = net.prefix_len() == net.max_prefix_len();
                add("int_net", interfaces, &|row| overlap(row, net).is_some());
                add("int_ip", interfaces, &|row| is_address && networks(row).any(|it| it.addr() == net.addr()));
                add("arp_ip", arp, &|row| text(row, "ip").parse::<IpAddr>().is_ok_and(|it| net.contains(&it)));
            }
            Self::Name(name) => {
                let has = |row: &Value, key: &str| text(row, key).to_lowercase().contains(&name.to_lowercase());
                let remote = ["remote_system_name", "remote_system_descr", "remote_port_descr", "remote_chassis_id"];
                add("int_descr", interfaces, &|row| has(row, "interface_description"));
                add("lldp_descr", lldp, &|row| remote.iter().any(|key| has(row, key)));
                for (section, rows) in
                    [("int_name", interfaces), ("lldp_int", lldp), ("mac_int", mac), ("arp_int", arp)]
                {
                    add(section, rows, &|row| is_part_of(&text(row, "interface"), name));
                }
                for (section, rows) in
                    [("int_device", interfaces), ("lldp_device", lldp), ("mac_device", mac), ("arp_device", arp)]
                {
                    add(section, rows, &|_| name == device);
                }
            }
        }
        let owners: Vec<_> = found
            .iter()
            .filter(|it| ["int_ip", "int_mac"].contains(&it.0))
            .map(|it| text(&it.1, "interface"))
            .collect();
        let beside = lldp.iter().filter(|row| owners.contains(&text(row, "interface")));
        found.extend(beside.map(|row| ("lldp_device_int", row.clone())));
        found
    }
}

/// `ge-0/0/1.0` is a part of `ge-0/0/1`, and `ge-0/0/10` is not.
fn is_part_of(interface: &str, name: &str) -> bool {
    interface.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

fn networks(row: &Value) -> impl Iterator<Item = IpNet> {
    row.get("ips").and_then(Value::as_list).unwrap_or_default().iter().filter_map(|it| it.as_str()?.parse().ok())
}

/// The longest prefix among the interface's networks that hold this one, or lie in it.
fn overlap(row: &Value, net: &IpNet) -> Option<u8> {
    networks(row).filter(|it| it.contains(net) || net.contains(it)).map(|it| it.prefix_len()).filter(|it| *it > 0).max()
}
