//! The checks that network teams make most, on the shapes of `net.*` and `bgp.*`.

use std::net::IpAddr;

use sylvite_common::capability::{Capabilities, Functions};
use sylvite_common::function::{Error, Rest, Result, require};
use sylvite_common::job::Call;
use sylvite_common::{Map, Value};
use sylvite_macros::function;

use super::verdict;

/// Passes if the sessions with these neighbours are up; without any, if there are sessions and all are.
#[function("check.bgp", example = "salt 'spine*' check.bgp 192.0.2.2 192.0.2.3", read_only)]
pub async fn bgp(
    place: &dyn Capabilities,
    neighbors: Rest<String>,
    /// Pass if so many are up, whatever the others are.
    at_least: Option<usize>,
) -> Result<Map> {
    let by_vrf = out_of(place, "bgp.neighbors").await?;
    let by_as = by_vrf.values().filter_map(Value::as_map).flat_map(Map::values);
    let peers: Vec<&Value> = by_as.filter_map(Value::as_list).flatten().collect();
    let address = |peer: &Value| text(peer, "remote_address");
    let is_named = |peer: &Value, name: &String| {
        address(peer) == *name || name.parse::<IpAddr>().is_ok_and(|it| address(peer).parse() == Ok(it))
    };
    let meant = peers.iter().filter(|peer| neighbors.0.is_empty() || neighbors.0.iter().any(|it| is_named(peer, it)));
    let (up, down): (Vec<&Value>, Vec<&Value>) = meant.partition(|peer| is(peer, "up"));
    let absent = neighbors.0.iter().filter(|name| !peers.iter().any(|peer| is_named(peer, name)));
    let down = down.iter().map(|peer| {
        format!(
            "{} is {}",
            address(peer),
            Some(text(peer, "connection_state")).filter(|it| !it.is_empty()).unwrap_or("down".into())
        )
    });
    let mut faults: Vec<_> = absent.map(|name| format!("{name} is not a neighbour")).chain(down).collect();
    match at_least {
        Some(least) if up.len() >= least => faults.clear(),
        Some(least) => faults.insert(0, format!("{} of at least {least} sessions are up", up.len())),
        None if peers.is_empty() && faults.is_empty() => faults.push("there is no BGP session".into()),
        None => {}
    }
    Ok(verdict(faults, || format!("Sessions that are up: {}", up.len())))
}

/// Passes if LLDP shows each of these neighbours on its interface.
#[function("check.lldp", example = "salt leaf1 check.lldp '{eth1: spine1, eth2: [spine2, eth7]}'", read_only)]
pub async fn lldp(
    place: &dyn Capabilities,
    /// For each interface the neighbour's name, with or without its domain; or a list of that and its port.
    neighbors: Map,
) -> Result<Map> {
    if neighbors.is_empty()
        || neighbors.values().any(|it| it.as_map().is_some() || it.as_list().is_some_and(|it| it.len() != 2))
    {
        return Err(Error::Invocation(
            "Argument 'neighbors' must map interfaces to a name, or to a name and a port".into(),
        ));
    }
    let (seen, mut faults) = (out_of(place, "net.lldp").await?, Vec::new());
    for (interface, wanted) in &neighbors {
        let (interface, wanted) = (interface.py_str(), wanted.as_list().unwrap_or(std::slice::from_ref(wanted)));
        let (name, port) = (wanted[0].py_str().to_lowercase(), wanted.get(1).map(Value::py_str));
        let there = seen.get(interface.as_str()).and_then(Value::as_list).unwrap_or_default();
        let is_it = |it: &Value| {
            let system = text(it, "remote_system_name").to_lowercase();
            (system == name || system.split('.').next() == Some(&name))
                && port.as_ref().is_none_or(|port| *port == text(it, "remote_port"))
        };
        if !there.iter().any(is_it) {
            let named =
                there.iter().map(|it| format!("{} {}", text(it, "remote_system_name"), text(it, "remote_port")));
            let found = if there.is_empty() { "no neighbour".into() } else { named.collect::<Vec<_>>().join(", ") };
            faults.push(format!(
                "{interface} has {found}, and not {}",
                [name].into_iter().chain(port).collect::<Vec<_>>().join(" ")
            ));
        }
    }
    Ok(verdict(faults, || format!("Neighbours that are as expected: {}", neighbors.len())))
}

/// Passes if these interfaces are up; without any, if all that are enabled are.
#[function("check.interfaces", example = "salt leaf1 check.interfaces eth1 eth2", read_only)]
pub async fn ports(place: &dyn Capabilities, names: Rest<String>) -> Result<Map> {
    let all = out_of(place, "net.interfaces").await?;
    let enabled = all.iter().filter(|it| is(it.1, "is_enabled")).map(|it| it.0.py_str());
    let names: Vec<String> = if names.0.is_empty() { enabled.collect() } else { names.0 };
    let fault = |name: &String| match all.get(name.as_str()) {
        None => Some(format!("there is no interface {name}")),
        Some(it) => (!is(it, "is_up")).then(|| format!("{name} is down")),
    };
    let faults = names.iter().filter_map(fault).chain(names.is_empty().then(|| "no interface is enabled".into()));
    Ok(verdict(faults.collect(), || format!("Interfaces that are up: {}", names.len())))
}

async fn out_of(place: &dyn Capabilities, fun: &str) -> Result<Map> {
    let said = require::<dyn Functions>(place)?.try_call(place, &Call::new(fun)).await?.value;
    let out = said.get("out").and_then(Value::as_map).filter(|_| is(&said, "result"));
    out.cloned().ok_or_else(|| format!("{fun} has failed: {}", text(&said, "comment")).into())
}

fn text(map: &Value, key: &str) -> String {
    map.get(key).filter(|it| **it != Value::Null).map(|it| it.masked().py_str()).unwrap_or_default()
}

fn is(map: &Value, key: &str) -> bool {
    map.get(key).is_some_and(Value::is_truthy)
}
