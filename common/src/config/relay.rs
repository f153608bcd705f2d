//! The settings of `sylvite relay`, and of a syndic that its master dials.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;

use super::options::Options;
use super::upstream::{self, LINK_PORT};
use super::{ConfigError, Loaded, NodeConfig, Role, master, names, parse};
use crate::Value;
use crate::value::nearest;

const MAX_LINKS: usize = 20_000;

/// A syndic's own link, and the commands that are run on its host.
const MAX_OWN_LINKS: usize = 256;

#[derive(Clone, Debug)]
pub struct RelayConfig {
    pub node: NodeConfig,
    pub address: SocketAddr,
    /// Of the only master that may dial in.
    pub finger: String,
    pub max_links: usize,
    pub max_links_per_address: usize,
    /// Nodes of other hosts are turned away.
    pub is_private: bool,
}

impl RelayConfig {
    /// Reads `relay` and its includes.
    pub fn load(conf_dir: &Path) -> Result<Loaded<Self>, ConfigError> {
        let mut options = Options::load(conf_dir, Role::Relay);
        report_unknown(&mut options);
        if !options.is_on("master_finger") {
            options.error(&["master_finger"], "it is not set; a relay serves only the master whose key has it");
        }
        let count = |value: &Value| parse::integer(value, 1..=1_000_000);
        let max_links = options.get("relay_max_links", count).unwrap_or(MAX_LINKS);
        let port = options.get("link_port", parse::port).unwrap_or(LINK_PORT);
        let config = Self {
            node: NodeConfig::read(&mut options),
            address: SocketAddr::new(master::interface(&mut options), port),
            finger: options.get_if_on("master_finger", upstream::finger).unwrap_or_default(),
            max_links,
            max_links_per_address: options.get("relay_max_links_per_address", count).unwrap_or(max_links.div_ceil(2)),
            is_private: false,
        };
        options.into_findings().conclude(Some(config))
    }

    /// `syndic_listen`.
    pub(super) fn of_syndic(options: &mut Options, node: &NodeConfig, finger: Option<&String>) -> Option<Self> {
        let address = options.get_if_on("syndic_listen", |value| parse::listening(value, Ipv4Addr::UNSPECIFIED))?;
        if finger.is_none() {
            options.error(&["syndic_listen"], "it needs `syndic_finger`, or the first to dial would be its master");
        }
        let (max_links, max_links_per_address, finger) =
            (MAX_OWN_LINKS, MAX_OWN_LINKS, finger.cloned().unwrap_or_default());
        Some(Self { node: node.clone(), address, finger, max_links, max_links_per_address, is_private: true })
    }

    /// Where a node of the same host finds it.
    pub(super) fn own_host(&self) -> IpAddr {
        match self.address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
            address => address,
        }
    }
}

fn report_unknown(options: &mut Options) {
    let known = || names::RELAY.split_ascii_whitespace();
    for name in options.written.keys().map(Value::py_str).collect::<Vec<_>>() {
        match nearest(&name, known()) {
            _ if known().any(|it| it == name) => {}
            Some(near) => options.warn(&[&name], format!("a relay has no such option; did you mean `{near}`?")),
            None => options.warn(&[&name], "a relay has no such option"),
        }
    }
}
