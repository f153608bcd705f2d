//! The life of a daemon, from its flags to its exit.

use std::path::PathBuf;

use sylvite_common::capability::BoxFuture;
use sylvite_common::config::{NodeConfig, Problem};
use tokio::runtime::Builder;
use tokio::signal::unix::{SignalKind, signal};

use super::Flags;
use super::account::Account;
use super::detach::detach;
use super::life::Life;
use super::pidfile::PidFile;
use super::systemd::Systemd;
use crate::failure::{Context, Exit, Failure, code};
use crate::flags::absolute;
use crate::log;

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
    /// `live` is the daemon's work, from its start to its stop.
    pub fn run(mut self, live: impl FnOnce(&mut Life, &mut Builder) -> Result<(), Failure>) -> Exit {
        let starter = self.flags.daemon.then(detach).transpose().context("cannot go into the background")?;
        let (systemd, prepared) = (Systemd::take_from_env(), self.prepare());
        let Self { name, flags, node, mut runtime, .. } = self;
        let mut life = Life::new(name, &node, flags.log, systemd, starter);
        let end = prepared.and_then(|(_pid_file, log_path)| {
            life.log_path = Some(log_path);
            live(&mut life, runtime.enable_all()).map(|()| code::OK)
        });
        let exit_code = end.unwrap_or_else(|failure| log::report_failure(&failure));
        life.release_starter(exit_code.max(code::FAILED));
        Ok(exit_code)
    }

    /// All that needs root or a single thread. Gives the path of the log too.
    fn prepare(&mut self) -> Result<(PidFile, PathBuf), Failure> {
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
        std::mem::take(&mut self.warnings).iter().for_each(|warning| tracing::warn!("{warning}"));
        if flags.daemon {
            // A working folder would keep its file system from being unmounted.
            std::env::set_current_dir("/")?;
        }
        Ok((pid_file, log_path))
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
