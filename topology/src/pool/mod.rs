//! Which proxy of a pool may speak to which device, and until when.
//!
//! A proxy has one lease, which covers every device in its assignment. It counts the lease from when it asked, and the
//! master from when it heard, so the proxy's runs out first. A device passes to another proxy only when its holder has
//! said that it let go, or the lease under which it held the device is over.

mod holding;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use consistent_hash::{DefaultHash, Node, StaticHashRing};
pub use holding::Holding;
use serde::{Deserialize, Serialize};
use sylvite_common::MinionId;
use sylvite_common::id::Epoch;

/// Points on the ring for each proxy: enough for shares within about a tenth of each other.
const POINTS: usize = 256;

const MAX_FORMERLY: usize = 100_000;

/// Times are spans since any one moment, on a clock that nobody can set.
pub struct Pool {
    lease: Duration,
    proxies: BTreeMap<MinionId, Proxy>,
    devices: BTreeMap<MinionId, Device>,
    /// Leases from before the master started may run until then.
    unsure_until: Duration,
    /// No proxy that may hold such a lease has been taken out of the pool since.
    same_proxies: bool,
    /// Who held each device that has left the inventory, or that proxy's reach.
    formerly: BTreeMap<MinionId, MinionId>,
    /// The next time at which something may change with nobody saying anything.
    review_at: Duration,
}

/// One device of the inventory.
pub struct Wanted {
    pub id: MinionId,
    /// The proxies that can reach it; empty for all.
    pub proxies: Vec<MinionId>,
    /// Changes with the device's settings.
    pub revision: u64,
}

/// The devices that a proxy is to run, each with its revision.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    pub version: u64,
    pub devices: Vec<(MinionId, u64)>,
}

/// What a proxy says when it asks for its lease to go on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Renewal {
    /// Names the proxy's process.
    pub process: Epoch,
    /// The last assignment that it was sent on this link; 0 for none.
    pub applied: u64,
    /// What it still runs beyond that assignment, until their jobs have ended.
    pub draining: Vec<MinionId>,
    /// It has stopped every device, and wants none.
    pub leaving: bool,
}

#[derive(Default)]
struct Proxy {
    process: Option<Epoch>,
    until: Duration,
    connected: bool,
    version: u64,
    applied: u64,
    draining: BTreeSet<MinionId>,
    needs_telling: bool,
}

#[derive(Default)]
struct Device {
    /// Best first. Empty for a device that has left the inventory and is still held.
    candidates: Vec<MinionId>,
    revision: u64,
    grant: Option<Grant>,
}

struct Grant {
    proxy: MinionId,
    process: Epoch,
    /// The first assignment without the device, and the end of the last lease that covered it.
    withdrawn: Option<(u64, Duration)>,
}

/// What the master has to do after a step.
#[derive(Debug, Default, PartialEq)]
pub struct Moves {
    /// Devices whose proxy may no longer speak for them.
    pub freed: Vec<MinionId>,
    pub assignments: Vec<(MinionId, Assignment)>,
}

impl Pool {
    pub fn new(proxies: &[MinionId], same_proxies: bool, lease: Duration, now: Duration) -> Self {
        let proxies = proxies.iter().map(|id| (id.clone(), Proxy::default())).collect();
        Self {
            lease,
            proxies,
            devices: BTreeMap::new(),
            unsure_until: now + padded(lease),
            same_proxies,
            formerly: BTreeMap::new(),
            review_at: now,
        }
    }

    pub fn lease(&self) -> Duration {
        self.lease
    }

    pub fn has_proxy(&self, id: &MinionId) -> bool {
        self.proxies.contains_key(id)
    }

    pub fn has_device(&self, id: &MinionId) -> bool {
        self.devices.get(id).is_some_and(|device| !device.candidates.is_empty())
    }

    /// Whether the proxy can reach the device, and so may have held it.
    pub fn may_hold(&self, proxy: &MinionId, device: &MinionId) -> bool {
        self.formerly.get(device) == Some(proxy)
            || self.devices.get(device).is_some_and(|device| device.candidates.contains(proxy))
    }

    /// Whether the device is in the inventory, or still held though it no longer is.
    pub fn has_claim_on(&self, device: &MinionId) -> bool {
        self.devices.contains_key(device)
    }

    /// The proxy that holds the device and is not being asked to let go.
    pub fn holder(&self, device: &MinionId) -> Option<&MinionId> {
        self.devices.get(device)?.grant.as_ref().filter(|grant| grant.withdrawn.is_none()).map(|grant| &grant.proxy)
    }

    pub fn proxies(&self) -> impl Iterator<Item = &MinionId> {
        self.proxies.keys()
    }

    /// Those of the inventory, and how many of them have a holder.
    pub fn count_devices(&self) -> (usize, usize) {
        let listed = self.devices.values().filter(|it| !it.candidates.is_empty());
        let is_held = |it: &Device| it.grant.as_ref().is_some_and(|grant| grant.withdrawn.is_none());
        listed.fold((0, 0), |(all, held), it| (all + 1, held + usize::from(is_held(it))))
    }

    pub fn devices(&self) -> impl Iterator<Item = &MinionId> {
        self.devices.keys().filter(|id| self.has_device(id))
    }

    pub fn set_devices(&mut self, inventory: Vec<Wanted>) {
        let nodes = self.proxies.keys().map(|id| Node::new(id.clone()).quantity(POINTS));
        let ring = StaticHashRing::new(DefaultHash, nodes);
        self.devices.values_mut().for_each(|device| device.candidates.clear());
        for Wanted { id, proxies, revision } in inventory {
            let candidates = ring.calc_candidates(&id).map(|node| node.key.clone());
            let candidates = candidates.filter(|it| proxies.is_empty() || proxies.contains(it)).collect();
            let device = self.devices.entry(id).or_default();
            let holder = device.grant.as_ref().and_then(|grant| self.proxies.get_mut(&grant.proxy));
            holder.filter(|_| device.revision != revision).into_iter().for_each(Proxy::reassign);
            (device.candidates, device.revision) = (candidates, revision);
        }
        if self.formerly.len() > MAX_FORMERLY {
            self.formerly.clear();
        }
        for (id, Device { candidates, grant, .. }) in &self.devices {
            self.formerly.extend(
                grant.iter().filter(|it| !candidates.contains(&it.proxy)).map(|it| (id.clone(), it.proxy.clone())),
            );
        }
        self.review_at = Duration::ZERO;
    }

    /// Returns whether it has a new lease, which is for the [`Self::version`] that stands after the next moves.
    pub fn handle_renewal(&mut self, id: &MinionId, renewal: Renewal, now: Duration) -> bool {
        // What it held under a lease that has run out is taken away before it gets another.
        let is_same = self.proxies.get(id).is_some_and(|it| it.process == Some(renewal.process) && it.until > now);
        if !is_same || renewal.leaving {
            self.withdraw(|_, grant| grant.proxy == *id);
        }
        let Some(proxy) = self.proxies.get_mut(id) else { return false };
        let draining: BTreeSet<MinionId> = renewal.draining.into_iter().collect();
        let has_news = proxy.applied != renewal.applied || proxy.draining != draining;
        proxy.draining = draining;
        if !is_same || renewal.leaving || !proxy.connected || has_news {
            self.review_at = Duration::ZERO;
        }
        if !is_same || !proxy.connected {
            proxy.reassign();
        }
        (proxy.process, proxy.connected) = (Some(renewal.process), true);
        (proxy.until, proxy.applied) =
            if renewal.leaving { (now, proxy.version) } else { (now + padded(self.lease), renewal.applied) };
        if is_same && !renewal.leaving {
            // A device that it has yet to let go of stays under its lease, so that a change can run to its end.
            let grants = self.devices.values_mut().filter_map(|device| device.grant.as_mut());
            let withdrawn = grants
                .filter(|it| it.proxy == *id && it.process == renewal.process)
                .filter_map(|it| it.withdrawn.as_mut());
            withdrawn.filter(|(_, until)| now < *until).for_each(|(_, until)| *until = proxy.until);
        }
        !renewal.leaving
    }

    pub fn version(&self, proxy: &MinionId) -> u64 {
        self.proxies.get(proxy).map_or(0, |proxy| proxy.version)
    }

    /// Its lease runs on: a closed link does not show that the proxy has stopped.
    pub fn handle_disconnect(&mut self, id: &MinionId) {
        self.proxies.get_mut(id).into_iter().for_each(|proxy| proxy.connected = false);
    }

    /// It costs nothing unless something has changed or a lease has run out.
    pub fn poll_moves(&mut self, now: Duration) -> Moves {
        if now < self.review_at {
            return Moves::default();
        }
        let live: Vec<MinionId> =
            self.proxies.iter().filter(|(_, it)| it.until > now).map(|(id, _)| id.clone()).collect();
        let best = |candidates: &[MinionId]| candidates.iter().find(|id| live.contains(id)).cloned();
        self.withdraw(|candidates, grant| best(candidates).as_ref() != Some(&grant.proxy));
        let has_reported = |proxy: &Proxy| proxy.applied > 0 && proxy.draining.is_empty();
        if self.same_proxies && self.proxies.values().all(has_reported) {
            self.unsure_until = Duration::ZERO;
        }
        let is_sure = now >= self.unsure_until;
        let mut freed = Vec::new();
        for (id, device) in &mut self.devices {
            freed.extend(device.grant.take_if(|grant| grant.is_over(id, &self.proxies, now)).map(|_| id.clone()));
            if let Some(id) = best(&device.candidates).filter(|_| is_sure && device.grant.is_none())
                && let Some(proxy @ &mut Proxy { process: Some(process), connected: true, .. }) =
                    self.proxies.get_mut(&id)
            {
                proxy.reassign();
                device.grant = Some(Grant { proxy: id, process, withdrawn: None });
            }
        }
        self.devices.retain(|_, device| !device.candidates.is_empty() || device.grant.is_some());
        let withdrawals = self.devices.values().filter_map(|device| Some(device.grant.as_ref()?.withdrawn?.1));
        let ends = self.proxies.values().map(|proxy| proxy.until).chain(withdrawals).chain([self.unsure_until]);
        self.review_at = ends.filter(|end| *end > now).min().unwrap_or(Duration::MAX);
        Moves { freed, assignments: self.take_assignments() }
    }

    fn withdraw(&mut self, should: impl Fn(&[MinionId], &Grant) -> bool) {
        for device in self.devices.values_mut() {
            if let Some(grant) =
                device.grant.as_mut().filter(|it| it.withdrawn.is_none() && should(&device.candidates, it))
                && let Some(proxy) = self.proxies.get_mut(&grant.proxy)
            {
                proxy.reassign();
                grant.withdrawn = Some((proxy.version, proxy.until));
            }
        }
    }

    fn take_assignments(&mut self) -> Vec<(MinionId, Assignment)> {
        let mut told = BTreeMap::new();
        for (id, proxy) in self.proxies.iter_mut().filter(|(_, proxy)| proxy.connected && proxy.needs_telling) {
            proxy.needs_telling = false;
            told.insert(id.clone(), Assignment { version: proxy.version, devices: Vec::new() });
        }
        for (id, device) in &self.devices {
            if let Some(assignment) = self.holder(id).and_then(|proxy| told.get_mut(proxy)) {
                assignment.devices.push((id.clone(), device.revision));
            }
        }
        told.into_iter().collect()
    }
}

impl Proxy {
    /// Changes that it has not been told of yet share one version.
    fn reassign(&mut self) {
        self.version += u64::from(!std::mem::replace(&mut self.needs_telling, true));
    }
}

impl Grant {
    fn is_over(&self, device: &MinionId, proxies: &BTreeMap<MinionId, Proxy>, now: Duration) -> bool {
        let Some((version, until)) = self.withdrawn else { return false };
        let has_let_go = |proxy: &Proxy| {
            proxy.process == Some(self.process) && proxy.applied >= version && !proxy.draining.contains(device)
        };
        now >= until || proxies.get(&self.proxy).is_some_and(has_let_go)
    }
}

/// The master waits a little longer, for clocks that run at different rates and for a write that is on its way.
fn padded(lease: Duration) -> Duration {
    lease + lease / 12
}
