//! The daemons that a folder of config is for.

use std::fs;
use std::path::Path;

use sylvite_common::config::{ConfigError, Loaded, MasterConfig, MinionConfig, ProxyConfig, SyndicConfig};
use sylvite_common::{Map, MinionId};
use sylvite_modules::grains::host_name;

use super::options;
use super::report::Report;
use crate::failure::Failure;

/// Stands for the `--proxyid`, which no file holds.
const ANY_PROXY: &str = "PROXYID";

/// Those whose config loads.
#[derive(Default)]
pub struct Installation {
    pub master: Option<MasterConfig>,
    pub minion: Option<MinionConfig>,
    pub syndic: Option<SyndicConfig>,
    pub proxies: Vec<ProxyConfig>,
}

impl Installation {
    /// Reports what the loader says of each daemon's options.
    pub fn load(report: &mut Report) -> Result<Self, Failure> {
        let dir = &report.conf_dir.clone();
        fs::read_dir(dir).map_err(|cause| Failure::new(format!("cannot read {}: {cause}", dir.display())))?;
        let has = |role: &str| [role, &format!("{role}.d")].iter().any(|it| fs::symlink_metadata(dir.join(it)).is_ok());
        let mut found = Self::default();
        if has("master") {
            found.master = take("master", MasterConfig::load(dir), |it| Some(&it.opts), report);
        }
        if has("minion") {
            found.minion = take("minion", MinionConfig::load(dir, host_name), |it| Some(&it.opts), report);
        }
        if found.master.as_ref().is_some_and(|master| master.is_region) {
            found.syndic = take("syndic", SyndicConfig::load(dir, host_name), |_| None, report);
        }
        if has("proxy") {
            let load = |id| take("proxy", ProxyConfig::load(dir, &id), |it| Some(&it.minion.opts), report);
            found.proxies = proxy_ids(dir).into_iter().filter_map(load).collect();
        }
        if report.roles.is_empty() {
            return Err(Failure::new(format!("{} has no master, minion or proxy config", dir.display())));
        }
        Ok(found)
    }
}

/// `written` gives the options that the loader's warnings are about, unless another daemon's report has them.
fn take<T>(
    role: &'static str,
    loaded: Result<Loaded<T>, ConfigError>,
    written: fn(&T) -> Option<&Map>,
    report: &mut Report,
) -> Option<T> {
    if !report.roles.contains(&role) {
        report.roles.push(role);
    }
    match loaded {
        Ok(Loaded { config, warnings }) => {
            if let Some(written) = written(&config) {
                options::loaded(role, written, &warnings, report);
            }
            Some(config)
        }
        Err(error) => {
            options::refused(role, &error, report);
            None
        }
    }
}

/// The ids that have a folder of config or of keys.
fn proxy_ids(dir: &Path) -> Vec<MinionId> {
    let any: Vec<MinionId> = ANY_PROXY.parse().into_iter().collect();
    let pki_dir = any.iter().find_map(|id| ProxyConfig::load(dir, id).ok()).map(|it| it.config.minion.node.pki_dir);
    let own_keys = pki_dir.as_deref().filter(|it| it.ends_with(ANY_PROXY)).and_then(Path::parent);
    let parents = [Some(dir.join("proxy.d")), own_keys.map(Path::to_owned)];
    let entries = parents.iter().flatten().flat_map(fs::read_dir).flatten().flatten();
    let folders = entries.filter(|entry| entry.path().is_dir());
    let mut ids: Vec<MinionId> = folders.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    ids.sort();
    ids.dedup();
    if ids.is_empty() { any } else { ids }
}
