//! The networks that a container is on.

use sylvite_common::function::{FromArg, Result};
use sylvite_common::{Map, Value, map};

use super::container::Container;
use super::engine::{Engine, at, text};
use super::values::{self, Reading, entries};

/// A `networks` argument: names, each perhaps with `aliases`, `links`, `ipv4_address`, `ipv6_address` and `link_local_ips`.
pub struct Attachments(Vec<(String, Value)>);

impl Attachments {
    /// Each network that is to be left, joined or both, with what is `old` and `new` there.
    pub fn differences(&self, container: &Container) -> Map {
        let now = at(&container.info, &["NetworkSettings", "Networks"]);
        let others = now
            .as_map()
            .into_iter()
            .flatten()
            .filter(|(name, _)| !self.0.iter().any(|it| name.as_str() == Some(&it.0)));
        let left = others.map(|(name, old)| (name.clone(), map! { "old" => brief(old), "new" => () }.into()));
        let lacking = self.0.iter().filter(|(name, new)| !now.get(name).is_some_and(|old| fits(old, new)));
        left.chain(
            lacking.map(|(name, new)| {
                (name.into(), map! { "old" => now.get(name).map(brief), "new" => new.clone() }.into())
            }),
        )
        .collect()
    }

    pub fn mend(&self, container: &Container) -> Result<()> {
        let differences = self.differences(container);
        // The container leaves no network for one that is not there.
        for (name, _) in self.0.iter().filter(|it| differences.contains_key(&*it.0)) {
            container.engine.get(&["networks", name])?.send()?;
        }
        for (name, both) in differences.iter().map(|(name, both)| (name.py_str(), both)) {
            if *at(both, &["old"]) != Value::Null {
                disconnect(&container.engine, &name, container.id())?;
            }
            if let Some((_, endpoint)) = self.0.iter().find(|it| it.0 == name) {
                connect(&container.engine, &name, container.id(), endpoint.clone())?;
            }
        }
        Ok(())
    }
}

pub fn connect(engine: &Engine, network: &str, id: &str, endpoint: Value) -> Result<()> {
    engine
        .post(&["networks", network, "connect"])?
        .body(map! { "Container" => id, "EndpointConfig" => endpoint })
        .bytes()
        .map(drop)
}

pub fn disconnect(engine: &Engine, network: &str, id: &str) -> Result<()> {
    engine
        .post(&["networks", network, "disconnect"])?
        .body(map! { "Container" => id, "Force" => true })
        .bytes()
        .map(drop)
}

/// What was asked of an endpoint, without what the engine chose.
pub fn brief(endpoint: &Value) -> Map {
    let fields = ["Aliases", "Links", "IPAMConfig"].map(|key| (key.into(), at(endpoint, &[key]).clone()));
    fields.into_iter().filter(|it| it.1.is_truthy()).collect()
}

/// Engines add aliases of their own. Podman reports a fixed address only as the one in use, and only while it runs.
fn fits(old: &Value, new: &Value) -> bool {
    let all = |endpoint, key| at(endpoint, &[key]).as_list().unwrap_or_default();
    let has_address = |(asked, used)| {
        let (wanted, fixed, used) =
            (text(new, &["IPAMConfig", asked]), text(old, &["IPAMConfig", asked]), text(old, &[used]));
        wanted == fixed || (fixed.is_empty() && wanted == used)
    };
    ["Aliases", "Links"].into_iter().all(|key| all(new, key).iter().all(|it| all(old, key).contains(it)))
        && [("IPv4Address", "IPAddress"), ("IPv6Address", "GlobalIPv6Address")].into_iter().all(has_address)
}

fn endpoint(settings: Value) -> Reading {
    let mut endpoint = Map::new();
    for (key, value) in entries(settings, '=')? {
        let field = match &*key {
            "aliases" => map! { "Aliases" => values::list(value)? },
            "links" => map! { "Links" => values::links(value)? },
            "ipv4_address" => map! { "IPAMConfig" => map! { "IPv4Address" => String::from_arg(value)? } },
            "ipv6_address" => map! { "IPAMConfig" => map! { "IPv6Address" => String::from_arg(value)? } },
            "link_local_ips" => map! { "IPAMConfig" => map! { "LinkLocalIPs" => values::list(value)? } },
            _ => return Err(format!("holds '{key}', which is not supported by Sylvite")),
        };
        sylvite_common::value::merge(&mut endpoint, field);
    }
    Ok(endpoint.into())
}

impl FromArg for Attachments {
    fn from_arg(value: Value) -> Reading<Self> {
        entries(value.exposed(), '=')?
            .into_iter()
            .map(|(name, it)| Ok((name, endpoint(it)?)))
            .collect::<Reading<_>>()
            .map(Self)
    }
}
