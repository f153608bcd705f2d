//! One device's connection: opened when needed, kept, and used by one call at a time.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use sylvite_common::capability::{Capabilities, Capability};
use sylvite_common::{Map, MinionId, Value, map};
use tokio::sync::{Mutex, Notify, Semaphore, watch};
use tokio::time::{Instant, timeout_at};

use crate::secrets::{scrub, scrub_text, secrets_in};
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
}

impl Surroundings {
    pub fn new(profiles: Library, opening_at_once: usize) -> Self {
        Self { profiles, opening: Semaphore::new(opening_at_once), always_alive: true, keepalive: Some(KEEPALIVE) }
    }
}

pub struct Device {
    context: Context,
    pub(crate) kind: &'static Kind,
    driver: Box<dyn Driver>,
    around: Arc<Surroundings>,
    slot: Mutex<Slot>,
    /// Counts the connections that have been opened.
    connections: watch::Sender<u64>,
    is_connected: AtomicBool,
    /// Tells the keeper that a call has changed what is due.
    changed: Arc<Notify>,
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
            driver: (kind.make)(&mut settings, context.clone())?,
            context,
            kind,
            around,
            slot: Slot { connection: None, last_used: now, candidate_until: None, backoff: BACKOFF.0, retry_at: now }
                .into(),
            connections: watch::Sender::new(0),
            is_connected: AtomicBool::new(false),
            changed: Arc::default(),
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

    /// Waits its turn, connects if need be, and does the work, all within the device's timeout.
    pub async fn call<T>(
        &self,
        work: impl for<'c> FnOnce(&'c mut dyn Connection) -> BoxFuture<'c, Result<T>> + Send,
    ) -> Result<T> {
        let deadline = Instant::now() + self.context.timeout;
        let busy =
            |_| DeviceError::invalid(format!("the device was busy with other calls for {:?}", self.context.timeout));
        let mut slot = timeout_at(deadline, self.slot.lock()).await.map_err(busy)?;
        self.use_slot(&mut slot, deadline, work).await
    }

    /// The connection is out of the slot while it is used, so a call that is dropped midway closes it.
    async fn use_slot<T>(
        &self,
        slot: &mut Slot,
        deadline: Instant,
        work: impl for<'c> FnOnce(&'c mut dyn Connection) -> BoxFuture<'c, Result<T>> + Send,
    ) -> Result<T> {
        let _told = TellKeeper(self, false);
        let late = |what| DeviceError::broken(format!("{what} within {:?}", self.context.timeout));
        let mut kept = slot.connection.take();
        let kept = kept.take_if(|connection| connection.is_open());
        let candidate_until = slot.candidate_until.take().filter(|_| kept.is_some());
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
            let holds = connection.holds_candidate();
            (slot.last_used, slot.backoff) = (Instant::now(), BACKOFF.0);
            slot.candidate_until = holds.then(|| candidate_until.unwrap_or(slot.last_used + self.candidate_timeout));
            slot.connection = (self.always_alive || holds).then_some(connection);
        }
        TellKeeper::set(_told, slot.connection.is_some());
        result.map_err(|error| scrub(error, &self.secrets))
    }

    async fn connect(&self) -> Result<Box<dyn Connection>> {
        let place = self.around.opening.acquire().await;
        self.context.fence.check()?;
        let mut connecting = self.driver.connect();
        let connection = match tokio::time::timeout(PLACE_HELD, &mut connecting).await {
            Ok(result) => result,
            Err(_) => {
                drop(place);
                connecting.await
            }
        }?;
        self.connections.send_modify(|count| *count += 1);
        Ok(connection)
    }

    /// Reopens the connection with back-off, keeps it alive, and discards a candidate that was kept too long.
    /// It ends when the device is dropped.
    pub fn keep(self: &Arc<Self>) -> impl Future<Output = ()> + use<> {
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
        let (due, now, id) = (self.due(&slot)?, Instant::now(), &self.context.id);
        if due > now {
            return Some(due);
        }
        let has_expired = slot.candidate_until.is_some_and(|until| until <= now);
        if has_expired {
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
        }
        self.due(&slot)
    }

    fn due(&self, slot: &Slot) -> Option<Instant> {
        match slot.connection {
            None => self.always_alive.then_some(slot.retry_at),
            Some(_) => self.keepalive.map(|every| slot.last_used + every).into_iter().chain(slot.candidate_until).min(),
        }
    }

    /// Text from the device as a function returns it: marked as a secret if it holds one of the device's credentials.
    pub fn marked(&self, text: String) -> Value {
        if self.secrets.iter().any(|secret| text.contains(secret)) { Value::secret(text) } else { text.into() }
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

/// However a use of the slot ends, records whether it left a connection, and wakes the keeper.
struct TellKeeper<'a>(&'a Device, bool);

impl TellKeeper<'_> {
    fn set(mut self, is_connected: bool) {
        self.1 = is_connected;
    }
}

impl Drop for TellKeeper<'_> {
    fn drop(&mut self) {
        self.0.is_connected.store(self.1, Ordering::Relaxed);
        self.0.changed.notify_one();
    }
}

impl Capability for Device {
    const NAME: &str = "a proxied device";

    fn find(place: &dyn Capabilities) -> Option<&Self> {
        place.subject()?.downcast_ref()
    }
}
