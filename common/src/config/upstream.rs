//! How a minion or a syndic reaches the master above it.

use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use super::classic::{ClassicUpstream, KeyVerifying, LinkMode};
use super::egress::Egress;
use super::options::Options;
use super::parse::{self, MILLISECONDS, SECONDS};
use crate::Value;

pub(super) const LINK_PORT: u16 = 4507;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Upstream {
    /// A name, or an address without brackets.
    pub host: String,
    /// The master's link port.
    pub port: u16,
    pub link: LinkMode,
    /// `None` where only the link is spoken.
    pub classic: Option<ClassicUpstream>,
    pub key_verifying: Option<KeyVerifying>,
    /// What the master's key must hash to, in lower case.
    pub finger: Option<String>,
    pub ipv6: Option<bool>,
    pub source_address: Option<IpAddr>,
    /// Every connection goes through it.
    pub egress: Option<Arc<Egress>>,
    pub recon_default: Duration,
    pub recon_max: Duration,
    pub recon_randomize: bool,
    pub rejected_retry: bool,
    pub heartbeat: Duration,
}

impl Upstream {
    /// A minion's settings, given the host and `ret_port` that its `master` option names.
    pub(super) fn read(options: &mut Options, host: String, ret_port: Option<u16>) -> Self {
        let source = if ret_port.is_some() { "master" } else { "master_port" };
        let ret_port = ret_port.or_else(|| options.get("master_port", parse::port)).unwrap_or(4506);
        let (port, link) = (link_port(options, "link_port", source, ret_port), LinkMode::read(options));
        let mut delay = |name, seconds| {
            let written = options.get(name, |value| MILLISECONDS.within(value, 0.0..=86_400_000.0));
            written.unwrap_or(Duration::from_secs(seconds))
        };
        let (recon_default, recon_max) = (delay("recon_default", 1), delay("recon_max", 10));
        let mut upstream = Self {
            host,
            port,
            recon_default,
            recon_max,
            egress: None,
            link,
            classic: ClassicUpstream::read(options, link, ret_port),
            key_verifying: KeyVerifying::read(options),
            finger: options.get_if_on("master_finger", finger),
            ipv6: options.get("ipv6", parse::flag),
            source_address: options.get_if_on("source_address", parse::address),
            recon_randomize: options.flag("recon_randomize", true),
            rejected_retry: options.flag("rejected_retry", false),
            heartbeat: options.get("link_heartbeat", heartbeat).unwrap_or(Duration::from_secs(10)),
        };
        upstream.read_egress(options);
        upstream
    }

    /// The link alone, at `HOST` or `HOST:LINK_PORT`.
    pub fn at(address: &Value) -> Result<Self, String> {
        let (host, port) = master(address)?;
        Ok(Self {
            host,
            port: port.unwrap_or(LINK_PORT),
            link: LinkMode::Required,
            classic: None,
            key_verifying: None,
            finger: None,
            ipv6: None,
            source_address: None,
            egress: None,
            recon_default: Duration::from_secs(1),
            recon_max: Duration::from_secs(5),
            recon_randomize: true,
            rejected_retry: false,
            heartbeat: Duration::from_secs(5),
        })
    }

    pub(super) fn read_egress(&mut self, options: &mut Options) {
        self.egress = Egress::read(options);
        if self.egress.is_some() {
            // ZeroMQ makes connections of its own, which would go around the proxy.
            self.require_link(options, "link_proxy");
        }
    }

    pub(super) fn require_link(&mut self, options: &mut Options, for_option: &str) {
        if self.link == LinkMode::Off {
            options.error(&[for_option], "it is for the link alone, and `link` is off");
        }
        (self.link, self.classic) = (LinkMode::Required, None);
    }
}

/// The port that the option `name` gives, or else the one after `ret_port`, which the option `source` gave.
pub(super) fn link_port(options: &mut Options, name: &str, source: &str, ret_port: u16) -> u16 {
    options.get(name, parse::port).or(ret_port.checked_add(1)).unwrap_or_else(|| {
        options.error(&[source], format!("the link takes the next port, and {ret_port} is the last; set `{name}`"));
        ret_port
    })
}

pub(super) fn heartbeat(value: &Value) -> Result<Duration, String> {
    SECONDS.within(value, 0.1..=3600.0)
}

pub(super) fn finger(value: &Value) -> Result<String, String> {
    let is_byte = |pair: &str| pair.len() == 2 && pair.bytes().all(|digit| digit.is_ascii_hexdigit());
    let finger = value.as_str().map(str::trim).filter(|text| text.split(':').all(is_byte) && text.len() >= 47);
    let what = "a whole fingerprint, as `salt-key -F` prints it";
    finger.map(str::to_ascii_lowercase).ok_or_else(|| parse::expected(what, value))
}

/// Reads `host`, `host:port`, `::1` or `[::1]:port`, alone or as a list of one.
pub(super) fn master(value: &Value) -> Result<(String, Option<u16>), String> {
    let value = match value.as_list() {
        Some([only]) => only,
        Some([_, _, ..]) => return Err("several masters are not supported; name one".into()),
        _ => value,
    };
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

/// The master as logs name it.
impl std::fmt::Display for Upstream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let classic_only = self.classic.as_ref().filter(|_| self.link == LinkMode::Off);
        f.write_str(&authority(&self.host, classic_only.map_or(self.port, |classic| classic.ret_port)))
    }
}

/// `HOST:PORT`, with an IPv6 address in brackets.
pub fn authority(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}
