//! The daemons that only the whole binary has.

mod api;
mod master;

use std::num::NonZero;

pub use api::api;
pub use master::master;
use sylvite_common::MinionId;
use sylvite_common::config::{ProxyConfig, RelayConfig, SyndicConfig};
pub use sylvite_front::daemon::{Account, minion, stop_signal};
use sylvite_front::daemon::{Anew, Flags, Launch, Probe, probe, reload, run, small_runtime, warn_if_uncached};
use sylvite_modules::grains::host_name;
use tokio::runtime::Builder;

use crate::failure::{Exit, Failure};
use crate::flags::{Invocation, LACKING_EVERYWHERE};

/// More threads than this gain a proxy or a relay little.
const MAX_DEFAULT_THREADS: usize = 8;

/// Runs until SIGTERM or SIGINT. SIGHUP reloads the config.
#[derive(clap::Parser)]
struct ProxyFlags {
    /// The id of the device, of the deltaproxy, or of this member of a pool
    #[arg(long, value_name = "ID")]
    proxyid: MinionId,
    #[command(flatten)]
    daemon: Flags,
}

pub fn syndic(invocation: Invocation) -> Exit {
    let (name, flags) = (invocation.name, invocation.parse::<Flags>(&[LACKING_EVERYWHERE]));
    run::<Syndic>(name, flags, small_runtime(), |dir| SyndicConfig::load(dir, host_name))
}

pub fn proxy(invocation: Invocation) -> Exit {
    let (name, ProxyFlags { proxyid, daemon: flags }) = (invocation.name, invocation.parse(&[LACKING_EVERYWHERE]));
    let mut runtime = Builder::new_multi_thread();
    runtime.worker_threads(cores()).max_blocking_threads(32);
    run::<Proxy>(name, flags, runtime, |dir| ProxyConfig::load(dir, &proxyid))
}

pub fn relay(invocation: Invocation) -> Exit {
    let (name, flags) = (invocation.name, invocation.parse::<Flags>(&[]));
    let mut runtime = Builder::new_multi_thread();
    runtime.worker_threads(cores());
    run::<Relay>(name, flags, runtime, RelayConfig::load)
}

struct Proxy(sylvite_proxy::Proxy);

impl Anew for Proxy {
    type Config = ProxyConfig;

    async fn begin(config: ProxyConfig) -> Result<Self, Failure> {
        Ok(Self(sylvite_proxy::Proxy::start(config).await?))
    }

    async fn work(self, stop: impl Future<Output = ()>) -> Result<(), Failure> {
        Ok(self.0.run(stop).await?)
    }

    fn jobs(&self) -> Box<dyn Fn() -> usize> {
        Box::new(self.0.job_counter())
    }

    fn probe(&self) -> Probe {
        probe(self.0.meter())
    }
}

struct Syndic(sylvite_syndic::Syndic);

impl Anew for Syndic {
    type Config = SyndicConfig;

    async fn begin(config: SyndicConfig) -> Result<Self, Failure> {
        warn_if_uncached(config.cache_id());
        Ok(Self(sylvite_syndic::Syndic::start(config).await?))
    }

    async fn work(self, stop: impl Future<Output = ()>) -> Result<(), Failure> {
        Ok(self.0.run(stop).await?)
    }

    fn probe(&self) -> Probe {
        probe(sylvite_syndic::Syndic::measure)
    }
}

struct Relay(sylvite_transport::relay::Relay);

impl Anew for Relay {
    type Config = RelayConfig;

    async fn begin(config: RelayConfig) -> Result<Self, Failure> {
        Ok(Self(sylvite_transport::relay::Relay::start(config).await?))
    }

    async fn work(self, stop: impl Future<Output = ()>) -> Result<(), Failure> {
        Ok(self.0.run(stop).await?)
    }

    fn probe(&self) -> Probe {
        probe(self.0.meter())
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_DEFAULT_THREADS)
}
