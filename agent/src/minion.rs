//! `salt-minion`, which here can upgrade itself.
//!
//! The old process stops its work and stays as the parent of the new binary while that is on trial. It then becomes the
//! new binary, or goes on with the config that it has in memory, since the one on disk may be why the trial failed.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use sylvite_common::config::MinionConfig;
use sylvite_firmware::agent::{self, Staged};
use sylvite_front::daemon::{Anew, Flags, Probe, run_minion};
use sylvite_front::failure::{Exit, Failure};
use sylvite_front::flags::{Invocation, LACKING_EVERYWHERE};
use sylvite_minion::Daemon;
use tokio::sync::{Mutex, mpsc};

use crate::restart::Restart;
use crate::{resident, trial};

const PAUSE_AFTER_PANIC: Duration = Duration::from_secs(5);

/// Runs until SIGTERM or SIGINT. SIGHUP reloads the config.
#[derive(clap::Parser)]
struct MinionFlags {
    #[command(flatten)]
    daemon: Flags,
    #[arg(long, hide = true)]
    on_trial: bool,
}

/// How this process was started.
struct Start {
    restart: Restart,
    orders: Mutex<mpsc::Receiver<Staged>>,
}

static START: OnceLock<Start> = OnceLock::new();

pub fn main(invocation: Invocation) -> Exit {
    let (name, MinionFlags { daemon: flags, on_trial }) = (invocation.name, invocation.parse(&[LACKING_EVERYWHERE]));
    if on_trial {
        return trial::stand(name, flags);
    }
    // Without /proc it cannot find itself, which it needs only to start anew.
    if let Ok(binary) = std::env::current_exe() {
        let restart = Restart::new(binary.clone(), [vec![name.into()], flags.in_foreground()].concat());
        if cfg!(panic = "abort") {
            restart.clone().after_any_panic(PAUSE_AFTER_PANIC);
        }
        _ = START.set(Start { restart, orders: agent::allow(binary).into() });
    }
    run_minion::<Upgradable>(name, flags)
}

struct Upgradable {
    daemon: Daemon,
    /// This process keeps the usual one.
    trial_pid_file: PathBuf,
}

impl Anew for Upgradable {
    type Config = MinionConfig;

    async fn begin(config: MinionConfig) -> Result<Self, Failure> {
        let trial_pid_file = config.node.cachedir.join("sylvite/trial.pid");
        Ok(Self { daemon: Daemon::begin(config).await?, trial_pid_file })
    }

    fn probe(&self) -> Probe {
        self.daemon.probe()
    }

    async fn work(self, stop: impl Future<Output = ()>) -> Result<(), Failure> {
        self.daemon.work(stop).await
    }

    async fn work_for_a_while(self, stop: impl Future<Output = ()>) -> Result<bool, Failure> {
        let Some(start) = START.get() else { return self.work(stop).await.map(|()| false) };
        let (mut stop, mut orders, mut ordered) = (std::pin::pin!(stop), start.orders.lock().await, None);
        let trimming = resident::trim_regularly(self.jobs());
        let end = async {
            tokio::select! {
                () = &mut stop => {}
                () = trimming => {}
                Some(staged) = orders.recv() => ordered = Some(staged),
            }
        };
        self.daemon.work(end).await?;
        let Some(staged) = ordered else { return Ok(false) };
        let words = [&start.restart.words[..], &["--pid-file".into(), self.trial_pid_file.into()]].concat();
        let Some(verdict) = trial::hold(&staged, &words, stop).await else { return Ok(false) };
        match verdict.and_then(|()| staged.install().map_err(|why| why.to_string())) {
            Ok(()) => {
                tracing::warn!("version {} has reached its master, and is installed", staged.version);
                let error = start.restart.now();
                tracing::error!("it cannot be started, so the old one goes on for now: {error}");
            }
            Err(why) => staged.fail(&why),
        }
        Ok(true)
    }

    fn jobs(&self) -> Box<dyn Fn() -> usize> {
        self.daemon.jobs()
    }
}
