//! A running daemon's signals, and what it says of itself to systemd and to the log.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use sylvite_common::config::{Changes, Loaded, NodeConfig};
use tokio::runtime::Builder;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::detach::Starter;
use super::launch::{Stop, stop_signal};
use super::monitor::{Monitor, Probe};
use super::reload::{Next, Reloadable};
use super::systemd::Systemd;
use crate::failure::{Context, Failure, code};
use crate::flags::LogFlags;
use crate::log;

/// How long work on blocking threads may delay the exit.
const LAST_WAIT: Duration = Duration::from_secs(2);

pub struct Life {
    pub name: &'static str,
    pub log_path: Option<PathBuf>,
    log: LogFlags,
    systemd: Systemd,
    starter: Option<Starter>,
    monitor: Arc<Monitor>,
    /// They outlast any one runtime, so that no signal is lost between two.
    signals: Option<(Stop, Signal)>,
}

pub enum Asked {
    Stop,
    Reload,
}

impl Life {
    pub fn new(
        name: &'static str,
        node: &NodeConfig,
        log: LogFlags,
        systemd: Systemd,
        starter: Option<Starter>,
    ) -> Self {
        let monitor = Monitor::new(name, node.metrics_listen);
        Self { name, log_path: None, log, systemd, starter, monitor, signals: None }
    }

    /// Its health and its metrics come from this, for as long as the runtime lasts.
    pub fn report_by(&self, probe: Probe) {
        self.monitor.set_probe(Some(probe));
    }

    /// Runs work on a runtime of its own, and leaves none of its tasks behind.
    pub fn on<T>(
        &mut self,
        runtime: &mut Builder,
        work: impl AsyncFnOnce(&mut Self) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let runtime = runtime.build().context("cannot start")?;
        let end = runtime.block_on(async {
            if self.signals.is_none() {
                self.signals = Some((stop_signal()?, signal(SignalKind::hangup())?));
            }
            tokio::spawn(self.monitor.clone().run());
            work(self).await
        });
        self.monitor.set_probe(None);
        runtime.shutdown_timeout(LAST_WAIT);
        end
    }

    /// `None` if the daemon is stopped before it has started. A reload that is asked for meanwhile waits.
    pub async fn unless_stopped<T>(&mut self, start: impl Future<Output = T>) -> Option<T> {
        let (stop, _) = self.signals.as_mut()?;
        tokio::select! {
            started = start => Some(started),
            () = stop => None,
        }
    }

    pub fn ready(&mut self) {
        tracing::info!("{} is ready (Sylvite {})", self.name, sylvite_common::VERSION);
        self.systemd.notify(&format!("READY=1\nMAINPID={}", std::process::id()));
        self.release_starter(code::OK);
    }

    pub fn release_starter(&mut self, exit_code: u8) {
        self.starter.take().into_iter().for_each(|starter| starter.release(exit_code));
    }

    /// Safe to cancel. It must not be called again after a stop.
    pub async fn asked(&mut self) -> Asked {
        let Some((stop, hangup)) = &mut self.signals else { return Asked::Stop };
        tokio::select! {
            biased;
            () = stop => {
                tracing::info!("{} is stopping", self.name);
                self.systemd.notify("STOPPING=1");
                Asked::Stop
            }
            _ = hangup.recv() => {
                self.systemd.notify_reloading();
                Asked::Reload
            }
        }
    }

    /// Takes each new config while the daemon goes on. Ends when it is to stop.
    pub async fn reload_in_place<C: Reloadable>(
        &mut self,
        mut config: C,
        load: impl Fn() -> Result<Loaded<C>, Failure>,
        mut apply: impl AsyncFnMut(&Next<C>) -> Result<(), Failure>,
    ) {
        while let Asked::Reload = self.asked().await {
            let Some(mut next) = self.read(&mut config, &load) else { continue };
            match apply(&next).await {
                Ok(()) => {
                    self.reloaded(&mut next.config, &next.changes);
                    config = next.config;
                }
                Err(failure) => self.refuse(&failure),
            }
        }
    }

    /// `None` if it cannot be used, which has then been said.
    pub fn read<C: Reloadable>(&self, old: &mut C, load: impl Fn() -> Result<Loaded<C>, Failure>) -> Option<Next<C>> {
        let next = load().and_then(|Loaded { config, warnings }| {
            warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
            Next::after(old, config)
        });
        next.inspect_err(|failure| self.refuse(failure)).ok()
    }

    pub fn refuse(&self, failure: &Failure) {
        failure.message.lines().for_each(|line| tracing::error!("{line}"));
        tracing::error!("{} keeps the config that it had", self.name);
        self.systemd.notify("READY=1\nSTATUS=The last reload failed; see the log");
    }

    /// systemd is not kept waiting, since the job may be what has asked it for the reload.
    pub fn postpone(&self, jobs: usize) {
        tracing::warn!("{} waits with its new config until no job is running; now there are {jobs}", self.name);
        self.systemd.notify("READY=1\nSTATUS=A new config waits until no job is running");
    }

    pub fn reloaded(&self, config: &mut impl Reloadable, Changes { applied, need_restart }: &Changes) {
        if let Err(failure) = log::set_levels(&self.log, config.node(), self.log_path.as_deref()) {
            tracing::error!("the levels of the log stay as they were: {}", failure.message);
        }
        self.monitor.move_to(config.node().metrics_listen);
        let listed = |names: &[String]| names.iter().map(|it| format!("`{it}`")).collect::<Vec<_>>().join(", ");
        if !need_restart.is_empty() {
            tracing::warn!("these stay as they were until {} is restarted: {}", self.name, listed(need_restart));
        }
        let changed = if applied.is_empty() { "nothing".into() } else { listed(applied) };
        tracing::warn!("{} has reloaded its config; changed: {changed}", self.name);
        self.systemd.notify("READY=1\nSTATUS=");
    }
}
