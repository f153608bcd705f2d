//! The life of a daemon, from its flags to its exit.

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use sylvite_common::capability::BoxFuture;
use sylvite_common::config::{NodeConfig, Problem};
use tokio::runtime::Builder;
use tokio::signal::unix::{SignalKind, signal};

use super::Flags;
use super::account::Account;
use super::detach::{Starter, detach};
use super::pidfile::PidFile;
use super::systemd::Systemd;
use crate::failure::{Context, Exit, Failure, code};
use crate::flags::absolute;
use crate::log;

/// How long work on blocking threads may delay the exit.
const LAST_WAIT: Duration = Duration::from_secs(2);

pub struct Launch {
    pub name: &'static str,
    pub flags: Flags,
    pub node: NodeConfig,
    pub warnings: Vec<Problem>,
    pub runtime: Builder,
}

/// Ends when the daemon is asked to stop.
pub type Stop = BoxFuture<'static, ()>;

impl Launch {
    /// The daemon is ready once `start` has ended.
    pub fn run<D, E: Error, F: Error>(
        mut self,
        start: impl Future<Output = Result<D, E>>,
        run: impl AsyncFnOnce(D, Stop) -> Result<(), F>,
    ) -> Exit {
        let mut starter = self.flags.daemon.then(detach).transpose().context("cannot go into the background")?;
        let systemd = Systemd::take_from_env();
        let end = self.prepare().and_then(|_pid_file| {
            let runtime = self.runtime.enable_all().build().context("cannot start")?;
            let end = runtime.block_on(self.serve(start, run, systemd, &mut starter));
            runtime.shutdown_timeout(LAST_WAIT);
            end
        });
        let exit_code = end.inspect_err(log::record_failure).unwrap_or_else(|failure| failure.report());
        if let Some(starter) = starter {
            starter.release(exit_code.max(code::FAILED));
        }
        Ok(exit_code)
    }

    /// All that needs root or a single thread.
    fn prepare(&self) -> Result<PidFile, Failure> {
        let (flags, node) = (&self.flags, &self.node);
        let account = Account::find(flags.user.as_deref().or(node.user.as_deref()))?;
        let chosen = |flag: &Option<PathBuf>, option: &PathBuf| absolute(flag.as_ref().unwrap_or(option).clone());
        let (pid_path, log_path) =
            (chosen(&flags.pid_file, &node.pidfile), chosen(&flags.log.log_file, &node.log_file));
        let making = |path: &std::path::Path| format!("cannot set up {}", path.display());

        for folder in [&pid_path, &log_path].into_iter().filter_map(|file| file.parent()) {
            account.make_folder(folder).context(making(folder))?;
        }
        let pid_file =
            PidFile::claim(&pid_path, self.name).context(format_args!("cannot take {}", pid_path.display()))?;
        account.provide_private(&node.pki_dir).context(making(&node.pki_dir))?;
        for folder in [&node.cachedir, &node.sock_dir] {
            account.provide(folder).context(making(folder))?;
        }
        account.provide_file(&log_path).context(making(&log_path))?;
        account.assume().context("cannot change the user")?;

        log::start(&flags.log, node, Some(&log_path))?;
        self.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        if flags.daemon {
            // A working folder would keep its file system from being unmounted.
            std::env::set_current_dir("/")?;
        }
        Ok(pid_file)
    }

    async fn serve<D, E: Error, F: Error>(
        &self,
        start: impl Future<Output = Result<D, E>>,
        run: impl AsyncFnOnce(D, Stop) -> Result<(), F>,
        systemd: Systemd,
        starter: &mut Option<Starter>,
    ) -> Exit {
        let (name, mut stop) = (self.name, stop_signal()?);
        let daemon = tokio::select! {
            started = start => started?,
            () = &mut stop => return Ok(code::OK),
        };
        tracing::info!("{name} is ready (Sylvite {})", sylvite_common::VERSION);
        systemd.notify(&format!("READY=1\nMAINPID={}", std::process::id()));
        if let Some(starter) = starter.take() {
            starter.release(code::OK);
        }
        let stopping = async move {
            stop.await;
            tracing::info!("{name} is stopping");
            systemd.notify("STOPPING=1");
        };
        run(daemon, Box::pin(stopping)).await?;
        Ok(code::OK)
    }
}

/// Listens from now on, so that a signal before the first poll is not lost.
pub fn stop_signal() -> std::io::Result<Stop> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(Box::pin(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }))
}
