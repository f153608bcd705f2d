//! A whole tree on one thread, with a simulated clock, network and disks, checked against a model of the promises.
//!
//! A seed decides all that happens, so a schedule that fails can be run again with a trace.

mod audit;
mod faults;
mod minion;
mod model;
mod network;
mod shape;
mod trace;
mod world;

use std::collections::BTreeMap;

pub use model::{Breach, Promise};
pub use sylvite_master::simulation::Sabotage;

/// What came of one schedule, or of many.
#[derive(Debug, Default, PartialEq)]
pub struct Report {
    pub breaches: Vec<Breach>,
    /// How often each kind of thing happened.
    pub counts: BTreeMap<&'static str, u64>,
    pub trace: Vec<String>,
}

impl Report {
    pub fn add(&mut self, other: Self) {
        self.breaches.extend(other.breaches);
        other.counts.into_iter().for_each(|(name, count)| *self.counts.entry(name).or_default() += count);
    }
}

pub fn simulate(seed: u64, sabotage: Option<Sabotage>, with_trace: bool) -> Report {
    // The product draws the names of its runs from this.
    fastrand::seed(seed);
    world::World::new(seed, sabotage, with_trace).run()
}
