//! A proxy's side of its lease: which devices it may write to, and until when.

use std::collections::BTreeMap;
use std::time::Duration;

use sylvite_common::MinionId;

use super::Assignment;

/// Times are on the proxy's own clock.
#[derive(Default)]
pub struct Holding {
    version: u64,
    wanted: BTreeMap<MinionId, u64>,
    until: Duration,
    /// Devices that have left the assignment and are still stopping, with the end of the last lease that covered them.
    leaving: BTreeMap<MinionId, Duration>,
}

impl Holding {
    pub fn may_write(&self, device: &MinionId, now: Duration) -> bool {
        let until = self.leaving.get(device).or(self.wanted.contains_key(device).then_some(&self.until));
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
    }

    /// `is_running` says which devices have to stop before the master hears that they were let go.
    pub fn handle_assignment(&mut self, assignment: Assignment, is_running: impl Fn(&MinionId) -> bool) {
        let old = std::mem::replace(&mut self.wanted, assignment.devices.into_iter().collect());
        for id in old.into_keys().filter(|id| !self.wanted.contains_key(id) && is_running(id)) {
            self.leaving.entry(id).or_insert(self.until);
        }
        self.version = assignment.version;
    }

    /// A lease for another assignment than the one in hand says nothing about these devices.
    pub fn handle_lease(&mut self, version: u64, until: Duration) {
        if version == self.version {
            self.until = self.until.max(until);
        }
    }

    pub fn handle_stopped(&mut self, device: &MinionId) {
        self.leaving.remove(device);
    }

    /// The `applied` of the next renewal.
    pub fn applied(&self) -> u64 {
        if self.leaving.is_empty() { self.version } else { 0 }
    }
}
