//! The host's interfaces and their addresses, as they are now.

use std::collections::BTreeSet;
use std::fs;
use std::net::IpAddr;

use ipnet::IpNet;
use nix::ifaddrs::getifaddrs;
use nix::net::if_::{InterfaceFlags, if_indextoname};
use nix::sys::socket::SockaddrStorage;
use sylvite_common::function::{Error, Function, Result};
use sylvite_common::glob::Glob;
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::function;
use sylvite_render::Place;

use super::addresses::{is_reserved, network};
use crate::system::words::{Commas, join};

pub const FUNCTIONS: &[Function] =
    functions![interfaces, interface, interface_ip, hw_addr, ip_addrs, ip_addrs6, in_subnet, subnets, subnets6];

#[derive(Default)]
struct Interface {
    name: String,
    is_up: bool,
    hardware: Option<[u8; 6]>,
    addresses: Vec<Address>,
}

struct Address {
    within: IpNet,
    broadcast: Option<IpAddr>,
    /// Such as `eth0:1`.
    label: String,
}

/// Returns every interface, with its addresses.
#[function("network.interfaces", example = "salt '*' network.interfaces", read_only)]
fn interfaces(_place: &Place) -> Result<Map> {
    Ok(Interface::all()?.iter().map(|it| ((&it.name).into(), it.describe().into())).collect())
}

/// Lists the IPv4 addresses of an interface, with their masks.
#[function("network.interface", example = "salt '*' network.interface eth0", read_only)]
fn interface(_place: &Place, iface: String) -> Result<Value> {
    field(&iface, "inet")
}

/// Returns the first IPv4 address of an interface.
#[function("network.interface_ip", example = "salt '*' network.interface_ip eth0", read_only)]
fn interface_ip(_place: &Place, iface: String) -> Result<Value> {
    let all = field(&iface, "inet")?;
    Ok(all.as_list().and_then(|it| it.first()?.get("address")).unwrap_or(&all).clone())
}

/// Returns the hardware address of an interface.
#[function("network.hw_addr", alias = "network.hwaddr", example = "salt '*' network.hw_addr eth0", read_only)]
fn hw_addr(_place: &Place, iface: String) -> Result<Value> {
    field(&iface, "hwaddr")
}

/// Lists the host's IPv4 addresses.
#[function("network.ip_addrs", alias = "network.ipaddrs", example = "salt '*' network.ip_addrs eth0", read_only)]
fn ip_addrs(
    _place: &Place,
    /// Globs, with commas between them.
    #[default(())]
    interface: Commas<String>,
    #[default(false)] include_loopback: bool,
    cidr: Option<String>,
    /// `public` or `private`.
    r#type: Option<String>,
) -> Result<Value> {
    if let Some(other) = r#type.as_ref().filter(|it| *it != "public" && *it != "private") {
        return Err(Error::Invocation(format!("The type must be public or private, not '{other}'")));
    }
    let is_wanted =
        |it: IpAddr| it.is_ipv4() && r#type.as_ref().is_none_or(|kind| is_reserved(it) == (kind == "private"));
    listed(&interface.0, include_loopback, cidr, is_wanted)
}

/// Lists the host's IPv6 addresses.
#[function("network.ip_addrs6", alias = "network.ipaddrs6", example = "salt '*' network.ip_addrs6 eth0", read_only)]
fn ip_addrs6(
    _place: &Place,
    /// Globs, with commas between them.
    #[default(())]
    interface: Commas<String>,
    #[default(false)] include_loopback: bool,
    cidr: Option<String>,
) -> Result<Value> {
    listed(&interface.0, include_loopback, cidr, |it| it.is_ipv6())
}

/// Returns whether the host has an address in a network.
#[function("network.in_subnet", example = "salt '*' network.in_subnet 10.0.0.0/8", read_only)]
fn in_subnet(_place: &Place, cidr: String) -> Result<bool> {
    Ok(listed(&[], false, Some(cidr), |_| true)?.is_truthy())
}

/// Lists the IPv4 networks that the host is in.
#[function("network.subnets", example = "salt '*' network.subnets", read_only)]
fn subnets(_place: &Place, #[default(())] interfaces: Commas<String>) -> Result<Value> {
    networks(&interfaces.0, IpAddr::is_ipv4)
}

/// Lists the IPv6 networks that the host is in.
#[function("network.subnets6", example = "salt '*' network.subnets6", read_only)]
fn subnets6(_place: &Place) -> Result<Value> {
    networks(&[], IpAddr::is_ipv6)
}

impl Interface {
    fn all() -> Result<Vec<Self>> {
        let mut all: Vec<Self> = Vec::new();
        for entry in getifaddrs().map_err(|why| format!("Cannot list interfaces: {why}"))? {
            let name = entry.interface_name.split(':').next().unwrap_or_default();
            let at = all.iter().position(|it| it.name == name).unwrap_or_else(|| {
                all.push(Self {
                    name: name.into(),
                    is_up: entry.flags.contains(InterfaceFlags::IFF_UP),
                    ..Self::default()
                });
                all.len() - 1
            });
            let link = entry.address.as_ref().and_then(|it| it.as_link_addr()).filter(|it| it.halen() == 6);
            all[at].hardware = all[at].hardware.or(link.and_then(|it| it.addr()));
            let within =
                ip(entry.address).zip(ip(entry.netmask)).and_then(|(it, mask)| IpNet::with_netmask(it, mask).ok());
            // The C library repeats an address that has no broadcast address.
            let broadcast = ip(entry.broadcast).filter(|it| Some(*it) != ip(entry.address) && !it.is_unspecified());
            all[at].addresses.extend(within.map(|within| Address { within, broadcast, label: entry.interface_name }));
        }
        Ok(all)
    }

    fn describe(&self) -> Map {
        let mut all = map! { "up" => self.is_up };
        all.extend(self.parent().map(|it| ("parent".into(), it.into())));
        all.extend(self.hardware.map(|it| ("hwaddr".into(), it.map(|byte| format!("{byte:02x}")).join(":").into())));
        let mut seen = BTreeSet::new();
        for address in &self.addresses {
            let (key, mut fields) = match address.within {
                IpNet::V6(_) => ("inet6", Map::new()),
                _ if seen.insert(address.within.trunc()) => ("inet", Map::new()),
                _ => ("secondary", map! { "type" => "inet" }),
            };
            fields.extend(address.describe());
            if let Value::List(list) = all.entry(key.into()).or_insert(Value::List(Vec::new())) {
                list.push(fields.into());
            }
        }
        all
    }

    /// What `ip link` shows after an `@`. The other end of a veth may be in another namespace, and has no name here.
    fn parent(&self) -> Option<String> {
        let index = |name: &str, file| {
            fs::read_to_string(format!("/sys/class/net/{name}/{file}")).ok()?.trim().parse::<u32>().ok()
        };
        let (own, link) = (index(&self.name, "ifindex")?, index(&self.name, "iflink")?);
        let is_linked = |name: &String| {
            index(name, "iflink") == Some(own)
                || fs::exists(format!("/sys/class/net/{}/lower_{name}", self.name)).unwrap_or(false)
        };
        let name = if_indextoname(link).ok().and_then(|it| it.into_string().ok()).filter(is_linked);
        (link != own).then(|| name.unwrap_or(if link == 0 { "NONE".into() } else { format!("if{link}") }))
    }
}

impl Address {
    fn describe(&self) -> Map {
        let address = self.within.addr().to_string();
        let IpNet::V6(within) = self.within else {
            let (mask, broadcast) = (self.within.netmask().to_string(), self.broadcast.map(|it| it.to_string()));
            return map! { "address" => address, "netmask" => mask, "broadcast" => broadcast, "label" => &self.label };
        };
        let scope = match within.addr() {
            it if it.is_loopback() => "host",
            it if it.is_unicast_link_local() => "link",
            _ => "global",
        };
        map! { "address" => address, "prefixlen" => within.prefix_len().to_string(), "scope" => scope }
    }
}

fn ip(address: Option<SockaddrStorage>) -> Option<IpAddr> {
    let address = address?;
    address.as_sockaddr_in().map(|it| it.ip().into()).or(address.as_sockaddr_in6().map(|it| it.ip().into()))
}

/// Templates that name a missing interface get a sentence in Salt, and render.
fn field(name: &str, key: &str) -> Result<Value> {
    let all = Interface::all()?;
    Ok(match all.iter().find(|it| it.name == name) {
        Some(found) => found.describe().shift_remove(key).unwrap_or("".into()),
        None => format!(
            "Interface \"{name}\" not in available interfaces: \"{}\"",
            join(all.iter().map(|it| &it.name), "\", \"")
        )
        .into(),
    })
}

/// Without globs, those of every interface.
fn own(globs: &[String]) -> Result<impl Iterator<Item = IpNet>> {
    let is_chosen = |it: &Interface| globs.is_empty() || globs.iter().any(|glob| Glob::new(glob).matches(&it.name));
    Ok(Interface::all()?.into_iter().filter(is_chosen).flat_map(|it| it.addresses).map(|it| it.within))
}

fn listed(
    globs: &[String],
    with_loopback: bool,
    cidr: Option<String>,
    is_wanted: impl Fn(IpAddr) -> bool,
) -> Result<Value> {
    let (within, with_loopback) = (cidr.as_deref().map(network).transpose()?, with_loopback || globs == ["lo"]);
    let all: BTreeSet<IpAddr> =
        own(globs)?.map(|it| it.addr()).filter(|it| with_loopback || !it.is_loopback()).collect();
    Ok(all
        .iter()
        .filter(|it| is_wanted(**it) && within.is_none_or(|net| net.contains(*it)))
        .map(IpAddr::to_string)
        .collect())
}

fn networks(globs: &[String], is_wanted: fn(&IpAddr) -> bool) -> Result<Value> {
    let all = own(globs)?.filter(|it| is_wanted(&it.addr()) && !it.addr().is_loopback()).map(|it| it.trunc());
    Ok(all.collect::<BTreeSet<_>>().iter().map(IpNet::to_string).collect())
}
