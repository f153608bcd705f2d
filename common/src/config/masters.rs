//! The list of a node's masters, and how it goes by them.

use std::net::Ipv6Addr;
use std::time::Duration;

use super::options::Options;
use super::parse::{self, SECONDS};
use crate::{MinionId, Value};

pub const MAX_MASTERS: usize = 16;

/// A host, and the `ret_port` that is written with it.
pub(super) type Address = (String, Option<u16>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Several {
    #[default]
    AllAtOnce,
    /// One at a time. With `failback`, it looks that often whether the first is back.
    Failover { failback: Option<Duration> },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum MasterType {
    All,
    Failover,
    Distributed,
    Disabled,
}

impl MasterType {
    pub fn read(options: &mut Options) -> Self {
        let types = [
            ("str", Self::All),
            ("failover", Self::Failover),
            ("distributed", Self::Distributed),
            ("disable", Self::Disabled),
        ];
        options.get("master_type", |value| parse::choice(value, &types)).unwrap_or(Self::All)
    }

    /// A minion's masters, in the order in which it tries them.
    pub fn masters(self, options: &mut Options, id: Option<&MinionId>) -> (Vec<Address>, Several) {
        let mut all = options.get_if_on("master", list).unwrap_or_else(|| vec![("salt".into(), None)]);
        if options.flag("random_master", false) | options.flag("master_shuffle", false) {
            fastrand::shuffle(&mut all);
        }
        let every = options.get_if_on("master_failback_interval", |value| SECONDS.within(value, 0.1..=86_400.0));
        let failback = options.flag("master_failback", false).then(|| every.unwrap_or(Duration::from_secs(60)));
        if let (Self::Distributed, Some(id)) = (self, id) {
            // The same one that Salt chooses.
            all = vec![all.swap_remove(crc32fast::hash(id.as_str().as_bytes()) as usize % all.len())];
        }
        (all, if self == Self::Failover { Several::Failover { failback } } else { Several::AllAtOnce })
    }
}

/// One address, or a list of them.
pub(super) fn list(value: &Value) -> Result<Vec<Address>, String> {
    let all =
        value.as_list().unwrap_or(std::slice::from_ref(value)).iter().map(address).collect::<Result<Vec<_>, _>>()?;
    match all.iter().enumerate().find(|(at, it)| all[..*at].contains(it)) {
        _ if all.len() > MAX_MASTERS => Err(format!("a node has at most {MAX_MASTERS} masters")),
        Some((_, (host, _))) => Err(format!("{host} is listed twice")),
        None => Ok(all),
    }
}

/// Reads `host`, `host:port`, `::1` or `[::1]:port`.
pub(super) fn address(value: &Value) -> Result<Address, String> {
    let address = value.as_str().and_then(|text| split_port(text.trim()));
    let (host, port) =
        address.ok_or_else(|| parse::expected("a host name or address, with an optional :port", value))?;
    Ok((host.to_owned(), port.map(|port| parse::port(&port.into())).transpose()?))
}

fn split_port(text: &str) -> Option<(&str, Option<&str>)> {
    let is_ipv6 = |host: &str| host.split('%').next().is_some_and(|address| address.parse::<Ipv6Addr>().is_ok());
    if let Some((host, rest)) = text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        let port = if rest.is_empty() { None } else { Some(rest.strip_prefix(':')?) };
        return is_ipv6(host).then_some((host, port));
    } else if is_ipv6(text) {
        return Some((text, None));
    }
    let (host, port) = text.split_once(':').map_or((text, None), |(host, port)| (host, Some(port)));
    let is_name = !host.is_empty() && host.chars().all(|c| c.is_alphanumeric() || matches!(c, '.' | '-' | '_'));
    (is_name && !port.is_some_and(|port| port.contains([':', '/']))).then_some((host, port))
}
