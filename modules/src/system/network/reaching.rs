//! Whether another host answers.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, UdpSocket};
use std::time::Duration;

use sylvite_common::function::{Error, Function, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::function;
use sylvite_render::Place;

use super::names::resolve;
use crate::host::Tool;
use crate::system::words::Word;

pub const FUNCTIONS: &[Function] = functions![ping, connect];

/// Pings a host four times, and returns what `ping` says.
#[function("network.ping", example = "salt '*' network.ping 10.0.0.4 timeout=3 return_boolean=True", read_only)]
fn ping(
    place: &Place,
    host: Word,
    /// Seconds to wait for each answer.
    timeout: Option<u16>,
    /// Returns only whether it answered.
    #[default(false)]
    return_boolean: bool,
) -> Result<Value> {
    let limit = Duration::from_secs(120 + 4 * u64::from(timeout.unwrap_or(0)));
    let tool = Tool::new("ping").option("-W", timeout.filter(|it| *it > 0)).args(["-c", "4", &host]);
    let output = tool.timeout(Some(limit)).output(place)?;
    Ok(if return_boolean { (output.code == 0).into() } else { (output.stdout + &output.stderr).trim_end().into() })
}

/// Returns whether a port takes a connection, or over UDP answers a datagram.
#[function("network.connect", example = "salt '*' network.connect db.example.com 5432 timeout=3", read_only)]
fn connect(
    _place: &Place,
    host: String,
    port: u16,
    /// `tcp` or `udp`.
    #[named]
    #[default("tcp")]
    proto: String,
    #[named]
    #[default(5)]
    timeout: f64,
    /// `ipv4` or `ipv6`.
    #[named]
    family: Option<String>,
) -> Result<Map> {
    let wrong = |why: &str| Error::Invocation(format!("Argument {why}"));
    let limit = Duration::try_from_secs_f64(timeout).ok().filter(|it| !it.is_zero() && it.as_secs() <= 3600);
    let limit = limit.ok_or_else(|| wrong("'timeout' must be above 0 and at most 3600"))?;
    if !["tcp", "udp"].contains(&&*proto) {
        return Err(wrong("'proto' must be tcp or udp"));
    } else if family.as_ref().is_some_and(|it| it != "ipv4" && it != "ipv6") {
        return Err(wrong("'family' must be ipv4 or ipv6"));
    }
    let Some(ip) =
        resolve(&host).into_iter().find(|it| family.as_ref().is_none_or(|family| it.is_ipv4() == (family == "ipv4")))
    else {
        return Ok(
            map! { "result" => false, "comment" => format!("Unable to resolve host {host} on {proto} port {port}") },
        );
    };
    let to = SocketAddr::new(ip, port);
    let is_open = if proto == "tcp" { TcpStream::connect_timeout(&to, limit).is_ok() } else { ask(to, limit).is_ok() };
    let said = if is_open { "Successfully connected" } else { "Unable to connect" };
    Ok(map! { "result" => is_open, "comment" => format!("{said} to {host} ({ip}) on {proto} port {port}") })
}

fn ask(to: SocketAddr, limit: Duration) -> io::Result<usize> {
    let any: IpAddr = if to.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0))?;
    socket.connect(to)?;
    socket.set_read_timeout(Some(limit))?;
    socket.send(b"ping")?;
    socket.recv(&mut [0; 256])
}
