//! NAPALM's return shapes, built from a profile's flat rows so that every device gives the same keys and types.

use std::net::IpAddr;

use sylvite_common::{Map, Value, map};

/// The fields of one function's rows, by type. A field that a row lacks gets NAPALM's value for "unknown".
#[derive(Debug)]
pub(crate) struct Shape {
    fun: &'static str,
    fields: &'static [(Type, &'static str)],
    /// The argument that narrows the rows, with the field that it is compared with.
    filters: &'static [(&'static str, &'static str)],
    nest: fn(Vec<Map>, &Map) -> Value,
}

#[derive(Clone, Copy, Debug)]
enum Type {
    Text,
    Mac,
    Flag,
    Whole,
    Number,
    Texts,
    Any,
}

use Type::{Any, Flag, Mac, Number, Text, Texts, Whole};

const SHAPES: &[Shape] = &[
    Shape {
        fun: "net.facts",
        fields: &[
            (Text, "hostname fqdn vendor model os_version serial_number"),
            (Number, "uptime"),
            (Texts, "interface_list"),
        ],
        filters: &[],
        nest: |rows, _| rows.into_iter().next().into(),
    },
    Shape {
        fun: "net.interfaces",
        fields: &[
            (Text, "name description"),
            (Flag, "is_up is_enabled"),
            (Mac, "mac_address"),
            (Whole, "mtu"),
            (Number, "speed last_flapped"),
        ],
        filters: &[],
        nest: |rows, _| rows.into_iter().map(|mut row| (take(&mut row, "name"), row.into())).collect::<Map>().into(),
    },
    Shape {
        fun: "net.ipaddrs",
        fields: &[(Text, "interface address"), (Whole, "prefix_length")],
        filters: &[],
        nest: addresses,
    },
    Shape {
        fun: "net.arp",
        fields: &[(Text, "interface ip"), (Mac, "mac"), (Number, "age")],
        filters: &[("interface", "interface"), ("ipaddr", "ip"), ("macaddr", "mac")],
        nest: |rows, _| rows.into(),
    },
    Shape {
        fun: "net.lldp",
        fields: &[
            (Text, "interface parent_interface remote_port remote_port_description remote_system_name"),
            (Text, "remote_system_description"),
            (Mac, "remote_chassis_id"),
            (Texts, "remote_system_capab remote_system_enable_capab"),
        ],
        filters: &[("interface", "interface")],
        nest: |rows, args| match args.get("interface").filter(|name| name.is_truthy() && rows.is_empty()) {
            Some(name) => map! { name.clone() => () }.into(),
            None => lists(rows, |row| vec![take(row, "interface")]),
        },
    },
    Shape {
        fun: "net.mac",
        fields: &[
            (Mac, "mac"),
            (Text, "interface"),
            (Whole, "vlan moves"),
            (Flag, "static active"),
            (Number, "last_move"),
        ],
        filters: &[("address", "mac"), ("interface", "interface"), ("vlan", "vlan")],
        nest: |rows, _| rows.into(),
    },
    Shape {
        fun: "route.show",
        fields: &[
            (Text, "prefix protocol next_hop outgoing_interface routing_table inactive_reason"),
            (Flag, "current_active last_active selected_next_hop"),
            (Whole, "age preference"),
            (Any, "protocol_attributes"),
        ],
        filters: &[],
        nest: routes,
    },
    Shape {
        fun: "bgp.neighbors",
        fields: &[
            (
                Flag,
                "up local_address_configured multihop multipath remove_private_as suppress_4byte_as local_as_prepend",
            ),
            (Text, "router_id local_address remote_address routing_table import_policy export_policy"),
            (Text, "connection_state previous_connection_state last_event"),
            (Whole, "local_as remote_as local_port remote_port input_messages output_messages input_updates"),
            (Whole, "output_updates messages_queued_out holdtime configured_holdtime keepalive configured_keepalive"),
            (Whole, "flap_count active_prefix_count received_prefix_count accepted_prefix_count"),
            (Whole, "suppressed_prefix_count advertised_prefix_count"),
        ],
        filters: &[("neighbor", "remote_address")],
        nest: |rows, _| lists(rows, |row| vec![vrf(&row["routing_table"]), row["remote_as"].clone()]),
    },
];

impl Shape {
    pub fn of(fun: &str) -> Option<&'static Self> {
        SHAPES.iter().find(|shape| shape.fun == fun)
    }

    pub fn names() -> Vec<&'static str> {
        SHAPES.iter().map(|shape| shape.fun).collect()
    }

    pub fn has_field(&self, name: &str) -> bool {
        self.typed().any(|(it, _)| it == name)
    }

    pub fn field_names(&self) -> Vec<&'static str> {
        self.typed().map(|(name, _)| name).collect()
    }

    pub fn assemble(&self, mut rows: Vec<Map>, args: &Map) -> Value {
        if self.fun == "net.facts" {
            rows = vec![first_known(rows)];
        }
        let typed =
            |mut row: Map| self.typed().map(|(name, it)| (name.into(), it.convert(take(&mut row, name)))).collect();
        let mut rows: Vec<Map> = rows.into_iter().map(typed).collect();
        for (name, kind) in self.typed() {
            let arg = self.filters.iter().find(|(_, field)| *field == name).and_then(|(arg, _)| args.get(*arg));
            if let Some(wanted) = arg.filter(|it| it.is_truthy()).map(|it| kind.convert(it.clone())) {
                rows.retain(|row| row.get(name) == Some(&wanted));
            }
        }
        (self.nest)(rows, args)
    }

    fn typed(&self) -> impl Iterator<Item = (&'static str, Type)> + use<> {
        self.fields.iter().flat_map(|(kind, names)| names.split(' ').map(|name| (name, *kind)))
    }
}

impl Type {
    fn convert(self, value: Value) -> Value {
        let text = || if value == Value::Null { String::new() } else { value.py_str().trim().to_owned() };
        let number = || text().parse::<f64>().ok().filter(|number| number.is_finite());
        match self {
            Text => text().into(),
            Mac => mac(&text()).into(),
            Flag if value.as_str().is_some() => {
                ["true", "yes", "up", "on", "1"].contains(&&*text().to_lowercase()).into()
            }
            Flag => value.is_truthy().into(),
            Whole => Value::Int(text().parse().ok().or_else(|| number().map(|it| it as i128)).unwrap_or(-1)),
            Number => number().unwrap_or(-1.0).into(),
            Texts => listed(value).into_iter().map(|item| Text.convert(item)).filter(Value::is_truthy).collect(),
            Any if value == Value::Null => Map::new().into(),
            Any => value,
        }
    }
}

fn listed(value: Value) -> Vec<Value> {
    match value {
        Value::List(items) => items,
        Value::Null => Vec::new(),
        one => vec![one],
    }
}

/// `AA:BB:CC:DD:EE:FF`, however the device writes it. What is no MAC address stays as it is.
fn mac(text: &str) -> String {
    let digits: Vec<char> = text.chars().filter(|it| !matches!(it, ':' | '-' | '.')).collect();
    let is_ip = text.parse::<IpAddr>().is_ok();
    if digits.len() != 12 || !digits.iter().all(char::is_ascii_hexdigit) || is_ip {
        return text.to_owned();
    }
    digits.chunks(2).map(String::from_iter).collect::<Vec<_>>().join(":").to_uppercase()
}

fn take(row: &mut Map, name: &str) -> Value {
    row.shift_remove(name).unwrap_or_default()
}

/// Several rows make one set of facts: the first that knows a fact wins, and their interfaces add up.
fn first_known(rows: Vec<Map>) -> Map {
    let (mut facts, mut interfaces) = (Map::new(), Vec::new());
    for mut row in rows {
        interfaces.extend(listed(take(&mut row, "interface_list")));
        row.retain(|_, value| *value != Value::Null && value.as_str() != Some(""));
        row.into_iter().for_each(|(name, value)| _ = facts.entry(name).or_insert(value));
    }
    facts.insert("interface_list".into(), interfaces.into());
    facts
}

/// The place in nested maps that the keys lead to, which is null if it is new.
fn place(root: &mut Value, keys: Vec<Value>) -> &mut Value {
    keys.into_iter().fold(root, |at, key| {
        if at.as_map().is_none() {
            *at = Map::new().into();
        }
        match at {
            Value::Map(map) => map.entry(key).or_default(),
            other => other,
        }
    })
}

fn lists(rows: Vec<Map>, keys: impl Fn(&mut Map) -> Vec<Value>) -> Value {
    let mut root = Map::new().into();
    for mut row in rows {
        match place(&mut root, keys(&mut row)) {
            Value::List(items) => items.push(row.into()),
            new => *new = vec![row].into(),
        }
    }
    root
}

/// An address may carry its prefix length.
fn addresses(rows: Vec<Map>, _: &Map) -> Value {
    let mut root = Map::new().into();
    for mut row in rows {
        let written = take(&mut row, "address").py_str();
        let (address, length) = written.split_once('/').unwrap_or((&written, ""));
        let length = length.parse().map_or_else(|_| take(&mut row, "prefix_length"), Value::Int);
        let Ok(address) = address.parse::<IpAddr>() else { continue };
        let family = if address.is_ipv4() { "ipv4" } else { "ipv6" };
        let keys = vec![take(&mut row, "interface"), family.into(), address.to_string().into()];
        *place(&mut root, keys) = map! { "prefix_length" => length }.into();
    }
    root
}

fn vrf(table: &Value) -> Value {
    if matches!(table.as_str(), Some("" | "default" | "master" | "inet.0")) { "global".into() } else { table.clone() }
}

/// A device that cannot look a route up gives all of them, so the choice is made here: a prefix names itself, and an
/// address the longest prefix that holds it in each table.
fn routes(mut rows: Vec<Map>, args: &Map) -> Value {
    let arg = |name| args.get(name).filter(|it| it.is_truthy()).map(Value::py_str);
    let prefix = |row: &Map| row["prefix"].as_str()?.parse::<ipnet::IpNet>().ok();
    if let Some(protocol) = arg("protocol") {
        rows.retain(|row| row["protocol"].py_str().eq_ignore_ascii_case(&protocol));
    }
    let destination = arg("destination").unwrap_or_default();
    if let Ok(wanted) = destination.parse::<ipnet::IpNet>() {
        rows.retain(|row| prefix(row) == Some(wanted.trunc()));
    } else if let Ok(address) = destination.parse::<IpAddr>() {
        rows.retain(|row| prefix(row).is_some_and(|it| it.contains(&address)));
        let length = |row: &Map| (row["routing_table"].py_str(), prefix(row).map(|it| it.prefix_len()));
        let mut lengths: Vec<_> = rows.iter().map(length).collect();
        lengths.sort_unstable();
        let longest: std::collections::HashMap<_, _> = lengths.into_iter().collect();
        rows.retain(|row| longest.get(&length(row).0) == Some(&length(row).1));
    }
    lists(rows, |row| vec![take(row, "prefix")])
}
