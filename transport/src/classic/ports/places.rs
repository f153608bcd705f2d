//! The places for connections on the two ports, and which connection gives way when they are short.
//!
//! No connection is closed for being idle: a subscriber on ZeroMQ never says who it is, and Salt's minion may not come
//! back from a reset. So it is addresses that are vouched for, by the requests that come from them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard};

use sylvite_common::{MinionId, lock};
use tokio::sync::oneshot;

use crate::slots::source;

/// How many connections to each port an id vouches for, at an address from which it has shown its key.
const FOR_EACH_ID: usize = 4;

#[derive(Clone, Copy)]
pub(super) enum Port {
    Requests,
    Publications,
}

#[derive(Clone)]
pub(super) struct Places(Arc<Mutex<Table>>);

struct Table {
    /// For each port.
    free: [usize; 2],
    /// Only those that have a connection.
    hosts: HashMap<IpAddr, Host>,
    serial: u64,
}

#[derive(Default)]
struct Host {
    /// For each port, oldest first. Each ends when it is dropped.
    connections: [BTreeMap<u64, oneshot::Sender<()>>; 2],
    ids: HashSet<MinionId>,
}

/// It is free again when this is dropped.
pub(super) struct Place {
    places: Places,
    key: (Port, IpAddr, u64),
    /// Ends when the connection has to give way.
    pub lost: oneshot::Receiver<()>,
}

impl Places {
    pub fn new(for_each_port: usize) -> Self {
        Self(Arc::new(Mutex::new(Table { free: [for_each_port; 2], hosts: HashMap::new(), serial: 0 })))
    }

    /// Returns `None` if the newcomer is the one to give way.
    pub fn take(&self, port: Port, from: SocketAddr) -> Option<Place> {
        let (mut table, address) = (self.lock(), source(from));
        if table.free[port as usize] == 0 {
            let (hoarder, newest) = table.giving_way(port, address)?;
            table.release((port, hoarder, newest));
        }
        table.free[port as usize] -= 1;
        table.serial += 1;
        let (serial, (keep, lost)) = (table.serial, oneshot::channel());
        table.hosts.entry(address).or_default().connections[port as usize].insert(serial, keep);
        Some(Place { places: self.clone(), key: (port, address, serial), lost })
    }

    /// A request under the session key of `id` has come from there.
    pub fn vouch(&self, from: SocketAddr, id: MinionId) {
        if let Some(host) = self.lock().hosts.get_mut(&source(from)) {
            host.ids.insert(id);
        }
    }

    fn lock(&self) -> MutexGuard<'_, Table> {
        lock(&self.0)
    }
}

impl Table {
    /// The newest connection of the address with the most strangers, if that is more than the newcomer's would have.
    /// An address's only connection never gives way.
    fn giving_way(&self, port: Port, newcomer: IpAddr) -> Option<(IpAddr, u64)> {
        let own = self.hosts.get(&newcomer).map_or(0, |it| it.strangers(port));
        let (address, host) = self.hosts.iter().max_by_key(|(_, it)| it.strangers(port))?;
        let newest = *host.connections[port as usize].last_key_value()?.0;
        (host.strangers(port) > own + 1).then_some((*address, newest))
    }

    fn release(&mut self, (port, address, serial): (Port, IpAddr, u64)) {
        let Some(host) = self.hosts.get_mut(&address) else { return };
        self.free[port as usize] += usize::from(host.connections[port as usize].remove(&serial).is_some());
        if host.connections.iter().all(BTreeMap::is_empty) {
            self.hosts.remove(&address);
        }
    }
}

impl Host {
    fn strangers(&self, port: Port) -> usize {
        self.connections[port as usize].len().saturating_sub(FOR_EACH_ID * self.ids.len())
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.places.lock().release(self.key);
    }
}
