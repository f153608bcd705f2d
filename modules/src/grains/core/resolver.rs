//! The `dns` grain: what resolv.conf says.

use std::net::{IpAddr, Ipv4Addr};

use sylvite_common::{Map, Value, map};

use super::Root;
use super::network::as_text;

pub fn grains(root: Root) -> Map {
    // With systemd-resolved, the file in /etc names only its local stub.
    let text = root.read("/run/systemd/resolve/resolv.conf").or_else(|| root.read("/etc/resolv.conf"));
    text.map_or_else(Map::new, |text| map! { "dns" => parse(&text) })
}

fn parse(text: &str) -> Map {
    let (mut servers, mut domain) = (Vec::<IpAddr>::new(), "");
    let (mut search, mut sortlist, mut options) = (Vec::new(), Vec::new(), Vec::new());
    for line in text.lines() {
        let mut words = line.split_whitespace().take_while(|word| !word.starts_with(['#', ';']));
        match words.next() {
            Some("nameserver") => {
                let address = words.next().and_then(|word| word.split('%').next()?.parse().ok());
                servers.extend(address.filter(|address| !servers.contains(address)));
            }
            Some("domain") => domain = words.next().unwrap_or(domain),
            Some("search") => search = words.collect(),
            Some("sortlist") => sortlist.extend(words.filter_map(with_netmask)),
            Some("options") => options.extend(words),
            _ => {}
        }
    }
    map! {
        "nameservers" => as_text(&servers, |_| true),
        "ip4_nameservers" => as_text(&servers, IpAddr::is_ipv4),
        "ip6_nameservers" => as_text(&servers, IpAddr::is_ipv6),
        "sortlist" => sortlist,
        "domain" => domain,
        "search" => search,
        "options" => options,
    }
}

/// A network without a mask has that of its class.
fn with_netmask(word: &str) -> Option<Value> {
    if word.contains('/') {
        return Some(word.into());
    }
    let address: Ipv4Addr = word.parse().ok()?;
    let mask = Ipv4Addr::from(match address.octets()[0] {
        ..128 => 0xff00_0000,
        128..192 => 0xffff_0000,
        _ => 0xffff_ff00,
    });
    Some(format!("{}/{mask}", address & mask).into())
}

#[cfg(test)]
mod tests {
    use super::super::shown;

    #[test]
    fn reads_each_directive() {
        let text = "nameserver ::1\r\nnameserver 192.0.2.1 # main\nnameserver ::1\nnameserver x\n;domain no\n\
                    search a\nsearch b c\noptions ndots:2 rotate\nsortlist 130.155.0.0\ndomain\n";
        assert_eq!(
            shown(&super::parse(text), "nameservers ip4_nameservers domain search options sortlist"),
            "['::1', '192.0.2.1']|['192.0.2.1']||['b', 'c']|['ndots:2', 'rotate']|['130.155.0.0/255.255.0.0']"
        );
    }
}
