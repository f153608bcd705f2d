//! How a minion or a syndic reaches the master above it.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use super::classic::{ClassicUpstream, KeyVerifying, LinkMode};
use super::egress::Egress;
use super::masters::{self, Address, Several};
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
    /// Every byte costs money.
    pub is_metered: bool,
    /// The rest of the list, if this is the first of several masters.
    pub others: Vec<Upstream>,
    pub several: Several,
}

impl Upstream {
    /// A minion's settings, for a master that is yet to be named.
    pub(super) fn read(options: &mut Options) -> Self {
        let ret_port = options.get("master_port", parse::port).unwrap_or(4506);
        let (port, link) = (link_port(options, "link_port", "master_port", ret_port), LinkMode::read(options));
        let is_metered = options.flag("link_metered", false);
        let (usual_heartbeat, longest_wait) = if is_metered { (600, 600) } else { (10, 10) };
        let mut delay = |name, seconds| {
            let written = options.get(name, |value| MILLISECONDS.within(value, 0.0..=86_400_000.0));
            written.unwrap_or(Duration::from_secs(seconds))
        };
        let (recon_default, recon_max) = (delay("recon_default", 1), delay("recon_max", longest_wait));
        let mut upstream = Self {
            host: String::new(),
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
            heartbeat: options.get("link_heartbeat", heartbeat).unwrap_or(Duration::from_secs(usual_heartbeat)),
            is_metered,
            others: Vec::new(),
            several: Several::default(),
        };
        upstream.read_egress(options);
        upstream
    }

    /// The same settings for each of these masters. `names` are the options of the link port and of the list.
    pub(super) fn for_each(
        self,
        options: &mut Options,
        names: [&str; 2],
        masters: Vec<Address>,
        several: Several,
    ) -> Self {
        let mut all = masters.into_iter().map(|(host, ret_port)| {
            let mut one = Self { host, ..self.clone() };
            if let Some(ret_port) = ret_port {
                one.classic.iter_mut().for_each(|classic| classic.ret_port = ret_port);
                one.port = link_port(options, names[0], names[1], ret_port);
            }
            one
        });
        let first = all.next().unwrap_or_else(|| self.clone());
        Self { others: all.collect(), several, ..first }
    }

    /// Each master of the list, alone.
    pub fn each(&self) -> impl Iterator<Item = Self> {
        std::iter::once(Self { others: Vec::new(), ..self.clone() }).chain(self.others.iter().cloned())
    }

    /// The link alone, at `HOST` or `HOST:LINK_PORT`.
    pub fn at(address: &Value) -> Result<Self, String> {
        let (host, port) = masters::address(address)?;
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
            is_metered: false,
            others: Vec::new(),
            several: Several::default(),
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
