//! One device's connection: opened when needed, kept, and used by one call at a time.

mod occupy;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::task::Wake;
use std::time::Duration;

use sylvite_common::capability::{Capabilities, Capability};
use sylvite_common::{Map, MinionId, Value, map};
use tokio::sync::{Mutex, Notify, Semaphore, watch};
use tokio::time::{Instant, timeout_at};

use crate::net::change::{self, Desk};
use crate::secrets::{mark, scrub, scrub_text, secrets_in};
use crate::{BoxFuture, Connection, Context, DeviceError, Driver, Fence, Kind, Library, Profile, Result, Settings};

const TIMEOUT: Duration = Duration::from_secs(60);
const KEEPALIVE: Duration = Duration::from_secs(60);
const CANDIDATE_TIMEOUT: Duration = Duration::from_secs(600);

/// The waits between tries to reconnect double from the first to the second.
const BACKOFF: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(60));

/// A device that is slow to connect gives up its place to others after this long, and goes on without one.
const PLACE_HELD: Duration = Duration::from_secs(1);

/// What the devices of one process share.
pub struct Surroundings {
    pub profiles: Library,
    /// Places for connections that are being opened.
    pub opening: Semaphore,
    pub always_alive: bool,
    /// `None` for no keepalives.
    pub keepalive: Option<Duration>,
    /// It has a folder for each device. Without it, no change can be given a timer.
    pub folder: Option<PathBuf>,
    /// The proxy's own files and folders, which no argument may name.
    pub private: Vec<PathBuf>,
}

impl Surroundings {
    pub fn new(profiles: Library, opening_at_once: usize) -> Self {
        let opening = Semaphore::new(opening_at_once);
        Self { profiles, opening, always_alive: true, keepalive: Some(KEEPALIVE), folder: None, private: Vec::new() }
    }

    /// For a proxy with these settings, which keeps what its devices remember in `folder`.
    pub fn on_node(self, node: &sylvite_common::config::NodeConfig, folder: PathBuf) -> Self {
        // Other daemons on the same host have their secrets in the usual places.
        let usual = ["etc/salt", "var/cache/salt", "var/log/salt", "srv/pillar"].map(|it| node.root_dir.join(it));
        let own = [&node.conf_dir, &node.pki_dir, &node.cachedir, &node.log_file].map(PathBuf::clone);
        // With a key for each id, those of the others are beside this one's.
        let keys = node.pki_dir.parent().filter(|it| it.ends_with("proxy") || it.ends_with("pki")).map(PathBuf::from);
        Self { folder: Some(folder), private: usual.into_iter().chain(own).chain(keys).collect(), ..self }
    }
}

pub struct Device {
    context: Context,
    pub(crate) kind: &'static Kind,
    driver: Box<dyn Driver>,
    pub(crate) around: Arc<Surroundings>,
    pub(crate) desk: Arc<Desk>,
    /// A port, or a terminal server's, opens only once.
    has_one_line: bool,
    slot: Mutex<Slot>,
    /// Counts the connections that have been opened.
    connections: watch::Sender<u64>,
    is_connected: AtomicBool,
    is_retired: AtomicBool,
    /// A candidate that was kept is gone, and no caller has been told.
    pub(crate) lost_candidate: Arc<AtomicBool>,
    /// Tells the keeper that a call has changed what is due.
    changed: Arc<Notify>,
    /// Each other holder wants to hear what the device says between calls.
    listeners: Arc<()>,
    always_alive: bool,
    keepalive: Option<Duration>,
    candidate_timeout: Duration,
    own_grains: Map,
    secrets: Vec<String>,
}

struct Slot {
    connection: Option<Box<dyn Connection>>,
    last_used: Instant,
    /// When a candidate that was kept is discarded.
    candidate_until: Option<Instant>,
    backoff: Duration,
    retry_at: Instant,
}

impl Device {
    /// Checks the settings and loads the profile. It does not reach the device until it is called or kept.
    pub fn new(id: &MinionId, proxy: &Map, around: Arc<Surroundings>, fence: Fence) -> Result<Arc<Self>> {
        let secrets = secrets_in(&proxy.clone().into());
        Self::build(id, proxy, around, fence, secrets.clone()).map(Arc::new).map_err(|error| scrub(error, &secrets))
    }

    fn build(
        id: &MinionId,
        proxy: &Map,
        around: Arc<Surroundings>,
        fence: Fence,
        secrets: Vec<String>,
    ) -> Result<Self> {
        let mut settings = Settings::new(proxy)?;
        let named: Option<String> = settings.take("profile")?;
        let (profile, kind) = around.profiles.for_proxytype(named.as_deref(), &settings.proxytype)?;
        let timeout = settings.take_seconds("timeout")?.unwrap_or(TIMEOUT);
        let os = settings.napalm_driver.clone().unwrap_or_else(|| profile.name.clone());
        let own_grains = map! { "os" => os, "profile" => &profile.name, "proxytype" => &settings.proxytype };
        let (context, now) = (Context { id: id.clone(), profile, timeout, fence }, Instant::now());
        let mut device = Self {
            always_alive: settings.take("always_alive")?.unwrap_or(around.always_alive),
            keepalive: settings.take_seconds("keepalive")?.or(around.keepalive),
            candidate_timeout: settings.take_seconds("candidate_timeout")?.unwrap_or(CANDIDATE_TIMEOUT),
            own_grains,
            desk: Desk::load(around.folder.as_ref().map(|it| it.join(id.as_str())))?.into(),
            has_one_line: settings.proxytype == "serial",
            driver: (kind.make)(&mut settings, context.clone())?,
            context,
            kind,
            around,
            slot: Slot { connection: None, last_used: now, candidate_until: None, backoff: BACKOFF.0, retry_at: now }
                .into(),
            connections: watch::Sender::new(0),
            is_connected: AtomicBool::new(false),
            is_retired: AtomicBool::new(false),
            lost_candidate: Arc::default(),
            changed: Arc::default(),
            listeners: Arc::default(),
            secrets,
        };
        settings.leftovers().for_each(|name| tracing::warn!("{id}: the proxy option `{name}` has no effect"));
        let username = ["username", "user"].into_iter().find_map(|name| proxy.get(name)).cloned();
        device.own_grains.extend(map! { "host" => device.driver.address(), "username" => username });
        Ok(device)
    }

    pub fn profile(&self) -> &Arc<Profile> {
        &self.context.profile
    }

    /// The grains that the settings give.
    pub fn own_grains(&self) -> &Map {
        &self.own_grains
    }

    /// Whether the last use of the device left a connection open.
    pub fn is_connected(&self) -> bool {
        self.is_connected.load(Ordering::Relaxed)
    }

    /// Changes with each new connection.
    pub fn connections(&self) -> watch::Receiver<u64> {
        self.connections.subscribe()
    }

    /// The driver as its own type.
    pub fn driver<D: Driver>(&self) -> Option<&D> {
        (&*self.driver as &dyn std::any::Any).downcast_ref()
    }

    pub fn fence(&self) -> &Fence {
        &self.context.fence
    }

    /// For as long as the token lasts, the connection stays open and is read between calls.
    pub fn overhear(&self) -> Arc<()> {
        self.changed.notify_one();
        self.listeners.clone()
    }

    fn is_overheard(&self) -> bool {
        Arc::strong_count(&self.listeners) > 1
    }

    /// Opens a second connection, under the limits of the first.
    pub async fn aside<T>(&self, opening: impl Future<Output = Result<T>>) -> Result<T> {
        let late = |_| Err(DeviceError::broken(format!("no answer within {:?}", self.context.timeout)));
        let opened = tokio::time::timeout(self.context.timeout, self.in_turn(opening)).await;
        opened.unwrap_or_else(late).map_err(|error| scrub(error, &self.secrets))
    }

    /// Waits its turn for up to the device's timeout, and then has as long again to connect and do the work: a call must
    /// not be cut short in the middle because others were ahead of it.
    pub async fn call<T>(
        &self,
        work: impl for<'c> FnOnce(&'c mut dyn Connection) -> BoxFuture<'c, Result<T>> + Send,
    ) -> Result<T> {
        let mut slot = self.turn().await?;
        self.use_slot(&mut slot, Instant::now() + self.context.timeout, work).await
    }

    /// As [`Self::call`], on a new connection. If that fails the old one stays, since it may be the last way in.
    pub(crate) async fn call_afresh<T>(
        &self,
        work: impl for<'c> FnOnce(&'c mut dyn Connection) -> BoxFuture<'c, Result<T>> + Send,
    ) -> Result<T> {
        let mut slot = self.turn().await?;
        let old = slot.connection.take().filter(|_| !self.has_one_line);
        let result = self.use_slot(&mut slot, Instant::now() + self.context.timeout, work).await;
        if result.is_err() && slot.connection.is_none() {
            self.is_connected.store(old.is_some(), Ordering::Relaxed);
            slot.connection = old;
        }
        result
    }

    async fn turn(&self) -> Result<tokio::sync::MutexGuard<'_, Slot>> {
        let timeout = self.context.timeout;
        let busy = |_| DeviceError::broken(format!("the device was busy with other calls for {timeout:?}"));
        tokio::time::timeout(timeout, self.slot.lock()).await.map_err(busy)
    }

    /// Fails while a change is staged or awaits its confirmation. A raw function asks when it has the connection.
    pub fn check_unclaimed(&self) -> Result<()> {
        self.desk.check_unclaimed()
    }

    pub(crate) fn context(&self) -> &Context {
        &self.context
    }

    pub(crate) fn check_not_retired(&self) -> Result<()> {
        let why = "the device's settings changed while this call waited, so it was not made";
        if self.is_retired.load(Ordering::Relaxed) { Err(DeviceError::broken(why)) } else { Ok(()) }
    }

    /// Whoever staged a change hears of its loss when they commit it, and so nobody else needs to.
    fn lose_candidate(&self) {
        if self.desk.unstage().is_none() {
            self.lost_candidate.store(true, Ordering::Relaxed);
        }
    }

    /// Lets the call that has the connection finish, closes it, and fails all others. Then another `Device` may take over.
    pub async fn retire(&self) {
        self.is_retired.store(true, Ordering::Relaxed);
        self.slot.lock().await.connection = None;
        self.desk.until_idle().await;
    }

    /// The connection is out of the slot while it is used, so a call that is dropped midway closes it.
    async fn use_slot<T>(
        &self,
        slot: &mut Slot,
        deadline: Instant,
        work: impl for<'c> FnOnce(&'c mut dyn Connection) -> BoxFuture<'c, Result<T>> + Send,
    ) -> Result<T> {
        self.check_not_retired()?;
        let mut ending = Ending { device: self, is_connected: false, loses_candidate: false };
        let late = |what| DeviceError::broken(format!("{what} within {:?}", self.context.timeout));
        let mut kept = slot.connection.take();
        let kept = kept.take_if(|connection| connection.is_open());
        let mut candidate_until = slot.candidate_until.take();
        if candidate_until.take_if(|_| kept.is_none()).is_some() {
            self.lose_candidate();
        }
        ending.loses_candidate = candidate_until.is_some();
        let mut connection = match kept {
            Some(connection) => connection,
            None => {
                slot.retry_at = Instant::now() + slot.backoff.mul_f64(0.5 + fastrand::f64() / 2.0);
                slot.backoff = (slot.backoff * 2).min(BACKOFF.1);
                let opened = timeout_at(deadline, self.connect()).await.unwrap_or_else(|_| Err(late("no answer")));
                let failed =
                    |error| DeviceError::broken(format!("cannot connect to {}: {error}", self.driver.address()));
                opened.map_err(|error| scrub(failed(error), &self.secrets))?
            }
        };
        let done = timeout_at(deadline, work(&mut *connection)).await;
        let result = done.unwrap_or_else(|_| Err(late("the device did not answer")));
        if !matches!(result, Err(DeviceError::Broken(_))) {
            ending.loses_candidate = false;
            let holds = connection.holds_candidate();
            (slot.last_used, slot.backoff) = (Instant::now(), BACKOFF.0);
            let until = self.desk.staged().map(|it| it.until).or(candidate_until);
            slot.candidate_until = holds.then(|| until.unwrap_or(slot.last_used + self.candidate_timeout));
            if !holds {
                self.desk.unstage();
            }
            slot.connection = (self.always_alive || holds || self.is_overheard()).then_some(connection);
        }
        ending.is_connected = slot.connection.is_some();
        result.map_err(|error| scrub(error, &self.secrets))
    }

    async fn connect(&self) -> Result<Box<dyn Connection>> {
        let connection = self.in_turn(async { self.driver.connect().await }).await?;
        self.connections.send_modify(|count| *count += 1);
        Ok(connection)
    }

    async fn in_turn<T>(&self, connecting: impl Future<Output = Result<T>>) -> Result<T> {
        let place = self.around.opening.acquire().await;
        self.context.fence.check()?;
        let mut connecting = std::pin::pin!(connecting);
        match tokio::time::timeout(PLACE_HELD, &mut connecting).await {
            Ok(result) => result,
            Err(_) => {
                drop(place);
                connecting.await
            }
        }
    }

    /// Reopens the connection with back-off, keeps it alive, discards a candidate that was kept too long, and undoes a
    /// commit that was not confirmed in time. It ends when the device is dropped.
    pub fn keep(self: &Arc<Self>) -> impl Future<Output = ()> + use<> {
        let (connection, timer) = (self.keep_connection(), change::keep_time(self));
        async move {
            tokio::select! {
                () = connection => {}
                () = timer => {}
            }
        }
    }

    fn keep_connection(self: &Arc<Self>) -> impl Future<Output = ()> + use<> {
        let (device, changed): (Weak<Self>, _) = (Arc::downgrade(self), self.changed.clone());
        async move {
            let mut told = None;
            loop {
                let Some(device) = device.upgrade() else { return };
                let due = device.tend(&mut told).await;
                drop(device);
                match due {
                    Some(due) => _ = timeout_at(due, changed.notified()).await,
                    None => changed.notified().await,
                }
            }
        }
    }

    /// Does what is due, and returns when to look again. `told` is the failure that was last logged.
    async fn tend(&self, told: &mut Option<DeviceError>) -> Option<Instant> {
        let mut slot = self.slot.lock().await;
        let waker = || Arc::new(Rouser(self.changed.clone())).into();
        if slot.connection.take_if(|it| self.is_overheard() && !it.overhear(&waker())).is_some() {
            self.is_connected.store(false, Ordering::Relaxed);
        }
        let (due, now, id) = (self.due(&slot)?, Instant::now(), &self.context.id);
        if due > now {
            return Some(due);
        }
        let has_expired = slot.candidate_until.is_some_and(|until| until <= now);
        if let Some(staged) = self.desk.staged().filter(|_| has_expired) {
            tracing::warn!("{id}: the change {} was not committed in time, and is discarded", staged.change);
        } else if has_expired {
            self.lost_candidate.store(true, Ordering::Relaxed);
            tracing::warn!("{id}: a candidate was kept for {:?}, and is discarded", self.candidate_timeout);
        }
        let result = self.use_slot(&mut slot, now + self.context.timeout, |connection| {
            Box::pin(async move {
                match connection.configure().filter(|_| has_expired) {
                    // If it cannot be discarded, closing the connection lets go of it.
                    Some(config) => config.discard().await.map_err(DeviceError::broken),
                    None => connection.ping().await,
                }
            })
        });
        let failure = result.await.err();
        match &failure {
            Some(error) if failure != *told => tracing::warn!("{id}: {error}"),
            None if told.is_some() => tracing::warn!("{id}: the device answers again"),
            _ => {}
        }
        *told = failure;
        if has_expired && slot.candidate_until.take().is_some() {
            slot.connection = None;
            self.desk.unstage();
        }
        self.due(&slot)
    }

    fn due(&self, slot: &Slot) -> Option<Instant> {
        match slot.connection {
            _ if self.is_retired.load(Ordering::Relaxed) => None,
            None => (self.always_alive || self.is_overheard()).then_some(slot.retry_at),
            Some(_) => self.keepalive.map(|every| slot.last_used + every).into_iter().chain(slot.candidate_until).min(),
        }
    }

    /// What the device said as a function returns it: each text that holds one of its credentials is marked as a secret.
    pub fn marked(&self, said: impl Into<Value>) -> Value {
        mark(said.into(), &self.secrets)
    }

    /// Takes the device's credentials out of text that is about to be returned.
    pub fn scrub(&self, text: &str) -> String {
        scrub_text(text, &self.secrets)
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        self.changed.notify_one();
    }
}

/// Wakes the keeper.
struct Rouser(Arc<Notify>);

impl Wake for Rouser {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

/// Records what a use of the slot has left behind, however it ends, and wakes the keeper.
struct Ending<'a> {
    device: &'a Device,
    is_connected: bool,
    loses_candidate: bool,
}

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.device.is_connected.store(self.is_connected, Ordering::Relaxed);
        if self.loses_candidate {
            self.device.lose_candidate();
        }
        self.device.changed.notify_one();
    }
}

impl Capability for Device {
    const NAME: &str = "a proxied device";

    fn find(place: &dyn Capabilities) -> Option<&Self> {
        place.subject()?.downcast_ref()
    }
}
