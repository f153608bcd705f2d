//! The settings of a master and of the commands that talk to it.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::classic::{ClassicMaster, KeySigning, LinkMode};
use super::node::under;
use super::options::Options;
use super::parse::{self, HOURS, MINUTES, SECONDS};
use super::{
    ConfigError, FileServerConfig, Loaded, NodeConfig, Nodegroups, PoolConfig, Role, Roots, Scope, classify, proxy,
    roots, scope, upstream,
};
use crate::{Map, MinionId, Value};

const DAY: Duration = Duration::from_secs(86_400);

#[derive(Clone, Debug)]
pub struct MasterConfig {
    pub node: NodeConfig,
    pub interface: IpAddr,
    pub link: LinkMode,
    pub link_port: u16,
    /// `None` where only the link is spoken.
    pub classic: Option<ClassicMaster>,
    pub dark: super::DarkConfig,
    pub key_signing: KeySigning,
    pub minion_key_rotation: bool,
    pub auto_accept: bool,
    pub autosign_file: Option<PathBuf>,
    pub autoreject_file: Option<PathBuf>,
    /// How long a file in `minions_autosign` is good for. Zero is for ever.
    pub autosign_timeout: Duration,
    pub permissive_pki_access: bool,
    pub max_minions: Option<usize>,
    pub max_pending_keys: usize,
    pub order_masters: bool,
    /// Who may be a syndic. With None, `order_masters` allows any accepted key.
    pub syndics: Option<BTreeMap<MinionId, Scope>>,
    pub nodegroups: Nodegroups,
    pub files: FileServerConfig,
    pub pillar_roots: Roots,
    pub pillar: super::PillarConfig,
    pub proxy_pools: BTreeMap<String, PoolConfig>,
    pub access: super::AccessConfig,
    pub logins: super::LoginConfig,
    pub api: Option<super::ApiConfig>,
    pub events: super::EventsConfig,
    pub peers: super::PeerRules,
    pub reactor: super::ReactorConfig,
    pub schedule: Map,
    pub ssh: Box<super::SshConfig>,
    pub timeout: Duration,
    /// None is for ever.
    pub keep_jobs: Option<Duration>,
    /// How many bytes it keeps beyond that for the master above and for sinks.
    pub spool_size: u64,
    /// `None` for SQLite.
    pub store: Option<super::StoreConfig>,
    /// How many nodes it lets in each second; `None` for as many as it has time for.
    pub handshake_rate: Option<u32>,
    pub unique_jid: bool,
    pub worker_threads: Option<usize>,
    pub max_open_files: u64,
    /// Whether there is a master above this one.
    pub is_region: bool,
    pub cli_summary: bool,
    pub show_jid: bool,
    pub show_timeout: bool,
    pub opts: Map,
}

impl MasterConfig {
    /// Reads `master` and its includes.
    pub fn load(conf_dir: &Path) -> Result<Loaded<Self>, ConfigError> {
        let mut options = Options::load(conf_dir, Role::Master);
        classify::report(&mut options);
        let config = Self::read(&mut options);
        options.into_findings().conclude(Some(config))
    }

    fn read(options: &mut Options) -> Self {
        let node = NodeConfig::read(options);
        let ret_port = options.get("ret_port", parse::port).unwrap_or(4506);
        let count = |value: &Value| parse::integer(value, 0..=1_000_000_000);
        let open_files = options.get("max_open_files", |value| parse::integer(value, 0..=u64::from(u32::MAX)));
        let link = LinkMode::read(options);
        let dark = super::DarkConfig::read(options, link);
        super::monitoring::check_master(options, node.metrics_listen, dark.is_on);
        Self {
            interface: interface(options),
            link,
            classic: ClassicMaster::read(options, link, ret_port).filter(|_| !dark.is_on),
            dark,
            minion_key_rotation: options.flag("minion_key_rotation", true),
            key_signing: KeySigning::read(options),
            link_port: upstream::link_port(options, "link_port", "ret_port", ret_port),
            auto_accept: options.get("auto_accept", auto_accept).unwrap_or(false),
            autosign_file: options.text("autosign_file").map(|file| under(&node.root_dir, file)),
            autoreject_file: options.text("autoreject_file").map(|file| under(&node.root_dir, file)),
            autosign_timeout: options.get("autosign_timeout", |value| MINUTES.any(value)).unwrap_or(DAY / 12),
            permissive_pki_access: options.flag("permissive_pki_access", false),
            max_minions: options.get("max_minions", count).filter(|&limit| limit > 0),
            max_pending_keys: options.get("max_pending_keys", count).unwrap_or(10_000),
            order_masters: options.flag("order_masters", false),
            syndics: scope::read_all(options),
            nodegroups: nodegroups(options),
            files: FileServerConfig::read(options, &node),
            pillar: super::PillarConfig::read(options),
            pillar_roots: roots::read(options, "pillar_roots", &under(&node.root_dir, "/srv/pillar")),
            proxy_pools: proxy::read_pools(options),
            access: super::AccessConfig::read(options, &node),
            logins: super::LoginConfig::read(options, &node),
            api: super::ApiConfig::read(options, &node),
            events: super::EventsConfig::read(options, &node),
            peers: super::PeerRules::read(options),
            reactor: super::ReactorConfig::read(options),
            schedule: super::schedule::entries(options),
            ssh: super::SshConfig::read(options, &node).into(),
            timeout: options.get("timeout", |value| SECONDS.any(value)).unwrap_or(Duration::from_secs(5)),
            keep_jobs: keep_jobs(options),
            spool_size: options.get("spool_size", parse::mebibytes).unwrap_or(4 << 30),
            store: super::StoreConfig::read(options, &node, link),
            handshake_rate: options.get_if_on("handshake_rate", |value| parse::integer(value, 1..=1_000_000)),
            unique_jid: options.flag("unique_jid", false),
            worker_threads: options.get("worker_threads", |value| parse::integer(value, 1..=4096)),
            max_open_files: open_files.unwrap_or(100_000),
            is_region: options.is_on("syndic_master") || options.is_on("syndic_listen"),
            cli_summary: options.flag("cli_summary", false),
            show_jid: options.flag("show_jid", false),
            show_timeout: options.flag("show_timeout", true),
            opts: options.written.clone(),
            node,
        }
    }
}

pub(super) fn interface(options: &mut Options) -> IpAddr {
    let any = if options.flag("ipv6", false) { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::UNSPECIFIED.into() };
    options.get_if_on("interface", parse::address).unwrap_or(any)
}

/// Salt takes `'True'` and `1` for off, so to take them for on would open a master that was closed.
fn auto_accept(value: &Value) -> Result<bool, String> {
    match parse::flag(value)? {
        true if value.as_bool().is_none() => Err(parse::expected("True or False, without quotes", value)),
        on => Ok(on),
    }
}

fn keep_jobs(options: &mut Options) -> Option<Duration> {
    let seconds = options.get("keep_jobs_seconds", |value| SECONDS.any(value));
    let hours = options.get("keep_jobs", |value| HOURS.any(value));
    // As in Salt, the old option counts while the new one has its default value.
    let keep = seconds.filter(|&keep| keep != DAY).or(hours).unwrap_or(DAY);
    (!keep.is_zero()).then_some(keep)
}

pub(super) fn nodegroups(options: &mut Options) -> Nodegroups {
    let definitions = options.get("nodegroups", definitions).unwrap_or_default();
    let mut groups = Nodegroups::default();
    let mut names = Vec::new();
    for (name, definition) in definitions.iter().map(|(name, definition)| (name.py_str(), definition)) {
        match groups.insert(&name, definition) {
            Ok(()) => names.push(name),
            Err(error) => options.error(&["nodegroups", &name], error.to_string()),
        }
    }
    for name in names {
        match groups.check(&name) {
            Ok(()) => {}
            Err(error) if error.is_unsupported() => {
                options.warn(&["nodegroups", &name], format!("it cannot be used: {error}"));
            }
            Err(error) => options.error(&["nodegroups", &name], error.to_string()),
        }
    }
    groups
}

/// A map, or a list of maps.
fn definitions(value: &Value) -> Result<Map, String> {
    let maps = value.as_list().unwrap_or(std::slice::from_ref(value)).iter().map(Value::as_map);
    let maps: Vec<_> =
        maps.collect::<Option<_>>().ok_or_else(|| parse::expected("a map of names to targets", value))?;
    Ok(maps.into_iter().flat_map(Map::clone).collect())
}
