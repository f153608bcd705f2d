//! What differs between two configs of a daemon, and which of that has to wait for a restart.

mod below;
mod master;

pub use master::OfApi;
use sylvite_common::config::{Changes, NodeConfig};
use sylvite_common::glob::Glob;
use sylvite_common::{Map, Value};

use crate::failure::Failure;

/// No daemon changes these while it runs.
const PLACES: &str = "user pki_dir cachedir sock_dir pidfile log_file log_dir";

pub trait Reloadable: Sized {
    /// Patterns of the options that need a restart, beside [`PLACES`].
    const FIXED: &str;

    fn node(&mut self) -> &mut NodeConfig;

    /// By name, for comparison.
    fn options(&self) -> Map;

    /// Puts back what needs a restart. `names` are those of its options that differ.
    fn keep(&mut self, old: &Self, names: &[String]);

    /// An option that has changed and moves too much for the rest to be taken without it.
    fn obstacle(&self, _old: &Self) -> Option<&'static str> {
        None
    }

    /// What differs beyond its options.
    fn also_changed(&self, _old: &Self) -> Option<&'static str> {
        None
    }

    /// Options that need a restart only for some changes, such as this one.
    fn also_fixed(&self, _old: &Self) -> Vec<&'static str> {
        Vec::new()
    }
}

/// A config that can take the place of the one in force.
pub struct Next<C> {
    pub config: C,
    pub changes: Changes,
}

impl<C: Reloadable> Next<C> {
    pub fn after(old: &mut C, mut config: C) -> Result<Self, Failure> {
        let is_moved = config.node().root_dir != old.node().root_dir;
        if let Some(name) = is_moved.then_some("root_dir").or(config.obstacle(old)) {
            return Err(Failure::new(format!("`{name}` has changed, which moves its files and needs a restart")));
        }
        let fixed = [PLACES, C::FIXED].into_iter().flat_map(str::split_whitespace).chain(config.also_fixed(old));
        let patterns: Vec<Glob> = fixed.map(Glob::new).collect();
        let (need_restart, mut applied): (Vec<_>, Vec<_>) = differing(&old.options(), &config.options())
            .partition(|name| patterns.iter().any(|pattern| pattern.matches(name)));
        applied.extend(config.also_changed(old).map(String::from));
        config.keep(old, &need_restart);
        keep_places(config.node(), old.node().clone());
        Ok(Self { config, changes: Changes { applied, need_restart } })
    }
}

fn differing(old: &Map, new: &Map) -> impl Iterator<Item = String> + use<> {
    // The order of a map can matter, as that of environments does.
    let spelled = |it: Option<&Value>| it.map(|it| it.exposed().py_repr());
    let names = old.keys().chain(new.keys()).filter(|name| spelled(old.get(*name)) != spelled(new.get(*name)));
    names.map(Value::py_str).collect::<std::collections::BTreeSet<_>>().into_iter()
}

fn keep_places(node: &mut NodeConfig, old: NodeConfig) {
    let NodeConfig { user, pki_dir, cachedir, sock_dir, pidfile, log_file, .. } = old;
    *node = NodeConfig { user, pki_dir, cachedir, sock_dir, pidfile, log_file, ..node.clone() };
}

/// So that templates see what is in force, and the next reload names these again.
fn keep_written(written: &mut Map, old: &Map, names: &[String]) {
    for name in names {
        _ = match old.get(name.as_str()) {
            Some(value) => written.insert(name.into(), value.clone()),
            None => written.shift_remove(name.as_str()),
        };
    }
}

/// Settings as options, for a config that does not keep what was written.
fn described(settings: &[(&str, &dyn std::fmt::Debug)]) -> Map {
    settings.iter().map(|(name, value)| (Value::from(*name), Value::from(format!("{value:?}")))).collect()
}

/// Four of them have other names for some daemons.
fn node_options(node: &NodeConfig, [user, pidfile, log_file, metrics]: [&str; 4]) -> Map {
    described(&[
        (user, &node.user),
        (pidfile, &node.pidfile),
        (log_file, &node.log_file),
        (metrics, &node.metrics_listen),
        ("pki_dir", &node.pki_dir),
        ("cachedir", &node.cachedir),
        ("sock_dir", &node.sock_dir),
        ("log_level", &node.log_level),
        ("log_level_logfile", &node.log_level_logfile),
        ("log_fmt_console", &node.log_fmt_console),
        ("log_fmt_logfile", &node.log_fmt_logfile),
    ])
}
