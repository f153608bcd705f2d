//! A daemon's life, from its flags to its exit, and `salt-minion`.

mod account;
mod anew;
mod detach;
mod launch;
mod life;
mod monitor;
mod pidfile;
pub mod reload;
mod systemd;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use account::Account;
pub use anew::Anew;
pub use launch::{Launch, stop_signal};
pub use monitor::{Probe, probe};
use reload::Reloadable;
use sylvite_common::config::{ConfigError, Loaded, LogLevel, MinionConfig};
use sylvite_minion::Daemon;
use sylvite_modules::grains::host_name;
pub use systemd::NOTIFY_SOCKET;
use tokio::runtime::Builder;

use crate::failure::{Exit, Failure};
use crate::flags::{ConfigDir, Invocation, LACKING_EVERYWHERE, LogFlags, absolute};

/// Runs until SIGTERM or SIGINT. SIGHUP reloads the config.
#[derive(clap::Parser)]
pub struct Flags {
    #[command(flatten)]
    pub config: ConfigDir,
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

impl Flags {
    /// The words that start the same daemon from any folder, without `-d`.
    pub fn in_foreground(&self) -> Vec<OsString> {
        let path = |it: &Option<PathBuf>| it.clone().map(|path| absolute(path).into());
        let level = |it: Option<LogLevel>| it.map(|level| format!("{level:?}").to_lowercase().into());
        let flags = [
            ("--config-dir", Some(self.config.path().into())),
            ("--user", self.user.clone().map(OsString::from)),
            ("--pid-file", path(&self.pid_file)),
            ("--log-file", path(&self.log.log_file)),
            ("--log-level", level(self.log.log_level)),
            ("--log-file-level", level(self.log.log_file_level)),
        ];
        flags.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?])).flatten().collect()
    }
}

pub fn minion(invocation: Invocation) -> Exit {
    let (name, flags) = (invocation.name, invocation.parse::<Flags>(&[LACKING_EVERYWHERE]));
    run_minion::<Daemon>(name, flags)
}

pub fn run_minion<D: Anew<Config = MinionConfig>>(name: &'static str, flags: Flags) -> Exit {
    run::<D>(name, flags, small_runtime(), |dir| MinionConfig::load(dir, host_name))
}

pub fn run<D: Anew>(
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

    fn probe(&self) -> Probe {
        let homes = [self.home()];
        probe(move |report| {
            homes[0].check_health(report);
            sylvite_minion::measure(&homes, report);
        })
    }
}

pub fn warn_if_uncached(cached: std::io::Result<()>) {
    if let Err(error) = cached {
        tracing::warn!("The id will change if the host's name does: {error}");
    }
}

/// One thread while idle, which is what keeps an agent's memory small.
pub fn small_runtime() -> Builder {
    let mut runtime = Builder::new_current_thread();
    runtime.max_blocking_threads(8).thread_keep_alive(Duration::from_secs(1));
    runtime
}
