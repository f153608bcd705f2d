//! What a daemon does once after its start, and not again when a reload has it start anew inside its process.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use sylvite_common::{MinionId, lock};

static RELOADS: AtomicU32 = AtomicU32::new(0);
static IS_TRIAL: AtomicBool = AtomicBool::new(false);

/// For each id of this process, after how many reloads it first did the thing.
#[derive(Default)]
pub struct OncePerStart(Mutex<BTreeMap<MinionId, u32>>);

impl OncePerStart {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub fn handle_reload() {
        RELOADS.fetch_add(1, Ordering::Relaxed);
    }

    /// This process only shows that a new binary works, and leaves all of it to the next.
    pub fn handle_trial() {
        IS_TRIAL.store(true, Ordering::Relaxed);
    }

    /// False if the id did it before the last reload.
    pub fn is_due(&self, id: &MinionId) -> bool {
        let done = lock(&self.0);
        !IS_TRIAL.load(Ordering::Relaxed) && done.get(id).is_none_or(|at| *at == RELOADS.load(Ordering::Relaxed))
    }

    pub fn handle_done(&self, id: &MinionId) {
        let mut done = lock(&self.0);
        done.entry(id.clone()).or_insert(RELOADS.load(Ordering::Relaxed));
    }
}
