//! Keeps the pools in step with their inventories and with the clock.

mod inventory;
#[cfg(test)]
mod limits;
mod netbox;

use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use inventory::Inventory;
use netbox::NetBox;
use sylvite_common::config::{InventorySource, MasterConfig, PoolConfig, Problem};

use crate::master::Master;

/// How often leases are looked at, and how often inventory files.
const TICK: Duration = Duration::from_millis(100);
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// Tells one state of a file from another; `None` if there is no file.
type Stamp = Option<(u64, u64, i64, i64)>;

/// The inventories as they were when the master started, by pool.
pub(crate) struct Inventories(BTreeMap<String, Followed>);

enum Followed {
    File(PathBuf, Stamp),
    NetBox(Box<NetBox>),
}

impl Inventories {
    /// It does not ask NetBox: such a pool starts with the last good answer.
    pub fn read(config: &MasterConfig) -> Result<(Self, Vec<(String, Inventory)>), String> {
        let (mut followed, mut read) = (BTreeMap::new(), Vec::new());
        for (name, pool) in &config.proxy_pools {
            if let InventorySource::File(file) = &pool.inventory {
                followed.insert(name.clone(), Followed::File(file.clone(), stamp(file)));
                read.push((name.clone(), inventory::read(file, &pool.proxies).map_err(|it| it.to_string())?));
            }
        }
        let mut taken: HashSet<_> = read.iter().flat_map(|(_, devices)| devices).map(|it| it.id.clone()).collect();
        for (name, pool) in &config.proxy_pools {
            if let InventorySource::NetBox(options) = &pool.inventory {
                let (netbox, mut devices) = NetBox::restore(name, options, &pool.proxies, &config.node.cachedir)?;
                // An old answer may list a device that has since moved, which must not keep the master from starting.
                devices.retain(|device| taken.insert(device.id.clone()));
                followed.insert(name.clone(), Followed::NetBox(netbox.into()));
                read.push((name.clone(), devices));
            }
        }
        Ok((Self(followed), read))
    }

    pub async fn run(self, master: Arc<Master>) {
        if self.0.is_empty() {
            return;
        }
        let mut tasks = tokio::task::JoinSet::new();
        for (name, followed) in self.0 {
            match followed {
                Followed::File(file, loaded) => tasks.spawn(follow(master.clone(), name, file, loaded)),
                Followed::NetBox(netbox) => tasks.spawn(netbox.follow(master.clone())),
            };
        }
        loop {
            tokio::time::sleep(TICK).await;
            master.with(|core| core.move_devices());
        }
    }
}

/// The problem with each inventory file, or with the files that NetBox is asked with, for `check-config`.
pub fn check_inventories(config: &MasterConfig) -> Vec<Problem> {
    let problem = |(name, pool): (&String, &PoolConfig)| match &pool.inventory {
        InventorySource::File(file) => inventory::read(file, &pool.proxies).err(),
        InventorySource::NetBox(options) => netbox::Api::new(options).err().map(|why| Problem {
            file: config.node.conf_dir.join("master"),
            line: None,
            message: format!("proxy_pools.{name}.netbox: {why}"),
        }),
    };
    config.proxy_pools.iter().filter_map(problem).collect()
}

/// A file is read when it has stopped changing, since one that is half written would take devices away.
async fn follow(master: Arc<Master>, name: String, file: PathBuf, mut loaded: Stamp) {
    let (pool, mut seen) = (master.config().proxy_pools[&name].clone(), loaded);
    // One that has to wait for another pool to let go of a device, with the reason that was logged.
    let mut waiting: Option<(Inventory, String)> = None;
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let now = stamp(&file);
        if std::mem::replace(&mut seen, now) == now && std::mem::replace(&mut loaded, now) != now {
            let (file, proxies) = (file.clone(), pool.proxies.clone());
            let read =
                tokio::task::spawn_blocking(move || inventory::read(&file, &proxies).map_err(|it| it.to_string()))
                    .await;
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
