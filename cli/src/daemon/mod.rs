//! `salt-master`, `salt-minion`, `salt-syndic` and `salt-proxy`.

mod account;
mod api;
mod detach;
mod launch;
mod pidfile;
mod systemd;

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

pub use account::Account;
pub use api::api;
use launch::Launch;
pub use launch::stop_signal;
use sylvite_common::MinionId;
use sylvite_common::config::{Loaded, MasterConfig, MinionConfig, ProxyConfig, RelayConfig, SyndicConfig};
use sylvite_master::Server;
use sylvite_minion::Daemon;
use sylvite_modules::grains::host_name;
use sylvite_proxy::Proxy;
use sylvite_syndic::Syndic;
use sylvite_transport::relay::Relay;
use tokio::runtime::Builder;

use crate::failure::Exit;
use crate::flags::{ConfigDir, Invocation, LACKING_EVERYWHERE, LogFlags};

/// More threads than this gain a proxy or a relay little.
const MAX_DEFAULT_THREADS: usize = 8;

/// Runs until SIGTERM or SIGINT.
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

/// Runs until SIGTERM or SIGINT.
#[derive(clap::Parser)]
struct ProxyFlags {
    /// The id of the device, of the deltaproxy, or of this member of a pool
    #[arg(long, value_name = "ID")]
    proxyid: MinionId,
    #[command(flatten)]
    daemon: Flags,
}

pub fn master(invocation: Invocation) -> Exit {
    let (name, flags) = (invocation.name, invocation.parse::<Flags>(&[LACKING_EVERYWHERE]));
    let Loaded { config, warnings } = MasterConfig::load(&flags.config.path())?;
    // The master's work has a runtime of its own.
    let runtime = small_runtime();
    Launch { name, flags, node: config.node.clone(), warnings, runtime }.run(Server::start(config), Server::run)
}

pub fn minion(invocation: Invocation) -> Exit {
    let (name, flags) = (invocation.name, invocation.parse::<Flags>(&[LACKING_EVERYWHERE]));
    let Loaded { config, warnings } = MinionConfig::load(&flags.config.path(), host_name)?;
    let launch = Launch { name, flags, node: config.node.clone(), warnings, runtime: small_runtime() };
    let start = async {
        warn_if_uncached(config.cache_id());
        Daemon::start(config).await
    };
    launch.run(start, Daemon::run)
}

pub fn proxy(invocation: Invocation) -> Exit {
    let (name, ProxyFlags { proxyid, daemon: flags }) = (invocation.name, invocation.parse(&[LACKING_EVERYWHERE]));
    let Loaded { config, warnings } = ProxyConfig::load(&flags.config.path(), &proxyid)?;
    let mut runtime = Builder::new_multi_thread();
    runtime.worker_threads(cores()).max_blocking_threads(32);
    Launch { name, flags, node: config.minion.node.clone(), warnings, runtime }.run(Proxy::start(config), Proxy::run)
}

pub fn relay(invocation: Invocation) -> Exit {
    let (name, flags) = (invocation.name, invocation.parse::<Flags>(&[]));
    let Loaded { config, warnings } = RelayConfig::load(&flags.config.path())?;
    let mut runtime = Builder::new_multi_thread();
    runtime.worker_threads(cores());
    Launch { name, flags, node: config.node.clone(), warnings, runtime }.run(Relay::start(config), Relay::run)
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_DEFAULT_THREADS)
}

pub fn syndic(invocation: Invocation) -> Exit {
    let (name, flags) = (invocation.name, invocation.parse::<Flags>(&[LACKING_EVERYWHERE]));
    let Loaded { config, warnings } = SyndicConfig::load(&flags.config.path(), host_name)?;
    let launch = Launch { name, flags, node: config.node.clone(), warnings, runtime: small_runtime() };
    let start = async {
        warn_if_uncached(config.cache_id());
        Syndic::start(config).await
    };
    launch.run(start, Syndic::run)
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
