//! The Python processes of one job.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sylvite_common::capability::Host;
use sylvite_common::function::Result;
use sylvite_common::{Map, lock, map};
use sylvite_render::Place;

use super::ProxyModule;
use super::shelf::{Kind, Shelf};
use super::worker::{Shelves, Worker};

/// One process does all of a job's tasks, unless they overlap.
#[derive(Default)]
pub struct Pool {
    pub is_for_runners: bool,
    idle: Mutex<Vec<Worker>>,
    device: Option<Arc<ProxyModule>>,
    is_at_device: AtomicBool,
}

impl Pool {
    pub fn new(is_for_runners: bool, device: Option<Arc<ProxyModule>>) -> Self {
        Self { is_for_runners, device, ..Self::default() }
    }

    pub fn device(&self) -> Option<&ProxyModule> {
        self.device.as_deref()
    }

    pub fn perform(&self, place: &Place, task: Map, limit: Duration) -> Result<Map> {
        let Some(device) = &self.device else {
            let mut worker = lock(&self.idle).pop();
            let answer = self.ready(place, &mut worker).and_then(|worker| worker.perform(place, task, limit));
            lock(&self.idle).extend(worker);
            return answer;
        };
        if self.is_at_device.swap(true, Ordering::Relaxed) {
            return Err("A function that a device's module has called cannot call such a module in turn".into());
        }
        let answer = self.ready(place, &mut lock(&device.worker)).and_then(|worker| {
            worker.perform(place, map! { "do" => "open_device", "settings" => device.settings.clone() }, limit)?;
            worker.perform(place, task, limit)
        });
        self.is_at_device.store(false, Ordering::Relaxed);
        answer
    }

    pub fn clear(&self) {
        lock(&self.idle).clear();
    }

    /// Replaces a worker that has died, or whose modules have changed.
    fn ready<'a>(&self, place: &Place, slot: &'a mut Option<Worker>) -> Result<&'a mut Worker> {
        let opts = place.get::<dyn Host>()?.opts();
        let own = [self.is_for_runners.then_some(Kind::Runners), self.device.as_ref().map(|_| Kind::Proxy)];
        let usual = [Kind::Modules, Kind::States, Kind::Grains, Kind::Pillar, Kind::Utils, Kind::Beacons];
        let kinds = usual.into_iter().chain(own.into_iter().flatten());
        let kinds = kinds.filter(|kind| !(self.is_for_runners && *kind == Kind::Modules));
        let shelves: Shelves = kinds.map(|kind| (kind, Shelf::of(opts, kind).unwrap_or_default())).collect();
        match slot.take().filter(|it| !it.is_dead && it.shelves == shelves) {
            Some(worker) => Ok(slot.insert(worker)),
            None => Ok(slot.insert(Worker::start(place, opts, shelves)?)),
        }
    }
}
