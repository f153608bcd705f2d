//! The pools of proxies, and the devices of their inventories.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use sylvite_common::config::{MasterConfig, PoolConfig};
use sylvite_common::metrics::Report;
use sylvite_common::{Map, MinionId, Value};
use sylvite_store::{Journal, StoreError, Table};
use sylvite_topology::{Moves, Pool, Renewal, Wanted};
use sylvite_transport::link::{Down, Time};

use super::{Core, Order};
use crate::pools::Inventory;

pub(super) struct Pools {
    by_name: BTreeMap<String, Pool>,
    /// What the inventories add to each device's `proxy` pillar.
    settings: HashMap<MinionId, Arc<Map>>,
}

impl Pools {
    /// Also stores who the proxies are, for the next start.
    pub fn new(config: &MasterConfig, journal: &Journal) -> Result<Self, StoreError> {
        let proxies: Vec<&MinionId> = config.proxy_pools.values().flat_map(|pool| &pool.proxies).collect();
        let mut before = Vec::new();
        journal.each(Table::Proxies, |_, stored: Vec<MinionId>| before = stored)?;
        let same_proxies = before.iter().all(|id| proxies.contains(&id));
        journal.batch().set(Table::Proxies, "all", Some(&proxies).filter(|it| !it.is_empty()));
        let pool = |it: &PoolConfig| Pool::new(&it.proxies, same_proxies, it.lease, now());
        let by_name = config.proxy_pools.iter().map(|(name, it)| (name.clone(), pool(it))).collect();
        Ok(Self { by_name, settings: HashMap::new() })
    }

    pub fn of_proxy(&self, id: &MinionId) -> Option<&Pool> {
        self.by_name.values().find(|pool| pool.has_proxy(id))
    }

    pub fn of_proxy_mut(&mut self, id: &MinionId) -> Option<&mut Pool> {
        self.by_name.values_mut().find(|pool| pool.has_proxy(id))
    }

    pub fn measure(&self, report: &mut Report, is_connected: impl Fn(&MinionId) -> bool) {
        let mut each = |name, help, count: &dyn Fn(&Pool) -> usize| {
            report.gauges(name, help, "pool", self.by_name.iter().map(|(name, pool)| (name.as_str(), count(pool))));
        };
        each("sylvite_pool_proxies", "Proxies of the pool.", &|pool| pool.proxies().count());
        each("sylvite_pool_proxies_connected", "Those that are connected.", &|pool| {
            pool.proxies().filter(|id| is_connected(id)).count()
        });
        each("sylvite_pool_devices", "Devices in the pool's inventory.", &|pool| pool.count_devices().0);
        each("sylvite_pool_devices_leased", "Those that a proxy holds.", &|pool| pool.count_devices().1);
    }

    pub fn has_device(&self, id: &MinionId) -> bool {
        self.settings.contains_key(id)
    }
}

impl Core {
    /// Fails, and changes nothing, if another pool has one of the devices.
    pub fn set_inventory(&mut self, name: &str, inventory: &Inventory) -> Result<(), String> {
        for (other, pool) in self.pools.by_name.iter().filter(|(other, _)| *other != name) {
            if let Some(device) = inventory.iter().find(|device| pool.has_claim_on(&device.id)) {
                return Err(format!("{} is still a device of the pool {other}", device.id));
            }
        }
        let Some(pool) = self.pools.by_name.get_mut(name) else { return Ok(()) };
        let before: Vec<MinionId> = pool.devices().cloned().collect();
        let wanted = inventory.iter().map(|it| Wanted {
            id: it.id.clone(),
            proxies: it.proxies.clone(),
            revision: hash(&it.settings),
        });
        pool.set_devices(wanted.collect());
        let gone: Vec<MinionId> = before.into_iter().filter(|id| !pool.has_device(id)).collect();
        for id in gone {
            self.pools.settings.remove(&id);
            self.drop_minion(&id);
            if !self.keys.contains_key(&id) {
                self.census.key_removed(&id);
            }
        }
        for device in inventory {
            // A minion that had the id by a key of its own gives way, and gets none of the device's pillar.
            if self.pools.settings.insert(device.id.clone(), Arc::new(device.settings.clone())).is_none() {
                self.drop_minion(&device.id);
                self.drop_callers(&device.id);
            }
            self.census.minion_seen(&device.id);
        }
        self.move_devices();
        Ok(())
    }

    pub fn pool_of(&self, proxy: &MinionId) -> Option<&Pool> {
        self.pools.of_proxy(proxy)
    }

    /// A device's pool, and the proxy that holds it.
    pub fn placement_of(&self, device: &MinionId) -> Option<(String, Option<MinionId>)> {
        let (name, pool) = self.pools.by_name.iter().find(|(_, pool)| pool.has_device(device))?;
        Some((name.clone(), pool.holder(device).cloned()))
    }

    pub fn device_settings(&self, id: &MinionId) -> Option<Arc<Map>> {
        self.pools.settings.get(id).cloned()
    }

    /// A new assignment goes out before the lease that is for it.
    pub(super) fn handle_renewal(&mut self, proxy: &MinionId, renewal: Renewal, asked: Time) {
        // The master that takes over waits only for the leases that were given until then.
        let Some(pool) = self.pools.of_proxy_mut(proxy).filter(|_| self.journal.has_lease()) else { return };
        let is_renewed = pool.handle_renewal(proxy, renewal, now());
        self.move_devices();
        if let Some(pool) = self.pools.of_proxy(proxy).filter(|_| is_renewed) {
            let lease = Down::Lease { version: pool.version(proxy), asked, span: pool.lease() };
            self.sessions.order_proxy(proxy, Order::Say(Box::new(lease)));
        }
    }

    /// Does what leases that have run out, and changes since the last call, ask for.
    pub fn move_devices(&mut self) {
        let moves: Vec<Moves> = self.pools.by_name.values_mut().map(|pool| pool.poll_moves(now())).collect();
        for Moves { freed, assignments } in moves {
            freed.iter().for_each(|id| self.drop_minion(id));
            for (proxy, assignment) in assignments {
                tracing::info!("proxy {proxy} is assigned {} devices", assignment.devices.len());
                self.sessions.order_proxy(&proxy, Order::Say(Box::new(Down::Assign(assignment))));
            }
        }
    }
}

fn now() -> Duration {
    Time::now().uptime()
}

fn hash(settings: &Map) -> u64 {
    // Keyed anew by each run, so that the revision says nothing about a password.
    static SALT: std::sync::LazyLock<u64> = std::sync::LazyLock::new(|| fastrand::u64(..));
    let mut hasher = DefaultHasher::new();
    (*SALT, Value::from(settings.clone())).hash(&mut hasher);
    hasher.finish()
}
