//! Matches an address or a network against the `ipv4` and `ipv6` grains.

use std::net::{IpAddr, Ipv4Addr};
use std::str::FromStr;

use ipnet::IpNet;

use super::TargetError;
use crate::Map;

#[derive(Clone, Debug)]
pub(super) struct Subnet(IpNet);

impl Subnet {
    pub fn matches(&self, grains: &Map) -> bool {
        let Some(grain) = grains.get(if self.0.addr().is_ipv4() { "ipv4" } else { "ipv6" }) else { return false };
        let items = grain.as_list().unwrap_or(std::slice::from_ref(grain));
        items.iter().filter_map(|item| address(item.as_str()?)).any(|address| self.0.contains(&address))
    }
}

impl FromStr for Subnet {
    type Err = TargetError;

    fn from_str(text: &str) -> Result<Self, TargetError> {
        let network = match text.split_once('/') {
            Some((base, mask)) => address(base).and_then(|base| IpNet::new(base, prefix_length(base, mask)?).ok()),
            None => address(text).map(IpNet::from),
        };
        match network {
            None => Err(TargetError::new(text, "expected an IP address, or a network such as 10.0.0.0/8")),
            Some(network) if network != network.trunc() => {
                Err(TargetError::new(text, format!("host bits are set; the network is {}", network.trunc())))
            }
            Some(network) => Ok(Self(network)),
        }
    }
}

/// Leaves out the zone of an address such as `fe80::1%eth0`.
fn address(text: &str) -> Option<IpAddr> {
    text.split('%').next()?.parse().ok()
}

/// Reads `24`, and for IPv4 also `255.255.255.0` and `0.0.0.255`.
fn prefix_length(base: IpAddr, mask: &str) -> Option<u8> {
    if mask.bytes().all(|byte| byte.is_ascii_digit()) {
        return mask.parse().ok();
    }
    let mask: Ipv4Addr = mask.parse().ok().filter(|_| base.is_ipv4())?;
    ipnet::ipv4_mask_to_prefix(mask).or_else(|_| ipnet::ipv4_mask_to_prefix(!mask)).ok()
}
