//! What an agent manages: a host, or a device behind a proxy.

use std::any::Any;
use std::sync::Arc;

use sylvite_common::Map;
use sylvite_common::beacon::Kind;
use sylvite_common::capability::{BoxFuture, Host};
use sylvite_common::config::MinionConfig;
use sylvite_common::function::Registry;
use sylvite_modules::{LocalHost, ProxyModule};

pub trait Body: Send + Sync + 'static {
    fn registry(&self) -> &'static Registry;

    fn host(&self) -> &dyn Host;

    /// The grains before the config's and the grains file's are added. `fresh` has them read from their source.
    fn core_grains(&self, fresh: bool) -> BoxFuture<'_, Result<Map, String>>;

    /// What a job that starts now gets as [`sylvite_common::capability::Capabilities::subject`].
    fn subject(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        None
    }

    /// The kinds of beacon that it has, beside the user's own.
    fn beacons(&self) -> &'static [Kind] {
        &[]
    }

    /// The user's own module, if that is what drives the device.
    fn proxy_module(&self) -> Option<Arc<ProxyModule>> {
        None
    }

    /// Whether the user's modules have to be fetched before it gets this pillar.
    fn needs_modules(&self, _pillar: &Map) -> bool {
        false
    }

    /// False once another may have taken it over.
    fn is_in_charge(&self) -> bool {
        true
    }

    /// Why a function that it has cannot run at present.
    fn obstacle(&self, _fun: &str) -> Option<String> {
        None
    }

    /// Returns whether the grains may have changed with the pillar.
    fn handle_pillar<'a>(&'a self, _pillar: &'a Map) -> BoxFuture<'a, bool> {
        Box::pin(async { false })
    }
}

/// The machine that the agent runs on.
pub(crate) struct ThisHost {
    config: Arc<MinionConfig>,
    host: LocalHost,
}

impl ThisHost {
    pub fn new(config: &Arc<MinionConfig>) -> Arc<Self> {
        Arc::new(Self { config: config.clone(), host: LocalHost::new(config) })
    }
}

impl Body for ThisHost {
    fn registry(&self) -> &'static Registry {
        sylvite_modules::registry()
    }

    fn host(&self) -> &dyn Host {
        &self.host
    }

    fn beacons(&self) -> &'static [Kind] {
        sylvite_modules::BEACONS
    }

    fn core_grains(&self, _: bool) -> BoxFuture<'_, Result<Map, String>> {
        let config = self.config.clone();
        Box::pin(crate::home::blocking(move || Ok(sylvite_modules::grains::core(&config))))
    }
}
