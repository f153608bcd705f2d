//! What the host is called. `/etc/hosts` is read directly; the resolver is asked only for what that leaves open.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use dns_lookup::{AddrInfoHints, getaddrinfo, lookup_addr};
use sylvite_common::{Map, Value, map};

use super::Root;
use super::network::{Interfaces, as_text};

/// How long the grains wait for all their look-ups together.
const GRAINS_WAIT: Duration = Duration::from_millis(500);

/// A wrong id lasts, so it is worth a longer wait.
const ID_WAIT: Duration = Duration::from_secs(1);

/// Each reverse look-up takes a thread.
const MAX_REVERSE: usize = 32;

/// The id of a minion that is given none: the first name of the host that is not a name for loopback.
pub fn host_name() -> String {
    let (root, host) = (Root(Path::new("/")), short_name());
    let hosts = Hosts::read(root);
    let full = match hosts.addresses_of(&host).first() {
        Some(address) => hosts.full_name_of(*address),
        None => {
            let host = host.clone();
            Pending::start(move || lookup_addr(resolve(&host)?.1.first()?).ok()).wait(Instant::now() + ID_WAIT)
        }
    };
    let loopback = hosts.0.into_iter().filter(|(address, _)| address.is_loopback()).flat_map(|(_, names)| names);
    let mut names = full.into_iter().chain([host, root.text("/etc/hostname")]).chain(loopback);
    let is_generic = |name: &str| ["localhost", "ip6-", "ipv6-", "127.", "::1"].iter().any(|it| name.starts_with(it));
    let name = names.find(|name| !name.is_empty() && !is_generic(name) && !name.ends_with(".ip6.arpa"));
    let address = || Interfaces::list().outward().into_iter().find(IpAddr::is_ipv4).map(|it| it.to_string());
    name.or_else(address).unwrap_or_else(|| "localhost".into())
}

/// Look-ups that run while the other grains are read.
pub struct Lookups {
    host: String,
    forward: Pending<(String, Vec<IpAddr>)>,
    reverse: Vec<Pending<String>>,
    deadline: Instant,
}

impl Lookups {
    pub fn start(root: Root, addresses: &[IpAddr]) -> Self {
        let (hosts, host) = (Hosts::read(root), short_name());
        let asked = host.clone();
        let forward = match hosts.canonical_name_of(&host) {
            Some(name) => Pending::Known((name.into(), hosts.addresses_of(name))),
            None => Pending::start(move || resolve(&asked)),
        };
        let reverse = |&address: &IpAddr| match hosts.full_name_of(address) {
            Some(name) => Pending::Known(name),
            None => Pending::start(move || lookup_addr(&address).ok()),
        };
        // A link-local address has no name in DNS, and a host of containers has hundreds of them.
        let named = addresses.iter().filter(|it| !matches!(it, IpAddr::V6(it) if it.is_unicast_link_local()));
        let reverse = named.take(MAX_REVERSE).map(reverse).collect();
        Self { host, forward, reverse, deadline: Instant::now() + GRAINS_WAIT }
    }

    pub fn grains(self) -> Map {
        let (fqdn, addresses) = self.forward.wait(self.deadline).unwrap_or_else(|| (self.host.clone(), Vec::new()));
        let addresses = BTreeSet::from_iter(addresses);
        let fqdns: BTreeSet<String> = self.reverse.into_iter().filter_map(|it| it.wait(self.deadline)).collect();
        let (host, domain) = fqdn.split_once('.').unwrap_or((&fqdn, ""));
        map! {
            "localhost" => self.host,
            "host" => host,
            "domain" => domain,
            "fqdn" => &fqdn,
            "fqdn_ip4" => as_text(&addresses, IpAddr::is_ipv4),
            "fqdn_ip6" => as_text(&addresses, IpAddr::is_ipv6),
            "fqdns" => fqdns.into_iter().collect::<Value>(),
        }
    }
}

fn short_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().display().to_string()
}

/// The canonical name and the addresses of a host.
fn resolve(host: &str) -> Option<(String, Vec<IpAddr>)> {
    let hints = AddrInfoHints { flags: nix::libc::AI_CANONNAME, ..AddrInfoHints::default() };
    let answers: Vec<_> = getaddrinfo(Some(host), None, Some(hints)).ok()?.flatten().collect();
    let name = answers.iter().find_map(|answer| answer.canonname.clone()).unwrap_or_else(|| host.into());
    Some((name, answers.iter().map(|answer| answer.sockaddr.ip()).collect()))
}

/// The resolver cannot be interrupted, so it is asked on a thread that can be left behind.
enum Pending<T> {
    Known(T),
    Asked(Receiver<Option<T>>),
}

impl<T: Send + 'static> Pending<T> {
    fn start(ask: impl FnOnce() -> Option<T> + Send + 'static) -> Self {
        let (sender, answer) = mpsc::channel();
        if let Err(why) = std::thread::Builder::new().spawn(move || sender.send(ask())) {
            tracing::warn!("cannot start a look-up of the host's name: {why}");
        }
        Self::Asked(answer)
    }

    fn wait(self, deadline: Instant) -> Option<T> {
        match self {
            Self::Known(answer) => Some(answer),
            Self::Asked(answer) => {
                let waited = answer.recv_timeout(deadline.saturating_duration_since(Instant::now()));
                waited
                    .inspect_err(|_| tracing::info!("DNS did not name this host in time; list it in /etc/hosts"))
                    .ok()?
            }
        }
    }
}

/// The lines of `/etc/hosts`: an address, its canonical name, then aliases.
struct Hosts(Vec<(IpAddr, Vec<String>)>);

impl Hosts {
    fn read(root: Root) -> Self {
        let entry = |line: &str| {
            let mut words = line.split('#').next()?.split_whitespace();
            Some((words.next()?.parse().ok()?, words.map(String::from).collect()))
        };
        Self(root.text("/etc/hosts").lines().filter_map(entry).collect())
    }

    fn naming(&self, host: &str) -> impl Iterator<Item = &(IpAddr, Vec<String>)> {
        self.0.iter().filter(move |(_, names)| names.iter().any(|name| name.eq_ignore_ascii_case(host)))
    }

    fn addresses_of(&self, host: &str) -> Vec<IpAddr> {
        self.naming(host).map(|(address, _)| *address).collect()
    }

    fn canonical_name_of(&self, host: &str) -> Option<&str> {
        self.naming(host).next()?.1.first().map(String::as_str)
    }

    /// The first name with a dot, as Python's `getfqdn` picks it.
    fn full_name_of(&self, address: IpAddr) -> Option<String> {
        let (_, names) = self.0.iter().find(|(listed, _)| *listed == address)?;
        names.iter().find(|name| name.contains('.')).or(names.first()).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::super::{from_files, shown};
    use super::*;

    #[test]
    fn the_hosts_file_answers_without_the_resolver() {
        let host = short_name();
        let hosts =
            format!("# x\n192.0.2.5 web.example.com {host} # y\nfd00::5 web.example.com\n192.0.2.6 b b.example\n");
        let own = ["192.0.2.5", "192.0.2.6", "fe80::1"].map(|address| address.parse().unwrap());
        let grains = from_files(&[("/etc/hosts", &hosts)], |root| Lookups::start(root, &own).grains());
        assert_eq!(
            shown(&grains, "host domain fqdn fqdn_ip4 fqdn_ip6 fqdns"),
            "web|example.com|web.example.com|['192.0.2.5']|['fd00::5']|['b.example', 'web.example.com']"
        );
    }

    #[test]
    fn a_resolver_that_hangs_is_left_behind() {
        let (_release, hang) = mpsc::channel::<String>();
        assert_eq!(Pending::start(move || hang.recv().ok()).wait(Instant::now()), None);
    }
}
