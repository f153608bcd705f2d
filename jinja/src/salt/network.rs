//! Salt's filters for addresses.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::builtin::{Builtin, Input, ok};
use crate::error::{Result, fail};
use crate::limits::{MAX_RANGE, spend};
use crate::object::{Entries, Object};

const PRIVATE: &str = "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 \
    192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 \
    ::/127 ::ffff:0:0/96 100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10";
const RESERVED: &str = "240.0.0.0/4 ::/3 4000::/2 8000::/2 c000::/3 e000::/4 f000::/5 f800::/6 fe00::/9";

pub const FILTERS: &[Builtin] = &[
    Builtin("is_ip", "options", |it| ok(address(it, &it.this, None)?.is_some())),
    Builtin("is_ipv4", "options", |it| ok(address(it, &it.this, Some(4))?.is_some())),
    Builtin("is_ipv6", "options", |it| ok(address(it, &it.this, Some(6))?.is_some())),
    Builtin("ipaddr", "options", |it| each(it, &[4, 6], |it| ok(it.text()))),
    Builtin("ipv4", "options", |it| each(it, &[4], |it| ok(it.text()))),
    Builtin("ipv6", "options", |it| each(it, &[6], |it| ok(it.text()))),
    Builtin("ip_host", "options version", |it| each_if_any(it, |it| ok(it.network.to_string()))),
    Builtin("network_hosts", "options version", |it| each_if_any(it, hosts)),
    Builtin("network_size", "options version", |it| each_if_any(it, |it| it.size().map(Object::from))),
    Builtin("filter_by_networks", "networks", filter_by_networks),
    Builtin("ipwrap", "", |it| match &it.this {
        Object::Seq(..) => ok(it.this.items()?.iter().map(bracketed).collect::<Vec<_>>()),
        one => ok(bracketed(one)),
    }),
    Builtin("mac_str_to_bytes", "", mac_bytes),
];

/// An address, perhaps with the length of its network's prefix.
struct Address {
    network: IpNet,
    has_prefix: bool,
}

impl Address {
    fn parse(text: &str) -> Option<Self> {
        let Some((address, prefix)) = text.split_once('/') else {
            return Some(Self { network: text.parse::<IpAddr>().ok()?.into(), has_prefix: false });
        };
        let length = prefix.parse().ok().or_else(|| ipnet::ip_mask_to_prefix(prefix.parse().ok()?).ok())?;
        Some(Self { network: IpNet::new(address.parse().ok()?, length).ok()?, has_prefix: true })
    }

    fn text(&self) -> String {
        if self.has_prefix { self.network.to_string() } else { self.network.addr().to_string() }
    }

    fn version(&self) -> i128 {
        if self.network.addr().is_ipv4() { 4 } else { 6 }
    }

    fn size(&self) -> Result<i128> {
        2i128
            .checked_pow((self.network.max_prefix_len() - self.network.prefix_len()).into())
            .ok_or_else(|| "the network is too large".into())
    }

    fn is(&self, option: &str) -> bool {
        let address = self.network.addr();
        let within = |networks: &str| {
            networks.split(' ').filter_map(|it| it.parse::<IpNet>().ok()).any(|it| it.contains(&address))
        };
        match option {
            "global" | "public" => !within(PRIVATE),
            "private" => within(PRIVATE),
            "reserved" => within(RESERVED),
            "link-local" | "linklocal" | "link_local" | "ll" => within("169.254.0.0/16 fe80::/10"),
            "site-local" | "site_local" | "sl" => within("fec0::/10"),
            "loopback" | "lo" => address.is_loopback(),
            "multicast" => address.is_multicast(),
            "unspecified" => address.is_unspecified(),
            _ => true,
        }
    }
}

fn address(it: &Input, value: &Object, version: Option<i128>) -> Result<Option<Address>> {
    let options = it.str_or("options", "")?;
    let parsed = value.defined()?.as_str().and_then(Address::parse);
    Ok(parsed.filter(|it| {
        version.is_none_or(|v| v == it.version()) && options.split(',').all(|option| it.is(option.trim()))
    }))
}

/// Shows one address, or those of a list, version by version. What is no address is left out.
fn each(it: &Input, versions: &[i128], show: fn(&Address) -> Result<Object>) -> Result<Object> {
    let is_list = matches!(it.this, Object::Seq(..));
    let (values, mut shown) = (if is_list { it.this.items()? } else { vec![it.this.clone()] }, Vec::new());
    for (version, value) in versions.iter().flat_map(|version| values.iter().map(move |value| (*version, value))) {
        shown.extend(address(it, value, Some(version))?.as_ref().map(show).transpose()?);
    }
    if is_list { ok(shown) } else { ok(shown.pop()) }
}

fn each_if_any(it: &Input, show: fn(&Address) -> Result<Object>) -> Result<Object> {
    let versions = it.some("version").map_or(Ok(vec![4, 6]), |version| version.int().map(|it| vec![it]))?;
    ok(Some(each(it, &versions, show)?).filter(|found| found.as_list().is_none_or(|list| !list.items().is_empty())))
}

fn hosts(address: &Address) -> Result<Object> {
    let size = address.size()?;
    if size > MAX_RANGE as i128 {
        fail!("a network may list at most {MAX_RANGE} hosts");
    }
    spend(size as usize)?;
    // The first address of an IPv6 network is that of its routers.
    let skipped = usize::from(address.version() == 6 && size > 2);
    ok(address.network.hosts().skip(skipped).map(|host| host.to_string()).collect::<Vec<_>>())
}

fn filter_by_networks(it: &Input) -> Result<Object> {
    let Some(networks) = it.some("networks") else { return ok(&it.this) };
    let parse =
        |value: &Object| Address::parse(value.str()?).map_or_else(|| fail!("{} is not an address", value.repr()?), Ok);
    let networks = networks.items()?.iter().map(parse).collect::<Result<Vec<Address>>>()?;
    let inside = |values: &Object| {
        ok(values
            .retained(|value| parse(value).map(|it| networks.iter().any(|net| net.network.contains(&it.network))))?)
    };
    match &it.this {
        Object::Dict(dict) => {
            ok(dict.snapshot()?.into_iter().map(|(key, it)| Ok((key, inside(&it)?))).collect::<Result<Entries>>()?)
        }
        list => inside(list),
    }
}

fn bracketed(value: &Object) -> Object {
    let address = value.as_str().and_then(Address::parse).filter(|it| it.version() == 6);
    address.map_or_else(|| value.clone(), |it| format!("[{}]", it.text()).into())
}

fn mac_bytes(it: &Input) -> Result<Object> {
    let text = it.this.str()?;
    let digits: String = text.chars().filter(char::is_ascii_hexdigit).collect();
    match u64::from_str_radix(&digits, 16) {
        Ok(number) if digits.len() == 12 && [12, 17].contains(&text.len()) => ok(&number.to_be_bytes()[2..]),
        _ => fail!("this is not a MAC address"),
    }
}
