//! `salt-master`, `salt-minion`, `salt-syndic` and `salt-proxy`.

mod account;
mod anew;
mod api;
mod detach;
mod launch;
mod life;
mod master;
mod pidfile;
mod reload;
mod systemd;

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use account::Account;
use anew::Anew;
pub use api::api;
use launch::Launch;
pub use launch::stop_signal;
pub use master::master;
use reload::Reloadable;
use sylvite_common::MinionId;
use sylvite_common::config::{ConfigError, Loaded, MinionConfig, ProxyConfig, RelayConfig, SyndicConfig};
use sylvite_minion::Daemon;
use sylvite_modules::grains::host_name;
use sylvite_proxy::Proxy;
use sylvite_syndic::Syndic;
use sylvite_transport::relay::Relay;
use tokio::runtime::Builder;

use crate::failure::{Exit, Failure};
use crate::flags::{ConfigDir, Invocation, LACKING_EVERYWHERE, LogFlags};

/// More threads than this gain a proxy or a relay little.
const MAX_DEFAULT_THREADS: usize = 8;

/// Runs until SIGTERM or SIGINT. SIGHUP reloads the config.
#[derive(clap::Parser)]
struct Flags {
    #[command(flatten)]
    config: ConfigDir,
    /// Go into the background, and return once the daemon is ready
    #[arg(short, long)]
    daemon: bool,
    /// Run as this user [default: the `user` option]
    #[arg(short, long)]
    user: Option<String>,
    /// Where to write the process id [default: the `pidfile` option]
    #[arg(long, value_name = "FILE")]
    pid_file: Option<PathBuf>,
    /// Asks Salt for no supervising process. There never is one here.
    #[arg(long, hide = true)]
    disable_keepalive: bool,
    #[command(flatten)]
    log: LogFlags,
}

/// Runs until SIGTERM or SIGINT. SIGHUP reloads the config.
#[derive(clap::Parser)]
struct ProxyFlags {
    /// The id of the device, of the deltaproxy, or of this member of a pool
    #[arg(long, value_name = "ID")]
    proxyid: MinionId,
    #[command(flatten)]
    daemon: Flags,
}

pub fn minion(invocation: Invocation) -> Exit {
    let (name, flags) = (invocation.name, invocation.parse::<Flags>(&[LACKING_EVERYWHERE]));
    run::<Daemon>(name, flags, small_runtime(), |dir| MinionConfig::load(dir, host_name))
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

fn run<D: Anew>(
    name: &'static str,
    flags: Flags,
    runtime: Builder,
    load: impl Fn(&Path) -> Result<Loaded<D::Config>, ConfigError>,
) -> Exit {
    let dir = flags.config.path();
    let Loaded { mut config, warnings } = load(&dir)?;
    let launch = Launch { name, flags, node: config.node().clone(), warnings, runtime };
    launch.run(|life, runtime| anew::live::<D>(life, runtime, config, || Ok(load(&dir)?)))
}

impl Anew for Daemon {
    type Config = MinionConfig;

    async fn begin(config: MinionConfig) -> Result<Self, Failure> {
        warn_if_uncached(config.cache_id());
        Ok(Self::start(config).await?)
    }

    async fn work(self, stop: impl Future<Output = ()>) -> Result<(), Failure> {
        Ok(self.run(stop).await?)
    }

    fn jobs(&self) -> Box<dyn Fn() -> usize> {
        let home = self.home();
        Box::new(move || home.running_jobs())
    }
}

impl Anew for Proxy {
    type Config = ProxyConfig;

    async fn begin(config: ProxyConfig) -> Result<Self, Failure> {
        Ok(Self::start(config).await?)
    }

    async fn work(self, stop: impl Future<Output = ()>) -> Result<(), Failure> {
        Ok(self.run(stop).await?)
    }

    fn jobs(&self) -> Box<dyn Fn() -> usize> {
        Box::new(self.job_counter())
    }
}

impl Anew for Syndic {
    type Config = SyndicConfig;

    async fn begin(config: SyndicConfig) -> Result<Self, Failure> {
        warn_if_uncached(config.cache_id());
        Ok(Self::start(config).await?)
    }

    async fn work(self, stop: impl Future<Output = ()>) -> Result<(), Failure> {
        Ok(self.run(stop).await?)
    }
}

impl Anew for Relay {
    type Config = RelayConfig;

    async fn begin(config: RelayConfig) -> Result<Self, Failure> {
        Ok(Self::start(config).await?)
    }

    async fn work(self, stop: impl Future<Output = ()>) -> Result<(), Failure> {
        Ok(self.run(stop).await?)
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_DEFAULT_THREADS)
}

pub fn warn_if_uncached(cached: std::io::Result<()>) {
    if let Err(error) = cached {
        tracing::warn!("The id will change if the host's name does: {error}");
    }
}

/// One thread while idle, which is what keeps an agent's memory small.
fn small_runtime() -> Builder {
    let mut runtime = Builder::new_current_thread();
    runtime.max_blocking_threads(8).thread_keep_alive(Duration::from_secs(1));
    runtime
}
