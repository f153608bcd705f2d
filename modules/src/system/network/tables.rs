//! The kernel's routes, neighbours and sockets.

use std::collections::HashMap;
use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::Path;

use sylvite_common::function::{Error, Function, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::function;
use sylvite_render::Place;

use crate::host::Tool;
use crate::system::kernel_text;
use crate::system::ps::Process;
use crate::system::words::Word;

pub const FUNCTIONS: &[Function] = functions![routes, default_route, get_route, arp, netstat, active_tcp];

/// By the kernel's numbers.
const TCP_STATES: &str =
    "UNKNOWN ESTABLISHED SYN_SENT SYN_RECV FIN_WAIT1 FIN_WAIT2 TIME_WAIT CLOSE CLOSE_WAIT LAST_ACK LISTEN CLOSING";

const REJECT: u32 = 0x200;
const ANYCAST: u32 = 0x10_0000;

/// Lists the routes.
#[function("network.routes", example = "salt '*' network.routes inet", read_only)]
fn routes(
    _place: &Place,
    /// `inet` or `inet6`.
    family: Option<String>,
) -> Result<Vec<Map>> {
    let route = |family: &str, destination: String, gateway: IpAddr, mask: String, interface: &str| {
        map! {
            "addr_family" => family, "destination" => destination, "gateway" => gateway.to_string(), "netmask" => mask,
            "flags" => if gateway.is_unspecified() { "U" } else { "UG" }, "interface" => interface,
        }
    };
    let four = || {
        table("route", |row| match row {
            [interface, to, gateway, flags, _, _, _, mask, ..] if hex(flags)? & REJECT == 0 => {
                Some(route("inet", address(to)?.to_string(), address(gateway)?, address(mask)?.to_string(), interface))
            }
            _ => None,
        })
    };
    let six = || {
        table("ipv6_route", |row| match row {
            [to, length, _, _, gateway, .., flags, interface]
                if hex(flags)? & (REJECT | ANYCAST) == 0 && !to.starts_with("ff") =>
            {
                let [to, gateway] = [to, gateway].map(|it| u128::from_str_radix(it, 16).ok().map(Ipv6Addr::from));
                Some(route("inet6", format!("{}/{}", to?, hex(length)?), gateway?.into(), String::new(), interface))
            }
            _ => None,
        })
    };
    match family.as_deref() {
        Some("inet") => four(),
        Some("inet6") => six(),
        None => Ok([four()?, six()?].concat()),
        Some(other) => Err(Error::new(format!("Invalid address family {other}"))),
    }
}

/// Lists the default routes.
#[function("network.default_route", example = "salt '*' network.default_route", read_only)]
fn default_route(place: &Place, family: Option<String>) -> Result<Vec<Map>> {
    let has = |route: &Map, key: &str, text: &str| route.get(key).and_then(Value::as_str) == Some(text);
    Ok(routes(place, family)?
        .into_iter()
        .filter(|it| has(it, "netmask", "0.0.0.0") || has(it, "destination", "::/0"))
        .collect())
}

/// Returns the way that a packet to an address would take.
#[function("network.get_route", example = "salt '*' network.get_route 10.0.0.4", read_only)]
fn get_route(place: &Place, ip: Word) -> Result<Map> {
    let said = Tool::new("ip").args(["route", "get", &ip]).run(place)?;
    let after = |word| said.split_whitespace().skip_while(|it| *it != word).skip(1).find(|it| *it != "inet6");
    Ok(map! { "destination" => &ip, "gateway" => after("via"), "interface" => after("dev"), "source" => after("src") })
}

/// Returns the IPv4 addresses of the neighbours, by hardware address.
#[function("network.arp", example = "salt '*' network.arp", read_only)]
fn arp(_place: &Place) -> Result<Map> {
    let known = table("arp", |row| match row {
        [ip, _, flags, hardware, ..] if flags.starts_with("0x") && *flags != "0x0" => {
            Some(((*hardware).into(), (*ip).into()))
        }
        _ => None,
    });
    Ok(known?.into_iter().collect())
}

/// Lists the TCP and UDP sockets, as `netstat -tulpnea` does.
#[function("network.netstat", example = "salt '*' network.netstat", read_only)]
fn netstat(_place: &Place) -> Result<Vec<Map>> {
    let programs = programs()?;
    let socket = |proto: &str, row: &[&str]| {
        let [_, local, remote, state, queues, _, _, user, _, inode, ..] = row else { return None };
        let shown =
            |end| end_point(end).map(|(ip, port)| if port == 0 { format!("{ip}:*") } else { format!("{ip}:{port}") });
        let (sending, receiving) = queues.split_once(':')?;
        let mut all = map! {
            "proto" => proto, "recv-q" => hex(receiving)?.to_string(), "send-q" => hex(sending)?.to_string(),
            "local-address" => shown(local)?, "remote-address" => shown(remote)?, "user" => *user, "inode" => *inode,
            "program" => programs.get(&format!("socket:[{inode}]")).map_or("-", String::as_str),
        };
        let state = TCP_STATES.split(' ').nth(hex(state)? as usize).unwrap_or("UNKNOWN");
        all.extend(proto.starts_with("tcp").then(|| ("state".into(), state.into())));
        Some(all)
    };
    let each = ["tcp", "tcp6", "udp", "udp6"].into_iter().map(|proto| table(proto, |row| socket(proto, row)));
    Ok(each.collect::<Result<Vec<_>>>()?.concat())
}

/// Returns the TCP connections that are established, numbered from 0.
#[function("network.active_tcp", example = "salt '*' network.active_tcp", read_only)]
fn active_tcp(_place: &Place) -> Result<Map> {
    let connection = |row: &[&str]| {
        let [_, local, remote, "01", ..] = row else { return None };
        let [local, remote] =
            [end_point(local)?, end_point(remote)?].map(|(ip, port)| (ip.to_canonical().to_string(), port));
        Some(map! {
            "local_addr" => local.0,
            "local_port" => local.1,
            "remote_addr" => remote.0,
            "remote_port" => remote.1,
        })
    };
    let all = [table("tcp", connection)?, table("tcp6", connection)?].concat();
    Ok(all.into_iter().enumerate().map(|(at, it)| (at.into(), it.into())).collect())
}

/// The rows of a file in /proc/net. A kernel without IPv6 lacks some.
fn table<T>(name: &str, row: impl Fn(&[&str]) -> Option<T>) -> Result<Vec<T>> {
    let path = Path::new("/proc/net").join(name);
    let text = if path.exists() { kernel_text(path)? } else { String::new() };
    Ok(text.lines().filter_map(|line| row(&line.split_whitespace().collect::<Vec<_>>())).collect())
}

/// `PID/NAME` for each open file.
fn programs() -> Result<HashMap<String, String>> {
    let mut all = HashMap::new();
    for process in Process::all()?.iter().rev() {
        let files = fs::read_dir(format!("/proc/{}/fd", process.pid)).into_iter().flatten().flatten();
        let targets = files.filter_map(|it| fs::read_link(it.path()).ok()?.into_os_string().into_string().ok());
        let title = format!("{}/{}", process.pid, process.name());
        all.extend(targets.filter(|it| it.starts_with("socket:")).map(|it| (it, title.clone())));
    }
    Ok(all)
}

fn end_point(text: &str) -> Option<(IpAddr, u32)> {
    let (ip, port) = text.split_once(':')?;
    address(ip).zip(hex(port))
}

/// The kernel prints each four bytes as a number of its own.
fn address(text: &str) -> Option<IpAddr> {
    let words = (0..text.len()).step_by(8).map(|at| Some(hex(text.get(at..at + 8)?)?.to_ne_bytes()));
    match words.collect::<Option<Vec<_>>>()?[..] {
        [four] => Some(Ipv4Addr::from(four).into()),
        ref words => <[u8; 16]>::try_from(words.as_flattened()).ok().map(IpAddr::from),
    }
}

fn hex(digits: &str) -> Option<u32> {
    u32::from_str_radix(digits, 16).ok()
}
