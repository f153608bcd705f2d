//! The reload of a daemon that keeps nothing but its links: it starts anew inside its process, once no job is running.

use std::time::Duration;

use sylvite_common::config::{Changes, Loaded};
use sylvite_transport::once::OncePerStart;
use tokio::runtime::Builder;

use super::life::{Asked, Life};
use super::monitor::Probe;
use super::reload::{Next, Reloadable};
use crate::failure::Failure;

/// How often a reload that waits looks whether the jobs have ended.
const LOOK_EVERY: Duration = Duration::from_millis(100);

#[allow(async_fn_in_trait, reason = "it runs on one thread")]
pub trait Anew: Sized {
    type Config: Reloadable + Clone;

    async fn begin(config: Self::Config) -> Result<Self, Failure>;

    async fn work(self, stop: impl Future<Output = ()>) -> Result<(), Failure>;

    /// Returns whether it has ended by itself, to begin again with the same config.
    async fn work_for_a_while(self, stop: impl Future<Output = ()>) -> Result<bool, Failure> {
        self.work(stop).await.map(|()| false)
    }

    fn probe(&self) -> Probe;

    /// Tells at any time how many jobs it is running.
    fn jobs(&self) -> Box<dyn Fn() -> usize> {
        Box::new(|| 0)
    }
}

/// A config that is being taken up, and the one to go back to if the daemon cannot start with it.
struct Trial<C> {
    former: C,
    changes: Changes,
}

enum End<C> {
    Stopped,
    Again,
    Reload(Box<Next<C>>),
    Failed(Failure),
}

pub fn live<D: Anew>(
    life: &mut Life,
    runtime: &mut Builder,
    mut config: D::Config,
    load: impl Fn() -> Result<Loaded<D::Config>, Failure>,
) -> Result<(), Failure> {
    let (mut trial, mut is_first) = (None::<Box<Trial<D::Config>>>, true);
    loop {
        let end = life.on(runtime, async |life| {
            let daemon = match life.unless_stopped(Box::pin(D::begin(config.clone()))).await {
                Some(Ok(daemon)) => daemon,
                Some(Err(failure)) => return Ok(End::Failed(failure)),
                None => return Ok(End::Stopped),
            };
            life.report_by(daemon.probe());
            if std::mem::take(&mut is_first) {
                life.ready();
            } else if let Some(trial) = trial.take() {
                life.reloaded(&mut config, &trial.changes);
            }
            let (jobs, mut next) = (daemon.jobs(), None);
            let stop = async { next = next_config(life, &mut config, &load, &*jobs).await };
            let is_to_go_on = daemon.work_for_a_while(stop).await?;
            Ok(if is_to_go_on { End::Again } else { next.map_or(End::Stopped, End::Reload) })
        })?;
        match end {
            End::Stopped => return Ok(()),
            End::Again => OncePerStart::handle_reload(),
            End::Reload(next) => {
                let Next { config: new, changes } = *next;
                trial = Some(Box::new(Trial { former: std::mem::replace(&mut config, new), changes }));
                OncePerStart::handle_reload();
            }
            End::Failed(failure) => {
                let Some(failed) = trial.take() else { return Err(failure) };
                life.refuse(&failure);
                config = failed.former;
            }
        }
    }
}

/// Ends when it is time to start anew, or with `None` to stop.
async fn next_config<C: Reloadable>(
    life: &mut Life,
    config: &mut C,
    load: &impl Fn() -> Result<Loaded<C>, Failure>,
    jobs: &dyn Fn() -> usize,
) -> Option<Box<Next<C>>> {
    let mut waiting = None;
    while waiting.is_none() || jobs() > 0 {
        let asked = tokio::select! {
            asked = life.asked() => asked,
            () = async { tokio::time::sleep(LOOK_EVERY).await }, if waiting.is_some() => continue,
        };
        let Asked::Reload = asked else { return None };
        let Some(next) = life.read(config, load) else { continue };
        if next.changes.applied.iter().all(|name| is_about_watching(name)) {
            (*config, waiting) = (next.config, None);
            life.reloaded(config, &next.changes);
        } else {
            waiting = Some(Box::new(next));
            if let running @ 1.. = jobs() {
                life.postpone(running);
            }
        }
    }
    waiting
}

/// These are taken at once, and no link ends for them.
fn is_about_watching(option: &str) -> bool {
    option.starts_with("log_level") || option.starts_with("log_fmt_") || option.ends_with("metrics_listen")
}
