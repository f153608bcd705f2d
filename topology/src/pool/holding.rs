//! A proxy's side of its lease: which devices it may write to, and until when.

use std::collections::BTreeMap;
use std::time::Duration;

use sylvite_common::MinionId;
use sylvite_common::id::Epoch;

use super::{Assignment, Renewal};

/// Times are on the proxy's own clock.
#[derive(Default)]
pub struct Holding {
    version: u64,
    wanted: BTreeMap<MinionId, u64>,
    until: Duration,
    leaving: BTreeMap<MinionId, Leaving>,
}

/// A device that has left the assignment, and whose jobs are still ending.
struct Leaving {
    until: Duration,
    /// The master on this link took it away, and so knows to wait for it under each further lease.
    is_awaited: bool,
}

impl Holding {
    pub fn may_write(&self, device: &MinionId, now: Duration) -> bool {
        let until =
            self.leaving.get(device).map(|it| &it.until).or(self.wanted.contains_key(device).then_some(&self.until));
        until.is_some_and(|until| now < *until)
    }

    /// The revision that the device should be running with; `None` if it should not be running.
    pub fn revision(&self, device: &MinionId, now: Duration) -> Option<u64> {
        self.wanted.get(device).copied().filter(|_| now < self.until && !self.leaving.contains_key(device))
    }

    pub fn assigned(&self) -> impl Iterator<Item = &MinionId> {
        self.wanted.keys()
    }

    pub fn until(&self) -> Duration {
        self.until
    }

    /// Versions count anew on each link, since the master may have restarted.
    pub fn handle_new_link(&mut self) {
        self.version = 0;
        self.leaving.values_mut().for_each(|it| it.is_awaited = false);
    }

    /// `is_running` says which devices have to stop before the master hears that they were let go.
    pub fn handle_assignment(&mut self, assignment: Assignment, is_running: impl Fn(&MinionId) -> bool) {
        let old = std::mem::replace(&mut self.wanted, assignment.devices.into_iter().collect());
        for id in old.into_keys().filter(|id| !self.wanted.contains_key(id) && is_running(id)) {
            self.leaving.entry(id).or_insert(Leaving { until: self.until, is_awaited: self.version > 0 });
        }
        self.version = assignment.version;
    }

    /// A lease for another assignment than the one in hand says nothing about these devices.
    pub fn handle_lease(&mut self, version: u64, until: Duration, now: Duration) {
        if version == self.version {
            self.until = self.until.max(until);
            self.leaving.values_mut().filter(|it| it.is_awaited && now < it.until).for_each(|it| it.until = self.until);
        }
    }

    /// Returns whether the master is waiting to hear of it.
    pub fn handle_stopped(&mut self, device: &MinionId) -> bool {
        self.leaving.remove(device).is_some()
    }

    pub fn renewal(&self, process: Epoch) -> Renewal {
        Renewal { process, applied: self.version, draining: self.leaving.keys().cloned().collect(), leaving: false }
    }
}
