//! Starts and stops a master.

use std::fs::File;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::schedule::Schedule;
use crate::sinks::Sinks;
use jiff::Timestamp;
use sylvite_common::config::MasterConfig;
use sylvite_common::files::{self, FileError};
use sylvite_store::{Expiry, Journal, Seq, StoreError};
use sylvite_transport::classic::ClassicError;
use sylvite_transport::keys::KeyError;
use sylvite_transport::link::{LinkError, Time};
use sylvite_transport::local::MASTER_SOCKET;
use tokio::net::UnixListener;

use crate::access::Access;
use crate::audit::Trail;
use crate::below::Door;
use crate::core::Core;
use crate::keys::{Gate, KeyWatcher};
use crate::local;
use crate::master::Master;
use crate::pools::Inventories;
use crate::rollouts::Rollouts;

/// How much longer than `keep_jobs_seconds` a master keeps what the master above, or a sink, has not taken.
const KEEP_UNACKNOWLEDGED: Duration = Duration::from_secs(7 * 86_400);

/// A master that is listening.
pub struct Server {
    master: Arc<Master>,
    door: Door,
    socket: UnixListener,
    watcher: KeyWatcher,
    inventories: Inventories,
    schedule: Schedule,
    reactor: tokio::task::JoinHandle<()>,
    trail: Trail,
    _lock: File,
}

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("another master is running with the cachedir {}", .0.display())]
    Running(PathBuf),
    #[error("cannot listen on {address}: {cause}; the options are `interface` and `{option}`")]
    Listen { address: SocketAddr, option: &'static str, cause: io::Error },
    #[error("cannot watch the keys in {}: {cause}", dir.display())]
    Watch { dir: PathBuf, cause: notify::Error },
    #[error("{0}")]
    Inventory(String),
    #[error("cannot read the rollouts in the store: {0}")]
    Rollouts(String),
    #[error("the store has transactions from a newer release of Sylvite")]
    NewerTransactions,
    #[error("cannot keep the audit trail: {0}")]
    Audit(String),
    #[error("the store has the runs of a schedule from a newer release of Sylvite")]
    NewerSchedule,
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Key(#[from] KeyError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Tls(#[from] LinkError),
    #[error("cannot serve Salt's minions: {0}")]
    Classic(#[from] ClassicError),
}

impl Server {
    /// Needs a multi-thread runtime.
    pub async fn start(config: MasterConfig) -> Result<Self, ServerError> {
        let (config, node) = (Arc::new(config.clone()), config.node);
        let state = node.cachedir.join("sylvite");
        files::make_private_dir(&state)?;
        let lock = files::try_lock(&state.join("master.lock"))?.ok_or(ServerError::Running(node.cachedir))?;
        let journal = Arc::new(Journal::open(&state.join("master.db"))?);

        // Watching starts before the keys are read, so that no change falls between the two.
        let gate = Gate::new(config.clone())?;
        let watcher =
            KeyWatcher::new(&node.pki_dir).map_err(|cause| ServerError::Watch { dir: node.pki_dir, cause })?;
        let (inventories, devices) = Inventories::read(&config).map_err(ServerError::Inventory)?;
        let sinks = Sinks::restore(&config, &journal)?;
        let rollouts = Rollouts::restore(&journal)?;
        let schedule = Schedule::restore(&config, &journal)?;
        let (audit, trail) = Trail::open(&config, &journal)?;
        let access = Access::restore(&config, &journal, audit)?;
        let core = Core::restore(config.clone(), journal.clone(), gate.scan()?, devices)?;
        let master = Arc::new(Master::new(config.clone(), journal, gate, access, sinks, rollouts, core));
        master.transactions.restore(&master.journal)?;

        // Before any minion can be heard.
        let reactor = tokio::spawn(master.clone().react(master.journal.head()));

        let socket = local::open(&config)?;
        let door = Door::open(master.clone(), sylvite_transport::raise_open_files(config.max_open_files))?;
        if config.order_masters && config.syndics.is_none() {
            tracing::warn!("any accepted key may act as a syndic and see the jobs of ids it claims: set `syndics`");
        }
        Ok(Self { master, door, socket, watcher, inventories, schedule, reactor, trail, _lock: lock })
    }

    /// Serves until `stop` ends, then commits the journal.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<(), ServerError> {
        let Self { master, door, socket, watcher, inventories, schedule, reactor, trail, _lock } = self;
        let (last_call, is_called) = tokio::sync::oneshot::channel::<()>();
        let trail = tokio::spawn(trail.keep(master.clone(), async { drop(is_called.await) }));
        master.rollouts.take_up(&master);
        master.transactions.take_up(&master);
        let schedule = tokio::spawn(schedule.run(master.clone()));
        let tasks = [
            reactor,
            tokio::spawn(local::serve(master.clone(), socket)),
            tokio::spawn(watcher.run(master.clone())),
            tokio::spawn(inventories.run(master.clone())),
            tokio::spawn(master.clone().update_gitfs_regularly()),
            tokio::spawn(master.clone().feed_sinks()),
            tokio::spawn(tidy(master.clone())),
        ];
        stop.await;
        schedule.abort();
        master.rollouts.stop();
        master.transactions.stop();
        crate::runners::stop(&master).await;
        drop(door);
        tasks.iter().for_each(|task| task.abort());
        drop(last_call);
        _ = trail.await;
        // A socket that is left behind only refuses connections, and the next start replaces it.
        _ = std::fs::remove_file(master.config.node.sock_dir.join(MASTER_SOCKET));
        Ok(tokio::task::block_in_place(|| master.journal.close())?)
    }
}

/// Forgets old jobs, in memory and on disk.
async fn tidy(master: Arc<Master>) {
    let keep = master.config.keep_jobs;
    let every = keep.map_or(Duration::MAX, |keep| keep / 10).clamp(Duration::from_millis(250), Duration::from_secs(30));
    let ago = |span: Duration| Timestamp::now().checked_sub(span).unwrap_or(Timestamp::UNIX_EPOCH);
    loop {
        let (cursor, running) = master.with(|core| {
            core.forget_closed(Time::now());
            (core.cursor, core.open_jids())
        });
        if let Some(keep) = keep {
            let (before, unread_before) = (ago(keep), ago(keep.saturating_add(KEEP_UNACKNOWLEDGED)));
            let read_upto =
                master.sinks.cursors().into_values().chain(cursor).fold(master.access.audit.cursor(), Seq::min);
            master.journal.expire(Expiry { before, read_upto, unread_before, running });
        }
        tokio::time::sleep(every).await;
    }
}
