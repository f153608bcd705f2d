//! Starts and stops a master.

use std::fs::File;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use sylvite_common::config::MasterConfig;
use sylvite_common::files::{self, FileError};
use sylvite_common::map;
use sylvite_store::{Journal, StoreError, set_aside};
use sylvite_transport::classic::ClassicError;
use sylvite_transport::keys::KeyError;
use sylvite_transport::link::LinkError;
use sylvite_transport::local::{Reply, Socket};

use crate::cluster::Fellow;
use crate::entrances::Entrances;
use crate::events;
use crate::reload::Settings;
use crate::term::{Start, Term};

/// A master that is listening.
pub struct Server {
    mode: Mode,
    settings: Settings,
    _lock: File,
}

enum Mode {
    Alone(Alone, Term),
    InCluster(Fellow),
}

/// A master on SQLite.
#[derive(Clone)]
struct Alone {
    database: PathBuf,
    settings: Settings,
    entrances: Arc<OnceLock<Entrances>>,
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
    #[error("the store has {0} from a newer release of Sylvite")]
    Newer(&'static str),
    #[error("{0}")]
    Cluster(String),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("cannot keep the audit trail: {0}")]
    Audit(String),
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
    pub async fn start(config: MasterConfig) -> Result<Self, ServerError> {
        let lock = lock(&config)?.ok_or_else(|| ServerError::Running(config.node.cachedir.clone()))?;
        warn_of_open_syndics(&config);
        let config = Arc::new(config);
        let settings = Settings::new(config.clone());
        let mode = match config.store.clone() {
            Some(store) => Mode::InCluster(Fellow::join(config, settings.clone(), store).await?),
            None => {
                let alone =
                    Alone { database: database(&config), settings: settings.clone(), entrances: Arc::default() };
                alone.begin().await.map(|term| Mode::Alone(alone, term))?
            }
        };
        Ok(Self { mode, settings, _lock: lock })
    }

    pub fn settings(&self) -> Settings {
        self.settings.clone()
    }

    pub fn vitals(&self) -> crate::Vitals {
        let fellow = if let Mode::InCluster(fellow) = &self.mode { Some(fellow.clone()) } else { None };
        crate::Vitals { settings: self.settings(), fellow }
    }

    /// Serves until `stop` ends, then commits the journal.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<(), ServerError> {
        match self.mode {
            Mode::Alone(alone, term) => alone.run(term, stop).await,
            Mode::InCluster(fellow) => fellow.run(stop).await,
        }
    }
}

impl Alone {
    async fn run(self, mut term: Term, stop: impl Future<Output = ()>) -> Result<(), ServerError> {
        let mut stop = std::pin::pin!(stop);
        loop {
            let stream = tokio::select! {
                () = &mut stop => return term.stop_for_good().await,
                Some(stream) = term.pauses.recv() => stream,
            };
            tracing::warn!("the master lets go of its store, for a restore");
            // What it could not commit is about to be replaced.
            _ = term.stop().await;
            let mut socket = Socket::new(tokio::net::UnixStream::from_std(stream)?);
            _ = socket.send(&Reply::Done).await;
            tokio::select! {
                () = &mut stop => return Ok(()),
                () = socket.closed() => term = self.begin().await?,
            }
        }
    }

    /// A database that is damaged is set aside, and the fleet goes on without its past.
    async fn begin(&self) -> Result<Term, ServerError> {
        let Self { database: path, settings, entrances } = self.clone();
        blocking(move || {
            let start = |news| {
                let (settings, entrances) = (settings.clone(), entrances.clone());
                Term::start(Start { settings, journal: Journal::open(&path)?, entrances, mirror: None, news })
            };
            match start(None) {
                Err(ServerError::Store(error)) if error.is_corrupt() => {
                    let aside = set_aside(&path, "damaged")?.display().to_string();
                    tracing::error!("{error}. It is set aside as {aside}, and the master starts with an empty one; `sylvite restore` puts a backup in its place");
                    start(Some(events::now("sylvite/store/damaged", map! { "reason" => error.to_string(), "path" => aside })))
                }
                started => started,
            }
        })
        .await
    }
}

pub(crate) fn warn_of_open_syndics(config: &MasterConfig) {
    if config.order_masters && config.syndics.is_none() {
        tracing::warn!("any accepted key may act as a syndic and see the jobs of ids it claims: set `syndics`");
    }
}

pub(crate) fn state_dir(config: &MasterConfig) -> PathBuf {
    config.node.cachedir.join("sylvite")
}

pub(crate) fn database(config: &MasterConfig) -> PathBuf {
    state_dir(config).join("master.db")
}

/// `None` if a master is running with these folders.
pub(crate) fn lock(config: &MasterConfig) -> Result<Option<File>, FileError> {
    files::make_private_dir(&state_dir(config))?;
    files::try_lock(&state_dir(config).join("master.lock"))
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ServerError> + Send + 'static,
) -> Result<T, ServerError> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::other)?
}
