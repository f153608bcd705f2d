//! The functions that a profile answers.

use std::net::IpAddr;

use sylvite_common::{Map, Value, map};
use sylvite_macros::function;

use super::envelope;
use crate::{Device, DeviceError, Result};

impl Device {
    /// The `out` of one of the functions that a profile defines.
    pub async fn read(&self, fun: &str, args: Map) -> Result<Value> {
        Ok(self.fetch_and_read(fun, args).await?.1)
    }

    async fn read_marked(&self, fun: &str, args: Map) -> Result<Value> {
        Ok(self.marked(self.read(fun, args).await?))
    }

    /// The replies too, in the order of the recipe's requests.
    async fn fetch_and_read(&self, fun: &str, args: Map) -> Result<(Vec<Option<String>>, Value)> {
        let (profile, kind) = (self.profile().clone(), self.kind);
        let lacking =
            || DeviceError::unsupported(format!("answer {fun}: the profile {} does not define it", profile.name));
        let recipe = profile.functions.get(fun).ok_or_else(lacking)?;
        let requests: Vec<_> = recipe.fetch.iter().map(|fetch| (fetch.request.clone(), fetch.optional)).collect();
        let placeholders = args.clone();
        let fetched = self.call(move |connection| {
            Box::pin(async move {
                let mut replies = Vec::new();
                for (request, optional) in &requests {
                    replies.push(match connection.fetch(request, &placeholders).await {
                        Err(DeviceError::Refused { .. } | DeviceError::Unsupported(_)) if *optional => None,
                        reply => Some(reply?),
                    });
                }
                Ok(replies)
            })
        });
        let (replies, fun) = (fetched.await?, fun.to_owned());
        let is_small = replies.iter().flatten().map(String::len).sum::<usize>() < 8 << 10;
        let read = move || {
            let recipe = &profile.functions[&fun];
            let out = recipe.shape.assemble(recipe.rows(&profile, kind, &replies, &args)?, &args);
            Ok((replies, out))
        };
        let result =
            if is_small { read() } else { tokio::task::spawn_blocking(read).await.map_err(DeviceError::invalid)? };
        result.map_err(|error: DeviceError| error.map_text(&|text| self.scrub(text)))
    }
}

/// Returns the device's name, vendor, model, version, serial number, uptime and interfaces.
#[function("net.facts", example = "salt '*' net.facts", read_only)]
pub async fn facts(device: &Device) -> Map {
    envelope(device.read_marked("net.facts", Map::new()).await)
}

/// Returns each interface with its state, description, MAC address, MTU and speed.
#[function("net.interfaces", example = "salt -G 'role:spine' net.interfaces", read_only)]
pub async fn interfaces(device: &Device) -> Map {
    envelope(device.read_marked("net.interfaces", Map::new()).await)
}

/// Returns the IPv4 and IPv6 addresses of each interface.
#[function("net.ipaddrs", example = "salt '*' net.ipaddrs", read_only)]
pub async fn ipaddrs(device: &Device) -> Map {
    envelope(device.read_marked("net.ipaddrs", Map::new()).await)
}

/// Returns the ARP table, or the entries that match every filter that is given.
#[function("net.arp", example = "salt '*' net.arp interface=eth0", read_only)]
pub async fn arp(
    device: &Device,
    #[default("")] interface: String,
    #[default("")] ipaddr: String,
    #[default("")] macaddr: String,
) -> Map {
    envelope(
        device
            .read_marked("net.arp", map! { "interface" => interface, "ipaddr" => ipaddr, "macaddr" => macaddr })
            .await,
    )
}

/// Returns the LLDP neighbours of each interface, or of one.
#[function("net.lldp", example = "salt '*' net.lldp interface=eth0", read_only)]
pub async fn lldp(device: &Device, #[default("")] interface: String) -> Map {
    envelope(device.read_marked("net.lldp", map! { "interface" => interface }).await)
}

/// Returns the MAC address table, or the entries that match every filter that is given.
#[function("net.mac", example = "salt '*' net.mac vlan=10", read_only)]
pub async fn mac(
    device: &Device,
    #[default("")] address: String,
    #[default("")] interface: String,
    #[default(0)] vlan: u32,
) -> Map {
    envelope(
        device.read_marked("net.mac", map! { "address" => address, "interface" => interface, "vlan" => vlan }).await,
    )
}

/// Returns the BGP peers, or one, by VRF and remote AS.
#[function("bgp.neighbors", example = "salt '*' bgp.neighbors neighbor=192.0.2.1", read_only)]
pub async fn neighbors(device: &Device, neighbor: Option<String>) -> Map {
    envelope(device.read_marked("bgp.neighbors", map! { "neighbor" => neighbor.unwrap_or_default() }).await)
}

/// Returns the routes to a prefix, or the longest that hold an address.
#[function("route.show", example = "salt '*' route.show 192.0.2.0/24 bgp", read_only)]
pub async fn routes(device: &Device, destination: String, protocol: Option<String>) -> Map {
    envelope(async { device.read_marked("route.show", route_args(&destination, protocol)?).await }.await)
}

/// `family` is `ip` or `ipv6`, as most command lines have it. `netmask` is empty for an address.
fn route_args(destination: &str, protocol: Option<String>) -> Result<Map> {
    let address = destination.parse::<ipnet::IpNet>().map(|net| net.addr()).or_else(|_| destination.parse::<IpAddr>());
    let address =
        address.map_err(|_| DeviceError::invalid(format!("{destination:?} is not an address or a prefix")))?;
    let family = if address.is_ipv4() { "ip" } else { "ipv6" };
    let netmask = destination.parse::<ipnet::IpNet>().map(|net| net.netmask().to_string()).unwrap_or_default();
    let mut args =
        map! { "destination" => destination, "family" => family, "protocol" => protocol.unwrap_or_default() };
    args.extend(map! { "address" => address.to_string(), "netmask" => netmask });
    Ok(args)
}

/// Calls functions of the profile, or all that take no argument, and returns the exchanges for `sylvite profile test`.
#[function("device.record", example = "salt sw1 device.record net.facts --out=yaml", read_only)]
pub async fn record(
    device: &Device,
    functions: sylvite_common::function::Rest<String>,
    /// For `route.show`.
    destination: Option<String>,
) -> Result<Vec<Map>> {
    let all = device.profile().functions.keys().filter(|fun| *fun != "route.show" || destination.is_some());
    let (functions, mut recordings) =
        (if functions.0.is_empty() { all.cloned().collect() } else { functions.0 }, Vec::new());
    for fun in functions {
        let args = match fun.as_str() {
            "route.show" => route_args(destination.as_deref().unwrap_or_default(), None)?,
            _ => Map::new(),
        };
        let (replies, out) = device.fetch_and_read(&fun, args.clone()).await?;
        let named = device.profile().functions[&fun].fetch.iter().zip(replies);
        let replies: Map =
            named.filter_map(|(fetch, it)| Some(((&fetch.name).into(), device.scrub(&it?).into()))).collect();
        recordings
            .push(map! { "function" => fun, "args" => args, "replies" => replies, "expect" => device.marked(out) });
    }
    Ok(recordings)
}
