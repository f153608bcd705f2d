//! The host's own name, and the addresses of other names.

use std::net::{IpAddr, ToSocketAddrs};
use std::time::Duration;

use sylvite_common::function::{Error, Function, Result};
use sylvite_common::{Value, functions};
use sylvite_macros::function;
use sylvite_render::Place;

use crate::host::{Tool, which};
use crate::system::config::{self, ConfigFile};
use crate::system::has_systemd;
use crate::system::hosts::Hosts;
use crate::system::words::Word;

pub const FUNCTIONS: &[Function] = functions![get_hostname, get_fqdn, mod_hostname, four, six];

/// Returns the host's name.
#[function("network.get_hostname", example = "salt '*' network.get_hostname", read_only)]
fn get_hostname(_place: &Place) -> Result<String> {
    Ok(nix::unistd::gethostname().map_err(|why| format!("Cannot read the host's name: {why}"))?.display().to_string())
}

/// Returns the host's name with its domain, as the resolver has it.
#[function("network.get_fqdn", example = "salt '*' network.get_fqdn", read_only)]
fn get_fqdn(place: &Place) -> Result<String> {
    let name = get_hostname(place)?;
    Ok(resolve(&name).first().and_then(|it| dns_lookup::lookup_addr(it).ok()).unwrap_or(name))
}

/// Renames the host, in /etc/hostname and /etc/hosts too.
#[function("network.mod_hostname", example = "salt '*' network.mod_hostname web1.example.com")]
fn mod_hostname(place: &Place, hostname: Word) -> Result<bool> {
    if hostname.len() > 64 || !hostname.chars().all(|it| it.is_ascii_alphanumeric() || ".-".contains(it)) {
        return Err(Error::Invocation("Argument 'hostname' must be up to 64 letters, digits, '.' and '-'".into()));
    }
    let (old, mut hosts) = (get_hostname(place)?, Hosts::open(place)?);
    if has_systemd() && which("hostnamectl").is_some() {
        Tool::new("hostnamectl").args(["set-hostname", &hostname]).run(place)?;
    } else {
        nix::unistd::sethostname(&*hostname).map_err(|why| format!("Cannot set the host's name: {why}"))?;
        let mut file = ConfigFile::open("/etc/hostname")?;
        file.lines = vec![hostname.to_string()];
        file.save()?;
    }
    // A host that had no name yet must keep `localhost`.
    let holders: Vec<_> =
        hosts.entries().filter(|it| it.names.contains(&old) && !old.starts_with("localhost")).collect();
    for holder in holders {
        hosts.edit(&holder.ip, |it| {
            it.names.iter_mut().filter(|it| **it == old).for_each(|it| it.clone_from(&hostname.0))
        });
    }
    hosts.0.save()?;
    if config::variable("/etc/sysconfig/network", "HOSTNAME")?.is_some() {
        config::assign("/etc/sysconfig/network", "HOSTNAME", &hostname)?;
    }
    Ok(true)
}

/// Lists the IPv4 addresses of a name. It asks `dig` if that is installed, and otherwise the resolver.
#[function("dig.A", alias = "dig.a", alias = "dnsutil.A", example = "salt '*' dig.A www.example.com", read_only)]
fn four(place: &Place, host: Word, nameserver: Option<Word>) -> Result<Value> {
    look_up(place, &host, nameserver, "A")
}

/// Lists the IPv6 addresses of a name. It asks `dig` if that is installed, and otherwise the resolver.
#[function(
    "dig.AAAA",
    alias = "dig.aaaa",
    alias = "dnsutil.AAAA",
    example = "salt '*' dig.AAAA www.example.com",
    read_only
)]
fn six(place: &Place, host: Word, nameserver: Option<Word>) -> Result<Value> {
    look_up(place, &host, nameserver, "AAAA")
}

fn look_up(place: &Place, host: &str, server: Option<Word>, kind: &str) -> Result<Value> {
    let found = if server.is_some() || which("dig").is_some() {
        let tool = Tool::new("dig").args(server.map(|it| format!("@{it}"))).args(["+short", "-t", kind, "-q", host]);
        tool.timeout(Some(Duration::from_secs(120)))
            .output(place)?
            .stdout
            .lines()
            .filter_map(|it| it.parse().ok())
            .collect()
    } else {
        resolve(host)
    };
    Ok(found.iter().filter(|it| it.is_ipv4() == (kind == "A")).map(IpAddr::to_string).collect())
}

/// /etc/resolv.conf limits the wait.
pub fn resolve(host: &str) -> Vec<IpAddr> {
    let mut all: Vec<IpAddr> = (host, 0).to_socket_addrs().into_iter().flatten().map(|it| it.ip()).collect();
    all.dedup();
    all
}
