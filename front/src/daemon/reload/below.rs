//! What a minion, a proxy, a syndic and a relay cannot change while they run: who they are, and where their files lie.

use sylvite_common::config::{
    ClassicUpstream, MinionConfig, NodeConfig, ProxyConfig, RelayConfig, SyndicConfig, Upstream,
};
use sylvite_common::{Map, Value};

use super::{Reloadable, described, keep_written, node_options};

impl Reloadable for MinionConfig {
    const FIXED: &str = "id append_minionid_config_dirs";

    fn node(&mut self) -> &mut NodeConfig {
        &mut self.node
    }

    /// The id and the grains may come from files of their own.
    fn options(&self) -> Map {
        let mut all = self.opts.clone();
        all.extend([("id".into(), Value::from(&self.id)), ("grains".into(), self.grains.clone().into())]);
        all
    }

    fn keep(&mut self, old: &Self, names: &[String]) {
        keep_written(&mut self.opts, &old.opts, names);
        (self.id, self.uncached_id) = (old.id.clone(), None);
    }
}

impl Reloadable for ProxyConfig {
    const FIXED: &str = MinionConfig::FIXED;

    fn node(&mut self) -> &mut NodeConfig {
        &mut self.minion.node
    }

    fn options(&self) -> Map {
        let mut all = self.minion.options();
        all.extend(self.proxy.clone().map(|proxy| ("proxy".into(), proxy.into())));
        all
    }

    fn keep(&mut self, old: &Self, names: &[String]) {
        self.minion.keep(&old.minion, names);
    }

    fn obstacle(&self, old: &Self) -> Option<&'static str> {
        let name = "append_minionid_config_dirs";
        (self.minion.opts.get(name) != old.minion.opts.get(name)).then_some(name)
    }
}

impl Reloadable for SyndicConfig {
    const FIXED: &str = "id syndic_user syndic_pidfile syndic_log_file";

    fn node(&mut self) -> &mut NodeConfig {
        &mut self.node
    }

    fn options(&self) -> Map {
        let (up, mut all) = (
            &self.upstream,
            node_options(&self.node, ["syndic_user", "syndic_pidfile", "syndic_log_file", "syndic_metrics_listen"]),
        );
        let each = |part: fn(&Upstream) -> String| up.each().map(|it| part(&it)).collect::<Vec<_>>();
        all.extend(described(&[
            ("id", &self.id),
            ("syndic_master", &(each(|it| it.host.clone()), &up.several)),
            ("syndic_master_port", &each(|it| format!("{} {:?}", it.port, it.classic.as_ref().map(|it| it.ret_port)))),
            ("syndic_finger", &up.finger),
            ("syndic_listen", &self.relay.as_ref().map(|it| it.address)),
            ("link", &up.link),
            ("link_heartbeat", &up.heartbeat),
            ("link_metered", &up.is_metered),
            ("transport", &up.classic.as_ref().map(|it| ClassicUpstream { ret_port: 0, ..it.clone() })),
            ("verify_master_pubkey_sign", &up.key_verifying),
            ("ipv6", &up.ipv6),
            ("source_address", &up.source_address),
            ("recon_default", &up.recon_default),
            ("recon_max", &up.recon_max),
            ("recon_randomize", &up.recon_randomize),
            ("rejected_retry", &up.rejected_retry),
        ]));
        all
    }

    /// A password does not print.
    fn also_changed(&self, old: &Self) -> Option<&'static str> {
        (self.upstream.egress != old.upstream.egress).then_some("link_proxy")
    }

    fn keep(&mut self, old: &Self, _: &[String]) {
        (self.id, self.uncached_id) = (old.id.clone(), None);
        self.relay.iter_mut().for_each(|relay| relay.node = old.node.clone());
    }
}

impl Reloadable for RelayConfig {
    const FIXED: &str = "interface link_port";

    fn node(&mut self) -> &mut NodeConfig {
        &mut self.node
    }

    fn options(&self) -> Map {
        let mut all = node_options(&self.node, ["user", "pidfile", "log_file", "metrics_listen"]);
        all.extend(described(&[
            ("interface", &self.address.ip()),
            ("link_port", &self.address.port()),
            ("master_finger", &self.finger),
            ("relay_max_links", &self.max_links),
            ("relay_max_links_per_address", &self.max_links_per_address),
        ]));
        all
    }

    fn keep(&mut self, old: &Self, _: &[String]) {
        self.address = old.address;
    }
}
