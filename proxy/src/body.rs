//! What one id of a proxy is, as its `proxy` pillar says: a device, or the controller of a `deltaproxy`.

use std::any::Any;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use sylvite_common::capability::{BoxFuture, Command, Finished, GrainsEdit, Host, ThisJob};
use sylvite_common::config::MinionConfig;
use sylvite_common::function::{self, Registry};
use sylvite_common::{Map, MinionId, Value, lock};
use sylvite_device::{Device, DeviceError, Fence, Surroundings};
use sylvite_minion::Body;
use sylvite_modules::{LocalHost, ProxyModule};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

use crate::kinds;

/// How long a device has to give its facts before it takes jobs without them.
const FACTS_WAIT: Duration = Duration::from_secs(3);

/// After the request for facts has broken a connection, the wait before the next doubles from the first to the second.
const FACTS_RETRY: (Duration, Duration) = (Duration::from_secs(60), Duration::from_secs(3600));

/// Each grain, and the fact that it comes from.
const FACT_GRAINS: [(&str, &str); 7] = [
    ("vendor", "vendor"),
    ("model", "model"),
    ("version", "os_version"),
    ("serial", "serial_number"),
    ("hostname", "hostname"),
    ("uptime", "uptime"),
    ("interfaces", "interface_list"),
];

pub(crate) struct Proxied {
    id: MinionId,
    /// The id that the process was started with.
    proxy_id: MinionId,
    host: LocalHost,
    around: Arc<Surroundings>,
    pub fence: Fence,
    /// From the config file, in place of the pillar's.
    pub fixed: Option<Map>,
    /// The ids that it controls, if it may be a `deltaproxy`.
    pub controlled: Option<watch::Sender<Vec<MinionId>>>,
    /// Rings when facts have come too late for the pillar's refresh.
    pub late_facts: Arc<Notify>,
    /// They outlast a change of settings, since a top file that goes by them would otherwise undo that change.
    facts: watch::Sender<Option<Value>>,
    state: Mutex<State>,
}

struct State {
    written: Option<Map>,
    role: Result<Role, String>,
    /// They end when the settings change.
    tasks: JoinSet<()>,
}

enum Role {
    Device(Arc<Device>),
    Module(Arc<ProxyModule>),
    Controller,
}

impl Proxied {
    pub fn new(config: &Arc<MinionConfig>, proxy_id: &MinionId, around: Arc<Surroundings>, fence: Fence) -> Self {
        let state = Mutex::new(State::new(None, Err("it has no `proxy` map in its pillar or config".into())));
        let (id, host) = (config.id.clone(), LocalHost::new(config));
        Self {
            id,
            proxy_id: proxy_id.clone(),
            host,
            around,
            fence,
            fixed: None,
            controlled: None,
            late_facts: Arc::default(),
            facts: watch::Sender::new(None),
            state,
        }
    }

    pub fn known_grains(&self) -> Map {
        let mut grains = sylvite_modules::grains::of_release();
        grains.extend(["kernel", "os", "os_family", "osrelease"].map(|name| (name.into(), "proxy".into())));
        grains.insert("proxy_id".into(), (&self.proxy_id).into());
        let state = self.state();
        if let Ok(Role::Device(device)) = &state.role {
            grains.extend(device.own_grains().clone());
            let facts = self.facts.borrow();
            grains.extend(
                FACT_GRAINS
                    .map(|(grain, fact)| (grain.into(), facts.as_ref().and_then(|it| it.get(fact)).cloned().into())),
            );
            let host = state.written.as_ref().and_then(|it| it.get("host")?.as_str()?.parse::<IpAddr>().ok());
            grains.extend(
                host.map(|it| (if it.is_ipv4() { "ipv4" } else { "ipv6" }.into(), vec![it.to_string()].into())),
            );
        }
        grains.extend(state.written.as_ref().and_then(|it| it.get("grains")?.masked().into_map()).unwrap_or_default());
        grains
    }

    /// Whether it has the id that the process was started with.
    pub fn is_own(&self) -> bool {
        self.id == self.proxy_id
    }

    /// `None` for what is no device. The user's own module does not tell of its connection.
    pub fn is_connected(&self) -> Option<bool> {
        match &self.state().role {
            Ok(Role::Device(device)) => Some(device.is_connected()),
            Ok(Role::Module(_)) | Err(_) => Some(false),
            Ok(Role::Controller) => None,
        }
    }

    /// Closes the device's connection, even while something still holds this body.
    pub fn close(&self) {
        *self.state() = State::new(None, Err("the proxy has let go of it".into()));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn written<'a>(&'a self, pillar: &'a Map) -> Option<&'a Map> {
        self.fixed.as_ref().or_else(|| pillar.get("proxy")?.as_map())
    }

    fn device(&self) -> Option<Arc<Device>> {
        if let Ok(Role::Device(device)) = &self.state().role { Some(device.clone()) } else { None }
    }

    async fn role(&self, mut proxy: Map) -> Result<Role, String> {
        if let Some(module) = kinds::is_foreign(&proxy).then(|| ProxyModule::find(self.host.opts(), &proxy)).flatten() {
            return Ok(Role::Module(module.into()));
        }
        if proxy.get("proxytype").and_then(Value::as_str) != Some("deltaproxy") {
            proxy.shift_remove("grains");
            let (id, around, fence) = (self.id.clone(), self.around.clone(), self.fence.clone());
            let made = tokio::task::spawn_blocking(move || Device::new(&id, &proxy, around, fence)).await;
            return made.map_err(|error| error.to_string())?.map(Role::Device).map_err(|error| error.to_string());
        }
        let controlled =
            self.controlled.as_ref().ok_or("only the id that the proxy was started with can be a deltaproxy")?;
        let ids =
            proxy.get("ids").map_or(Some(&[][..]), Value::as_list).ok_or("the proxy option `ids` must be a list")?;
        let ids = ids.iter().map(|id| id.py_str().parse()).collect::<Result<Vec<MinionId>, _>>();
        let ids = ids.map_err(|error| format!("the proxy option `ids` is wrong: {error}"))?;
        controlled.send_replace(ids.into_iter().filter(|id| *id != self.id).collect());
        Ok(Role::Controller)
    }

    /// Returns the device's facts as they come.
    fn take_up(&self, written: Map, role: Result<Role, String>) -> Option<watch::Receiver<Option<Value>>> {
        let mut state = State::new(Some(written), role);
        let facts = match &state.role {
            Ok(Role::Device(device)) => {
                self.controlled.iter().for_each(|ids| _ = ids.send_replace(Vec::new()));
                state.tasks.spawn(read_facts(device.clone(), self.facts.clone(), self.late_facts.clone()));
                Some(self.facts.subscribe())
            }
            Ok(Role::Module(_)) => {
                self.controlled.iter().for_each(|ids| _ = ids.send_replace(Vec::new()));
                None
            }
            Ok(Role::Controller) => None,
            Err(why) => {
                tracing::error!("{} cannot be set up: {why}", self.id);
                None
            }
        };
        *self.state() = state;
        facts
    }
}

impl State {
    fn new(written: Option<Map>, role: Result<Role, String>) -> Self {
        Self { written, role, tasks: JoinSet::new() }
    }

    /// Takes the new map if it differs in no more than its grains, which need no new connection.
    fn takes_in_stride(&mut self, written: &Map) -> bool {
        let reach = |map: &Map| {
            map.iter()
                .filter(|(name, _)| name.as_str() != Some("grains"))
                .map(|(k, v)| (k.clone(), v.clone()))
                .collect::<Map>()
        };
        let old = self.written.as_mut().filter(|old| reach(old) == reach(written));
        old.map(|old| old.clone_from(written)).is_some()
    }
}

/// Keeps the device's connection, and asks for its facts until it has them or the device has refused.
async fn read_facts(device: Arc<Device>, facts: watch::Sender<Option<Value>>, late: Arc<Notify>) {
    let ask = async {
        let (mut connections, started, mut pause) = (device.connections(), tokio::time::Instant::now(), FACTS_RETRY.0);
        for is_first in (0u64..).map(|round| round == 0) {
            let was_connected = device.is_connected();
            match device.read("net.facts", Map::new()).await {
                Err(DeviceError::Broken(_)) => facts.send_modify(|_| {}),
                read => {
                    facts.send_replace(read.ok());
                    if !is_first || started.elapsed() > FACTS_WAIT / 2 {
                        late.notify_one();
                    }
                    return;
                }
            }
            if was_connected || connections.has_changed().unwrap_or(false) {
                // It was the question that failed. Asking again at once would keep the device from all other calls.
                tokio::time::sleep(pause).await;
                pause = (pause * 2).min(FACTS_RETRY.1);
            } else {
                _ = connections.changed().await;
            }
            connections.mark_unchanged();
        }
    };
    tokio::join!(ask, device.keep());
}

impl Body for Proxied {
    fn registry(&self) -> &'static Registry {
        match self.state().role {
            Ok(Role::Controller) => &kinds::CONTROLLER,
            Ok(Role::Module(_)) => &kinds::OF_MODULE,
            _ => &kinds::DEVICE,
        }
    }

    fn host(&self) -> &dyn Host {
        self
    }

    fn core_grains(&self, fresh: bool) -> BoxFuture<'_, Result<Map, String>> {
        Box::pin(async move {
            if let Some(device) = self.device().filter(|_| fresh) {
                match device.read("net.facts", Map::new()).await {
                    Ok(facts) => _ = self.facts.send_replace(Some(facts)),
                    Err(DeviceError::Unsupported(_)) => {}
                    Err(why) => tracing::warn!("the facts of {} stay as they were: {why}", self.id),
                }
            }
            Ok(self.known_grains())
        })
    }

    fn subject(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        Some(self.device()?)
    }

    fn beacons(&self) -> &'static [sylvite_common::beacon::Kind] {
        match self.state().role {
            Ok(Role::Controller) => &[],
            Ok(Role::Module(_)) => &sylvite_device::BEACONS,
            _ => kinds::BEACONS,
        }
    }

    fn proxy_module(&self) -> Option<Arc<ProxyModule>> {
        if let Ok(Role::Module(module)) = &self.state().role { Some(module.clone()) } else { None }
    }

    fn needs_modules(&self, pillar: &Map) -> bool {
        self.proxy_module().is_none() && self.written(pillar).is_some_and(kinds::is_foreign)
    }

    fn is_in_charge(&self) -> bool {
        self.fence.check().is_ok()
    }

    fn obstacle(&self, fun: &str) -> Option<String> {
        if let (Some(_), Err(why)) = (self.proxy_module(), self.fence.check()) {
            return Some(why.to_string());
        }
        self.state()
            .role
            .as_ref()
            .err()
            .filter(|_| kinds::needs_device(fun))
            .map(|why| format!("The device is not set up: {why}"))
    }

    fn handle_pillar<'a>(&'a self, pillar: &'a Map) -> BoxFuture<'a, bool> {
        Box::pin(async move {
            let errors = pillar.get("_errors").filter(|_| self.fixed.is_none()).map(Value::py_str);
            let is_set_up = self.state().role.is_ok();
            if let Some(errors) = errors.as_ref().filter(|_| is_set_up) {
                tracing::error!("{} keeps its settings, because its pillar has errors: {errors}", self.id);
                return false;
            }
            let written = self.written(pillar).cloned().unwrap_or_default();
            if is_set_up && self.state().takes_in_stride(&written) {
                return true;
            }
            // The old connection goes first: a device has one writer, and a serial port opens only once.
            let old = self.device();
            *self.state() = State::new(None, Err("its settings are changing".into()));
            if let Some(old) = old {
                old.retire().await;
            }
            let role = match written.is_empty() {
                true => Err("it has no `proxy` map in its pillar or config".into()),
                false => self.role(written.clone()).await,
            };
            let role = role.map_err(|why| errors.map_or(why, |errors| format!("its pillar has errors: {errors}")));
            if let Some(mut facts) = self.take_up(written, role) {
                _ = tokio::time::timeout(FACTS_WAIT, facts.changed()).await;
            }
            true
        })
    }
}

/// A device has a grains file of its own on the proxy's host, and can do nothing else there.
impl Host for Proxied {
    fn opts(&self) -> &Map {
        self.host.opts()
    }

    fn cache_dir(&self) -> &std::path::Path {
        self.host.cache_dir()
    }

    fn run<'a>(&'a self, _: Command, _: Option<&'a dyn ThisJob>) -> BoxFuture<'a, function::Result<Finished>> {
        Box::pin(async { Err("A proxy runs no commands on its host in a device's name".into()) })
    }

    fn edit_grains_file(&self, edit: GrainsEdit) -> BoxFuture<'_, function::Result<Value>> {
        self.host.edit_grains_file(edit)
    }

    fn proxied_states(&self) -> Option<&dyn Any> {
        Some(match self.state().role {
            Ok(Role::Controller | Role::Module(_)) => &kinds::COMMON_STATES,
            _ => &*kinds::DEVICE_STATES,
        })
    }
}
