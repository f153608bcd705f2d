//! What a master and its API cannot change while they run.

use sylvite_common::config::{ApiConfig, ApiLimits, MasterConfig, NodeConfig};
use sylvite_common::{Map, Value};

use super::{Reloadable, keep_written, node_options};

impl Reloadable for MasterConfig {
    const FIXED: &str = "interface ipv6 link link_port link_heartbeat link_proxy* publish_port ret_port transport \
        zmq_filtering classic_minions publish_session rotate_aes_key sign_pub_messages publish_signing_algorithm \
        require_minion_sign_messages drop_messages_signature_fail minimum_auth_version master_sign_* \
        master_pubkey_signature master_use_pubkey_signature dark dial_relays dial_syndics store store_* proxy_pools \
        audit worker_threads max_open_files file_cache_size reactor_worker_* reactor_max_depth \
        syndic_event_*";

    fn node(&mut self) -> &mut NodeConfig {
        &mut self.node
    }

    fn options(&self) -> Map {
        self.opts.clone()
    }

    fn keep(&mut self, old: &Self, names: &[String]) {
        keep_written(&mut self.opts, &old.opts, names);
        if would_end_darkness(self, old) {
            self.node.metrics_listen = old.node.metrics_listen;
        }
        let (old, waits) = (old.clone(), self.classic.as_ref().map(|it| (it.syndic_wait, it.gather_job_timeout)));
        (self.interface, self.link, self.link_port, self.dark) = (old.interface, old.link, old.link_port, old.dark);
        (self.classic, self.key_signing, self.store) = (old.classic, old.key_signing, old.store);
        (self.proxy_pools, self.access.audit, self.is_region) = (old.proxy_pools, old.access.audit, old.is_region);
        (self.worker_threads, self.max_open_files) = (old.worker_threads, old.max_open_files);
        self.files.cache_size = old.files.cache_size;
        self.events.forwarded = old.events.forwarded;
        (self.reactor.workers, self.reactor.backlog) = (old.reactor.workers, old.reactor.backlog);
        self.reactor.max_depth = old.reactor.max_depth;
        if let Some((classic, waits)) = self.classic.as_mut().zip(waits) {
            (classic.syndic_wait, classic.gather_job_timeout) = waits;
        }
    }

    /// Becoming a region or ceasing to be one, and the reactor's limits as an engine's.
    fn also_fixed(&self, old: &Self) -> Vec<&'static str> {
        let limits = |it: &Self| (it.reactor.workers, it.reactor.backlog);
        let region = ["syndic_master", "syndic_listen"].into_iter().filter(|_| self.is_region != old.is_region);
        let others = [(limits(self) != limits(old), "engines"), (would_end_darkness(self, old), "metrics_listen")];
        region.chain(others.into_iter().filter(|it| it.0).map(|it| it.1)).collect()
    }
}

/// A master stays dark until its restart, whatever its config says by then.
fn would_end_darkness(new: &MasterConfig, old: &MasterConfig) -> bool {
    old.dark.is_on && new.node.metrics_listen.is_some_and(|it| !it.ip().is_loopback())
}

/// The master's config, as `salt-api` reads it.
pub struct OfApi {
    pub api: ApiConfig,
    pub master: MasterConfig,
}

const SECTION: &str = "rest_cherrypy";

impl Reloadable for OfApi {
    const FIXED: &str = "api_pidfile api_logfile host port disable_ssl *queue_size max_connections* \
        max_request_body_size";

    fn node(&mut self) -> &mut NodeConfig {
        &mut self.api.node
    }

    fn options(&self) -> Map {
        let (written, mut all) = (&self.master.opts, Map::new());
        all.extend(written.get(SECTION).and_then(Value::as_map).cloned().unwrap_or_default());
        let beside = ["netapi_enable_clients", "timeout", "failhard"];
        all.extend(beside.into_iter().filter_map(|name| Some((Value::from(name), written.get(name)?.clone()))));
        all.extend(node_options(&self.api.node, ["user", "api_pidfile", "api_logfile", "api_metrics_listen"]));
        all
    }

    fn keep(&mut self, old: &Self, names: &[String]) {
        let old_section = old.master.opts.get(SECTION).and_then(Value::as_map);
        if let (Some(Value::Map(section)), Some(old)) = (self.master.opts.get_mut(SECTION), old_section) {
            keep_written(section, old, names);
        }
        let (api, old) = (&mut self.api, old.api.clone());
        (api.host, api.port, api.limits) = (old.host, old.port, ApiLimits { idle: api.limits.idle, ..old.limits });
        if api.tls.is_some() != old.tls.is_some() {
            api.tls = old.tls;
        }
    }
}
