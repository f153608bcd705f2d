//! Addresses and networks. The host's own are those in its grains.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;
use sylvite_common::Value;
use sylvite_common::capability::Grains;
use sylvite_common::function::{Error, Result};
use sylvite_common::glob::Glob;
use sylvite_macros::function;

/// Returns whether an address is in a network.
#[function("network.ip_in_subnet", example = "salt '*' network.ip_in_subnet 10.0.0.4 10.0.0.0/8", read_only)]
pub fn ip_in_subnet(ip_addr: String, cidr: String) -> Result<bool> {
    Ok(network(&cidr)?.contains(&network(&ip_addr)?.addr()))
}

/// Returns whether the host has an address in a network.
#[function("network.in_subnet", example = "salt '*' network.in_subnet 10.0.0.0/8", read_only)]
pub fn in_subnet(grains: &dyn Grains, cidr: String) -> Result<bool> {
    let (network, all) = (network(&cidr)?, ["ip4_interfaces", "ip6_interfaces"].map(|grain| own(grains, grain, None)));
    Ok(all.iter().flatten().any(|address| !address.is_loopback() && network.contains(address)))
}

/// Returns the network that an address is in.
#[function("network.calc_net", example = "salt '*' network.calc_net 10.1.2.3 255.255.0.0", read_only)]
pub fn calc_net(ip_addr: String, netmask: Option<String>) -> Result<String> {
    Ok(network(&netmask.map_or(ip_addr.clone(), |mask| format!("{ip_addr}/{mask}")))?.trunc().to_string())
}

/// Lists the host's IPv4 addresses.
#[function("network.ip_addrs", alias = "network.ipaddrs", example = "salt '*' network.ip_addrs eth0", read_only)]
pub fn ip_addrs(
    grains: &dyn Grains,
    /// Globs, with commas between them.
    interface: Option<String>,
    #[default(false)] include_loopback: bool,
    cidr: Option<String>,
    /// `public` or `private`.
    r#type: Option<String>,
) -> Result<Value> {
    let is_private =
        |it: &IpAddr| matches!(it, IpAddr::V4(it) if it.is_private() || it.is_loopback() || it.is_link_local());
    let mut found = own(grains, "ip4_interfaces", interface.as_deref());
    match r#type.as_deref() {
        Some(kind @ ("public" | "private")) => found.retain(|it| is_private(it) == (kind == "private")),
        Some(other) => return Err(Error::Invocation(format!("The type must be public or private, not '{other}'"))),
        None => {}
    }
    listed(found, include_loopback || interface.as_deref() == Some("lo"), cidr)
}

/// Lists the host's IPv6 addresses.
#[function("network.ip_addrs6", alias = "network.ipaddrs6", example = "salt '*' network.ip_addrs6 eth0", read_only)]
pub fn ip_addrs6(
    grains: &dyn Grains,
    /// Globs, with commas between them.
    interface: Option<String>,
    #[default(false)] include_loopback: bool,
    cidr: Option<String>,
) -> Result<Value> {
    let found = own(grains, "ip6_interfaces", interface.as_deref());
    listed(found, include_loopback || interface.as_deref() == Some("lo"), cidr)
}

fn own(grains: &dyn Grains, grain: &str, interfaces: Option<&str>) -> BTreeSet<IpAddr> {
    let (grains, globs) = (grains.current(), interfaces.unwrap_or("*").split(',').map(|it| Glob::new(it.trim())));
    let globs: Vec<Glob> = globs.collect();
    let all = grains.get(grain).and_then(Value::as_map).into_iter().flatten();
    let chosen = all.filter(|(name, _)| globs.iter().any(|glob| glob.matches(&name.py_str())));
    chosen
        .filter_map(|(_, addresses)| addresses.as_list())
        .flatten()
        .filter_map(|it| it.as_str()?.parse().ok())
        .collect()
}

fn listed(addresses: BTreeSet<IpAddr>, with_loopback: bool, cidr: Option<String>) -> Result<Value> {
    let within = cidr.as_deref().map(network).transpose()?;
    let is_wanted = |it: &&IpAddr| (with_loopback || !it.is_loopback()) && within.is_none_or(|net| net.contains(*it));
    Ok(addresses.iter().filter(is_wanted).map(IpAddr::to_string).collect())
}

/// An address alone, or with a prefix length or a mask.
fn network(text: &str) -> Result<IpNet> {
    let parsed = match text.split_once('/') {
        None => text.parse::<IpAddr>().ok().map(IpNet::from),
        Some((address, mask)) => {
            let length = mask.parse().ok().or_else(|| ipnet::ip_mask_to_prefix(mask.parse().ok()?).ok());
            address.parse().ok().zip(length).and_then(|(address, length)| IpNet::new(address, length).ok())
        }
    };
    parsed.ok_or_else(|| Error::Invocation(format!("'{text}' is not an address or a network")))
}
