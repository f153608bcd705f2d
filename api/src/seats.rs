//! Counts connections, in all and by address.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use tokio::sync::watch;

pub struct Seats {
    most: usize,
    most_per_address: usize,
    count: watch::Sender<Count>,
}

#[derive(Default)]
struct Count {
    taken: usize,
    by_address: HashMap<IpAddr, usize>,
    turned_away: u64,
}

/// Work that outlives its connection keeps the seat, so hanging up gets nobody past the limits.
pub struct Seat {
    pub address: IpAddr,
    seats: Arc<Seats>,
}

impl Seats {
    pub fn new(most: usize, most_per_address: usize) -> Arc<Self> {
        Arc::new(Self { most, most_per_address, count: watch::Sender::default() })
    }

    pub fn take(self: &Arc<Self>, address: IpAddr) -> Option<Arc<Seat>> {
        let is_seated = self.count.send_if_modified(|count| {
            let own = count.by_address.get(&holder(address)).copied().unwrap_or(0);
            if count.taken < self.most && own < self.most_per_address {
                count.taken += 1;
                count.by_address.insert(holder(address), own + 1);
                return true;
            }
            count.turned_away += 1;
            // A flood of connections must not become one of lines.
            if count.turned_away.is_power_of_two() {
                let limit = if count.taken < self.most { "max_connections_per_address" } else { "max_connections" };
                tracing::warn!("a connection from {address} is beyond `{limit}` ({} so far)", count.turned_away);
            }
            false
        });
        is_seated.then(|| Arc::new(Seat { address, seats: self.clone() }))
    }

    pub fn taken(&self) -> usize {
        self.count.borrow().taken
    }

    pub fn turned_away(&self) -> u64 {
        self.count.borrow().turned_away
    }

    pub async fn emptied(&self) {
        _ = self.count.subscribe().wait_for(|count| count.taken == 0).await;
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.seats.count.send_modify(|count| {
            count.taken -= 1;
            if let Some(own @ 2..) = count.by_address.remove(&holder(self.address)) {
                count.by_address.insert(holder(self.address), own - 1);
            }
        });
    }
}

/// One host may have a whole /64 of IPv6.
fn holder(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
    }
}
