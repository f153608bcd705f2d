//! The settings of a minion and of `salt-call`.

use std::io;
use std::path::Path;
use std::time::Duration;

use super::masters::MasterType;
use super::node::under;
use super::options::Options;
use super::parse::{self, MINUTES};
use super::{
    ConfigError, FileServerConfig, Loaded, NodeConfig, Role, Roots, UncachedId, Upstream, classify, identity, roots,
};
use crate::{Map, MinionId, Value};

#[derive(Clone, Debug)]
pub struct MinionConfig {
    pub node: NodeConfig,
    pub upstream: Upstream,
    pub id: MinionId,
    /// Those of the `grains` option alone.
    pub grains: Map,
    /// Whether it works without a master.
    pub local: bool,
    /// Where its pillar comes from when it does.
    pub pillar_roots: Roots,
    pub pillar: super::PillarConfig,
    pub files: FileServerConfig,
    pub grains_refresh_every: Option<Duration>,
    /// `None` where the mine is turned off.
    pub mine_interval: Option<Duration>,
    /// What it takes from its master; `None` for all.
    pub accepted: Option<Box<crate::rules::Book>>,
    pub reactor: super::ReactorConfig,
    pub schedule: super::ScheduleConfig,
    pub enable_fqdns_grains: bool,
    pub enable_legacy_startup_events: bool,
    /// Every option as it was written, merged.
    pub opts: Map,
    /// What [`Self::cache_id`] has to write.
    pub uncached_id: Option<UncachedId>,
}

impl MinionConfig {
    /// Reads `minion` and its includes. `host_name` is called only if nothing else gives the id.
    pub fn load(conf_dir: &Path, host_name: impl FnOnce() -> String) -> Result<Loaded<Self>, ConfigError> {
        let mut options = Options::load(conf_dir, Role::Minion);
        classify::report(&mut options);
        classify::refuse_function_limits(&mut options);
        let config = Self::read(&mut options, host_name);
        options.into_findings().conclude(config)
    }

    /// From options that are in no file. `conf_dir` is where the grains file is kept.
    pub fn given(conf_dir: &Path, id: &MinionId, mut written: Map) -> Result<Loaded<Self>, ConfigError> {
        written.insert("id".into(), id.into());
        let mut options = Options::given(conf_dir, Role::Minion, written);
        classify::report(&mut options);
        classify::refuse_function_limits(&mut options);
        let config = Self::read(&mut options, String::new);
        options.into_findings().conclude(config)
    }

    /// Writes the `minion_id` file, if the id came from the host's name and `minion_id_caching` is on.
    pub fn cache_id(&self) -> io::Result<()> {
        self.uncached_id.as_ref().map_or(Ok(()), UncachedId::write)
    }

    pub(super) fn read(options: &mut Options, host_name: impl FnOnce() -> String) -> Option<Self> {
        let mut node = NodeConfig::read(options);
        let master_type = MasterType::read(options);
        let grains = options.get_if_on("grains", grains).unwrap_or_default();
        let is_remote = options.get("file_client", |value| parse::choice(value, &[("remote", true), ("local", false)]));
        let local = master_type == MasterType::Disabled || is_remote == Some(false);
        let pillar_roots = roots::read(options, "pillar_roots", &under(&node.root_dir, "/srv/pillar"));
        let files = FileServerConfig::read(options, &node);
        let refresh = options.get_if_on("grains_refresh_every", |value| MINUTES.any(value));
        let enable_fqdns_grains = options.flag("enable_fqdns_grains", false);
        let enable_legacy_startup_events = options.flag("enable_legacy_startup_events", true);
        // They are applied from `opts`.
        for name in ["disable_modules", "whitelist_modules"] {
            options.get_if_on(name, modules);
        }
        let identity = identity::read(options, &mut node, host_name);
        let (masters, several) = master_type.masters(options, identity.as_ref().map(|it| &it.0));
        let upstream = Upstream::read(options).for_each(options, ["link_port", "master"], masters, several);
        let (id, uncached_id) = identity?;
        Some(Self {
            node,
            upstream,
            id,
            grains,
            local,
            pillar_roots,
            pillar: super::PillarConfig::read(options),
            files,
            grains_refresh_every: refresh.filter(|every| !every.is_zero()),
            mine_interval: mine_interval(options),
            accepted: super::access::accepted_jobs(options, &Default::default()).map(Box::new),
            reactor: super::ReactorConfig::read(options),
            schedule: super::ScheduleConfig::read(options),
            enable_fqdns_grains,
            enable_legacy_startup_events,
            opts: std::mem::take(&mut options.written),
            uncached_id,
        })
    }
}

/// A pattern or a misspelling would match nothing, and so disable nothing.
fn modules(value: &Value) -> Result<(), String> {
    let is_name =
        |it: &String| it.split('.').count() <= 2 && it.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c));
    let wrong = parse::texts(value)?
        .into_iter()
        .find(|it| !is_name(it) || it.starts_with(char::is_uppercase) && *it == it.to_uppercase());
    wrong.map_or(Ok(()), |it| {
        Err(parse::expected("a list of names such as cmd or cmd.run, with no pattern", &it.into()))
    })
}

fn grains(value: &Value) -> Result<Map, String> {
    value.as_map().cloned().ok_or_else(|| parse::expected("a map of names to values", value))
}

fn mine_interval(options: &mut Options) -> Option<Duration> {
    let interval = options.get("mine_interval", |value| MINUTES.within(value, 0.001..=5_000_000.0));
    options.flag("mine_enabled", true).then(|| interval.unwrap_or(Duration::from_secs(3600)))
}
