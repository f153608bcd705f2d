//! The connections that have yet to say who they are, and which of them gives way when there are too many.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use crate::link::Time;

/// A handshake that has had this long gives way to any newcomer when the slots are full.
const GRACE: Duration = Duration::from_secs(2);

/// While accepted keys are getting in, full slots are a storm and not a siege, and a slow handshake gets longer.
const STORM_GRACE: Duration = Duration::from_secs(10);

/// `T` stands for a handshake, which ends when it is dropped.
pub struct Slots<T> {
    most: usize,
    /// Oldest first.
    taken: BTreeMap<u64, (IpAddr, Time, T)>,
    by_address: HashMap<IpAddr, usize>,
    serial: u64,
    last_success: Option<Time>,
}

impl<T> Slots<T> {
    pub fn new(most: usize) -> Self {
        Self { most, taken: BTreeMap::new(), by_address: HashMap::new(), serial: 0, last_success: None }
    }

    /// Returns `None` if the newcomer is the one to give way. An address that hoards slots loses them first, so a flood
    /// from one host keeps out no other.
    pub fn take(&mut self, address: IpAddr, now: Time, handshake: T) -> Option<u64> {
        if self.taken.len() >= self.most {
            let (hoarder, count) = self.by_address.iter().max_by_key(|(_, count)| **count)?;
            let is_unfair = *count > self.by_address.get(&address).unwrap_or(&0) + 1;
            let gives_way = |(from, since, _): &(IpAddr, Time, T)| {
                if is_unfair { from == hoarder } else { self.has_stalled(*since, now) }
            };
            let victim = *self.taken.iter().find(|(_, slot)| gives_way(slot))?.0;
            self.release(victim);
        }
        self.serial += 1;
        self.taken.insert(self.serial, (address, now, handshake));
        *self.by_address.entry(address).or_default() += 1;
        Some(self.serial)
    }

    /// Which addresses would get a slot now, if any would.
    pub fn would_take(&self, now: Time) -> Option<impl Fn(&IpAddr) -> bool> {
        let oldest = self.taken.first_key_value().filter(|_| self.taken.len() >= self.most);
        let is_open = oldest.is_none_or(|(_, (_, since, _))| self.has_stalled(*since, now));
        let hoard = if is_open { usize::MAX } else { self.by_address.values().copied().max()? };
        (hoard > 1).then_some(move |address: &IpAddr| hoard > self.by_address.get(address).unwrap_or(&0) + 1)
    }

    /// A handshake has ended with an accepted key, which no stranger can bring about.
    pub fn handle_success(&mut self, now: Time) {
        self.last_success = Some(now);
    }

    fn has_stalled(&self, since: Time, now: Time) -> bool {
        let is_storm = self.last_success.is_some_and(|at| now.since(at) < GRACE);
        now.since(since) >= if is_storm { STORM_GRACE } else { GRACE }
    }

    pub fn release(&mut self, slot: u64) {
        let Some((address, ..)) = self.taken.remove(&slot) else { return };
        let left = self.by_address.remove(&address).unwrap_or(1) - 1;
        self.by_address.extend((left > 0).then_some((address, left)));
    }
}

/// Whom a connection counts against. One host has a whole /64 of IPv6 addresses to choose from.
pub fn source(from: SocketAddr) -> IpAddr {
    match from.ip().to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(number: u8) -> IpAddr {
        [192, 0, 2, number].into()
    }

    #[test]
    fn a_flood_from_one_host_keeps_out_no_other() {
        let (mut slots, now) = (Slots::new(4), Time::default());
        assert_eq!((0..100).filter_map(|_| slots.take(host(1), now, ())).count(), 4);
        let honest = slots.take(host(2), now, ()).unwrap();
        (0..100).for_each(|_| _ = slots.take(host(1), now, ()));
        assert!(slots.taken.contains_key(&honest));
        assert_eq!(slots.taken.len(), 4);
    }

    #[test]
    fn only_a_stalled_handshake_gives_way_to_an_equal() {
        let (mut slots, start) = (Slots::new(2), Time::default());
        let oldest = slots.take(host(1), start, ()).unwrap();
        slots.take(host(2), start + GRACE / 2, ()).unwrap();
        assert_eq!(slots.take(host(3), start + GRACE / 2, ()), None);
        assert!(slots.take(host(3), start + GRACE, ()).is_some());
        assert!(!slots.taken.contains_key(&oldest) && !slots.by_address.contains_key(&host(1)));
    }

    #[test]
    fn a_slow_handshake_gets_longer_while_others_succeed() {
        let (mut slots, start) = (Slots::new(2), Time::default());
        [1, 1].into_iter().for_each(|number| _ = slots.take(host(number), start, ()));
        let takes =
            |slots: &Slots<()>, number, after| slots.would_take(start + after).is_some_and(|it| it(&host(number)));
        slots.handle_success(start + GRACE);
        assert_eq!(
            [takes(&slots, 1, GRACE), takes(&slots, 2, GRACE), takes(&slots, 1, GRACE * 2)],
            [false, true, true]
        );
        slots.handle_success(start + STORM_GRACE);
        assert!(takes(&slots, 1, STORM_GRACE));
    }
}
