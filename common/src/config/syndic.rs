//! The settings of a syndic, which takes its identity from the minion file and its region from the master file.

use std::io;
use std::path::Path;
use std::time::Duration;

use super::masters::{self, Several};
use super::node::{log_path, under};
use super::options::Options;
use super::{
    ConfigError, Loaded, NodeConfig, RelayConfig, Role, UncachedId, Upstream, classify, identity, parse, upstream,
};
use crate::MinionId;

#[derive(Clone, Debug)]
pub struct SyndicConfig {
    /// The minion's keys, the master's socket and cache, and a pid file and a log of its own.
    pub node: NodeConfig,
    pub upstream: Upstream,
    /// Where the master above dials in. `upstream` then leads there.
    pub relay: Option<RelayConfig>,
    pub id: MinionId,
    /// What [`Self::cache_id`] has to write.
    pub uncached_id: Option<UncachedId>,
}

struct Both {
    master: Options,
    minion: Options,
}

impl SyndicConfig {
    /// Reads `master`, `minion` and their includes. `host_name` is called only if nothing else gives the id.
    pub fn load(conf_dir: &Path, host_name: impl FnOnce() -> String) -> Result<Loaded<Self>, ConfigError> {
        let mut both =
            Both { master: Options::load(conf_dir, Role::Master), minion: Options::load(conf_dir, Role::Minion) };
        classify::report(&mut both.master);
        classify::report(&mut both.minion);
        let mut node = NodeConfig::read(&mut both.minion);
        let identity = identity::read(&mut both.minion, &mut node, host_name);
        let (node, mut upstream) = (both.node(node), both.upstream());
        let relay = both.relay(&node, &mut upstream);
        let config = identity.map(|(id, uncached_id)| Self { node, upstream, relay, id, uncached_id });
        both.master.into_findings().and(both.minion.into_findings()).conclude(config)
    }

    /// Writes the `minion_id` file, if the id came from the host's name and `minion_id_caching` is on.
    pub fn cache_id(&self) -> io::Result<()> {
        self.uncached_id.as_ref().map_or(Ok(()), UncachedId::write)
    }
}

impl Both {
    /// The file to read an option from that may stand in either. The minion's wins.
    fn holding(&mut self, name: &str) -> &mut Options {
        if self.minion.is_on(name) { &mut self.minion } else { &mut self.master }
    }

    fn node(&mut self, minion: NodeConfig) -> NodeConfig {
        let master = NodeConfig::read(&mut self.master);
        let root_dir = if self.minion.is_on("root_dir") { minion.root_dir } else { master.root_dir };
        let pidfile = self.holding("syndic_pidfile").text("syndic_pidfile");
        let log_file = log_path(self.holding("syndic_log_file"), "syndic_log_file");
        NodeConfig {
            user: self.holding("syndic_user").text("syndic_user").or(master.user),
            pki_dir: minion.pki_dir,
            pidfile: under(&root_dir, pidfile.as_deref().unwrap_or("/var/run/salt-syndic.pid")),
            log_file: under(&root_dir, log_file.as_deref().unwrap_or("/var/log/salt/syndic")),
            metrics_listen: super::monitoring::listen(self.holding("syndic_metrics_listen"), "syndic_metrics_listen"),
            hash_type: minion.hash_type,
            keysize: minion.keysize,
            root_dir,
            ..master
        }
    }

    fn relay(&mut self, node: &NodeConfig, upstream: &mut Upstream) -> Option<RelayConfig> {
        let options = self.holding("syndic_listen");
        let relay = RelayConfig::of_syndic(options, node, upstream.finger.as_ref())?;
        upstream.require_link(options, "syndic_listen");
        (upstream.host, upstream.port) = (relay.own_host().to_string(), relay.address.port());
        upstream.others.clear();
        (upstream.egress, upstream.source_address, upstream.ipv6) = (None, None, None);
        Some(relay)
    }

    fn upstream(&mut self) -> Upstream {
        let is_dialled = self.holding("syndic_listen").is_on("syndic_listen");
        let options = self.holding("syndic_master");
        if !options.is_on("syndic_master") && !is_dialled {
            options.error(&["syndic_master"], "it is not set, and a syndic needs the address of the master above it");
        }
        let above = options.get_if_on("syndic_master", masters::list).unwrap_or_default();
        let mut upstream = Upstream::read(&mut self.minion);
        if upstream.egress.is_none() {
            upstream.read_egress(&mut self.master);
        }
        let ret_port = self.holding("syndic_master_port").get("syndic_master_port", parse::port);
        if let (Some(classic), Some(port)) = (&mut upstream.classic, ret_port) {
            classic.ret_port = port;
        }
        let options = self.holding("syndic_link_port");
        upstream.port = match ret_port {
            Some(port) => upstream::link_port(options, "syndic_link_port", "syndic_master_port", port),
            None => options.get("syndic_link_port", parse::port).unwrap_or(upstream.port),
        };
        let finger = self.holding("syndic_finger").get_if_on("syndic_finger", upstream::finger);
        let heartbeat = self.holding("link_heartbeat").get("link_heartbeat", upstream::heartbeat);
        (upstream.finger, upstream.heartbeat) =
            (finger.or(upstream.finger), heartbeat.unwrap_or(Duration::from_secs(5)));
        upstream.for_each(
            self.holding("syndic_link_port"),
            ["syndic_link_port", "syndic_master"],
            above,
            Several::AllAtOnce,
        )
    }
}
