//! The settings of `salt-proxy`, and of the pools that a master shares devices out among.

mod netbox;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use netbox::NetBoxConfig;
use serde::Deserialize;

use super::options::Options;
use super::parse::{self, MINUTES, SECONDS};
use super::{ConfigError, Loaded, MinionConfig, Role, classify};
use crate::value::{from_value, mark_credentials};
use crate::{Map, MinionId, Value};

#[derive(Clone, Debug)]
pub struct ProxyConfig {
    /// For the id that the process was started with.
    pub minion: MinionConfig,
    /// The `proxy` option, which takes the place of that id's `proxy` pillar.
    pub proxy: Option<Map>,
    pub always_alive: bool,
    pub keepalive: Option<Duration>,
    pub profile_dirs: Vec<PathBuf>,
    /// How many connections to devices may be opening at once.
    pub max_opening: usize,
    /// Whether each id has a key of its own, in a folder of its name.
    own_keys: bool,
}

/// One entry of `proxy_pools`.
#[derive(Clone, Debug)]
pub struct PoolConfig {
    pub proxies: Vec<MinionId>,
    pub inventory: InventorySource,
    pub lease: Duration,
}

#[derive(Clone, Debug)]
pub enum InventorySource {
    File(PathBuf),
    NetBox(Box<NetBoxConfig>),
}

impl ProxyConfig {
    /// Reads `proxy`, `proxy.d` and `proxy.d/ID`.
    pub fn load(conf_dir: &Path, id: &MinionId) -> Result<Loaded<Self>, ConfigError> {
        let mut options = Options::load_for(conf_dir, Role::Proxy, Some(id));
        classify::report(&mut options);
        classify::refuse_function_limits(&mut options);
        options.written.insert("id".into(), id.into());
        let appended = options.written.entry("append_minionid_config_dirs".into());
        let appended = appended.or_insert_with(|| vec!["cachedir", "pidfile"].into());
        let own_keys = appended.as_list().is_some_and(|names| names.contains(&"pki_dir".into()));

        let as_map =
            |value: &Value| value.as_map().cloned().ok_or_else(|| "expected a map with `proxytype`".to_owned());
        let proxy = options.get_if_on("proxy", as_map).map(mark_credentials);
        options.written.shift_remove("proxy");
        options.get("metaproxy", |value| parse::choice(value, &[("proxy", ()), ("deltaproxy", ())]));
        let always_alive = options.flag("proxy_always_alive", true);
        let interval = options.get("proxy_keep_alive_interval", |value| MINUTES.within(value, 0.001..=1440.0));
        let keepalive = options.flag("proxy_keep_alive", true).then(|| interval.unwrap_or(Duration::from_secs(60)));
        let named = options.get("profile_dirs", parse::texts).unwrap_or_else(|| vec!["profiles".into()]);
        let profile_dirs = named.iter().map(|dir| options.conf_dir.join(dir)).collect();
        let max_opening = options.get("proxy_max_opening", |value| parse::integer(value, 1..=100_000)).unwrap_or(64);

        let minion = MinionConfig::read(&mut options, String::new);
        let config = |minion| Self { minion, proxy, always_alive, keepalive, profile_dirs, max_opening, own_keys };
        options.into_findings().conclude(minion.map(config))
    }

    /// The settings of one id in this process. Its grains file is in `proxy.d/ID`.
    pub fn for_id(&self, id: &MinionId) -> MinionConfig {
        let mut config = MinionConfig { id: id.clone(), ..self.minion.clone() };
        config.opts.insert("id".into(), id.into());
        config.node.conf_dir = config.node.conf_dir.join("proxy.d").join(id.as_str());
        config.schedule.set_apart(&config.node.conf_dir);
        if self.own_keys {
            config.node.pki_dir.set_file_name(id.as_str());
        }
        config
    }
}

pub(super) fn read_pools(options: &mut Options) -> BTreeMap<String, PoolConfig> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Written {
        proxies: Vec<MinionId>,
        inventory: Option<String>,
        netbox: Option<Value>,
        lease: Option<Value>,
    }

    let what = "a map of pools, each with `proxies`, and `inventory` or `netbox`";
    let written = options.get_if_on("proxy_pools", |it| it.as_map().cloned().ok_or_else(|| parse::expected(what, it)));
    let mut pools: BTreeMap<String, PoolConfig> = BTreeMap::new();
    for (name, value) in written.unwrap_or_default() {
        let read = || {
            let Written { proxies, inventory, netbox, lease } =
                from_value(&value).map_err(|error| error.to_string())?;
            if let Some(id) = proxies.iter().find(|id| pools.values().any(|pool| pool.proxies.contains(id))) {
                return Err(format!("{id} is in another pool too"));
            } else if proxies.is_empty() {
                return Err("`proxies` is empty".to_owned());
            }
            let lease = lease.map_or(Ok(Duration::from_secs(6)), |it| SECONDS.within(&it, 0.5..=3600.0));
            let inventory = match (inventory, netbox) {
                (Some(file), None) => InventorySource::File(options.conf_dir.join(file)),
                (None, Some(netbox)) => InventorySource::NetBox(
                    NetBoxConfig::read(&netbox, &options.conf_dir).map_err(|why| format!("netbox: {why}"))?.into(),
                ),
                _ => return Err("it needs either `inventory` or `netbox`".to_owned()),
            };
            Ok(PoolConfig { proxies, inventory, lease: lease.map_err(|why| format!("lease: {why}"))? })
        };
        match read() {
            Ok(pool) => _ = pools.insert(name.py_str(), pool),
            Err(why) => options.error(&["proxy_pools", &name.py_str()], why),
        }
    }
    // Templates and runners can read the master's options.
    if let Some(Value::Map(written)) = options.written.get_mut("proxy_pools") {
        **written = mark_credentials(std::mem::take(&mut **written));
    }
    pools
}
