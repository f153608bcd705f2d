//! The `network_settings` beacon: changes to an interface, as the kernel announces them.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;

use serde::Deserialize;
use sylvite_common::beacon::{Config, Found, Pace, Sensor};
use sylvite_common::capability::{BoxFuture, Capabilities};
use sylvite_common::function::Result;
use sylvite_common::{Map, Value, map};
use tokio::io::unix::AsyncFd;

use super::{Named, awaitable, netlink};
use crate::file::pattern::{Flags, Pattern};
use crate::host::blocking;

const ATTRIBUTES: &str = "address broadcast carrier carrier_changes family flags group ifi_type ifname index ipaddr kind \
    linkmode mtu neighbours num_rx_queues num_tx_queues operstate ports promiscuity qdisc txqlen";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    interfaces: Named<Wishes>,
    #[serde(default)]
    coalesce: bool,
}

type Wishes = Named<Option<Wish>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wish {
    onvalue: Option<Value>,
}

struct Network {
    /// A name stands for the interface that has it, or if none does, for all in whose names it is found as a pattern.
    interfaces: Vec<(String, Pattern, Wishes)>,
    coalesces: bool,
    socket: Option<AsyncFd<OwnedFd>>,
    known: Option<BTreeMap<String, Map>>,
}

pub fn make(config: &mut Config) -> Result<Box<dyn Sensor>> {
    let Options { interfaces, coalesce } = config.read()?;
    let entry = |(name, wishes): (String, Wishes)| {
        if let Some(key) = wishes.keys().find(|key| !ATTRIBUTES.split(' ').any(|it| it == *key)) {
            return Err(format!("interfaces.{name}: `{key}` is not one of: {ATTRIBUTES}").into());
        }
        Ok((name.clone(), Pattern::new(&name, Flags::NONE)?, wishes))
    };
    let interfaces = interfaces.into_iter().map(entry).collect::<Result<_>>()?;
    Ok(Box::new(Network { interfaces, coalesces: coalesce, socket: None, known: None }))
}

impl Network {
    /// The interface's name, with those of its changes that are wanted.
    fn changes(&self, known: &mut BTreeMap<String, Map>, now: Map) -> Option<(String, Map)> {
        let name = now.get("ifname")?.py_str();
        let covers =
            |(key, pattern, _): &&(String, Pattern, _)| !known.contains_key(key) && pattern.is_in(&name) == Ok(true);
        let entry = self.interfaces.iter().find(|it| it.0 == name).or_else(|| self.interfaces.iter().find(covers));
        let old = known.entry(name.clone()).or_default();
        let mut changes: Map =
            now.into_iter().filter(|(key, it)| old.insert(key.clone(), it.clone()).as_ref() != Some(it)).collect();
        let (wishes, is_met) =
            (&entry?.2, |wish: &Wish, value: &Value| wish.onvalue.as_ref().is_none_or(|it| it == value));
        changes.retain(|key, value| {
            wishes.get(&key.py_str()).is_some_and(|wish| wish.as_ref().is_none_or(|it| is_met(it, value)))
        });
        (!changes.is_empty()).then_some((name, changes))
    }
}

fn unannounced(mut link: Map) -> Map {
    link.retain(|key, _| {
        ["ifname", "ipaddr", "neighbours", "ports", "qdisc"].iter().any(|it| key.as_str() == Some(it))
    });
    link
}

impl Sensor for Network {
    fn pace(&self) -> Pace {
        Pace::Told
    }

    fn look<'a>(&'a mut self, place: &'a dyn Capabilities, found: &'a mut Found) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            let (neighbours, cannot) = (self.interfaces.iter().any(|it| it.2.contains_key("neighbours")), |why| {
                format!("cannot read netlink: {why}")
            });
            let socket = match self.socket.take() {
                Some(socket) => socket,
                None => netlink::subscribe(neighbours).map_err(Into::into).and_then(awaitable).map_err(cannot)?,
            };
            let (mut links, has_gaps) = netlink::news(self.socket.insert(socket).get_ref());
            let all = blocking(move || Ok(netlink::survey(neighbours))).await?.map_err(|why| cannot(why.into()))?;
            let names: Vec<_> = all.iter().filter_map(|it| Some(it.get("ifname")?.py_str())).collect();
            // The survey may be ahead of announcements that are yet to be read, so it speaks only where they cannot.
            let is_new = |it: &Map| self.known.as_ref().is_none_or(|known| !known.contains_key(&it["ifname"].py_str()));
            links.extend(all.into_iter().map(|it| if has_gaps || is_new(&it) { it } else { unannounced(it) }));
            let (is_first, mut known) = (self.known.is_none(), self.known.take().unwrap_or_default());
            let changed: Vec<_> =
                links.into_iter().filter_map(|it| self.changes(&mut known, it)).filter(|_| !is_first).collect();
            known.retain(|name, _| names.contains(name));
            self.known = Some(known);
            if !self.coalesces {
                let event =
                    |(name, change): (String, Map)| map! { "tag" => &name, "interface" => name, "change" => change };
                found.events.extend(changed.into_iter().map(event));
            } else if !changed.is_empty() {
                let mut all = Map::new();
                changed.into_iter().for_each(|(name, it)| sylvite_common::value::merge(&mut all, map! { name => it }));
                if let Some(grains) = place.grains() {
                    found.problems.extend(grains.refresh(false).await.err());
                }
                found.events.push(map! { "tag" => "result", "changes" => all });
            }
            Ok(())
        })
    }

    fn wait(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            let Some(socket) = &self.socket else { return };
            // Each look empties it.
            _ = socket.readable().await.map(|mut ready| ready.clear_ready());
        })
    }
}
