//! How many links a relay carries, in all and for one address.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard};

use sylvite_common::lock;
use sylvite_common::metrics::Report;

pub(super) struct Places {
    most: usize,
    most_for_one: usize,
    taken: Mutex<Taken>,
}

#[derive(Default)]
struct Taken {
    all: usize,
    by_address: HashMap<IpAddr, usize>,
}

/// Given back when dropped.
pub(super) struct Place<'a>(&'a Places, IpAddr);

impl Places {
    pub fn new(most: usize, most_for_one: usize) -> Self {
        Self { most, most_for_one, taken: Mutex::default() }
    }

    pub fn take(&self, address: IpAddr) -> Result<Place<'_>, String> {
        let mut taken = self.taken();
        if taken.all >= self.most {
            return Err(format!("it has its relay_max_links of {}", self.most));
        } else if taken.by_address.get(&address).is_some_and(|count| *count >= self.most_for_one) {
            return Err(format!("that address has the relay_max_links_per_address of {}", self.most_for_one));
        }
        taken.all += 1;
        *taken.by_address.entry(address).or_default() += 1;
        Ok(Place(self, address))
    }

    pub fn measure(&self, report: &mut Report) {
        report.gauge("sylvite_relay_links", "Links that it carries.", self.taken().all);
        report.gauge("sylvite_relay_links_limit", "How many it may carry.", self.most);
    }

    fn taken(&self) -> MutexGuard<'_, Taken> {
        lock(&self.taken)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut taken = self.0.taken();
        let left = taken.by_address.remove(&self.1).unwrap_or(1) - 1;
        taken.by_address.extend((left > 0).then_some((self.1, left)));
        taken.all -= 1;
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::{at_limit, nth};

    use super::*;

    #[test]
    fn links_of_one_address_and_of_all() {
        let (places, [one, other]) = (Places::new(5, 3), [1, 2].map(|it| IpAddr::from([192, 0, 2, it])));
        at_limit(3, "relay_max_links_per_address of 3", nth(|| places.take(one).map(std::mem::forget)));
        at_limit(5 - 3, "relay_max_links of 5", nth(|| places.take(other).map(std::mem::forget)));
    }
}
