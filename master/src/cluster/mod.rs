//! One of several masters on a store in PostgreSQL.
//!
//! One of them leads: it alone decides and writes, which is why everything happens once and in one order. The others
//! pass on whoever comes to them, and keep its files, until one of them has to take its place.

mod mirror;
mod passing;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

pub(crate) use mirror::{Folder, Mirror};
pub(crate) use passing::pipe;
use serde::{Deserialize, Serialize};
use sylvite_common::config::{MasterConfig, StoreConfig, authority};
use sylvite_common::{lock, map};
use sylvite_store::{Cluster, Journal, Seat, StoreError, Table};
use sylvite_transport::keys::MasterKeys;
use sylvite_transport::link::Time;
use tokio::sync::watch;

use crate::entrances::{Entrances, Port};
use crate::reload::Settings;
use crate::server::{blocking, database};
use crate::term::{Start, Term};
use crate::{ServerError, events};

/// The note with the fingerprint of the key that all its masters must have. A store without it has never been used.
pub(crate) const MASTER_KEY: &str = "master key";

/// How often the files of the leader are looked for.
const PULL_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct Fellow(Arc<Shared>);

struct Shared {
    /// As at the start, for what only a restart changes.
    config: Arc<MasterConfig>,
    settings: Settings,
    lease: Duration,
    me: Member,
    cluster: Cluster,
    entrances: Arc<OnceLock<Entrances>>,
    mirror: Arc<Mirror>,
    /// With its term.
    leader: watch::Sender<Option<(i64, Member)>>,
    /// The last complaint, so that each is logged once.
    told: Mutex<String>,
}

/// How the others reach a master.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Member {
    host: String,
    ports: BTreeMap<Port, u16>,
}

impl Member {
    pub fn of(config: &MasterConfig) -> Self {
        let interface = (!config.interface.is_unspecified()).then(|| config.interface.to_string());
        let host = config.store.as_ref().and_then(|it| it.address.clone()).or(interface);
        Self { host: host.unwrap_or_else(sylvite_modules::grains::host_name), ports: Port::all(config) }
    }

    pub fn in_seat(seat: &Seat) -> Option<Self> {
        serde_json::from_str(seat.holder.as_deref()?).ok()
    }
}

impl std::fmt::Display for Member {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.ports.get(&Port::Link).map_or_else(|| self.host.clone(), |port| authority(&self.host, *port)))
    }
}

impl Fellow {
    /// It fails for a mistake in the config, and does not wait for a server that is down.
    pub async fn join(config: Arc<MasterConfig>, settings: Settings, store: StoreConfig) -> Result<Self, ServerError> {
        let (me, mirror, cluster) = (Member::of(&config), Mirror::new(&config).into(), Cluster::new(&store)?);
        let (entrances, leader, told) = Default::default();
        let fellow = Self(Arc::new(Shared {
            config,
            settings,
            lease: store.lease,
            me,
            cluster,
            entrances,
            mirror,
            leader,
            told,
        }));
        match fellow.with(Shared::check).await {
            Err(error @ ServerError::Store(StoreError::Unreachable(_))) => fellow.0.complain(&error),
            checked => checked?,
        }
        Entrances::open(&fellow.0.config).map(|open| _ = fellow.0.entrances.set(open))?;
        Ok(fellow)
    }

    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<(), ServerError> {
        let is_stopping = AtomicBool::new(false);
        let mut stop = std::pin::pin!(async {
            stop.await;
            is_stopping.store(true, Ordering::Relaxed);
        });
        let mut rest = Duration::ZERO;
        loop {
            let (term, asked) = tokio::select! {
                () = &mut stop => return Ok(()),
                seated = self.follow(Time::now() + rest) => seated?,
            };
            let until = Arc::new(Mutex::new(self.0.lease_from(asked)));
            let ended = tokio::select! {
                ended = self.lead(term, until.clone(), &mut stop) => ended,
                why = self.renew(term, &until) => Err(why),
            };
            self.0.leader.send_replace(None);
            _ = self.with(move |it| Ok(it.cluster.resign(term)?)).await;
            let why = match ended {
                Err(why) if may_pass(&why) && !is_stopping.load(Ordering::Relaxed) => why,
                ended => return ended,
            };
            tracing::error!("this master steps down: {why}");
            // The fault may be this host's, so the others go first.
            let is_shared = matches!(why, ServerError::Store(StoreError::Deposed | StoreError::Unreachable(_)));
            rest = if is_shared { Duration::ZERO } else { self.0.lease };
            self.0.mirror.forget();
        }
    }

    /// Whom it passes nodes on to, or why it cannot do its part.
    pub fn leader(&self) -> Result<Member, String> {
        let (told, leader) = (lock(&self.0.told), self.0.leader.borrow());
        match &*leader {
            _ if !told.is_empty() => Err(format!("it cannot take part in its cluster: {told}")),
            Some((_, leader)) if *leader != self.0.me => Ok(leader.clone()),
            _ => Err("its cluster has no leader at work".into()),
        }
    }

    /// Returns when this master has taken the seat: with the term, and with when it asked.
    async fn follow(&self, not_before: Time) -> Result<(i64, Time), ServerError> {
        let _passing = passing::start(&self.0)?;
        let (mut seen, mut pulled_at) = (None::<(Seat, Time)>, None::<Time>);
        loop {
            let step = async {
                let mut pulled = Ok(());
                if pulled_at.is_none_or(|at| Time::now().since(at) >= PULL_EVERY) {
                    pulled = self.with(|it| it.check().and_then(|()| it.mirror.pull(&it.cluster, false))).await;
                    pulled_at = pulled.is_ok().then(Time::now);
                }
                // It has been silent from the first answer that showed it so, until the last question.
                let asked = Time::now();
                let seat = self.with(|it| Ok(it.cluster.seat()?)).await?;
                let since = seen.take().filter(|it| it.0 == seat).map_or_else(Time::now, |it| it.1);
                self.0.handle_seat(&seen.insert((seat.clone(), since)).0);
                // One that cannot keep the files still passes nodes on, but does not lead.
                pulled?;
                if asked < not_before || seat.holder.is_some() && asked.since(since) < self.0.lease {
                    return Ok(None);
                }
                let (asked, me) = (Time::now(), serde_json::to_string(&self.0.me).unwrap_or_default());
                let term = self.with(move |it| it.check().and_then(|()| Ok(it.cluster.take(&seat, &me)?))).await?;
                Ok::<_, ServerError>(term.map(|term| (term, asked)))
            };
            match step.await {
                Ok(Some(seated)) => return Ok(seated),
                Ok(None) => lock(&self.0.told).clear(),
                Err(error) => {
                    // The leader cannot have been heard either, so it gets a whole lease again.
                    seen = None;
                    self.0.complain(&error);
                }
            }
            tokio::time::sleep(self.0.lease / 20).await;
        }
    }

    async fn lead(
        &self,
        term: i64,
        until: Arc<Mutex<Time>>,
        stop: impl Future<Output = ()>,
    ) -> Result<(), ServerError> {
        let has_lease = move || Time::now() < *lock(&until);
        let working = self.with(move |it| it.begin(term, has_lease)).await?;
        self.0.leader.send_replace(Some((term, self.0.me.clone())));
        tracing::warn!("this master leads its cluster, in term {term}");
        let journal = working.master.journal.clone();
        tokio::select! {
            () = journal.deposed() => Err(StoreError::Deposed.into()),
            () = stop => working.stop_for_good().await.map_err(|error| ServerError::Cluster(error.to_string())),
        }
    }

    /// Ends when the lease has.
    async fn renew(&self, term: i64, until: &Mutex<Time>) -> ServerError {
        let left = || lock(until).remaining();
        let mut failure = StoreError::Unreachable("the lease could not be renewed in time".into()).into();
        loop {
            tokio::time::sleep((self.0.lease / 10).min(left())).await;
            let asked = Time::now();
            match tokio::time::timeout(left(), self.with(move |it| Ok(it.cluster.renew(term)?))).await {
                _ if left().is_zero() => return failure,
                Ok(Ok(())) => *lock(until) = self.0.lease_from(asked),
                Ok(Err(error @ ServerError::Store(StoreError::Deposed))) => return error,
                Ok(Err(error)) => failure = StoreError::Unreachable(error.to_string()).into(),
                Err(_) => return failure,
            }
        }
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Shared) -> Result<T, ServerError> + Send + 'static,
    ) -> Result<T, ServerError> {
        let shared = self.0.clone();
        blocking(move || work(&shared)).await
    }
}

/// Whether leading again could go better, as when a full disk has room again.
fn may_pass(error: &ServerError) -> bool {
    use StoreError::{Deposed, Failing, Postgres, Unreachable};
    matches!(error, ServerError::File(_) | ServerError::Store(Deposed | Unreachable(_) | Postgres(_) | Failing(_)))
}

impl Shared {
    /// The leader counts from when it asked and stops a little early, for clocks that run at different rates.
    fn lease_from(&self, asked: Time) -> Time {
        asked + self.lease.mul_f32(0.9)
    }

    /// Whether this master may join. It blocks.
    fn check(&self) -> Result<(), ServerError> {
        self.cluster.prepare()?;
        let (own, file) =
            (MasterKeys::load_or_create(&self.config)?.newest.pair.public().finger(), database(&self.config));
        match self.cluster.get::<String>(Table::Notes, &[MASTER_KEY])?.pop() {
            Some((_, shared)) if shared != own => Err(ServerError::Cluster(format!(
                "the cluster's masters have the key {shared}, and this one has another: copy the files `master*` from the leader's pki_dir to {}",
                self.config.node.pki_dir.display()
            ))),
            None if file.exists() => Err(ServerError::Cluster(format!(
                "the store in PostgreSQL is empty, and {} is not: run `sylvite store migrate`, or move that file away",
                file.display()
            ))),
            _ => Ok(()),
        }
    }

    /// It blocks.
    fn begin(&self, term: i64, has_lease: impl Fn() -> bool + Send + Sync + 'static) -> Result<Term, ServerError> {
        let journal = Journal::lead(&self.cluster, term, has_lease)?;
        if journal.note(MASTER_KEY)?.is_some() {
            self.mirror.pull(&self.cluster, true)?;
        } else {
            // Until the note is there, the next leader starts over.
            self.mirror.push_all(&journal)?;
            journal.batch().set(
                Table::Notes,
                MASTER_KEY,
                Some(&MasterKeys::load_or_create(&self.config)?.newest.pair.public().finger()),
            );
        }
        let news =
            Some(events::now("sylvite/cluster/leader", map! { "master" => self.me.to_string(), "term" => term }));
        Term::start(Start {
            settings: self.settings.clone(),
            journal,
            entrances: self.entrances.clone(),
            mirror: Some(self.mirror.clone()),
            news,
        })
    }

    /// A seat in this master's own name is left from before its restart.
    fn handle_seat(&self, seat: &Seat) {
        let leader = Member::in_seat(seat).filter(|it| *it != self.me).map(|it| (seat.term, it));
        if self.leader.send_if_modified(|old| std::mem::replace(old, leader.clone()) != leader)
            && let Some((term, leader)) = leader
        {
            tracing::warn!("this master follows {leader}, in term {term}");
        }
    }

    fn complain(&self, error: &ServerError) {
        if std::mem::replace(&mut *lock(&self.told), error.to_string()) != error.to_string() {
            tracing::error!("this master cannot take part in its cluster, and keeps trying: {error}");
        }
    }
}
