//! Interfaces, addresses and routes.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use sylvite_common::{Map, Value, map};

use super::Root;

pub struct Interfaces(Vec<Interface>);

#[derive(Default)]
struct Interface {
    name: String,
    hardware: Option<[u8; 6]>,
    addresses: Vec<IpAddr>,
}

impl Interfaces {
    pub fn list() -> Self {
        let mut all: Vec<Interface> = Vec::new();
        let entries = nix::ifaddrs::getifaddrs().inspect_err(|why| tracing::warn!("cannot list interfaces: {why}"));
        for entry in entries.into_iter().flatten() {
            // `eth0:1` is a label on an address of `eth0`.
            let name = entry.interface_name.split(':').next().unwrap_or_default();
            let at = all.iter().position(|it| it.name == name).unwrap_or_else(|| {
                all.push(Interface { name: name.into(), ..Interface::default() });
                all.len() - 1
            });
            let (interface, Some(address)) = (&mut all[at], entry.address) else { continue };
            interface.addresses.extend(address.as_sockaddr_in().map(|it| IpAddr::from(it.ip())));
            interface.addresses.extend(address.as_sockaddr_in6().map(|it| IpAddr::from(it.ip())));
            interface.hardware =
                interface.hardware.or(address.as_link_addr().filter(|it| it.halen() == 6).and_then(|it| it.addr()));
        }
        Self(all)
    }

    /// Every address but those of loopback, IPv4 first.
    pub fn outward(&self) -> Vec<IpAddr> {
        self.addresses().into_iter().filter(|address| !address.is_loopback()).collect()
    }

    pub fn grains(&self) -> Map {
        let by_interface = |wanted: fn(&IpAddr) -> bool| -> Map {
            self.0.iter().map(|it| (it.name.as_str().into(), as_text(&it.addresses, wanted))).collect()
        };
        let hardware = |it: &Interface| {
            Some((it.name.as_str().into(), it.hardware?.map(|byte| format!("{byte:02x}")).join(":").into()))
        };
        map! {
            "ipv4" => as_text(&self.addresses(), IpAddr::is_ipv4),
            "ipv6" => as_text(&self.addresses(), IpAddr::is_ipv6),
            "ip_interfaces" => by_interface(|_| true),
            "ip4_interfaces" => by_interface(IpAddr::is_ipv4),
            "ip6_interfaces" => by_interface(IpAddr::is_ipv6),
            "hwaddr_interfaces" => self.0.iter().filter_map(hardware).collect::<Map>(),
        }
    }

    fn addresses(&self) -> BTreeSet<IpAddr> {
        self.0.iter().flat_map(|interface| &interface.addresses).copied().collect()
    }
}

pub fn as_text<'a>(addresses: impl IntoIterator<Item = &'a IpAddr>, wanted: fn(&IpAddr) -> bool) -> Value {
    addresses.into_iter().filter(|address| wanted(address)).map(IpAddr::to_string).collect()
}

/// Each is the gateway's address, True for a default route without one, or False.
pub fn gateways(root: Root) -> Map {
    let ip4 = first_line(root, "/proc/net/route", |row| match row {
        [_, "00000000", gateway, _, _, _, _, "00000000", ..] => {
            Some(Ipv4Addr::from(u32::from_str_radix(gateway, 16).ok()?.to_ne_bytes()).into())
        }
        _ => None,
    });
    // The kernel keeps a default route on `lo` that only refuses.
    let ip6 = first_line(root, "/proc/net/ipv6_route", |row| match row {
        [_, "00", _, _, gateway, .., device] if *device != "lo" => {
            Some(Ipv6Addr::from(u128::from_str_radix(gateway, 16).ok()?).into())
        }
        _ => None,
    });
    let grain = |gateway: Option<IpAddr>| match gateway {
        Some(address) if !address.is_unspecified() => Value::from(address.to_string()),
        _ => gateway.is_some().into(),
    };
    map! { "ip_gw" => ip4.or(ip6).is_some(), "ip4_gw" => grain(ip4), "ip6_gw" => grain(ip6) }
}

/// A router may hold a million routes, so the table is never read whole into memory.
fn first_line(root: Root, path: &str, pick: fn(&[&str]) -> Option<IpAddr>) -> Option<IpAddr> {
    let lines = BufReader::new(File::open(root.path(path)).ok()?).lines();
    lines.map_while(Result::ok).find_map(|line| pick(&line.split_whitespace().collect::<Vec<_>>()))
}

#[cfg(test)]
mod tests {
    use super::super::{from_files, shown};
    use super::*;

    fn check(ip4: &str, ip6: &str, expected: &str) {
        let found = from_files(&[("/proc/net/route", ip4), ("/proc/net/ipv6_route", ip6)], gateways);
        assert_eq!(shown(&found, "ip_gw ip4_gw ip6_gw"), expected);
    }

    #[test]
    fn finds_default_routes() {
        let via = u32::from_ne_bytes([192, 0, 2, 1]);
        let ip6 = |gateway: u128, device| format!("{0:032x} 00 {0:032x} 00 {gateway:032x} 400 1 0 3 {device}\n", 0);
        check(&format!("eth0\t00000000\t{via:08X}\t3\t0\t0\t0\t00000000\t0"), &ip6(0, "lo"), "True|192.0.2.1|False");
        check("ppp0 00000000 00000000 1 0 0 0 00000000 0", &ip6(0xfd00 << 112 | 1, "eth0"), "True|True|fd00::1");
        check("tun0 00000000 00000000 1 0 0 0 00000080 0", "", "False|False|False");
    }
}
