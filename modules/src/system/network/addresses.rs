//! Sums on addresses and networks.

use std::net::IpAddr;

use ipnet::IpNet;
use sylvite_common::function::{Error, Function, Result};
use sylvite_common::{Map, functions, map};
use sylvite_macros::function;

pub const FUNCTIONS: &[Function] = functions![ip_in_subnet, calc_net, convert_cidr, is_private, is_loopback];

/// What IANA lists as not globally reachable.
const PRIVATE: &str = "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 \
    192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 \
    ::/127 64:ff9b:1::/48 100::/64 2001::/23 2001:db8::/32 2002::/16 fc00::/7 fe80::/10";

/// Returns whether an address is in a network.
#[function("network.ip_in_subnet", example = "salt '*' network.ip_in_subnet 10.0.0.4 10.0.0.0/8", read_only)]
fn ip_in_subnet(ip_addr: String, cidr: String) -> Result<bool> {
    Ok(network(&cidr)?.contains(&network(&ip_addr)?.addr()))
}

/// Returns the network that an address is in.
#[function("network.calc_net", example = "salt '*' network.calc_net 10.1.2.3 255.255.0.0", read_only)]
fn calc_net(ip_addr: String, netmask: Option<String>) -> Result<String> {
    Ok(network(&netmask.map_or(ip_addr.clone(), |mask| format!("{ip_addr}/{mask}")))?.trunc().to_string())
}

/// Returns the first address, the mask and the last address of a network.
#[function("network.convert_cidr", example = "salt '*' network.convert_cidr 10.1.0.0/16", read_only)]
fn convert_cidr(cidr: String) -> Result<Map> {
    let it = network(&cidr)?;
    let [network, mask, last] = [it.network(), it.netmask(), it.broadcast()].map(|it| it.to_string());
    Ok(map! { "network" => network, "netmask" => mask, "broadcast" => last })
}

/// Returns whether an address is one that the internet does not route.
#[function("network.is_private", example = "salt '*' network.is_private 10.0.0.4", read_only)]
fn is_private(ip_addr: String) -> Result<bool> {
    Ok(is_reserved(network(&ip_addr)?.addr()))
}

/// Returns whether an address is one of loopback.
#[function("network.is_loopback", example = "salt '*' network.is_loopback 127.0.0.1", read_only)]
fn is_loopback(ip_addr: String) -> Result<bool> {
    Ok(network(&ip_addr)?.addr().to_canonical().is_loopback())
}

pub fn is_reserved(address: IpAddr) -> bool {
    PRIVATE.split(' ').filter_map(|it| it.parse::<IpNet>().ok()).any(|it| it.contains(&address.to_canonical()))
}

/// An address alone, or with a prefix length or a mask.
pub fn network(text: &str) -> Result<IpNet> {
    let parsed = match text.split_once('/') {
        None => text.parse::<IpAddr>().ok().map(IpNet::from),
        Some((address, mask)) => {
            let length = mask.parse().ok().or_else(|| ipnet::ip_mask_to_prefix(mask.parse().ok()?).ok());
            address.parse().ok().zip(length).and_then(|(address, length)| IpNet::new(address, length).ok())
        }
    };
    parsed.ok_or_else(|| Error::Invocation(format!("'{text}' is not an address or a network")))
}
