//! Keeps the pools in step with their inventory files and with the clock.

mod inventory;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use inventory::Inventory;
use sylvite_common::config::{MasterConfig, PoolConfig, Problem};

use crate::master::Master;

/// How often leases are looked at, and how often inventory files.
const TICK: Duration = Duration::from_millis(100);
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// Tells one state of a file from another; `None` if there is no file.
type Stamp = Option<(u64, u64, i64, i64)>;

/// The inventories as they were when the master started, by pool.
pub(crate) struct Inventories(BTreeMap<String, Stamp>);

impl Inventories {
    pub fn read(config: &MasterConfig) -> Result<(Self, Vec<(String, Inventory)>), String> {
        let stamps = config.proxy_pools.iter().map(|(name, pool)| (name.clone(), stamp(&pool.inventory))).collect();
        let read = |(name, pool): (&String, &PoolConfig)| {
            Ok((name.clone(), inventory::read(pool).map_err(|it| it.to_string())?))
        };
        Ok((Self(stamps), config.proxy_pools.iter().map(read).collect::<Result<_, String>>()?))
    }

    pub async fn run(self, master: Arc<Master>) {
        if self.0.is_empty() {
            return;
        }
        let mut tasks = tokio::task::JoinSet::new();
        self.0.into_iter().for_each(|(name, loaded)| _ = tasks.spawn(follow(master.clone(), name, loaded)));
        loop {
            tokio::time::sleep(TICK).await;
            master.with(|core| core.move_devices());
        }
    }
}

/// The problem with each inventory file, for `check-config`.
pub fn check_inventories(config: &MasterConfig) -> Vec<Problem> {
    config.proxy_pools.values().filter_map(|pool| inventory::read(pool).err()).collect()
}

/// A file is read when it has stopped changing, since one that is half written would take devices away.
async fn follow(master: Arc<Master>, name: String, mut loaded: Stamp) {
    let (pool, mut seen) = (master.config.proxy_pools[&name].clone(), loaded);
    // One that has to wait for another pool to let go of a device, with the reason that was logged.
    let mut waiting: Option<(Inventory, String)> = None;
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let now = stamp(&pool.inventory);
        if std::mem::replace(&mut seen, now) == now && std::mem::replace(&mut loaded, now) != now {
            let pool = pool.clone();
            let read = tokio::task::spawn_blocking(move || inventory::read(&pool).map_err(|it| it.to_string())).await;
            let read = read.unwrap_or_else(|error| Err(error.to_string()));
            waiting = read.inspect_err(|why| keep_old(&name, why)).ok().map(|it| (it, String::new()));
        }
        let Some((inventory, told)) = waiting.take() else { continue };
        match master.with(|core| core.set_inventory(&name, &inventory)) {
            Ok(()) => tracing::info!("the pool {name} has a new inventory"),
            Err(why) if why == told => waiting = Some((inventory, why)),
            Err(why) => keep_old(&name, &waiting.insert((inventory, why)).1),
        }
    }
}

fn keep_old(pool: &str, why: &str) {
    tracing::error!("the pool {pool} keeps its old inventory: {why}");
}

fn stamp(path: &Path) -> Stamp {
    std::fs::metadata(path).ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()))
}
