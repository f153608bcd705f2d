//! What the kernel says of network interfaces over routing netlink, under the names of pyroute2's IPDB.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::os::fd::{AsRawFd, OwnedFd};

use nix::libc::{self, RTM_GETADDR, RTM_GETLINK, RTM_GETNEIGH};
use nix::sys::socket::{
    AddressFamily, MsgFlags, NetlinkAddr, SockFlag, SockProtocol, SockType, bind, recv, send, socket,
};
use sylvite_common::{Map, Value, map};

const HEADER: usize = 16;

/// Attributes of a link that are plain numbers, by their `IFLA_` type.
const NUMBERS: [(u16, &str); 9] = [
    (4, "mtu"),
    (13, "txqlen"),
    (17, "linkmode"),
    (27, "group"),
    (30, "promiscuity"),
    (31, "num_tx_queues"),
    (32, "num_rx_queues"),
    (33, "carrier"),
    (35, "carrier_changes"),
];
const STATES: [&str; 7] = ["UNKNOWN", "NOTPRESENT", "DOWN", "LOWERLAYERDOWN", "TESTING", "DORMANT", "UP"];

/// A socket that becomes readable when a link or an address changes, or with `neighbours` one of those.
pub fn subscribe(neighbours: bool) -> nix::Result<OwnedFd> {
    let groups = libc::RTMGRP_LINK | libc::RTMGRP_IPV4_IFADDR | libc::RTMGRP_IPV6_IFADDR;
    open(SockFlag::SOCK_NONBLOCK, groups | if neighbours { libc::RTMGRP_NEIGH } else { 0 })
}

/// Empties such a socket. Returns what was said of each link in turn, so that a brief change is not missed, and
/// whether any word was lost.
pub fn news(socket: &OwnedFd) -> (Vec<Map>, bool) {
    let (mut buffer, mut links, mut has_gaps) = (vec![0; 64 << 10], Vec::new(), false);
    for _ in 0..4096 {
        match recv(socket.as_raw_fd(), &mut buffer, MsgFlags::empty()) {
            Ok(length) => links
                .extend(messages(&buffer[..length]).filter(|it| it.0 == libc::RTM_NEWLINK).filter_map(|it| link(it.1))),
            Err(nix::Error::ENOBUFS) => has_gaps = true,
            Err(_) => break,
        }
    }
    (links, has_gaps)
}

/// All the attributes of each interface.
pub fn survey(neighbours: bool) -> nix::Result<Vec<Map>> {
    let mut lists: BTreeMap<(Option<i128>, &str), Vec<Value>> = BTreeMap::new();
    let mut add =
        |index: Option<u32>, name, item: Value| lists.entry((index.map(i128::from), name)).or_default().push(item);
    for body in dump(RTM_GETADDR)? {
        let found = attributes(&body, 8);
        if let Some(address) = found.get(&2).or(found.get(&1)).and_then(|it| ip(it)) {
            add(word(&body, 4), "ipaddr", vec![address, u32::from(body[1]).into()].into());
        }
    }
    for body in if neighbours { dump(RTM_GETNEIGH)? } else { Vec::new() } {
        attributes(&body, 12)
            .get(&1)
            .and_then(|it| ip(it))
            .into_iter()
            .for_each(|it| add(word(&body, 4), "neighbours", it));
    }
    let bodies = dump(RTM_GETLINK)?;
    for body in &bodies {
        add(attributes(body, 16).get(&10).and_then(|it| word(it, 0)), "ports", word(body, 4).into());
    }
    let complete = |mut link: Map| {
        for name in ["ipaddr", "neighbours", "ports"] {
            let mut items = lists.remove(&(link.get("index").and_then(Value::as_int), name)).unwrap_or_default();
            items.sort_by_cached_key(Value::py_repr);
            link.insert(name.into(), items.into());
        }
        link
    };
    Ok(bodies.iter().filter_map(|it| link(it)).map(complete).collect())
}

fn link(body: &[u8]) -> Option<Map> {
    // A bridge also speaks of its ports, in another family and with fewer attributes.
    let (family, found) = (body.first().filter(|it| **it == 0)?, attributes(body, 16));
    let text = |bytes: &&[u8]| String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned();
    let mac = |bytes: &&[u8]| bytes.iter().map(|it| format!("{it:02x}")).collect::<Vec<_>>().join(":");
    let mut link = map! {
        "family" => u32::from(*family),
        "ifi_type" => u32::from(half(body, 2)?),
        "index" => word(body, 4)?,
        "flags" => word(body, 8)?,
        "ifname" => found.get(&3).map(text)?,
        "address" => found.get(&1).map(mac),
        "broadcast" => found.get(&2).map(mac),
        "qdisc" => found.get(&6).map(text),
        "operstate" => found.get(&16).and_then(|it| STATES.get(usize::from(*it.first()?))).copied(),
        "kind" => found.get(&18).and_then(|it| attributes(it, 0).get(&1).map(text)),
    };
    // A radio's events have a name and little else.
    found.get(&4)?;
    let number = |bytes: &&[u8]| word(bytes, 0).or_else(|| bytes.first().map(|it| u32::from(*it)));
    link.extend(NUMBERS.map(|(kind, name)| (name.into(), found.get(&kind).and_then(number).into())));
    Some(link)
}

fn open(flags: SockFlag, groups: i32) -> nix::Result<OwnedFd> {
    let socket =
        socket(AddressFamily::Netlink, SockType::Raw, flags | SockFlag::SOCK_CLOEXEC, SockProtocol::NetlinkRoute)?;
    bind(socket.as_raw_fd(), &NetlinkAddr::new(0, groups as u32)).map(|()| socket)
}

fn dump(kind: u16) -> nix::Result<Vec<Vec<u8>>> {
    let (socket, flags) = (open(SockFlag::empty(), 0)?, (libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16);
    let request = [&32u32.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 24]].concat();
    send(socket.as_raw_fd(), &request, MsgFlags::empty())?;
    let (mut buffer, mut bodies) = (vec![0; 64 << 10], Vec::new());
    loop {
        let length = recv(socket.as_raw_fd(), &mut buffer, MsgFlags::empty())?;
        for (kind, body) in messages(&buffer[..length]) {
            match i32::from(kind) {
                libc::NLMSG_DONE => return Ok(bodies),
                libc::NLMSG_ERROR => {
                    return Err(nix::Error::from_raw(word(body, 0).unwrap_or(0).wrapping_neg() as i32));
                }
                _ => bodies.push(body.to_vec()),
            }
        }
    }
}

fn messages(mut bytes: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let length = word(bytes, 0)? as usize;
        let message = (half(bytes, 4)?, bytes.get(HEADER..length)?);
        bytes = bytes.get(length.next_multiple_of(4)..).unwrap_or_default();
        Some(message)
    })
}

fn attributes(body: &[u8], mut at: usize) -> BTreeMap<u16, &[u8]> {
    let next = || {
        let length = usize::from(half(body, at)?);
        let attribute = (half(body, at + 2)? & libc::NLA_TYPE_MASK as u16, body.get(at + 4..at + length)?);
        at += length.next_multiple_of(4);
        Some(attribute)
    };
    std::iter::from_fn(next).collect()
}

fn ip(bytes: &[u8]) -> Option<Value> {
    let address = <[u8; 4]>::try_from(bytes).map(IpAddr::from).or(<[u8; 16]>::try_from(bytes).map(IpAddr::from));
    Some(address.ok()?.to_string().into())
}

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn half(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_ne_bytes(*bytes.get(at..)?.first_chunk()?))
}

#[cfg(test)]
mod fuzz {
    use sylvite_fuzz::Fuzz;

    use super::*;

    #[test]
    fn news_of_links() {
        let attribute =
            |kind: u16, data: &[u8]| [&(4 + data.len() as u16).to_ne_bytes()[..], &kind.to_ne_bytes(), data].concat();
        let kind = attribute(1, b"dummy\0\0\0");
        let found = [(3, &b"lo\0\0"[..]), (4, &[0; 4]), (1, &[2; 8]), (16, &[6; 4]), (18, &kind)];
        let body: Vec<u8> =
            [0; 2 * HEADER - 4].into_iter().chain(found.iter().flat_map(|it| attribute(it.0, it.1))).collect();
        let message = [&(4 + body.len() as u32).to_ne_bytes()[..], &body].concat();
        Fuzz::new([message.repeat(2)]).bytes(|bytes| messages(bytes).filter_map(|it| link(it.1)).count() > 0);
    }
}
